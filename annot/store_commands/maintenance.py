"""`annot check` and `annot gc`."""

import logging
import time
from collections.abc import Iterator
from dataclasses import astuple

import polars as pl

from annot.parallel.checkpoint_file import delete_unused_checkpoint
from annot.store.checkpoints import list_checkpoints
from annot.store.layout import StoreLayout
from annot.store.maintenance import RemovedFile, find_problems, remove_unused_files
from annot.store.published import warn_about_modified_copies
from annot.store.transactions import read_store

logger = logging.getLogger(__name__)


def check_store(layout: StoreLayout) -> pl.DataFrame:
    """Return one row for each problem of the store at `layout`, and log its stale objects."""
    with read_store(layout) as snapshot:
        problems = find_problems(snapshot)
        (part_count,) = snapshot.fetch_column("SELECT count(*) FROM parts")
        for name in snapshot.fetch_column("SELECT name FROM objects WHERE stale ORDER BY name"):
            logger.warning("%r is stale: its sources have changed, or its refresh failed", name)
    warn_about_modified_copies(layout)
    logger.info("checked %s files: %s", f"{part_count:,}", "damaged" if problems else "no damage")
    schema = dict.fromkeys(["name", "path", "problem"], pl.String)
    return pl.DataFrame([astuple(problem) for problem in problems], schema, orient="row")


def collect_garbage(layout: StoreLayout, grace_hours: float) -> pl.DataFrame:
    """Remove the files at `layout` that were unused for `grace_hours`; return a row for each."""
    grace_seconds = grace_hours * 3600
    with read_store(layout):
        removed_files = remove_unused_files(layout, grace_seconds)
    removed_files += _remove_abandoned_checkpoints(layout, time.time() - grace_seconds)
    warn_about_modified_copies(layout)
    logger.info(
        "removed %d files (%.1f MB) that were unused for %g hours",
        len(removed_files),
        sum(file.byte_count for file in removed_files) / 1e6,
        grace_hours,
    )
    schema = {"path": pl.String, "bytes": pl.Int64}
    return pl.DataFrame([astuple(file) for file in removed_files], schema, orient="row")


def _remove_abandoned_checkpoints(layout: StoreLayout, cutoff_time: float) -> Iterator[RemovedFile]:
    for path in list_checkpoints(layout):
        if (freed_bytes := delete_unused_checkpoint(path, cutoff_time)) is not None:
            yield RemovedFile(path.relative_to(layout.root).as_posix(), freed_bytes)
