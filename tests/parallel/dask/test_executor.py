"""`DaskExecutor`."""

import numpy as np
import pytest

import annot
from annot.parallel.dask.executor import DaskExecutor
from tests.support import cluster_tasks

pytestmark = pytest.mark.slow


def test_map_sends_data_to_each_worker_once(session):
    executor, rng = DaskExecutor(session), np.random.default_rng(0)
    matrix, blocks = rng.random(500_000), list(rng.random((6, 50_000)))
    earlier_keys, worker_pids = session.client.run(cluster_tasks.list_fetched_keys), set()
    for map_index in range(4):
        # The matrix is the same in the first three maps, and is then modified in place.
        is_modified = map_index == 3
        matrix[0] += is_modified
        shared = matrix, np.full(3, map_index)
        results = list(executor.map(cluster_tasks.sleep_and_sum, shared, blocks))
        assert [total for _, total in results] == [
            matrix.sum() + 3 * map_index + block.sum() for block in blocks
        ]
        worker_pids |= {pid for pid, _ in results}
        expected_bytes = (1 + is_modified) * matrix.nbytes + 6 * blocks[0].nbytes
        assert expected_bytes < executor.transferred_bytes[0] < 1.01 * expected_bytes
    assert len(worker_pids) == 3
    for worker, keys in session.client.run(cluster_tasks.list_fetched_keys).items():
        new_keys = keys[len(earlier_keys[worker]) :]
        assert 0 < len(new_keys) == len(set(new_keys))


def test_map_bounds_read_ahead_of_stream(session):
    executor = DaskExecutor(session)
    results = executor.map(cluster_tasks.validate_integer, 10**6, range(5000))
    assert list(results) == list(range(5000))
    stream = iter(range(10**6))
    assert next(executor.map(cluster_tasks.validate_integer, 10**6, stream)) == 0
    assert next(stream) < 30


def test_map_raises_original_error_after_earlier_results(session):
    results = []
    with pytest.raises(annot.UsageError, match=r"^value must be .* not 100\n"):
        results += DaskExecutor(session).map(cluster_tasks.validate_integer, 99, range(200))
    assert results == list(range(100))
