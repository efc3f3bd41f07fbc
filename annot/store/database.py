"""DuckDB connections, and SQL text in which values stay data."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path

import duckdb

from annot.resources import SQL_DIRECTORY

Connection = duckdb.DuckDBPyConnection
SqlValue = str | int | bool | datetime | None


def attach_catalog(catalog_file: Path, *, read_only: bool) -> Connection:
    """Return a new connection whose default database is `catalog_file`, optionally `read_only`."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    # DuckDB 1.x cannot open the newer default storage format.
    mode = "READ_ONLY" if read_only else "STORAGE_VERSION 'v1.0.0'"
    try:
        connection.execute(
            "SET enable_progress_bar = false; SET python_enable_replacements = false;"
            f"ATTACH {to_sql_literal(str(catalog_file))} AS annot (TYPE duckdb, {mode}); USE annot"
        )
    except BaseException:
        connection.close()
        raise
    return connection


def to_sql_literal(value: SqlValue) -> str:
    """Return `value` as an SQL literal. Views cannot hold bound parameters, so they need these."""
    if value is None:
        return "NULL"
    if isinstance(value, int):
        return str(value)
    return "'" + str(value).replace("'", "''") + "'"


def insert_rows(connection: Connection, table: str, rows: Iterable[Mapping[str, SqlValue]]) -> None:
    """Insert `rows`, which all have the same keys in one order, into `table` on `connection`."""
    rows = list(rows)
    if rows:
        values = ", ".join(f"({', '.join(map(to_sql_literal, row.values()))})" for row in rows)
        connection.execute(f"INSERT INTO {table} ({', '.join(rows[0])}) VALUES {values}")


def read_column_names(connection: Connection) -> dict[str, list[str]]:
    """Return the columns of each table and view in the catalog that `connection` has attached."""
    rows = connection.execute(
        "SELECT table_name, list(column_name ORDER BY column_index) FROM duckdb_columns() "
        "WHERE database_name = 'annot' GROUP BY table_name"
    )
    return dict(rows.fetchall())


def read_sql_file(name: str) -> str:
    """Return the text of the file `sql/{name}.sql`."""
    return (SQL_DIRECTORY / f"{name}.sql").read_text(encoding="utf-8")
