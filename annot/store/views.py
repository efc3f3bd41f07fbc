"""Keeping a catalog's tables, views and macros in line with `schemas/` and `sql/`."""

import glob
import hashlib
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from annot.errors import StoreError
from annot.resources import SCHEMA_DIRECTORY, SQL_DIRECTORY
from annot.store.database import (
    Connection,
    insert_rows,
    read_column_names,
    read_sql_file,
    to_sql_literal,
)
from annot.store.migrations import get_current_format
from annot.store.schema import ColumnDefinition, TableDefinition, load_table_definitions

# The longest object name that fits, in hexadecimal, into a part's file name.
_MAX_TAGGED_NAME_BYTES = 90
# With fewer parts, opening all of them takes no measurable time.
_MIN_PARTS_FOR_PRUNING = 16
# Occurs in no path, since a resolved path has no doubled slash.
_PATH_SEPARATOR = "?//"


class _PartRow(NamedTuple):
    """The columns of `parts` that a view is built from."""

    path: str
    column_names: str
    live: bool


def encode_name_tag(name: str) -> str:
    """Return the object `name` for its parts' file names, by which queries skip other objects."""
    encoded = name.encode()
    return encoded.hex() if len(encoded) <= _MAX_TAGGED_NAME_BYTES else ""


@cache
def compute_definitions_checksum() -> str:
    """Return a checksum of all the files from which a catalog's tables and views are built."""
    paths = [
        *SCHEMA_DIRECTORY.glob("*.toml"),
        *SQL_DIRECTORY.glob("*.sql"),
        *SQL_DIRECTORY.glob("queries/*.sql"),
    ]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).hexdigest()


def set_store_root(connection: Connection, root: Path) -> None:
    """Make the views on `connection` read their parts below `root`."""
    connection.execute(f"SET VARIABLE annot_root = {_format_root(root)}")


def has_current_definitions(connection: Connection) -> bool:
    """Return whether the catalog on `connection` has this annot's format, tables and views."""
    rows = connection.execute("SELECT format_version, definitions FROM store_info").fetchall()
    return rows == [(get_current_format(), compute_definitions_checksum())]


def has_current_views(connection: Connection, root: Path) -> bool:
    """Return whether the catalog on `connection` is current, and its views default to `root`."""
    rows = connection.execute("SELECT format_version, definitions, root FROM store_info").fetchall()
    return rows == [(get_current_format(), compute_definitions_checksum(), str(root))]


def update_definitions(connection: Connection) -> None:
    """Add the catalog tables, and their nullable columns, that the catalog on `connection` lacks.

    Tables and columns that only a newer annot defines are left as they are.
    """
    existing_columns = read_column_names(connection)
    for table, definition in load_table_definitions().items():
        if not definition.is_in_catalog:
            continue
        if table not in existing_columns:
            columns = ", ".join(
                f'"{name}" {column.type}{"" if column.nullable else " NOT NULL"}'
                for name, column in definition.columns.items()
            )
            connection.execute(f"CREATE TABLE {table} ({columns})")
            continue
        for name, column in definition.columns.items():
            if name not in existing_columns[table]:
                _require_nullable(table, name, column)
                connection.execute(f'ALTER TABLE {table} ADD COLUMN "{name}" {column.type}')


def update_views(connection: Connection, root: Path, changed_tables: Collection[str]) -> None:
    """Point views at their tables' present parts.

    Args:
        connection: A writable catalog of the current format.
        root: The store's directory.
        changed_tables: The tables whose parts have changed. If the store has moved, or the
            definitions have changed, all views and macros are rewritten.
    """
    set_store_root(connection, root)
    if has_current_views(connection, root):
        _create_part_views(connection, root, changed_tables)
        return
    definitions = load_table_definitions()
    with _bind_views_to_placeholders(connection):
        _create_part_views(connection, root, definitions)
        for table, definition in definitions.items():
            if definition.derived:
                connection.execute(read_sql_file(table))
        connection.execute(read_sql_file("macros"))
        for path in sorted(SQL_DIRECTORY.glob("queries/*.sql")):
            connection.execute(read_sql_file(f"queries/{path.stem}"))
    connection.execute("DELETE FROM store_info")
    row: dict[str, str | int] = {
        "format_version": get_current_format(),
        "root": str(root),
        "definitions": compute_definitions_checksum(),
    }
    insert_rows(connection, "store_info", [row])


@contextmanager
def _bind_views_to_placeholders(connection: Connection) -> Iterator[None]:
    """Make the views read empty files, so that a damaged part cannot block an upgrade or a move.

    DuckDB opens a view's files when it creates the view, to find the column types.
    """
    tables_with_parts = connection.execute("SELECT DISTINCT table_name FROM parts").fetchall()
    with tempfile.TemporaryDirectory(prefix="annot-") as directory:
        for table, definition in load_table_definitions().items():
            if (table,) in tables_with_parts:
                for view in filter(None, (table, definition.history)):
                    file = to_sql_literal(f"{directory}/{view}.parquet")
                    connection.execute(f"COPY ({_build_empty_query(definition)}) TO {file}")
        connection.execute(f"SET VARIABLE annot_placeholders = {_format_root(Path(directory))}")
        yield
        connection.execute("RESET VARIABLE annot_placeholders")


def _create_part_views(connection: Connection, root: Path, tables: Collection[str]) -> None:
    """Create the view, and any history view, of each of `tables` that consists of parts."""
    table_list = f"[{', '.join(map(to_sql_literal, tables))}]::VARCHAR[]"
    parts_by_table = defaultdict(list)
    for table, *columns in connection.execute(
        "SELECT table_name, path, column_names, live FROM parts "
        f"WHERE list_contains({table_list}, table_name) ORDER BY path"
    ).fetchall():
        parts_by_table[table].append(_PartRow(*columns))
    for table, definition in load_table_definitions().items():
        if definition.owner is not None and table in tables:
            parts = parts_by_table[table]
            _create_view(connection, root, table, definition, [part for part in parts if part.live])
            if definition.history:
                _create_view(connection, root, definition.history, definition, parts)


def _create_view(
    connection: Connection,
    root: Path,
    view: str,
    definition: TableDefinition,
    parts: Sequence[_PartRow],
) -> None:
    """Create `view` with one SELECT for each run of consecutive `parts` with the same columns.

    DuckDB's `union_by_name` would open every part for every query.
    """
    queries = [
        _build_parts_query(root, view, definition, [part.path for part in group], names.split(","))
        for names, group in groupby(parts, key=lambda part: part.column_names)
    ]
    query = "\nUNION ALL\n".join(queries) or _build_empty_query(definition)
    connection.execute(f"CREATE OR REPLACE VIEW {view} AS\n{query}")


def _build_empty_query(definition: TableDefinition) -> str:
    nulls = (_format_null_column(name, column) for name, column in definition.columns.items())
    return f"SELECT {', '.join(nulls)} WHERE false"


def _build_parts_query(
    root: Path,
    view: str,
    definition: TableDefinition,
    paths: Sequence[str],
    stored_columns: Collection[str],
) -> str:
    """Return a SELECT of all defined columns over `paths`, whose files hold `stored_columns`."""
    expressions = {}
    for name, column in definition.columns.items():
        if name in stored_columns:
            expressions[name] = f'"{name}"'
        else:
            _require_nullable(view, name, column)
            expressions[name] = _format_null_column(name, column)
    # A name that is too long for a tag leaves two hyphens in the file name.
    all_are_tagged = not any("--" in path for path in paths)
    if (owner := definition.owner) and len(paths) >= _MIN_PARTS_FOR_PRUNING and all_are_tagged:
        # DuckDB applies a filter that depends only on the file name before it opens the file.
        expressions[owner] = f"decode(unhex(split_part(filename, '-', -2))) AS \"{owner}\""
    return read_sql_file("select_parts").format(
        view=view,
        columns=", ".join(expressions.values()),
        paths=to_sql_literal(_PATH_SEPARATOR.join(f"@/{path}" for path in paths)),
        root=_format_root(root),
    )


def _require_nullable(table: str, name: str, column: ColumnDefinition) -> None:
    if not column.nullable:
        raise StoreError(f"the store lacks the column {table}.{name}, and no migration adds it")


def _format_null_column(name: str, column: ColumnDefinition) -> str:
    return f'NULL::{column.type} AS "{name}"'


def _format_root(root: Path) -> str:
    return to_sql_literal(glob.escape(str(root)))
