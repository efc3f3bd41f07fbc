"""Reading of delimited text and workbooks as a header and rows, skipping any preamble."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, islice, pairwise, product
from pathlib import Path
from statistics import median_high

import polars as pl

from annot.errors import InputError
from annot.io.columns import deduplicate_names
from annot.io.rows import Row, RowBatch, read_regular_batches, read_rows

MISSING_VALUE_TOKENS = ["", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null"]

_MISSING_TOKENS_IN_ANY_CASE = [
    "".join(characters)
    for token in MISSING_VALUE_TOKENS
    for characters in product(*({character, character.upper()} for character in token))
]
# The limit of the sample in which the header is searched.
_MAX_SAMPLE_ROWS = 200
_CELLS_PER_BATCH = 1 << 19


@dataclass(frozen=True)
class Table:
    """A table of text whose header has been located, and whose rows can be read once.

    Attributes:
        path: The file.
        header_line: The line number of the header.
        header: The column names.
        rows: The data rows.
        delimiter: The delimiter, or None for a workbook.
        first_data_line: If set, `rows` are the file's unmodified rows from this line on, so that
            the vectorized reader can be used instead.
        column_groups: If a row of group names precedes the header: a name for that row, then the
            group of each column after the first.
        may_be_shifted: Whether every sampled row has an extra, empty cell. That is either a
            trailing delimiter, or an empty last column under an R header, which omits the name of
            the first column.
    """

    path: Path
    header_line: int
    header: list[str]
    rows: Iterator[Row]
    delimiter: str | None = "\t"
    first_data_line: int | None = None
    column_groups: Sequence[str] = ()
    may_be_shifted: bool = False

    def iter_batches(self, *, pad: bool) -> Iterator[RowBatch]:
        """Yield the rows in batches, with exactly one cell per column.

        Args:
            pad: Whether to pad a short row with empty cells instead of rejecting it.

        Raises:
            InputError: A row has content beyond the last column, or is short and `pad` is false.
        """
        last_line_read = 0
        if self.first_data_line and self.delimiter and self.delimiter != " ":
            for batch in read_regular_batches(
                self.path, self.delimiter, self.first_data_line, self.header
            ):
                if batch is None:
                    break
                yield batch
                last_line_read = batch[0][-1]
            else:
                return
        yield from self._batch_rows((row for row in self.rows if row[0] > last_line_read), pad)

    def _batch_rows(self, rows: Iterator[Row], pad: bool) -> Iterator[RowBatch]:
        """Collect `rows` into batches one at a time, as the slow path of `iter_batches`."""
        width = len(self.header)
        line_numbers: list[int] = []
        cells: list[str] = []
        for line, row in rows:
            if len(row) != width:
                if any(map(str.strip, row[width:])) or (len(row) < width and not pad):
                    raise InputError.from_line(
                        self.path,
                        line,
                        f"{len(row)} fields, but the header on line {self.header_line} has "
                        f"{width}; fix or remove the line, which begins {row[0][:40]!r}",
                    )
                row = (row + [""] * width)[:width]
            line_numbers.append(line)
            cells += row
            if len(cells) >= _CELLS_PER_BATCH:
                yield line_numbers, pl.Series(cells, dtype=pl.String)
                line_numbers, cells = [], []
        if line_numbers:
            yield line_numbers, pl.Series(cells, dtype=pl.String)

    def to_frame(self) -> pl.DataFrame:
        """Read all rows as trimmed text, with null for missing values and unique column names.

        Raises:
            InputError: The table has no rows, or a row has content beyond the last column.
        """
        names = deduplicate_names(pl.Series([name or "(unnamed)" for name in self.header]))
        frames = [
            pl.DataFrame(
                {name: cells.gather_every(len(names), index) for index, name in enumerate(names)}
            )
            for _, cells in self.iter_batches(pad=True)
        ]
        if not frames:
            raise InputError(f"{self.path} has no rows below its header")
        return normalize_text_cells(pl.concat(frames))


def normalize_text_cells(cells: pl.DataFrame) -> pl.DataFrame:
    """Trim `cells`, convert missing-value tokens to null, and undo formula escaping.

    A CSV export prefixes an apostrophe to text that a spreadsheet would evaluate as a formula.
    """
    cells = cells.select(pl.all().str.strip_chars())
    escaped_columns = (column for column in cells if column.str.starts_with("'").any())
    cells = cells.with_columns(
        column.str.replace(r"^'([-+=@])", "$1") for column in escaped_columns
    )
    return cells.select(pl.when(~pl.all().is_in(_MISSING_TOKENS_IN_ANY_CASE)).then(pl.all()))


def open_table(path: Path, is_header: Callable[[list[str]], bool] | None = None) -> Table:
    """Locate the header of a table, and return the table without reading all of its rows.

    Comment lines and repeats of the header are skipped.

    Args:
        path: A delimited text file, or a workbook with an optional `#sheet` suffix.
        is_header: Tests the cells of a candidate header. If it is omitted or accepts no row, the
            header is the first row that is about as wide as the table.

    Raises:
        InputError: The file is empty or unreadable.
    """
    rows, delimiter = read_rows(path)
    sample: list[Row] = []
    cell_count = 0
    for row in islice(rows, _MAX_SAMPLE_ROWS):
        sample.append(row)
        if (cell_count := cell_count + len(row[1])) > _CELLS_PER_BATCH:
            break
    if not sample:
        raise InputError(f"{path} is empty")
    sample_cells = [cells for _, cells in sample]
    is_group_row = [
        _is_group_row(*pair, in_workbook=delimiter is None) for pair in pairwise(sample_cells)
    ]
    header_index = _find_header_index(sample_cells, [*is_group_row, False], is_header)
    header_line, raw_header = sample[header_index]
    sample_body = [row for row in sample[header_index + 1 :] if not _is_comment(row[1])]
    header = [name.strip() for name in raw_header[: _get_content_width(raw_header)]]
    # R omits the column of row names from the header.
    is_header_short = all(len(cells) > len(raw_header) for _, cells in sample_body)
    has_extra_content = any(_get_content_width(cells) > len(header) for _, cells in sample_body)
    if is_header_short and has_extra_content:
        header = ["", *header]
    data_rows = (
        row for row in chain(sample_body, rows) if row[1] != raw_header and not _is_comment(row[1])
    )
    table = Table(path, header_line, header, data_rows, delimiter, header_line + 1)
    table = replace(
        table, may_be_shifted=bool(sample_body) and is_header_short and not has_extra_content
    )
    if header_index and is_group_row[header_index - 1]:
        return _apply_group_row(table, sample_cells[header_index - 1])
    return table


def _is_group_row(row: list[str], next_row: list[str], *, in_workbook: bool) -> bool:
    """Return whether `row` has the empty cells left by merging cells across several columns."""
    if in_workbook and row[0] and row[0] == next_row[0]:
        return "" in row
    return _get_content_width(row) < _get_content_width(next_row) and not all(
        map(str.strip, row[1 : _get_content_width(row)])
    )


def _apply_group_row(table: Table, group_row: list[str]) -> Table:
    """Set `column_groups` from the row above the header, and disambiguate the column names.

    An empty name is replaced by the cell above it. A repeated name is prefixed with its group.
    """
    first_cell, *other_cells = [cell.strip() for cell in group_row] + [""] * len(table.header)
    forward_filled: Iterator[str] = accumulate(other_cells, lambda previous, cell: cell or previous)
    groups = [first_cell, *forward_filled][: len(table.header)]
    name_counts = Counter(table.header)
    header = [
        f"{group} {name}".strip() if name and name_counts[name] > 1 else name or cell_above
        for name, cell_above, group in zip(
            table.header, [first_cell, *other_cells], groups, strict=False
        )
    ]
    groups[0] = "group" if first_cell in ("", header[0]) else first_cell
    return replace(table, header=header, column_groups=groups)


def _find_header_index(
    rows: list[list[str]], is_group_row: list[bool], is_header: Callable[[list[str]], bool] | None
) -> int:
    """Return the index of the header among the `rows` that are about as wide as the table.

    That is the first one that `is_header` accepts, else the first that is at least half filled,
    else row 0.
    """
    width = median_high(_get_content_width(cells) for cells in rows[len(rows) // 2 :])
    candidates = [
        index
        for index, cells in enumerate(rows)
        if _get_content_width(cells) >= width - 1
        and not _is_comment(cells)
        and not is_group_row[index]
    ]
    accepted = (index for index in candidates if is_header and is_header(rows[index]))
    half_filled = (
        index
        for index in candidates
        if _get_content_width(rows[index]) >= min(width, 2)
        and 2 * sum(bool(cell.strip()) for cell in rows[index]) >= width
        and not rows[index][0].startswith("# ")
    )
    return next(chain(accepted, half_filled), 0)


def _get_content_width(cells: list[str]) -> int:
    """Return the number of `cells`, not counting trailing blank cells."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def _is_comment(cells: list[str]) -> bool:
    """Return whether the row is a single cell that starts with `#`, or with GEO's `!` or `^`."""
    return cells[0].startswith(("#", "!", "^")) and _get_content_width(cells) == 1
