"""Verifying a store's files, and removing those that nothing refers to."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import duckdb
from filelock import FileLock, Timeout

from annot.store import published
from annot.store.layout import StoreLayout, compute_checksum
from annot.store.runs import RUN_ID
from annot.store.schema import load_table_definitions
from annot.store.snapshot import Snapshot, open_snapshot


@dataclass(frozen=True)
class Problem:
    """A row of `annot check`: the affected object and file, if known, and what is wrong."""

    object_name: str | None
    path: str | None
    description: str


@dataclass(frozen=True)
class RemovedFile:
    """A row of `annot gc`: a path relative to the store, and the file's size."""

    path: str
    byte_count: int


def find_problems(snapshot: Snapshot) -> list[Problem]:
    """Return the missing or modified parts of `snapshot`; if none, views with wrong row counts."""
    return list(_iter_damaged_parts(snapshot)) or list(_iter_broken_views(snapshot))


def remove_unused_files(layout: StoreLayout, grace_seconds: float) -> list[RemovedFile]:
    """Remove the parts and published copies at `layout` that were unused for `grace_seconds`.

    The files of a running writer are kept, whatever their age.
    """
    cutoff_time = time.time() - grace_seconds
    removed_files = []
    with FileLock(layout.commit_lock), open_snapshot(layout) as snapshot:
        used_files = {
            layout.root / path for path in snapshot.fetch_column("SELECT path FROM parts")
        }
        run_ids = {path.name.removesuffix(".lock") for path in layout.parts_directory.glob("*")}
        for run_id in sorted(filter(RUN_ID.fullmatch, run_ids)):
            directory, lock_file = layout.parts_directory / run_id, layout.get_run_lock_path(run_id)
            if _is_older_than(directory if directory.exists() else lock_file, cutoff_time):
                unused_files = sorted(set(directory.glob("*.parquet")) - used_files)
                # A writer that was killed leaves its lock file, with or without parts.
                if unused_files or lock_file.exists():
                    removed_files += _remove_run_files(layout, directory, unused_files)
        for copy in published.list_superseded_copies(layout):
            removed_file = _describe_file(layout, copy)
            if _is_older_than(copy, cutoff_time) and published.remove_if_unused(copy):
                removed_files.append(removed_file)
    return removed_files


def _iter_damaged_parts(snapshot: Snapshot) -> Iterator[Problem]:
    parts = snapshot.connection.execute("SELECT name, path, sha256 FROM parts ORDER BY path")
    for name, path, expected_checksum in parts.fetchall():
        try:
            if compute_checksum(snapshot.layout.root / path) != expected_checksum:
                yield Problem(name, path, "content differs from what was written")
        except OSError as error:
            yield Problem(name, path, str(error.strerror))


def _iter_broken_views(snapshot: Snapshot) -> Iterator[Problem]:
    query = "SELECT table_name, sum(row_count) FROM parts WHERE live GROUP BY ALL"
    expected_counts = dict(snapshot.connection.execute(query).fetchall())
    for view in (name for name, table in load_table_definitions().items() if table.owner):
        try:
            (row_count,) = snapshot.fetch_column(f"SELECT count(*) FROM {view}")
        except duckdb.Error as error:
            yield Problem(None, None, f"view {view} cannot be read: {error}")
            continue
        if row_count != (expected_count := expected_counts.get(view, 0)):
            yield Problem(None, None, f"view {view} has {row_count} rows, not {expected_count}")


def _remove_run_files(layout: StoreLayout, directory: Path, files: list[Path]) -> list[RemovedFile]:
    """Delete `files`, the lock file and an empty `directory`, unless the writer is alive."""
    lock_file = layout.get_run_lock_path(directory.name)
    try:
        with FileLock(lock_file, timeout=0):
            removed_files = [_describe_file(layout, file) for file in files]
            for file in files:
                file.unlink()
            if directory.exists() and not any(directory.iterdir()):
                directory.rmdir()
            lock_file.unlink()
    except (Timeout, FileNotFoundError):
        # The writer is still running, or is removing the directory itself.
        return []
    return removed_files


def _is_older_than(path: Path, cutoff_time: float) -> bool:
    return path.exists() and path.stat().st_mtime <= cutoff_time


def _describe_file(layout: StoreLayout, path: Path) -> RemovedFile:
    return RemovedFile(path.relative_to(layout.root).as_posix(), path.stat().st_size)
