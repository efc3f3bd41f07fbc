"""Creating an object: its parts are written without the commit lock, then committed at once."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, Generic

import polars as pl
from filelock import FileLock

from annot.errors import StoreError
from annot.store.database import insert_rows, to_sql_literal
from annot.store.kinds import ObjectKind, SummaryT
from annot.store.layout import StoreLayout, sync_path
from annot.store.objects import mark_stale, remove_object
from annot.store.parts import Part, read_parts, write_part
from annot.store.pipeline_records import current_origin
from annot.store.runs import Run, to_json
from annot.store.schema import load_table_definitions
from annot.store.snapshot import StoredObject, open_snapshot
from annot.store.transactions import CatalogTransaction, open_transaction
from annot.store.views import encode_name_tag


class Staging(Generic[SummaryT]):
    """The parts of one run, which no reader sees before `commit`. See `open_staging`.

    Attributes:
        directory: The run's directory of parts.
    """

    def __init__(self, layout: StoreLayout, run: Run, kind: ObjectKind[SummaryT]) -> None:
        self._layout = layout
        self._run = run
        self._kind = kind
        self._parts: dict[Path, Part] = {}
        self.directory = layout.parts_directory / run.id

    def write(self, table: str, frame: pl.DataFrame) -> Path | None:
        """Write `frame` as a part of `table`, filling in the owner and `run` columns.

        Returns:
            The part's file, or None if the frame has no rows.
        """
        if frame.is_empty():
            return None
        definition = load_table_definitions()[table]
        constants = {definition.owner: self._run.name, "run": self._run.id}
        frame = frame.with_columns(
            pl.lit(value, pl.Enum([value])).alias(column)
            for column, value in constants.items()
            if column in definition.columns
        )
        file_name = f"{len(self._parts):06d}-{encode_name_tag(self._run.name)}-{table}.parquet"
        file = self.directory / file_name
        self._parts[file] = write_part(file, table, frame)
        return file

    def rewrite(self, file: Path, transform: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        """Replace the rows of the staged part `file` by their `transform`."""
        table = self._parts[file].table
        self._parts[file] = write_part(file, table, transform(read_parts(table, [file])))

    def list_parts(self, table: str) -> list[Path]:
        """Return the staged parts of `table`, in the order of writing."""
        return [file for file, part in self._parts.items() if part.table == table]

    def commit(self, summary: SummaryT, sources: Sequence[StoredObject] = ()) -> None:
        """Create or replace the run's object, with the staged parts.

        Args:
            summary: The object's summary.
            sources: The objects that it was computed from, as they were read. If one has been
                replaced since, the new object is stale.

        Raises:
            StoreError: A source has been dropped, or the name now belongs to another kind.
        """
        run, origin = self._run, current_origin.get()
        run.inputs |= {source.name: source.fingerprint for source in sources}
        if origin:
            origin.require_unchanged_inputs()
            run.pipeline = origin.pipeline_file
        with self._open_transaction() as transaction:
            transaction.require_name_available(run.name, self._kind)
            latest_sources = [transaction.get_object(source.name) for source in sources]
            is_stale = any(
                latest.stale or latest.run != source.run
                for latest, source in zip(latest_sources, sources, strict=True)
            )
            if replaced := transaction.find_object(run.name):
                run.replaced_run = replaced.run
                remove_object(transaction, run.name, keep_history=True)
            object_row: dict[str, Any] = {
                "name": run.name,
                "kind": self._kind.name,
                "run": run.id,
                "stale": is_stale,
                "fingerprint": run.compute_fingerprint(),
                "summary": to_json(summary.to_json_object()),
                "recipe": origin and to_json(origin.recipe),
            }
            dependency_rows = [
                {"name": run.name, "source": source.name, "source_run": source.run}
                for source in sources
            ]
            insert_rows(transaction.connection, "objects", [object_row])
            insert_rows(transaction.connection, "dependencies", dependency_rows)
            if replaced:
                mark_stale(transaction)
            self._record_parts_and_run(transaction)

    def append(self, table: str, expected_files: Sequence[Path]) -> bool:
        """Add the staged parts to the existing object, if its `table` has just `expected_files`.

        Returns:
            Whether they were added; False if another command changed the table first.
        """
        with self._open_transaction() as transaction:
            is_unchanged = transaction.list_parts(table, self._run.name) == list(expected_files)
            if is_unchanged:
                self._record_parts_and_run(transaction)
        return is_unchanged

    def _open_transaction(self) -> AbstractContextManager[CatalogTransaction]:
        for directory in (self.directory, self._layout.parts_directory, self._layout.root):
            sync_path(directory)
        return open_transaction(self._layout)

    def _record_parts_and_run(self, transaction: CatalogTransaction) -> None:
        insert_rows(
            transaction.connection, "parts", map(self._build_part_row, self._parts.values())
        )
        self._run.record(transaction.connection)
        transaction.changed_tables.update(part.table for part in self._parts.values())

    def _build_part_row(self, part: Part) -> dict[str, Any]:
        return {
            "path": part.file.relative_to(self._layout.root).as_posix(),
            "table_name": part.table,
            "name": self._run.name,
            "run": self._run.id,
            "row_count": part.row_count,
            "sha256": part.sha256,
            "live": True,
            "column_names": ",".join(part.column_names),
        }


@contextmanager
def open_staging(
    layout: StoreLayout, run: Run, kind: ObjectKind[SummaryT]
) -> Iterator[Staging[SummaryT]]:
    """Yield an empty staging area, whose parts are removed if the body raises before committing.

    Args:
        layout: The store, which is created if need be.
        run: The run that writes the parts, and gives the object's name.
        kind: The object's kind.

    Raises:
        StoreError: The name belongs to an object of another kind, or the store cannot be written.
    """
    layout.require_writable_path()
    layout.require_store_or_empty()
    if layout.find_latest_commit():
        with open_snapshot(layout) as snapshot:
            snapshot.require_name_available(run.name, kind)
    staging, lock_file = Staging(layout, run, kind), layout.get_run_lock_path(run.id)
    new_directories = [path for path in (layout.parts_directory, layout.root) if not path.exists()]
    try:
        layout.parts_directory.mkdir(parents=True, exist_ok=True)
        # The lock tells `gc` that the directory's writer is alive, however long it takes.
        with FileLock(lock_file):
            staging.directory.mkdir()
            yield staging
        lock_file.unlink(missing_ok=True)
    except BaseException as error:
        # An interrupt can arrive while the lock is being acquired or released.
        with suppress(OSError):
            lock_file.unlink()
        # It can also arrive just after the commit point, and the parts must then stay.
        if _is_committed(layout, run):
            raise
        shutil.rmtree(staging.directory, ignore_errors=True)
        with suppress(OSError):
            for directory in new_directories:
                directory.rmdir()
        if isinstance(error, OSError):
            raise StoreError(
                f"cannot write to the store at {layout.root}, which is unchanged: "
                f"{error.strerror or error}"
            ) from error
        raise


def _is_committed(layout: StoreLayout, run: Run) -> bool:
    if not layout.find_latest_commit():
        return False
    with open_snapshot(layout) as snapshot:
        return bool(
            snapshot.fetch_column(f"SELECT 1 FROM runs WHERE run = {to_sql_literal(run.id)}")
        )
