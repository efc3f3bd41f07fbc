"""Finished partitions are saved, and are reused only for an identical computation."""

import signal
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from annot.parallel import ThreadExecutor, checkpointing
from annot.parallel.checkpoint_file import CheckpointFile
from annot.parallel.checkpointing import CheckpointingExecutor
from annot.parallel.serialization import SerializedValue
from annot.store.checkpoints import get_checkpoint_path
from annot.store.layout import StoreLayout
from tests.support.waiting import TIMEOUT_SECONDS, wait_until

CHECKPOINT_PATH = Path("checkpoint")
computed_partitions = []


def multiply(factor, partition):
    computed_partitions.append(partition)
    return factor * partition


def add(offset, partition):
    computed_partitions.append(partition)
    return offset + partition


@pytest.fixture(autouse=True)
def unlimited_checkpointing(monkeypatch):
    monkeypatch.setattr(checkpointing, "MIN_RUN_SECONDS", 0)
    monkeypatch.setattr(checkpointing, "MAX_TIME_FRACTION", np.inf)
    monkeypatch.setattr(checkpointing, "MAX_BYTES_PER_SECOND", np.inf)


def map_and_interrupt(function, shared, partitions, path=CHECKPOINT_PATH):
    """Return the results of a map, in a run that is then interrupted and so keeps its file."""
    computed_partitions.clear()
    with (
        pytest.raises(KeyboardInterrupt),
        CheckpointingExecutor(ThreadExecutor(2), path) as executor,
    ):
        results = list(executor.map(function, shared, partitions))
        raise KeyboardInterrupt
    return results


@pytest.mark.parametrize("make_iterable", [list, iter])
def test_map_computes_only_missing_partitions(make_iterable):
    map_and_interrupt(multiply, 3, [0, 1, 4, 5, 7, 9])
    assert map_and_interrupt(multiply, 3, make_iterable(range(10))) == list(range(0, 30, 3))
    assert sorted(computed_partitions) == [2, 3, 6, 8]


def test_map_reuses_nothing_for_different_function_input_or_build(monkeypatch):
    matrix = np.ones(100_000)
    map_and_interrupt(multiply, matrix, [2])
    matrix[50_000] = 2
    distinct_calls = [
        (multiply, matrix, 2),
        (add, matrix, 2),
        (multiply, matrix, 2.0),
        (multiply, matrix.view(np.int64), 2),
        (multiply, matrix.reshape(2, -1), 2),
        (multiply, matrix.reshape(2, -1).T, 2),
        (partial(multiply), matrix, 2),
    ]
    for expected_partitions in ([2], []):
        for function, shared, partition in distinct_calls:
            map_and_interrupt(function, shared, [partition])
            assert computed_partitions == expected_partitions
    monkeypatch.setattr(checkpointing, "get_build_id", lambda: "another build")
    map_and_interrupt(multiply, matrix, [2])
    assert computed_partitions == [2]


def test_map_does_not_save_results_of_closures():
    for factor in (2, 3):
        results = map_and_interrupt(lambda _, value, factor=factor: factor * value, None, [1])
        assert results == [factor]


@pytest.mark.slow
def test_map_is_correct_with_truncated_or_corrupt_checkpoint():
    map_and_interrupt(multiply, 3, range(3))
    content = CHECKPOINT_PATH.read_bytes()
    # The unused space in SQLite's pages is zero; the other bytes include every header and row.
    for offset in np.flatnonzero(np.frombuffer(content, np.uint8)):
        flipped = content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :]
        for corrupt_content in (content[:offset], flipped):
            CHECKPOINT_PATH.write_bytes(corrupt_content)
            assert map_and_interrupt(multiply, 3, range(3)) == [0, 3, 6]
            # The run has saved the lost results again.
            assert map_and_interrupt(multiply, 3, range(3)) == [0, 3, 6]
            assert not computed_partitions, offset


def test_map_does_not_save_result_above_size_limit(monkeypatch):
    monkeypatch.setattr(checkpointing, "MAX_BYTES_PER_SECOND", 1)
    map_and_interrupt(multiply, np.ones(1000), [1])
    assert not CHECKPOINT_PATH.exists()


def test_map_serializes_nothing_in_short_run(monkeypatch):
    monkeypatch.setattr(checkpointing, "MIN_RUN_SECONDS", 600)
    monkeypatch.setattr(checkpointing, "SerializedValue", lambda _: pytest.fail("serialized"))
    map_and_interrupt(multiply, 3, [1])
    assert not CHECKPOINT_PATH.exists()


def test_map_recomputes_saved_result_that_is_not_plain_data():
    map_and_interrupt(multiply, 3, [1])
    with closing(CheckpointFile(CHECKPOINT_PATH)) as file:
        (key,) = file.keys
        file.write(key, SerializedValue(Path("pickled")).to_bytes())
    assert map_and_interrupt(multiply, 3, [1]) == [3]
    assert computed_partitions == [1]


def test_map_does_not_follow_symlinked_checkpoint(write_file, caplog):
    CHECKPOINT_PATH.symlink_to(target := write_file("thesis.txt", "unrelated"))
    assert map_and_interrupt(multiply, 3, [1]) == [3]
    assert target.read_text() == "unrelated"
    assert "cannot be resumed" in caplog.text


def test_gc_removes_only_unused_checkpoints(workspace_with_genome):
    workspace = workspace_with_genome
    abandoned_path = get_checkpoint_path(StoreLayout(workspace.path), "abandoned")
    map_and_interrupt(multiply, 3, [1], abandoned_path)
    (previous_format_path := abandoned_path.with_stem("previous")).write_bytes(bytes(range(45)))
    with CheckpointingExecutor(ThreadExecutor(1), abandoned_path.with_stem("active")) as executor:
        list(executor.map(multiply, 3, [1]))
        assert map_and_interrupt(multiply, 3, [2], abandoned_path.with_stem("active")) == [6]
        assert workspace.gc().is_empty()
        removed_paths = workspace.gc(0)["path"]
        assert f"unfinished/{abandoned_path.name}" in removed_paths
        assert f"unfinished/{previous_format_path.name}" in removed_paths
        assert {path.stem for path in abandoned_path.parent.iterdir()} == {"active"}
    assert not list(abandoned_path.parent.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_select_resumes_after_signal(workspace_with_signature, caplog, signal_number):
    workspace = workspace_with_signature
    # The command blocks in its fourth generation, so that the signal arrives at a known point.
    program = """if True:
        import pathlib, time, annot.cli, annot.cli.output
        from annot.parallel import checkpointing
        checkpointing.MIN_RUN_SECONDS, checkpointing.MAX_TIME_FRACTION = 0, 1
        def update(bar, completed_count, total_count):
            if completed_count == 3:
                pathlib.Path("blocked").touch()
                time.sleep(600)
        annot.cli.output.ProgressBar.update = update
        annot.cli.main()"""
    arguments = "select", "eda", "sites", "--name", "resumed", "--population", "200"
    command = [sys.executable, "-c", program, *arguments]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    try:
        wait_until(Path("blocked").exists)
    finally:
        process.send_signal(signal_number)
        _, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    assert ("12 finished partitions saved" in stderr) == (signal_number != signal.SIGKILL)
    caplog.set_level("INFO", "annot")
    resumed, uninterrupted = (
        workspace.select("eda", "sites", name=name, population=200).drop("signature", "run")
        for name in ("resumed", "uninterrupted")
    )
    assert caplog.text.count("reused 12 partitions") == 1
    assert resumed.equals(uninterrupted)
    assert not list(workspace.path.glob("unfinished/*"))
