"""Commits, which change a copy of the latest catalog and rename it to the next number."""

import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
from filelock import FileLock, Timeout

from annot.errors import StoreError
from annot.store import published, views
from annot.store.database import Connection, attach_catalog
from annot.store.layout import StoreLayout, sync_path
from annot.store.migrations import get_current_format, migrate_catalog, read_format
from annot.store.snapshot import Snapshot, create_snapshot, open_snapshot

logger = logging.getLogger(__name__)

# Enough for a reader that has chosen a file and not yet opened it.
_RETAINED_FILE_COUNT = 2


@dataclass(frozen=True)
class CatalogTransaction(Snapshot):
    """The next catalog. Its changes take effect together or not at all.

    Attributes:
        changed_tables: The caller adds each table whose parts it changes, to update its view.
    """

    changed_tables: set[str] = field(default_factory=set)


@contextmanager
def open_transaction(layout: StoreLayout, *, wait: bool = True) -> Iterator[CatalogTransaction]:
    """Yield the next catalog, in the current format, and commit it unless the body raises.

    Args:
        layout: The store, which is created if need be.
        wait: Whether to wait for another commit. If not, `filelock.Timeout` is raised.
    """
    layout.require_writable_path()
    with FileLock(layout.commit_lock, timeout=-1 if wait else 0):
        commit_number = layout.find_latest_commit() + 1
        layout.catalog_directory.mkdir(exist_ok=True)
        draft_file = layout.catalog_directory / "draft"
        _remove_draft(draft_file)
        try:
            if commit_number > 1:
                shutil.copyfile(layout.get_catalog_path(commit_number - 1), draft_file)
            with attach_catalog(draft_file, read_only=False) as connection:
                is_migrated = commit_number > 1 and _upgrade_catalog(
                    connection, layout.root, layout.root
                )
                connection.begin()
                if commit_number == 1:
                    views.update_definitions(connection)
                transaction = CatalogTransaction(layout, commit_number, connection)
                yield transaction
                views.update_views(connection, layout.root, transaction.changed_tables)
                connection.commit()
                connection.execute("CHECKPOINT annot")
            sync_path(draft_file)
            # All that needs disk space comes before the rename, which is the commit point.
            published_copy = published.create_copy(layout, draft_file, commit_number)
            draft_file.replace(layout.get_catalog_path(commit_number))
        except duckdb.Error as error:
            raise StoreError(
                f"cannot update the store at {layout.root}, which is unchanged: {error}"
            ) from error
        finally:
            _remove_draft(draft_file)
        sync_path(layout.catalog_directory)
        if is_migrated:
            logger.warning(
                "migrated %s to format %d, which earlier versions of annot cannot open",
                layout.root,
                get_current_format(),
            )
        try:
            published.update_link(layout, published_copy)
            _remove_old_catalogs(layout)
        except OSError as error:
            logger.warning(
                "the change is committed, but %s is out of date: %s", layout.catalog_link, error
            )


@contextmanager
def read_store(layout: StoreLayout, *, may_commit: bool = True) -> Iterator[Snapshot]:
    """Yield the latest commit of the store at `layout`, with the current format and views.

    A store that is outdated, has moved or was not published by its last writer gets a commit that
    repairs this. If it is read-only or locked, or `may_commit` is false, a temporary copy is
    upgraded instead.
    """
    with open_snapshot(layout) as snapshot:
        is_published = published.is_link_current(layout, snapshot.commit_number)
        if is_published and views.has_current_views(snapshot.connection, layout.root):
            yield snapshot
            return
    if may_commit:
        with suppress(OSError, Timeout, StoreError), open_transaction(layout, wait=False):
            pass
    with open_snapshot(layout) as snapshot:
        if views.has_current_definitions(snapshot.connection):
            yield snapshot
        else:
            with _open_upgraded_copy(snapshot) as upgraded_snapshot:
                yield upgraded_snapshot


@contextmanager
def _open_upgraded_copy(snapshot: Snapshot) -> Iterator[Snapshot]:
    """Yield `snapshot` in the current format, without writing to its store."""
    layout = snapshot.layout
    with tempfile.TemporaryDirectory(prefix="annot-") as directory:
        output_root = Path(directory).resolve()
        catalog_file = output_root / "catalog.duckdb"
        shutil.copyfile(layout.get_catalog_path(snapshot.commit_number), catalog_file)
        try:
            with attach_catalog(catalog_file, read_only=False) as connection:
                _upgrade_catalog(connection, layout.root, output_root)
                connection.begin()
                views.update_views(connection, layout.root, ())
                connection.commit()
        except duckdb.Error as error:
            raise StoreError(f"cannot upgrade the store at {layout.root}: {error}") from error
        with attach_catalog(catalog_file, read_only=True) as connection:
            yield create_snapshot(layout, snapshot.commit_number, connection)


def _upgrade_catalog(connection: Connection, store_root: Path, output_root: Path) -> bool:
    """Migrate a private copy of a catalog, and add its missing tables and columns.

    This runs outside a DuckDB transaction, which cannot both update and alter one table.

    Returns:
        Whether the format changed.
    """
    if views.has_current_definitions(connection):
        return False
    is_old_format = read_format(connection, store_root) < get_current_format()
    migrate_catalog(connection, store_root, output_root)
    views.update_definitions(connection)
    return is_old_format


def _remove_draft(draft_file: Path) -> None:
    """Remove an uncommitted catalog, with its write-ahead log."""
    for path in draft_file.parent.glob(f"{draft_file.name}*"):
        path.unlink()


def _remove_old_catalogs(layout: StoreLayout) -> None:
    for commit_number in layout.list_catalog_numbers()[: -1 - _RETAINED_FILE_COUNT]:
        layout.get_catalog_path(commit_number).unlink()
    for copy in published.list_superseded_copies(layout)[:-_RETAINED_FILE_COUNT]:
        published.remove_if_unused(copy)
    published.warn_about_modified_copies(layout)
