"""File checksums, cached for as long as a file's metadata show no modification."""

import hashlib
import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from annot.errors import InputError
from annot.io.output_files import replace_atomically
from annot.io.sheet_paths import split_sheet_path
from annot.store.layout import StoreLayout, compute_checksum

# A second write within one tick of the file system's clock leaves the timestamps unchanged, so the
# checksum of a younger file is not cached. The coarsest tick, on FAT, is two seconds.
MIN_CACHED_AGE_SECONDS = 3.0
_SAMPLED_BYTES = 32 << 10


class FileStamp(NamedTuple):
    """Properties of a file that are quick to read, and that change when it is written.

    Attributes:
        inode: The inode number.
        size: The size in bytes.
        mtime_ns: The modification time.
        ctime_ns: The change time, which no program can set back.
        head_and_tail_digest: For file systems without a change time. A compressed file ends in a
            checksum of all its content.
    """

    inode: int
    size: int
    mtime_ns: int
    ctime_ns: int
    head_and_tail_digest: str

    @classmethod
    def from_path(cls, path: Path) -> "FileStamp":
        """Read the stamp of the file `path`."""
        # Opening a file makes NFS revalidate its attributes, which `stat` alone does not.
        with path.open("rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            digest = hashlib.sha256(file.read(_SAMPLED_BYTES))
            file.seek(max(status.st_size - _SAMPLED_BYTES, _SAMPLED_BYTES))
            digest.update(file.read(_SAMPLED_BYTES))
        times = status.st_mtime_ns, status.st_ctime_ns
        return cls(status.st_ino, status.st_size, *times, digest.hexdigest()[:16])


class ChecksumCache:
    """The checksums in a store's `checksums.json`, each with its file's stamp."""

    def __init__(self, layout: StoreLayout) -> None:
        self._cache_file = layout.checksum_cache_file
        self._saved_entries: dict[str, list[Any]] = {}
        with suppress(OSError, ValueError):
            self._saved_entries = json.loads(self._cache_file.read_bytes())
        self._entries = dict(self._saved_entries)

    def get_checksum(self, path: Path) -> str:
        """Return the SHA-256 of the file `path`, from the cache if its stamp is unchanged."""
        now, stamp = time.time(), FileStamp.from_path(path)
        if (entry := self._entries.get(str(path))) and entry[1:] == list(stamp):
            return entry[0]
        checksum = compute_checksum(path)
        age_seconds = now - stamp.ctime_ns / 1e9
        if age_seconds > MIN_CACHED_AGE_SECONDS and FileStamp.from_path(path) == stamp:
            self._entries[str(path)] = [checksum, *stamp]
        return checksum

    def save(self) -> None:
        """Write any new entries. A failure is ignored, since the cache only saves time."""
        if self._entries != self._saved_entries:
            entries = {path: entry for path, entry in self._entries.items() if Path(path).exists()}
            with suppress(OSError), replace_atomically(self._cache_file) as temporary_file:
                temporary_file.write_text(json.dumps(entries))
            self._saved_entries = dict(self._entries)


def expand_input_paths(input_paths: Mapping[str, Path]) -> dict[str, Path]:
    """Return the files behind `input_paths`, by their paths as written in the pipeline file.

    A directory stands for its files, and `book.xlsx#sheet` for the workbook.

    Raises:
        InputError: A file is missing.
    """
    files: dict[str, Path] = {}
    for written_path, path in input_paths.items():
        if path.is_dir():
            prefix = written_path.rstrip("/")
            files |= {f"{prefix}/{file.name}": file for file in list_visible_files(path)}
            continue
        files[written_path] = file = split_sheet_path(path)[0]
        if not file.is_file():
            raise InputError(f"{path}: {'not a regular file' if file.exists() else 'no such file'}")
    return files


def list_visible_files(directory: Path) -> list[Path]:
    """Return the regular files in `directory`, sorted, without the hidden ones."""
    return [path for path in sorted(directory.iterdir()) if path.name[0] != "." and path.is_file()]
