"""Detection of the column that has the row ids in a plain table of expression values."""

import re
from collections.abc import Callable, Collection

import numpy as np
import polars as pl

from annot.errors import InputError
from annot.expression.matrix import ExpressionMatrix
from annot.expression.readers.clinical_variables import SAMPLE_ID_HEADER
from annot.expression.readers.numeric_table import NumericTable
from annot.io.columns import find_matching_column, is_row_number_column, normalize_name
from annot.io.tables import Table

# Both are matched against `normalize_name` of a column.
FEATURE_ID_HEADER = re.compile(r".*(gene|probe|feature|symbol|transcript|entrez|idref).*")
_ROW_ID_HEADER = re.compile(r"|x|no|nr|index|unnamed0|.*(id|name|number|sample|patient|subject)s?")
# What R and pandas write above row numbers.
_ROW_NUMBER_HEADERS = ("", "Unnamed: 0", "X", "index")
_MAX_ID_CANDIDATE_COLUMNS = 5


def is_sample_id_header(column_name: str, table: Table) -> bool:
    """Return whether `column_name` indicates a column of sample ids in `table`.

    In a table of up to three columns, `sample` may instead be the name of one sample.
    """
    key = normalize_name(column_name)
    return bool(SAMPLE_ID_HEADER.fullmatch(key)) or (key == "sample" and len(table.header) > 3)


def find_id_column(
    table: Table,
    numeric_table: NumericTable,
    is_metadata: Callable[[str], bool],
    excluded: Collection[str],
) -> int | None:
    """Find the column that names the rows.

    It is the first column, unless that has values, metadata or row numbers. Then it is the first
    later text column with mostly distinct cells.

    Args:
        table: Gives the header.
        numeric_table: The parsed cells of `table`.
        is_metadata: Says whether the options use the column with this name as metadata.
        excluded: The names of columns to ignore.

    Returns:
        The column's index, or None if the rows have no ids.
    """
    first_column = numeric_table.text_columns[0]
    # If the header has repeats, it is a metadata row above a second header, and its first cell is
    # the name of that row rather than of the first column.
    has_metadata = is_metadata(table.header[0]) and len(set(table.header)) == len(table.header)
    has_ids = (
        0 not in numeric_table.numeric_columns and not has_metadata and (first_column != "").any()
    )
    has_row_number_header = table.header[0] in _ROW_NUMBER_HEADERS
    if has_ids and not (has_row_number_header and is_row_number_column(first_column)):
        return 0

    def is_id_candidate(name: str, cells: pl.Series) -> bool:
        # Gene ids may repeat; sample ids may not.
        min_distinct = len(cells) if is_sample_id_header(name, table) else len(cells) // 2 + 1
        return not is_metadata(name) and name not in excluded and cells.n_unique() >= min_distinct

    candidates = (
        column
        for column, cells in numeric_table.text_columns.items()
        if column and is_id_candidate(table.header[column], cells)
    )
    return next(candidates, 0 if has_ids else None)


def is_id_column_data(
    table: Table,
    matrix: ExpressionMatrix,
    count_sheet_matches: Callable[[pl.Series], int] | None,
    has_samples_in_rows: bool,
) -> bool:
    """Decide whether a numeric first column, provisionally read as ids, has expression values.

    Args:
        table: Gives the header.
        matrix: The table before any transposition, so that its `features` are the first column.
        count_sheet_matches: Counts the names that the sample sheet lists, if there is a sheet.
        has_samples_in_rows: Whether the table's rows are samples.

    Returns:
        True if the table must be read again with that column as values.

    Raises:
        InputError: If the column may be either.
    """
    ids, first_header_cell = matrix.features, table.header[0]
    is_numeric = 2 * ids.str.contains(r"^-?\d+([.,]\d+)?$").sum() > len(ids)
    if not is_numeric or is_row_number_column(ids):
        return False
    # Mostly distinct, nonzero numbers beside non-integer values are ids.
    subsample = matrix.values[:: max(1, matrix.values.size // 100_000)]
    if 2 * ids.n_unique() > len(ids) and not (ids == "0").any() and (subsample % 1 > 0).any():
        return False
    if count_sheet_matches and count_sheet_matches(ids if has_samples_in_rows else matrix.samples):
        return False
    # `s1` and `s2` have the same template, `s0`.
    first_template, *other_templates = (re.sub(r"\d+", "0", name) for name in table.header)
    has_digits = "0" in first_template
    is_in_series = has_digits and first_template in other_templates
    if not is_in_series and (
        not has_samples_in_rows or _ROW_ID_HEADER.fullmatch(normalize_name(first_header_cell))
    ):
        return False
    if has_samples_in_rows:
        resembles_symbol = has_digits and len(first_template) > 2
        if resembles_symbol or ids.n_unique() < len(ids):
            return True
    elif find_matching_column(matrix.feature_metadata.columns, [FEATURE_ID_HEADER.pattern]):
        return True
    kind = "sample" if has_samples_in_rows else "gene"
    problem = (
        f"the numbers under {first_header_cell!r} may be values or the ids of {kind}s; if they are "
        f"ids, name the column {kind}, and otherwise insert a column of {kind} names before it"
    )
    raise InputError.from_line(table.path, table.header_line, problem)


def check_unambiguous_sample_numbers(table: Table, matrix: ExpressionMatrix) -> None:
    """Reject row numbers as sample ids if a leading column has them in another order.

    Args:
        table: A table with samples in its rows.
        matrix: That table after transposition.

    Raises:
        InputError: If either column may have the ids that the sample sheet refers to.
    """
    if table.header[0] not in _ROW_NUMBER_HEADERS or not is_row_number_column(matrix.samples):
        return
    row_numbers = matrix.samples.cast(pl.Float64).to_numpy()
    leading_columns = matrix.values[:_MAX_ID_CANDIDATE_COLUMNS]
    for name, values in zip(matrix.features, leading_columns, strict=False):
        is_numbering = np.isin(values, row_numbers).mean() > 0.9 and len(set(values)) == len(values)
        if is_numbering and (values != row_numbers).any():
            raise InputError(
                f"{table.path}: the row numbers or {name!r} may be the sample ids; name the "
                "correct column sample_id"
            )
