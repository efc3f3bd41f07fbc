"""A checkpoint file survives a killed process, and a corrupt or foreign one is harmless."""

import os
import sqlite3
import struct
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from annot.parallel.checkpoint_file import CheckpointFile, delete_unused_checkpoint
from tests.support.waiting import TIMEOUT_SECONDS, wait_until

PATH = Path("run.partitions")
LOG_PATH = Path("run.partitions-wal")


def write_until_killed():
    """Kill a process that is writing results, and return how many it had reported as written."""
    program = """if True:
        import pathlib, sys
        from annot.parallel.checkpoint_file import CheckpointFile
        file = CheckpointFile(pathlib.Path(sys.argv[1]))
        for index in range(20_000):
            file.write(b"%d" % index, b"%d" % index * 1000)
            print(end=".", flush=True)
        sys.stdin.read()"""
    progress_path = Path("progress")
    with progress_path.open("w") as stdout:
        command = [sys.executable, "-c", program, PATH]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=stdout)
    try:
        wait_until(lambda: progress_path.stat().st_size > 500)
    finally:
        process.kill()
        process.communicate(timeout=TIMEOUT_SECONDS)
    return progress_path.stat().st_size


def assert_opens_empty_and_writeable():
    with closing(CheckpointFile(PATH)) as file:
        assert not file.keys
        file.write(b"key", b"data")
    with closing(CheckpointFile(PATH)) as file:
        assert file.read(b"key") == b"data"


def test_write_survives_sigkill():
    written_count = write_until_killed()
    with closing(CheckpointFile(PATH)) as file:
        for index in range(written_count):
            assert file.read(b"%d" % index) == b"%d" % index * 1000


def test_open_drops_only_incomplete_last_write():
    with closing(CheckpointFile(PATH)) as file:
        for key in (b"a", b"b", b"c"):
            file.write(key, key)
        database, log = PATH.read_bytes(), LOG_PATH.read_bytes()
    PATH.write_bytes(database)
    LOG_PATH.write_bytes(log[:-1])
    with closing(CheckpointFile(PATH)) as file:
        assert file.keys == {b"a", b"b"}


def test_read_detects_corrupt_data():
    with closing(CheckpointFile(PATH)) as file:
        file.write(b"key", b"original")
    PATH.write_bytes(PATH.read_bytes().replace(b"original", b"modified"))
    with closing(CheckpointFile(PATH)) as file, pytest.raises(ValueError, match="corrupt result"):
        file.read(b"key")


def test_open_empties_previous_format():
    PATH.write_bytes(struct.pack("<16s16sQ", b"key", b"checksum", 5) + b"3\n{}\n")
    assert_opens_empty_and_writeable()


def test_open_empties_database_with_foreign_schema():
    with closing(sqlite3.connect(PATH)) as database:
        database.execute("CREATE VIEW results AS SELECT x'00' AS key, 0 AS checksum, 0 AS data")
    assert_opens_empty_and_writeable()


@pytest.mark.parametrize("suffix", ["-wal", "-journal"])
def test_open_does_not_follow_symlinked_side_file(write_file, suffix):
    CheckpointFile(PATH).close()
    Path(f"{PATH}{suffix}").symlink_to(target := write_file("thesis.txt", "unrelated"))
    assert_opens_empty_and_writeable()
    assert target.read_text() == "unrelated"


def test_delete_unused_checkpoint_includes_write_ahead_log():
    write_until_killed()
    total_bytes = PATH.stat().st_size + LOG_PATH.stat().st_size
    os.utime(PATH, (0, 0))
    assert delete_unused_checkpoint(PATH, cutoff_time=1) is None
    assert delete_unused_checkpoint(PATH, cutoff_time=time.time()) == total_bytes
    assert not list(Path().glob(f"{PATH}*"))
