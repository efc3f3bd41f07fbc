"""Format detection, by content, for the input files of `annot load expression`."""

from collections.abc import Callable, Collection
from pathlib import Path

import polars as pl

from annot.errors import InputError, UsageError
from annot.expression.matrix import ExpressionMatrix
from annot.expression.readers import gct, geo
from annot.expression.readers.h5ad import is_h5ad, read_h5ad
from annot.expression.readers.matrix_table import LayoutHints, read_matrix_table
from annot.io.columns import create_header_predicate
from annot.io.rows import read_first_line
from annot.io.tables import open_table
from annot.io.workbooks import is_workbook


def read_expression_matrix(path: Path, hints: LayoutHints) -> ExpressionMatrix:
    """Read a matrix from h5ad, GEO, GCT, a delimited table or a workbook.

    Args:
        path: The file.
        hints: Help to infer the layout of a plain table. The other formats define their own.

    Returns:
        The matrix, on the file's scale.

    Raises:
        InputError: If the file is malformed or ambiguous.
        UsageError: If `hints.samples_in` is set for a format that defines its orientation.
    """
    if not is_workbook(path) and is_h5ad(path):
        reader = read_h5ad
    elif geo.is_geo(first_line := read_first_line(path)):
        reader = geo.read_geo_matrix
    elif gct.is_gct(first_line):
        reader = gct.read_gct
    elif first_line.startswith("%%MatrixMarket"):
        raise InputError(f"{path} is Matrix Market, which names no gene or sample; save it as h5ad")
    else:
        return read_matrix_table(path, hints)
    if hints.samples_in:
        raise UsageError(
            f"--samples-in applies only to plain tables; the format of {path} defines the "
            "orientation"
        )
    return reader(path)


def read_sample_sheet(path: Path, expected_columns: Collection[str]) -> pl.DataFrame | list[str]:
    """Read sample metadata from a table, a GEO file or a CLS file.

    Args:
        path: The file.
        expected_columns: Names by which to recognize a table's header row.

    Returns:
        A frame of text; or for a CLS file, which names no samples, the labels in order.

    Raises:
        InputError: If the file is malformed, or its header may be shifted by one column.
    """
    if geo.is_geo(read_first_line(path)):
        return geo.read_geo_samples(path)
    if not is_workbook(path) and gct.is_cls(path):
        return gct.read_cls(path)
    has_expected_column = create_header_predicate(expected_columns)
    table = open_table(path, has_expected_column)
    # If the last name is an expected column, it does not belong to the empty last field.
    if table.may_be_shifted and not has_expected_column(table.header[-1:]):
        raise InputError.from_line(
            path,
            table.header_line,
            f"the header is a field shorter than the rows, so {table.header[0]!r} may name their "
            "first column or their second; add the missing first or last name",
        )
    return table.to_frame()


def read_probe_table(path: Path, is_header: Callable[[list[str]], bool]) -> pl.DataFrame:
    """Read `path` as a GEO platform file, or as a table whose header row satisfies `is_header`."""
    if geo.is_geo(read_first_line(path)):
        return geo.open_geo_file(path).table.to_frame()
    return open_table(path, is_header).to_frame()
