"""Reading of delimited text and workbooks as rows of text cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from statistics import median_high

import polars as pl

from annot.errors import InputError
from annot.io.text import MAX_LINE_BYTES, TextBlock, read_line_blocks, read_lines
from annot.io.workbooks import is_workbook, read_sheet_rows

# A line number, and the cells of that line.
Row = tuple[int, list[str]]
# Line numbers, and the cells of those lines in row-major order.
RowBatch = tuple[list[int], pl.Series]

# Limits of the sample from which the delimiter is detected.
_MAX_SAMPLE_LINES = 1000
_MAX_SAMPLE_CHARACTERS = 4 << 20
_BYTES_PER_BATCH = 4 << 20
_QUOTED_TEXT = re.compile(r'"[^"]*"')

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


def read_first_line(path: Path, comment_characters: str = "") -> str:
    """Return the first line of `path` that is not blank or started by one of `comment_characters`.

    The result is empty if there is no such line, or if the file is a workbook.
    """
    lines = () if is_workbook(path) else read_lines(path)
    return next((line for line in lines if line.strip() and line[0] not in comment_characters), "")


def read_rows(path: Path) -> tuple[Iterator[Row], str | None]:
    """Return the non-blank rows of `path`, and its delimiter, which is None for a workbook."""
    if is_workbook(path):
        return _skip_blank_rows(read_sheet_rows(path)), None
    lines = read_lines(path)
    sample: list[str] = []
    character_count = 0
    for line in islice(lines, _MAX_SAMPLE_LINES):
        sample.append(line)
        if (character_count := character_count + len(line)) > _MAX_SAMPLE_CHARACTERS:
            break
    delimiter = _detect_delimiter(sample)
    return _skip_blank_rows(_parse_rows(path, chain(sample, lines), delimiter)), delimiter


def split_lines(block: TextBlock) -> pl.DataFrame:
    """Return the `line` number and the `text` of each non-empty line in `block`."""
    lines = pl.Series("text", [block.text.decode()]).str.split("\n").explode().to_frame()
    numbered_lines = lines.select(line=pl.int_range(pl.len()) + block.first_line, text="text")
    return numbered_lines.filter(pl.col("text") != "")


def read_regular_batches(
    path: Path, delimiter: str, first_data_line: int, header: list[str]
) -> Iterator[RowBatch | None]:
    """Yield the same cells as `read_rows`, by a vectorized split, for as long as rows are regular.

    A row is irregular if it has a quote within a cell or a different width from the header, or if
    it may be blank, a comment or a repeated header.

    Args:
        path: A delimited text file.
        delimiter: Its delimiter.
        first_data_line: The number of the first line to read.
        header: The column names.

    Yields:
        Batches of rows. In place of the first batch with an irregular row it yields None and
        stops; the caller must then continue row by row.
    """
    for block in read_line_blocks(path, _BYTES_PER_BATCH):
        lines = split_lines(block).filter(pl.col("line") >= first_data_line)
        if lines.is_empty():
            continue
        rows = lines["text"].str.split(delimiter)
        cells, is_regular = rows.explode(), (rows.list.len() == len(header)).all()
        if b'"' in block.text:
            quoted_indices = cells.str.contains('"', literal=True).arg_true()
            unquoted = cells.gather(quoted_indices).str.extract(r'^"([^"]*)"$')
            cells = cells.scatter(quoted_indices, unquoted)
            is_regular = is_regular and not unquoted.has_nulls()
        first_cells = cells.gather_every(len(header)).str.strip_chars()
        if (
            not is_regular
            or (first_cells.str.contains("^$|^[#!^]") | (first_cells == header[0])).any()
        ):
            yield None
            return
        yield lines["line"].to_list(), cells


def _skip_blank_rows(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if any(map(str.strip, row[1])))


def _detect_delimiter(sample: list[str]) -> str:
    """Choose among the delimiters that occur in most lines of the second half of `sample`.

    A tab has priority and a space is the last resort. Otherwise the choice is the delimiter whose
    count is the same in the most lines.
    """
    lines = [
        _QUOTED_TEXT.sub("x", line) for line in sample if line.strip() and line[0] not in "#!^"
    ]
    consistency = {}
    for delimiter in "\t;, ":
        counts = [line.count(delimiter) for line in lines]
        second_half = counts[len(counts) // 2 :]
        if second_half and median_high(second_half) > 0:
            modal_count = Counter(filter(None, second_half)).most_common(1)[0][0]
            consistency[delimiter] = counts.count(modal_count)
    if "\t" in consistency or not consistency:
        return "\t"
    return max(consistency, key=lambda delimiter: delimiter != " " and consistency[delimiter])


def _parse_rows(path: Path, lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """Parse `lines` as CSV, numbering each row by the line on which it starts."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            # An unclosed quote makes the following rows part of one multi-line cell.
            if reader.line_num > line and any(
                "\n" in cell and ("\t" in cell or cell.count(delimiter) > len(cells))
                for cell in cells
            ):
                raise csv.Error("a quote is not closed")
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError.from_line(path, line, f"{error}; fix the line") from error
