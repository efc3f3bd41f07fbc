"""Disposable copies of the catalog for outside tools, behind the link `STORE/annot.duckdb`.

A copy's file name records its size and checksum, so a copy that a user has modified is recognized
and never deleted.
"""

import fcntl
import logging
import os
import re
import secrets
import shutil
from pathlib import Path

from annot.store.layout import StoreLayout, compute_checksum, sync_path

logger = logging.getLogger(__name__)

_COPY_FILE_NAME = re.compile(r"c\d+_(?P<size>\d+)_(?P<checksum>[0-9a-f]{16})_[0-9a-f]+\.duckdb")


def create_copy(layout: StoreLayout, catalog_file: Path, commit_number: int) -> Path:
    """Copy `catalog_file`, of the commit `commit_number`, into `layout`, and return the copy."""
    layout.published_directory.mkdir(exist_ok=True)
    draft_file = layout.published_directory / "draft"
    try:
        shutil.copyfile(catalog_file, draft_file)
        sync_path(draft_file)
        size, checksum = draft_file.stat().st_size, compute_checksum(draft_file)[:16]
        file_name = f"c{commit_number:08d}_{size}_{checksum}_{secrets.token_hex(3)}.duckdb"
        return draft_file.replace(layout.published_directory / file_name)
    finally:
        draft_file.unlink(missing_ok=True)


def update_link(layout: StoreLayout, copy: Path) -> None:
    """Atomically point the link of `layout` at `copy`, keeping any user data at the old target."""
    link = layout.catalog_link
    if link.is_symlink():
        previous_copy = link.resolve()
    else:
        # Copying a store can turn the link into a regular file, which a user may have modified.
        previous_copy = layout.published_directory / f"unlinked_{secrets.token_hex(4)}.duckdb"
        if link.exists():
            pattern = f"c*_{compute_checksum(link)[:16]}_*.duckdb"
            if _get_wal_path(link).exists() or not any(layout.published_directory.glob(pattern)):
                link.replace(previous_copy)
    # DuckDB 1.x keeps its write-ahead log beside the link, and would replay it into the next copy.
    if _get_wal_path(link).exists() and not _get_wal_path(previous_copy).exists():
        _get_wal_path(link).replace(_get_wal_path(previous_copy))
    draft_link = layout.published_directory / "draft-link"
    draft_link.unlink(missing_ok=True)
    draft_link.symlink_to(copy.relative_to(layout.root))
    draft_link.replace(link)


def is_link_current(layout: StoreLayout, commit_number: int) -> bool:
    """Return whether the link of `layout` points at a copy of the commit `commit_number`."""
    link, prefix = layout.catalog_link, f"c{commit_number:08d}_"
    return link.is_symlink() and link.exists() and link.resolve().name.startswith(prefix)


def list_superseded_copies(layout: StoreLayout) -> list[Path]:
    """Return every copy in `layout` except the linked one, oldest first."""
    copies = set(layout.published_directory.glob("*.duckdb"))
    return sorted(copies - {layout.catalog_link.resolve()})


def remove_if_unused(copy: Path) -> bool:
    """Delete `copy` unless it is modified or open for writing. Return whether it was deleted."""
    is_unused = not _is_open_for_writing(copy) and not _is_modified(copy)
    if is_unused:
        copy.unlink()
    return is_unused


def warn_about_modified_copies(layout: StoreLayout) -> None:
    """Log a warning for each superseded copy in `layout` that holds a user's own tables."""
    for copy in filter(_is_modified, list_superseded_copies(layout)):
        logger.warning(
            "tables written through annot.duckdb are kept in %s; move that file (with its .wal, "
            "if any) out of the store, or delete it",
            copy,
        )


def _is_modified(copy: Path) -> bool:
    match = _COPY_FILE_NAME.fullmatch(copy.name)
    if not match or _get_wal_path(copy).exists() or copy.stat().st_size != int(match["size"]):
        return True
    # Closing a file releases this process's locks on it, so a copy that is in use is not read.
    if _is_open_for_writing(copy):
        return False
    return not compute_checksum(copy).startswith(match["checksum"])


def _get_wal_path(database_file: Path) -> Path:
    return Path(f"{database_file}.wal")


def _is_open_for_writing(copy: Path) -> bool:
    if _is_open_in_this_process(copy):
        return True
    # DuckDB holds a POSIX write lock on a file that it has open for writing.
    with copy.open("rb") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError:
            return True
    return False


def _is_open_in_this_process(copy: Path) -> bool:
    """Check the open descriptors, since a process cannot see its own POSIX locks.

    A notebook may use both annot and its own DuckDB connection.
    """
    status = copy.stat()
    for descriptor in Path("/dev/fd").iterdir():
        try:
            if os.path.samestat(status, os.fstat(int(descriptor.name))):
                return True
        except OSError:
            continue
    return False
