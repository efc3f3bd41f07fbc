"""Parquet parts: validating frames against their table's definition, writing and reading them."""

from __future__ import annotations

import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from annot.errors import StoreError
from annot.store.layout import sync_path
from annot.store.schema import load_table_definitions

if TYPE_CHECKING:
    from annot.store.snapshot import Snapshot

_POLARS_TYPES: dict[str, pl.DataType] = {
    "VARCHAR": pl.String(),
    "VARCHAR[]": pl.List(pl.String),
    "INTEGER": pl.Int32(),
    "BIGINT": pl.Int64(),
    "BIGINT[]": pl.List(pl.Int64),
    "DOUBLE": pl.Float64(),
    "DOUBLE[]": pl.List(pl.Float64),
    "BOOLEAN": pl.Boolean(),
}
# Pages that fit in the CPU's cache are written a quarter faster.
_PAGE_BYTES = 128 << 10
# Small enough that a query for a few bases decompresses little else.
_ROW_GROUP_SIZES = {"sequences": 256}


@dataclass(frozen=True)
class Part:
    """A written Parquet `file` with `row_count` rows of `table`."""

    file: Path
    table: str
    row_count: int
    sha256: str
    column_names: Sequence[str]


def write_part(file: Path, table: str, frame: pl.DataFrame) -> Part:
    """Validate `frame` against the definition of `table`, write it to `file` and sync that."""
    return write_unvalidated_part(file, table, _conform_to_definition(frame, table))


def write_unvalidated_part(file: Path, table: str, frame: pl.DataFrame) -> Part:
    """Write `frame` to `file` as a part of `table`, whose definition may have changed since."""
    buffer = io.BytesIO()
    frame.write_parquet(
        buffer,
        compression="zstd",
        compression_level=1,
        data_page_size=_PAGE_BYTES,
        row_group_size=_ROW_GROUP_SIZES.get(table),
    )
    content = buffer.getvalue()
    file.write_bytes(content)
    sync_path(file)
    return Part(file, table, frame.height, hashlib.sha256(content).hexdigest(), frame.columns)


def get_column_types(table: str) -> dict[str, pl.DataType]:
    """Return the Polars type of each column of `table`."""
    columns = load_table_definitions()[table].columns
    return {name: _POLARS_TYPES[column.type] for name, column in columns.items()}


def read_parts(
    table: str, files: Sequence[Path], columns: Sequence[str] | None = None
) -> pl.DataFrame:
    """Read some parts of a table into one frame.

    Args:
        table: The table's name.
        files: The parts, in the order of their rows.
        columns: The columns to read; by default, all. A nullable column that was added after a
            part was written is null in that part's rows.

    Raises:
        StoreError: A part is missing or damaged.
    """
    types = get_column_types(table)
    columns = list(columns or types)
    if not files:
        return pl.DataFrame(schema=types).select(columns)
    try:
        return pl.concat([_scan_part(table, file, columns) for file in files]).collect()
    except (OSError, pl.exceptions.PolarsError) as error:
        raise StoreError(f"cannot read the table {table}: {error}; run `annot check`") from error


def read_rows(snapshot: Snapshot, table: str, name: str, *columns: str) -> pl.DataFrame:
    """Read the rows of `table` that the object `name` owns in `snapshot`: `columns`, or all."""
    return read_parts(table, snapshot.list_parts(table, name), columns)


def add_missing_columns(table: str, frame: pl.DataFrame, **constants: str | None) -> pl.DataFrame:
    """Return `frame` with exactly the columns of `table`; missing ones are `constants` or null."""
    return frame.select(
        name if name in frame else pl.lit(constants.get(name), dtype).alias(name)
        for name, dtype in get_column_types(table).items()
    )


def _scan_part(table: str, file: Path, columns: Sequence[str]) -> pl.LazyFrame:
    rows = pl.scan_parquet(file, glob=False, hive_partitioning=False)
    return _add_nullable_columns(rows, table).select(columns)


def _add_nullable_columns(rows: pl.LazyFrame, table: str) -> pl.LazyFrame:
    """Add, as nulls, the nullable columns of `table` that `rows` lacks."""
    present_names = rows.collect_schema()
    return rows.with_columns(
        pl.lit(None, _POLARS_TYPES[column.type]).alias(name)
        for name, column in load_table_definitions()[table].columns.items()
        if column.nullable and name not in present_names
    )


def _conform_to_definition(frame: pl.DataFrame, table: str) -> pl.DataFrame:
    """Return `frame` with the column order and types of `table`, or raise `StoreError`."""
    columns = load_table_definitions()[table].columns
    required_names = {name for name, column in columns.items() if not column.nullable}
    if not required_names <= set(frame.columns) <= set(columns):
        raise StoreError(f"{table} has the columns {list(columns)}, not {frame.columns}")
    conformed_columns = []
    for name, column in columns.items():
        expected_type = _POLARS_TYPES[column.type]
        if name not in frame:
            conformed_columns.append(pl.Series(name, dtype=expected_type).clear(frame.height))
            continue
        values = frame[name]
        if values.dtype == pl.Null or (values.dtype.is_integer() and expected_type.is_integer()):
            values = values.cast(expected_type)
        # An Enum is dictionary-encoded text, which Parquet stores without conversion.
        if (pl.String() if values.dtype == pl.Enum else values.dtype) != expected_type:
            raise StoreError(f"{table}.{name} must be {column.type}, not {values.dtype}")
        if values.has_nulls() and not column.nullable:
            raise StoreError(f"{table}.{name} must not be null")
        conformed_columns.append(values)
    return pl.DataFrame(conformed_columns)
