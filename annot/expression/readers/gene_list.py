"""The reader of published lists of genes or probes."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import polars as pl

from annot.errors import InputError
from annot.io.columns import is_row_number_column
from annot.io.rows import read_rows
from annot.io.tables import Table, open_table


def read_gene_list(path: Path, is_header: Callable[[list[str]], bool]) -> pl.DataFrame:
    """Read a gene list: a table, one name on each line, or all names on one line.

    Args:
        path: The file. Of an exported signature, only the selected features are read, by rank.
        is_header: Says whether a row is certainly a header.

    Returns:
        Text columns that are named after the first row. That row is also kept as data, because it
        may be a gene.

    Raises:
        InputError: If the file has no names.
    """
    table = open_table(path)
    rows = list(table.rows)
    is_ragged = table.delimiter == " " and any(len(row) != len(table.header) for _, row in rows)
    if len(table.header) > 1 and rows and not is_ragged:
        frame = _filter_selected_features(replace(table, rows=iter(rows)).to_frame())
        frame = pl.DataFrame([table.header], frame.schema, orient="row").vstack(frame)
        first_column = frame.to_series().slice(0 if table.header[0] else 1)
        # Row numbers would be mistaken for Entrez ids.
        if len(first_column) > 1 and is_row_number_column(first_column):
            return frame[:, 1:]
        return frame if is_header(table.header) else _prepend_skipped_names(table, frame)
    cells = (cell.strip() for _, row in read_rows(path)[0] if row[0][:1] != "#" for cell in row)
    if not (names := list(filter(None, cells))):
        raise InputError(f"{path} lists no gene")
    return pl.DataFrame({names[0]: names})


def _prepend_skipped_names(table: Table, frame: pl.DataFrame) -> pl.DataFrame:
    """Restore the leading genes that `open_table` skipped as a title, for having no other cell."""
    skipped_rows = takewhile(lambda row: row[0] < table.header_line, read_rows(table.path)[0])
    names = [
        cells[0].strip() for _, cells in skipped_rows if re.fullmatch(r"\s*\w\S*\s*", cells[0])
    ]
    return pl.concat(
        [pl.Series(frame.columns[0], names, pl.String).to_frame(), frame], how="diagonal"
    )


def _filter_selected_features(frame: pl.DataFrame) -> pl.DataFrame:
    """Keep the `selected` rows in `rank` order, if `frame` is an exported signature."""
    if not {"rank", "selected"} <= set(frame.columns):
        return frame
    is_selected = pl.col("selected").str.to_lowercase().is_in(["true", "1", "yes"])
    rank = pl.col("rank").cast(pl.Float64, strict=False)
    return frame.filter(is_selected).sort(rank, nulls_last=True, maintain_order=True)
