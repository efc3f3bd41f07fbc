"""Concurrent writers, kill -9 and a full disk lose no commit, and show no partial result."""

import random
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest
from filelock import FileLock

import annot
from annot import StoreError
from annot.store import published, staging
from annot.store.layout import StoreLayout
from annot.store.runs import Run
from tests.support.synthetic_genomes import make_random_bases
from tests.support.waiting import TIMEOUT_SECONDS, kill_after_timeout

WRITER_SCRIPT = """
import annot, itertools, sys
store, prefix, *files = sys.argv[1:]
for number in itertools.count():
    annot.open(store).load_genome(f"{prefix}-{number}", files)
    print(f"{prefix}-{number}", flush=True)
    annot.open(store).load_genome("contested", files)
"""
GENOME_COUNTS_QUERY = """
    select name,
        (select sum(length(bases)) from sequences where genome = name),
        (select count(*) from introns where genome = name),
        (select count(*) from contigs where genome = name)
    from objects
"""


def assert_genomes_complete(workspace, genome):
    """Assert that every stored genome has all rows of `genome`, and return their names."""
    rows = workspace.sql(GENOME_COUNTS_QUERY).rows()
    expected = (
        sum(map(len, genome.contigs.values())),
        len(genome.get_introns()),
        len(genome.contigs),
    )
    assert {row[1:] for row in rows} == {expected}
    return {row[0] for row in rows}


@pytest.mark.slow
def test_killing_two_writers_at_random_loses_no_commit(
    workspace, synthetic_genome, synthetic_genome_files
):
    rng, committed_names = random.Random(0), set()
    for round_number in range(8):
        writers = [
            subprocess.Popen(
                [
                    sys.executable,
                    "-c",
                    WRITER_SCRIPT,
                    workspace.path,
                    f"{round_number}{side}",
                    *synthetic_genome_files,
                ],
                stdout=subprocess.PIPE,
                text=True,
            )
            for side in "ab"
        ]
        try:
            for writer in writers:
                with kill_after_timeout(writer):
                    committed_names.add(writer.stdout.readline().strip())
            for writer in writers:
                assert committed_names <= assert_genomes_complete(workspace, synthetic_genome)
                time.sleep(rng.uniform(0, 0.3))
                writer.kill()
                assert writer.wait(TIMEOUT_SECONDS) == -signal.SIGKILL
        finally:
            for writer in writers:
                writer.kill()
                committed_names |= set(writer.stdout.read().split())
                writer.communicate(timeout=TIMEOUT_SECONDS)
    workspace.gc(grace_hours=0)
    assert committed_names <= assert_genomes_complete(workspace, synthetic_genome)
    assert workspace.check().is_empty()
    file_count = len(list(workspace.path.glob("parts/*/*")))
    assert file_count == workspace.sql("select count(*) from parts").item()


@pytest.mark.usefixtures("workspace_with_genome")
def test_interrupt_after_the_commit_point_keeps_the_commit(
    workspace, synthetic_genome, synthetic_genome_files, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(published, "update_link", interrupt)
        workspace.load_genome("second", *synthetic_genome_files)
    assert assert_genomes_complete(workspace, synthetic_genome) == {"toy", "second"}
    latest_catalog = max(workspace.path.glob("catalog/*.duckdb"))
    assert (workspace.path / "annot.duckdb").read_bytes() == latest_catalog.read_bytes()


@pytest.mark.parametrize("lock_method", ["__enter__", "__exit__"])
@pytest.mark.usefixtures("workspace_with_genome")
def test_interrupt_while_locking_leaves_no_orphaned_run(
    workspace, synthetic_genome_files, monkeypatch, lock_method
):
    class InterruptedLock(FileLock):
        pass

    def interrupt(lock, *arguments):
        getattr(FileLock, lock_method)(lock, *arguments)
        raise KeyboardInterrupt

    setattr(InterruptedLock, lock_method, interrupt)
    monkeypatch.setattr(staging, "FileLock", InterruptedLock)
    with pytest.raises(KeyboardInterrupt):
        workspace.load_genome("second", *synthetic_genome_files)
    runs = workspace.sql("select run from objects")["run"]
    assert len(runs) == (1 if lock_method == "__enter__" else 2)
    assert {path.name for path in workspace.path.glob("parts/*")} == set(runs)
    assert workspace.check().is_empty()


@pytest.mark.usefixtures("workspace_with_genome")
def test_gc_clears_the_locks_of_killed_writers(workspace):
    layout, initial_paths = (
        StoreLayout(workspace.path),
        set(workspace.path.glob("parts/**/*")),
    )
    run_without_directory, run_without_parts = (Run("g", "test").id for _ in range(2))
    (layout.parts_directory / run_without_parts).mkdir()
    for run in (
        run_without_directory,
        run_without_parts,
        workspace.sql("select run from objects").item(),
    ):
        layout.get_run_lock_path(run).touch()
    workspace.gc(grace_hours=1)
    assert len(set(workspace.path.glob("parts/**/*")) - initial_paths) == 4
    workspace.gc(grace_hours=0)
    assert set(workspace.path.glob("parts/**/*")) == initial_paths


@pytest.mark.parametrize("limit", [2_000, 500_000], ids=["in a part", "in the catalog"])
@pytest.mark.usefixtures("workspace_with_genome")
@pytest.mark.slow
def test_failed_write_leaves_the_store_unchanged(
    workspace, synthetic_genome, synthetic_genome_files, run_cli, limit
):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    initial_paths = sorted(workspace.path.rglob("*"))
    result = run_cli(
        "load", "genome", "second", *synthetic_genome_files, code=1, preexec_fn=limit_file_size
    )
    assert "which is unchanged" in result.stderr
    assert sorted(workspace.path.rglob("*")) == initial_paths
    assert assert_genomes_complete(workspace, synthetic_genome) == {"toy"}


@pytest.mark.root
@pytest.mark.slow
def test_load_on_a_full_disk_commits_all_or_nothing(
    small_disk, synthetic_genome, synthetic_genome_files
):
    workspace, padding_file = annot.open(small_disk / "store"), small_disk / "filler"
    workspace.load_genome("first", *synthetic_genome_files)
    committed, failure_count = {"first"}, 0
    for free_bytes in [0, 8_000, *range(100_000, 7_000_000, 450_000)]:
        padding_file.write_bytes(bytes(max(shutil.disk_usage(small_disk).free - free_bytes, 0)))
        try:
            workspace.load_genome(f"g{free_bytes}", *synthetic_genome_files)
            committed.add(f"g{free_bytes}")
        except StoreError as error:
            assert "No space left" in str(error)
            failure_count += 1
        assert assert_genomes_complete(workspace, synthetic_genome) == committed
        padding_file.unlink()
    assert failure_count > 3
    assert len(committed) > 1
    assert workspace.check().is_empty()


@pytest.mark.root
def test_gc_frees_a_full_disk(small_disk, write_file):
    workspace = annot.open(small_disk / "store")
    for seed in range(2):
        workspace.load_genome("g", write_file("a", f">c\n{make_random_bases(100_000, seed)}\n"))
    (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free))
    assert workspace.gc(grace_hours=0)["bytes"].sum() > 20_000


@pytest.mark.root
@pytest.mark.usefixtures("workspace_with_genome")
def test_moved_read_only_store_is_readable(small_disk, workspace, synthetic_genome):
    moved_workspace = annot.open(
        shutil.copytree(workspace.path, small_disk / "store", symlinks=True)
    )
    shutil.rmtree(workspace.path)
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True, timeout=TIMEOUT_SECONDS)
    assert assert_genomes_complete(moved_workspace, synthetic_genome) == {"toy"}
