"""The parser of a table of numbers that also has some text columns and text rows."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl
from numpy.typing import NDArray

from annot.errors import InputError, format_names
from annot.io.numbers import AmbiguousNumberError, NumberFormat, detect_number_format
from annot.io.tables import Table
from annot.io.text import read_blocks
from annot.numeric.arrays import Float64Array, Int64Array

MAX_VALUES = 1_000_000_000
# After this many values the file's lines are counted, which finds an oversized table much sooner
# than parsing it up to the limit.
_LINE_COUNT_THRESHOLD = 50_000_000


@dataclass(frozen=True)
class NumericTable:
    """A table split into numbers and text. A column is identified by its index in the header.

    Attributes:
        line_numbers: The line of each row of `values` in the file.
        values: Shape (rows, numeric columns), with NaN for a missing value.
        numeric_columns: The index of each column of `values`.
        text_columns: The cells of the other columns, for each row of `values`. Column 0 is always
            included, even if it is numeric too.
        text_rows: The other rows by their first cell, with a cell for each of `numeric_columns`.
    """

    line_numbers: list[int]
    values: Float64Array
    numeric_columns: list[int]
    text_columns: dict[int, pl.Series]
    text_rows: dict[str, pl.Series]


def check_size_limit(value_count: int, source: object) -> None:
    """Raise an `InputError` that names `source` if `value_count` exceeds `MAX_VALUES`."""
    if value_count > MAX_VALUES:
        raise InputError(
            f"{source} is over the limit of {MAX_VALUES:,} values; keep fewer samples or features"
        )


def read_numeric_table(
    table: Table,
    is_text_column: Callable[[str], bool],
    is_text_row: Callable[[str], bool],
    *,
    first_column_is_data: bool = False,
) -> NumericTable:
    """Parse a table's numbers, and set its text rows and columns aside.

    Besides those that the predicates select, columns and leading rows of mostly words are text.

    Args:
        table: The table, whose rows are consumed.
        is_text_column: Selects text columns by their header.
        is_text_row: Selects text rows by their first cell.
        first_column_is_data: Whether a first column of integers has values rather than ids.

    Returns:
        The numbers and the text.

    Raises:
        InputError: If there are no numbers or too many, a numeric column has a cell that is not a
            finite number, or the decimal mark is ambiguous.
    """
    # A batch is the line numbers of some rows, and their cells in row-major order.
    width, batches = len(table.header), table.iter_batches(pad=False)
    if (first_batch := next(batches, None)) is None:
        raise InputError(f"{table.path} has no rows below its header")
    is_numeric = _detect_numeric_columns(
        table, first_batch[1], is_text_column, first_column_is_data
    )
    numeric_columns = np.flatnonzero(is_numeric)

    number_format: NumberFormat | None = None
    line_numbers: list[int] = []
    value_blocks, text_rows = [], {}
    text_chunks: dict[int, list[pl.Series]] = {
        column: [] for column in (0, *np.flatnonzero(~is_numeric).tolist())
    }
    for batch_lines, cells in chain([first_batch], batches):
        row_starts = np.arange(len(batch_lines)) * width
        row_names = cells.gather(row_starts).str.strip_chars()
        is_data = np.array([not is_text_row(name) for name in row_names])
        if not line_numbers:
            numeric_cells = cells.gather((row_starts[:, None] + numeric_columns).ravel())
            is_mostly_words = _flag_mostly_words(numeric_cells, len(numeric_columns), axis=1)
            is_data &= ~np.logical_and.accumulate(is_mostly_words | ~is_data)
        for row in np.flatnonzero(~is_data).tolist():
            text_rows[row_names[row]] = cells.gather(row_starts[row] + numeric_columns)
        row_starts, data_lines = row_starts[is_data], np.array(batch_lines)[is_data].tolist()
        numeric_cells = cells.gather((row_starts[:, None] + numeric_columns).ravel())
        number_format = number_format or _detect_batch_number_format(
            table, numeric_cells, data_lines, numeric_columns
        )
        values, is_invalid = number_format.parse(numeric_cells)
        if is_invalid.any():
            problem = "is not a finite number; write a number in the same format as the rest, or NA"
            raise _create_cell_error(
                table, numeric_cells, int(is_invalid.argmax()), data_lines, numeric_columns, problem
            )
        value_blocks.append(values.reshape(-1, len(numeric_columns)))
        for column, chunks in text_chunks.items():
            chunks.append(pl.Series(cells.gather(row_starts + column).to_list(), dtype=pl.String))
        previous_count = len(line_numbers) * len(numeric_columns)
        line_numbers += data_lines
        if (
            previous_count < _LINE_COUNT_THRESHOLD <= previous_count + values.size
            and table.delimiter
        ):
            _check_size_by_line_count(table, len(numeric_columns))
    if not line_numbers:
        raise InputError(f"{table.path} has no row of numbers")
    text_columns = {
        column: pl.concat(chunks).str.strip_chars() for column, chunks in text_chunks.items()
    }
    values = _concatenate_and_release(value_blocks)
    return NumericTable(line_numbers, values, numeric_columns.tolist(), text_columns, text_rows)


def _detect_numeric_columns(
    table: Table,
    cells: pl.Series,
    is_text_column: Callable[[str], bool],
    first_column_is_data: bool,
) -> NDArray[np.bool_]:
    """Flag the columns that have values, judging by the row-major `cells` of the first rows."""
    width = len(table.header)
    is_numeric = np.array([not is_text_column(name) for name in table.header])
    is_numeric &= ~_flag_mostly_words(cells, width, axis=0)
    # By default, a first column of integers has ids.
    first_column = cells.gather_every(width)
    has_decimals = bool(first_column.str.contains(r"\d[.,]\d*[1-9]").sum() > len(first_column) / 2)
    is_numeric[0] &= has_decimals or first_column_is_data
    if not is_numeric.any():
        header = format_names(name[:40] for name in table.header)
        raise InputError(
            f"{table.path} has no column of numbers under {header}; give a table with tabs, commas "
            "or semicolons between its columns"
        )
    return is_numeric


def _check_size_by_line_count(table: Table, values_per_line: int) -> None:
    """Apply `check_size_limit` to the whole file by counting its lines, without parsing them."""
    for block in read_blocks(table.path):
        row_count = block.get_line_number(len(block.text)) - table.header_line - 1
        check_size_limit(row_count * values_per_line, table.path)


def _concatenate_and_release(blocks: list[Float64Array]) -> Float64Array:
    """Stack `blocks`, emptying the list as they are copied, so that no value is in memory twice."""
    end = sum(map(len, blocks))
    values = np.empty((end, blocks[0].shape[1]))
    while blocks:
        block = blocks.pop()
        values[end - len(block) : end] = block
        end -= len(block)
    return values


def _flag_mostly_words(cells: pl.Series, width: int, axis: int) -> NDArray[np.bool_]:
    """Flag the columns (`axis` 0) or rows (1) of row-major `cells` with more words than numbers."""
    values, is_unparsed = NumberFormat().parse(cells)
    unparsed_indices = np.flatnonzero(is_unparsed)
    # A cell of only digits, signs and separators may be a number in another format.
    may_be_number = cells.gather(unparsed_indices).str.contains(r"^[\d\s.,'eE+\u2212\u2019-]+$")
    is_word = is_unparsed.copy()
    is_word[unparsed_indices] = ~may_be_number.to_numpy()
    is_word &= ~np.isinf(values)
    is_number = ~np.isnan(values) | (is_unparsed & ~is_word)
    return is_word.reshape(-1, width).sum(axis=axis) > is_number.reshape(-1, width).sum(axis=axis)


def _detect_batch_number_format(
    table: Table, cells: pl.Series, line_numbers: list[int], columns: Int64Array
) -> NumberFormat:
    """Detect the number format of `cells`, or raise an `InputError` at an ambiguous cell."""
    try:
        return detect_number_format(cells, table.delimiter)
    except AmbiguousNumberError as error:
        cell_index = int(cells.str.contains(error.args[0], literal=True).arg_max() or 0)
        problem = (
            "may have a decimal mark or a thousands separator; save the table with tabs, decimal "
            "points and no thousands separators"
        )
        raise _create_cell_error(
            table, cells, cell_index, line_numbers, columns, problem
        ) from error


def _create_cell_error(
    table: Table,
    cells: pl.Series,
    cell_index: int,
    line_numbers: list[int],
    columns: Int64Array,
    problem: str,
) -> InputError:
    """Create the error for one of `cells`, which span `line_numbers` by `columns`, row-major."""
    row, column = divmod(cell_index, len(columns))
    message = f"{cells[cell_index][:40]!r} under {table.header[columns[column]]!r} {problem}"
    return InputError.from_line(table.path, line_numbers[row], message)
