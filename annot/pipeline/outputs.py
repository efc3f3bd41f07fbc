"""Tracking the files that exports and reports write, and protecting users' edits to them."""

import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from annot.pipeline.checksums import FileStamp, list_visible_files
from annot.store.layout import compute_checksum

logger = logging.getLogger(__name__)

BACKUP_INFIX = ".edited-"


def read_output_stamps(paths: Sequence[Path]) -> dict[Path, FileStamp]:
    """Return the stamp of each existing file in `paths`, or in a directory among them."""
    files = (
        file for path in paths for file in (list_visible_files(path) if path.is_dir() else [path])
    )
    return {file: FileStamp.from_path(file) for file in files if file.is_file()}


@contextmanager
def back_up_edited_files(expected_checksums: Mapping[Path, str]) -> Iterator[None]:
    """Back up each file that differs from `expected_checksums`, if the body overwrites it."""
    backups = {}
    for file, expected in expected_checksums.items():
        if file.is_file() and (checksum := compute_checksum(file)) != expected:
            backups[file, checksum] = shutil.copy2(file, f"{file}{BACKUP_INFIX}{checksum[:8]}")
    try:
        yield
    finally:
        for (file, checksum), backup in backups.items():
            if file.is_file() and compute_checksum(file) == checksum:
                Path(backup).unlink()
            else:
                logger.warning(
                    "%s differed from what annot wrote; it is kept as %s", file.name, backup
                )
