"""`annot sql`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import duckdb

from annot.commands.options import ensure_list
from annot.errors import InputError, UsageError
from annot.io.results import RESULT_FORMATS, project_columns_by_type, write_result
from annot.store.layout import StoreLayout
from annot.store.transactions import read_store
from annot.store_commands.named_queries import build_named_query, is_query_name
from annot.store_commands.overwrite_guard import require_not_an_input

if TYPE_CHECKING:
    import polars as pl


def run_query(layout: StoreLayout, query: str, parameters: Any = None) -> pl.DataFrame:
    """Return the result of a read-only query.

    Args:
        layout: The store.
        query: DuckDB SQL, or the name of a ready-made query.
        parameters: The values of the query's placeholders, or the ready-made query's arguments.
    """
    import polars as pl

    with _open_result(layout, query, parameters) as result:
        if result is None:
            return pl.DataFrame()
        interval_indices = [
            index for index, column_type in enumerate(result.types) if column_type.id == "interval"
        ]
        if not interval_indices:
            return result.pl()
        # Polars cannot import an interval, which may hold months, but it has durations.
        result = project_columns_by_type(result, {"interval": "epoch_us({0})"})
        return result.pl().with_columns(pl.nth(interval_indices).cast(pl.Duration("us")))


def write_query(
    layout: StoreLayout, query: str, output: Path | BinaryIO, format: str | None
) -> None:
    """Stream the result of a read-only query to a file.

    Args:
        layout: The store.
        query: DuckDB SQL, or the name of a ready-made query.
        output: A path, which must not be an input of a stored object, or a binary stream.
        format: One of `RESULT_FORMATS`. By default the path's suffix, else an aligned table.
    """
    suffix = output.suffix[1:].lower() if isinstance(output, Path) else ""
    if format is None:
        format = "table" if suffix in ("", "txt") else suffix
    if format not in RESULT_FORMATS:
        raise UsageError(f"cannot write {format!r} files; annot writes {', '.join(RESULT_FORMATS)}")
    if isinstance(output, Path):
        require_not_an_input(layout, output)
    with _open_result(layout, query, None) as result:
        if result is not None:
            write_result(result, format, output)
        elif isinstance(output, Path):
            raise UsageError(f"the statement has no result to write to {output}")


@contextmanager
def _open_result(
    layout: StoreLayout, query: str, parameters: Any
) -> Iterator[duckdb.DuckDBPyRelation | None]:
    """Yield the lazy result of `query`, and raise any DuckDB error in the body as `InputError`."""
    if not query.strip():
        raise UsageError("the query is empty")
    if is_query_name(query):
        query, parameters = build_named_query(query, ensure_list(parameters or ())), None
    with read_store(layout) as snapshot:
        try:
            yield snapshot.connection.sql(query, params=parameters)
        except duckdb.Error as error:
            # DuckDB has no error classes for these two cases. Only the hint depends on its text.
            remedy = ""
            if "read-only mode" in str(error):
                remedy = "\nQueries only read the store; use CREATE TEMP TABLE for your own tables."
            elif str(layout.parts_directory) in str(error):
                remedy = "\nA file of the store may be damaged; run `annot check`."
            # DuckDB also puts this prefix before the ready-made queries' own messages.
            problem = str(error).removeprefix("Invalid Input Error: ")
            raise InputError(problem + remedy) from error
