"""Reading one committed state of a store, unaffected by later commits."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from annot.errors import StoreError, format_names
from annot.store.database import Connection, attach_catalog, to_sql_literal
from annot.store.kinds import ObjectKind
from annot.store.layout import StoreLayout
from annot.store.migrations import read_format
from annot.store.views import set_store_root


@dataclass(frozen=True)
class StoredObject:
    """A row of `objects`.

    Attributes:
        name: The object's name.
        kind_name: The name of its `ObjectKind`.
        run: The id of the run that created it.
        stale: Whether a source has changed since, or its last refresh failed.
        fingerprint: The hash of its command, options and inputs.
        summary_json: Its summary, which `ObjectKind.get_summary` returns with types.
    """

    name: str
    kind_name: str
    run: str
    stale: bool
    fingerprint: str
    summary_json: dict[str, Any]


@dataclass(frozen=True)
class Snapshot:
    """A `connection` to the catalog of the commit `commit_number` of the store at `layout`."""

    layout: StoreLayout
    commit_number: int
    connection: Connection

    def fetch_column(self, query: str) -> list[Any]:
        """Return the values of `query`, which has one column."""
        return [value for (value,) in self.connection.execute(query).fetchall()]

    def find_object(self, name: str) -> StoredObject | None:
        """Return the object `name`, or None if there is none."""
        rows = self.connection.execute(
            "SELECT kind, run, stale, fingerprint, summary FROM objects "
            f"WHERE name = {to_sql_literal(name)}"
        ).fetchall()
        if not rows:
            return None
        kind_name, run_id, stale, fingerprint, summary = rows[0]
        return StoredObject(name, kind_name, run_id, stale, fingerprint, json.loads(summary))

    def get_object(self, name: str, kind: ObjectKind | None = None) -> StoredObject:
        """Return the object `name`, or raise `StoreError` if it is missing or not of `kind`."""
        stored = self.find_object(name)
        if stored is None:
            condition = f"WHERE kind = {to_sql_literal(kind.name)}" if kind else ""
            names = self.fetch_column(f"SELECT name FROM objects {condition} ORDER BY name")
            hint = f"it has {format_names(names)}" if names else "it has none yet"
            noun = kind.name if kind else "object"
            raise StoreError(f"the store has no {noun} named {name!r}; {hint}")
        if kind and not kind.matches(stored):
            raise StoreError(
                f"{name!r} is {_add_article(stored.kind_name)}, not {_add_article(kind.name)}"
            )
        return stored

    def read_run_parameters(self, stored: StoredObject) -> tuple[str, dict[str, Any]]:
        """Return the command that created `stored`, and its parameters."""
        ((command, parameters),) = self.connection.execute(
            f"SELECT command, parameters FROM runs WHERE run = {to_sql_literal(stored.run)}"
        ).fetchall()
        return command, json.loads(parameters)

    def require_name_available(self, name: str, kind: ObjectKind) -> None:
        """Raise `StoreError` if `name` belongs to an object of another kind than `kind`."""
        stored = self.find_object(name)
        if stored and not kind.matches(stored):
            raise StoreError(
                f"{name!r} is already {_add_article(stored.kind_name)} and cannot become "
                f"{_add_article(kind.name)}; choose another name, or drop it first"
            )

    def list_parts(self, table: str, name: str) -> list[Path]:
        """Return the parts of `table` that the object `name` owns, in the order of writing."""
        paths = self.fetch_column(
            f"SELECT path FROM parts WHERE live AND table_name = {to_sql_literal(table)} "
            f"AND name = {to_sql_literal(name)} ORDER BY path"
        )
        return [self.layout.root / path for path in paths]


@contextmanager
def open_snapshot(layout: StoreLayout) -> Iterator[Snapshot]:
    """Yield the latest commit at `layout` as it is stored. `read_store` upgrades it first."""
    commit_number, connection = _attach_latest_catalog(layout)
    with connection:
        yield create_snapshot(layout, commit_number, connection)


def create_snapshot(layout: StoreLayout, commit_number: int, connection: Connection) -> Snapshot:
    """Prepare a read-only `connection` to the commit `commit_number` at `layout` for queries."""
    read_format(connection, layout.root)
    set_store_root(connection, layout.root)
    # DuckDB would spill into the working directory. It creates this directory only when it needs
    # it, so a full disk does not stop a small query.
    spill_directory = Path(os.environ.get("TMPDIR") or "/tmp", f"annot-{secrets.token_hex(8)}")
    connection.execute(f"SET temp_directory = {to_sql_literal(str(spill_directory))}")
    return Snapshot(layout, commit_number, connection)


def _attach_latest_catalog(layout: StoreLayout) -> tuple[int, Connection]:
    while commit_number := layout.find_latest_commit():
        catalog_file = layout.get_catalog_path(commit_number)
        try:
            return commit_number, attach_catalog(catalog_file, read_only=True)
        except duckdb.Error as error:
            # Otherwise later commits removed the file between the listing and the opening.
            if commit_number == layout.find_latest_commit():
                raise StoreError(f"cannot open {catalog_file}: {error}") from error
    layout.require_store_or_empty()
    raise StoreError(
        f"there is no store at {layout.root}; `annot load` creates one, and --store names another"
    )


def _add_article(noun: str) -> str:
    return f"an {noun}" if noun[0] in "aeiou" else f"a {noun}"
