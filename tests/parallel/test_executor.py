"""`ThreadExecutor`."""

import threading

import pytest

from annot.parallel import ThreadExecutor


def test_map_yields_results_in_partition_order():
    second_finished = threading.Event()

    def add_offset(offset, partition):
        if partition == 0:
            assert second_finished.wait(30)
        second_finished.set()
        return offset + partition

    assert list(ThreadExecutor(2).map(add_offset, 10, range(9))) == list(range(10, 19))


def test_map_bounds_read_ahead():
    partitions = iter(range(1000))
    next(ThreadExecutor(2).map(lambda _, partition: partition, None, partitions))
    assert next(partitions) < 10


@pytest.mark.parametrize("jobs", [1, 2])
def test_map_raises_error_of_partition(jobs):
    with pytest.raises(ZeroDivisionError):
        list(ThreadExecutor(jobs).map(lambda shared, partition: shared / partition, 1, [1, 0, 2]))
