"""The reader of a plain table of expression values, which infers its orientation and metadata."""

import logging
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from annot.errors import InputError, format_names
from annot.expression.matrix import ExpressionMatrix, build_metadata_frame
from annot.expression.readers.clinical_variables import move_clinical_variables_to_metadata
from annot.expression.readers.id_columns import (
    FEATURE_ID_HEADER,
    check_unambiguous_sample_numbers,
    find_id_column,
    is_id_column_data,
    is_sample_id_header,
)
from annot.expression.readers.numeric_table import read_numeric_table
from annot.io.columns import normalize_name
from annot.io.tables import Table, open_table

logger = logging.getLogger(__name__)

# These four are matched against results of `normalize_name`.
_FEATURECOUNTS_HEADER = ["geneid", "chr", "start", "end", "strand", "length"]
_FEATURE_METADATA_HEADER = re.compile(
    r"(ncbi|ensembl|hgnc|entrez|external)?(gene)?(id|ids|symbol|name|length|type|title)?"
    r"|chr|chrom|chromosome|start|end|strand|description|effectivelength|total|sum|mean|average"
    r"|basemean|aveexpr|log2?(fc|foldchange|cpm)|lfcse|(adj)?[pq]val(ue)?|padj|fdr"
)
_SAMPLE_ROWS_HEADER = re.compile(r"(sample|patient|subject|cell|barcode|array|run)s?(id|name)?")
_PANDAS_INDEX_NAME = re.compile(r"(gene|probe|feature)s?(id|name|symbol)?|symbol|id")
# Short upper-case headers that are not gene symbols.
_NON_GENE_ACRONYMS = ("ID", "NCBI", "HGNC", "GENE", "FDR")


@dataclass(frozen=True)
class LayoutHints:
    """What a command's options imply about the layout of a table.

    Attributes:
        metadata_names: The rows or columns that have labels, groups or `--where` values.
        excluded: The rows or columns of `--exclude`, which are not parsed as numbers.
        samples_in: `rows` or `columns`, or None to infer the orientation.
        count_sheet_matches: Counts the names that the sample sheet lists, if there is a sheet.
    """

    metadata_names: Collection[str] = ()
    excluded: Collection[str] = ()
    samples_in: str | None = None
    count_sheet_matches: Callable[[pl.Series], int] | None = None


def read_matrix_table(
    path: Path, hints: LayoutHints, *, first_column_is_data: bool = False
) -> ExpressionMatrix:
    """Read expression values from a delimited file or a workbook, in either orientation.

    Args:
        path: The file.
        hints: What the options imply about its layout.
        first_column_is_data: Whether a first column of integers is known to have values.

    Returns:
        The matrix, with the table's text and clinical variables as metadata.

    Raises:
        InputError: If the table is malformed, or its layout is ambiguous.
    """
    table = open_table(path)
    _check_has_header(table, hints)
    metadata_keys = {name.casefold() for name in hints.metadata_names}

    def is_metadata(name: str) -> bool:
        return name.casefold() in metadata_keys

    def is_text_row(name: str) -> bool:
        return is_metadata(name) or name in hints.excluded

    def is_text_column(name: str) -> bool:
        return (
            is_text_row(name)
            or _is_feature_metadata_header(name)
            or is_sample_id_header(name, table)
        )

    starts_with_sample = _is_first_header_cell_sample(table, hints)
    first_column_is_data |= starts_with_sample
    numeric_table = read_numeric_table(
        table, is_text_column, is_text_row, first_column_is_data=first_column_is_data
    )
    if starts_with_sample and 0 not in numeric_table.numeric_columns:
        problem = (
            f"the sample {table.header[0]!r} is the header of the id column; insert a name such "
            "as gene before it"
        )
        raise InputError.from_line(path, table.header_line, problem)
    if table.column_groups:
        groups = pl.Series(table.column_groups).gather(numeric_table.numeric_columns)
        numeric_table.text_rows[table.column_groups[0]] = groups
    id_column = find_id_column(table, numeric_table, is_metadata, hints.excluded)
    matrix = ExpressionMatrix.from_numeric_table(numeric_table, table.header, id_column)
    if [normalize_name(name) for name in table.header[:6]] == _FEATURECOUNTS_HEADER:
        return replace(matrix, has_counts=True)
    _check_wide_format(path, matrix)
    matrix = _resolve_multilevel_header(matrix, table.header[0])
    has_samples_in_rows = _has_samples_in_rows(table, matrix, hints, is_metadata)
    if (
        id_column == 0
        and not first_column_is_data
        and is_id_column_data(table, matrix, hints.count_sheet_matches, has_samples_in_rows)
    ):
        hints = replace(hints, samples_in="rows" if has_samples_in_rows else "columns")
        return read_matrix_table(path, hints, first_column_is_data=True)
    if has_samples_in_rows:
        matrix = matrix.transpose()
        if hints.count_sheet_matches:
            check_unambiguous_sample_numbers(table, matrix)
    _check_sheet_samples_have_values(path, matrix, hints, is_text_row)
    return move_clinical_variables_to_metadata(matrix, path)


def _is_feature_metadata_header(name: str) -> bool:
    """Return whether `name` indicates an annotation or a statistic of genes, such as `length`."""
    # In upper case, `END` and `START` may be gene symbols.
    may_be_symbol = name.isupper() and len(name) < 6 and name not in _NON_GENE_ACRONYMS
    return bool(
        name and not may_be_symbol and _FEATURE_METADATA_HEADER.fullmatch(normalize_name(name))
    )


def _is_first_header_cell_sample(table: Table, hints: LayoutHints) -> bool:
    """Return whether the sample sheet lists the first header cell along with other header cells."""
    count_matches, header = hints.count_sheet_matches, pl.Series(table.header)
    return bool(
        count_matches
        and count_matches(header[:1])
        and count_matches(header) > count_matches(header[1:]) > 0
    )


def _check_wide_format(path: Path, matrix: ExpressionMatrix) -> None:
    """Reject a long-format table, which has a gene, a sample and one value on each line."""
    features = matrix.features
    is_long = len(matrix.samples) == 1 and 2 * features.n_unique() <= len(features)
    if is_long and matrix.feature_metadata.width:
        raise InputError(f"{path} has one value on each line; pivot it to a column for each sample")


def _resolve_multilevel_header(
    matrix: ExpressionMatrix, first_header_cell: str
) -> ExpressionMatrix:
    """Take the sample names from a later header row if the first row mostly repeats its cells.

    pandas writes a row for each column level, followed by a row with only the name of the index.
    """
    is_index_name = _PANDAS_INDEX_NAME.fullmatch(normalize_name(matrix.features[0]))
    if is_index_name and np.isnan(matrix.values[0]).all():
        matrix = matrix.filter_features(pl.int_range(len(matrix.features), eager=True) > 0)
    if 2 * matrix.samples.n_unique() > len(matrix.samples):
        return matrix
    for level in matrix.sample_metadata:
        if level.drop_nulls().n_unique() == len(level):
            first_level = build_metadata_frame({first_header_cell or "(unnamed)": matrix.samples})
            metadata = matrix.sample_metadata.with_columns(first_level)
            return replace(matrix, samples=level, sample_metadata=metadata)
    return matrix


def _check_has_header(table: Table, hints: LayoutHints) -> None:
    """Reject a first row of values. Integers may be sample names, except after a gene symbol."""
    first_cell, *other_cells = table.header
    starts_with_gene = not hints.samples_in and re.fullmatch(r"[A-Z][\w.-]*\d\w*", first_cell)
    value_pattern = r"-?\d+([.,]\d+)?" if starts_with_gene else r"-?\d+[.,]\d+"
    values = [cell for cell in table.header if re.fullmatch(value_pattern, cell)]
    if 2 * len(values) > len(other_cells):
        raise InputError.from_line(
            table.path,
            table.header_line,
            f"the header has values such as {values[0]}; add a row of names above them",
        )


def _has_samples_in_rows(
    table: Table, matrix: ExpressionMatrix, hints: LayoutHints, is_metadata: Callable[[str], bool]
) -> bool:
    """Infer the orientation from the option, the sheet, the names or the shape, in that order."""
    if hints.samples_in:
        return hints.samples_in == "rows"
    # The matrix is not transposed yet.
    row_names, column_names = matrix.features, matrix.samples
    if hints.count_sheet_matches:
        row_matches, column_matches = map(hints.count_sheet_matches, (row_names, column_names))
        if row_matches == column_matches > 0:
            raise InputError(
                f"both the rows and the columns of {table.path} match the sample names; "
                "give --samples-in rows or --samples-in columns"
            )
        if row_matches or column_matches:
            return row_matches > column_matches
    first_header_key = normalize_name(table.header[0])
    if FEATURE_ID_HEADER.fullmatch(first_header_key):
        return False
    if any(map(is_metadata, matrix.sample_metadata.columns)):
        return False
    if any(map(is_metadata, matrix.feature_metadata.columns)):
        return True
    has_fewer_rows = len(row_names) < len(column_names)
    if not (has_fewer_rows and _SAMPLE_ROWS_HEADER.fullmatch(first_header_key)):
        logger.warning(
            "%s: interpreted the %s as samples, as there are fewer; override with --samples-in",
            table.path,
            "rows" if has_fewer_rows else "columns",
        )
    return has_fewer_rows


def _check_sheet_samples_have_values(
    path: Path,
    matrix: ExpressionMatrix,
    hints: LayoutHints,
    is_expected_text: Callable[[str], bool],
) -> None:
    """Reject a sample of the sheet that would otherwise be read as feature metadata."""
    if count_matches := hints.count_sheet_matches:
        names = [name for name in matrix.feature_metadata.columns if not is_expected_text(name)]
        if names and count_matches(pl.Series(names)):
            sample_names = [name for name in names if count_matches(pl.Series([name]))]
            raise InputError(
                f"{path}: the sample sheet lists {format_names(sample_names)}, which contains text "
                "or is named like gene metadata; fix or rename it, or give --exclude"
            )
