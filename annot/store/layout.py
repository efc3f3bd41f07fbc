"""The paths within a store, and syncing and hashing its files."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from annot.errors import StoreError

_CATALOG_FILE_NAME = re.compile(r"(\d{8,})\.duckdb")


@dataclass(frozen=True)
class StoreLayout:
    """The files and directories of the store at the absolute path `root`."""

    root: Path

    @property
    def catalog_directory(self) -> Path:
        """Holds one numbered catalog for each recent commit."""
        return self.root / "catalog"

    @property
    def parts_directory(self) -> Path:
        """Holds one directory of Parquet parts for each run."""
        return self.root / "parts"

    @property
    def published_directory(self) -> Path:
        """Holds the copies of the catalog that outside tools open."""
        return self.root / "published"

    @property
    def unfinished_directory(self) -> Path:
        """Holds checkpoints, and the markers of running pipeline steps."""
        return self.root / "unfinished"

    @property
    def catalog_link(self) -> Path:
        """The symbolic link to the newest published copy."""
        return self.root / "annot.duckdb"

    @property
    def commit_lock(self) -> Path:
        """The lock file that serializes commits."""
        return self.root / "commit.lock"

    @property
    def refresh_lock(self) -> Path:
        """The lock file that serializes refreshes."""
        return self.root / "refresh.lock"

    @property
    def checksum_cache_file(self) -> Path:
        """The cache of the checksums of a pipeline's files."""
        return self.root / "checksums.json"

    def get_run_lock_path(self, run_id: str) -> Path:
        """Return the lock file that the writer of the run `run_id` holds while it writes parts."""
        return self.parts_directory / f"{run_id}.lock"

    def get_catalog_path(self, commit_number: int) -> Path:
        """Return the catalog file of the commit `commit_number`."""
        return self.catalog_directory / f"{commit_number:08d}.duckdb"

    def list_catalog_numbers(self) -> list[int]:
        """Return the commit numbers of the existing catalogs, in ascending order."""
        paths = self.catalog_directory.glob("*.duckdb")
        matches = (_CATALOG_FILE_NAME.fullmatch(path.name) for path in paths)
        return sorted(int(match[1]) for match in matches if match)

    def find_latest_commit(self) -> int:
        """Return the number of the last commit, or 0 if there has been none."""
        return max(self.list_catalog_numbers(), default=0)

    def require_writable_path(self) -> None:
        """Raise `StoreError` if DuckDB would take part of the path for a URL query or separator."""
        if any(character in str(self.root) for character in "?\\"):
            raise StoreError(f"DuckDB cannot write under {self.root}; use a path without ? or \\")

    def require_store_or_empty(self) -> None:
        """Raise `StoreError` if the root holds other files, which `gc` could later delete."""
        if not self.root.exists():
            return
        if not self.root.is_dir():
            raise StoreError(f"{self.root} is a file; a store is a directory")
        expected_entries = {
            self.catalog_directory,
            self.parts_directory,
            self.published_directory,
            self.unfinished_directory,
            self.commit_lock,
            self.refresh_lock,
            self.root / "lost+found",
        }
        entries = {path for path in self.root.iterdir() if not path.name.startswith(".")}
        # A concurrent first commit creates the link after the catalog, so check the link first.
        was_published = self.catalog_link.is_symlink() and self.catalog_link.exists()
        if self.find_latest_commit():
            return
        if was_published:
            raise StoreError(
                f"the store at {self.root} has lost its catalog; "
                f"copy {self.catalog_link} to {self.get_catalog_path(1)} to restore it"
            )
        if entries - expected_entries:
            raise StoreError(
                f"{self.root} holds other files and is not a store; name a new or empty directory"
            )


def sync_path(path: Path) -> None:
    """Flush the file `path`, or the entries of that directory, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def compute_checksum(path: Path) -> str:
    """Return the SHA-256 of the file `path`, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
