"""The inputs of a command: the stored objects and the files that its result is computed from."""

import logging
from collections.abc import Iterable
from pathlib import Path

from annot.commands.base import CreateCommand
from annot.io.sheet_paths import split_sheet_path
from annot.io.text import require_file
from annot.store.kinds import ObjectKind
from annot.store.layout import compute_checksum
from annot.store.runs import Run
from annot.store.snapshot import Snapshot, StoredObject

logger = logging.getLogger(__name__)


def get_source(snapshot: Snapshot, name: str, kind: ObjectKind) -> StoredObject:
    """Return the object `name` of `kind` from `snapshot`, with a warning if it is stale."""
    source = snapshot.get_object(name, kind)
    if source.stale:
        logger.warning("%r is stale, so the result will be too; recompute it first", name)
    return source


def create_run(command: CreateCommand, input_files: Iterable[Path] | None = None) -> Run:
    """Start the provenance record of a command.

    Args:
        command: Gives the result's name, the parameters and the seed.
        input_files: The files to hash. By default, the command's paths.

    Returns:
        The run, to pass to `open_staging`.
    """
    run = Run(
        command.result_name, command.full_name, command.get_parameters(), vars(command).get("seed")
    )
    run.inputs = hash_input_files(command.paths if input_files is None else input_files)
    return run


def hash_input_files(paths: Iterable[Path]) -> dict[str, str]:
    """Return the SHA-256 of each of `paths`, followed by any `#sheet`, by absolute path."""
    hashes = {}
    for path in paths:
        file, sheet = split_sheet_path(path)
        require_file(file)
        hashes[str(path.absolute())] = compute_checksum(file) + (f"#{sheet}" if sheet else "")
    return hashes
