"""The input of `annot load expression`: a matrix combined with its sample sheet or CLS file."""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from annot.datasets.labels import LabelOptions
from annot.errors import InputError, UsageError, format_names
from annot.expression.declarations import LoadExpression
from annot.expression.matrix import ExpressionMatrix, build_metadata_frame
from annot.expression.preprocessing import clean_matrix, drop_excluded
from annot.expression.readers.dispatch import read_expression_matrix, read_sample_sheet
from annot.expression.readers.matrix_table import LayoutHints
from annot.expression.sample_sheets import align_sample_sheet, count_sheet_matches
from annot.io.columns import normalize_name

logger = logging.getLogger(__name__)

# The metadata column that receives the labels of a CLS file.
_CLS_COLUMN = "class"


def read_matrix_with_metadata(command: LoadExpression) -> tuple[ExpressionMatrix, LabelOptions]:
    """Read the matrix, add the sample sheet to its metadata, and drop what is not a measurement.

    Args:
        command: Gives the files, the metadata columns to use, and the names to exclude.

    Returns:
        The matrix on its original scale, and the label options. With a CLS file, their label
        column defaults to that file's labels.

    Raises:
        InputError: If a file is malformed, or the matrix and the sample sheet do not match.
        UsageError: If there is a sample sheet and no option refers to one of its columns.
    """
    options = LabelOptions(command.label, command.group, command.positive_label, command.where)
    hints = LayoutHints(options.columns, command.exclude, command.samples_in)
    if command.samples is None:
        matrix = read_expression_matrix(command.matrix, hints)
    elif isinstance(sheet := read_sample_sheet(command.samples, options.columns), list):
        matrix = _read_with_cls_labels(command.matrix, hints, sheet, command.samples)
        options = replace(options, label=options.label or _CLS_COLUMN)
    else:
        matrix = _read_with_sample_sheet(command.matrix, hints, sheet, command.samples)
    if options.columns and not matrix.sample_metadata.width:
        column = options.columns[0]
        if normalize_name(column) in map(normalize_name, matrix.feature_metadata.columns):
            raise InputError(
                f"{column!r} describes what were interpreted as the genes of {command.matrix}; if "
                "those are samples, give --samples-in"
            )
        raise InputError(
            f"{command.matrix} has no row or column {column!r}; give a sample sheet with --samples"
        )
    matrix = drop_excluded(matrix, list(command.exclude), command.matrix)
    return clean_matrix(matrix, command.matrix), options


def _read_with_cls_labels(
    matrix_path: Path, hints: LayoutHints, labels: list[str], cls_path: Path
) -> ExpressionMatrix:
    """Read a matrix, and assign `labels` to its samples in order."""
    matrix = read_expression_matrix(matrix_path, hints)
    if hints.excluded and len(labels) > len(matrix.samples):
        # Labels are positional, so the excluded samples must be present until they are assigned.
        matrix = read_expression_matrix(matrix_path, replace(hints, excluded=()))
    if len(labels) != len(matrix.samples):
        raise InputError(f"{cls_path} has {len(labels)} labels for {len(matrix.samples)} samples")
    return _add_sample_metadata(matrix, build_metadata_frame({_CLS_COLUMN: labels}))


def _read_with_sample_sheet(
    matrix_path: Path, hints: LayoutHints, sheet: pl.DataFrame, sheet_path: Path
) -> ExpressionMatrix:
    """Read a matrix, and join the rows of `sheet` to its samples by name."""
    if not hints.metadata_names:
        raise UsageError(
            f"specify with --label which column of {sheet_path} has the class labels: "
            f"{format_names(sheet.columns, 40)}"
        )
    hints = replace(hints, count_sheet_matches=partial(count_sheet_matches, sheet))
    matrix = read_expression_matrix(matrix_path, hints)
    requested_keys = set(map(normalize_name, hints.metadata_names))
    requested_keys &= set(map(normalize_name, sheet.columns))
    shadowed_names = [
        name for name in matrix.sample_metadata.columns if normalize_name(name) in requested_keys
    ]
    if shadowed_names:
        logger.warning(
            "ignored %s in the matrix, because the sample sheet has a column of that name; if it "
            "is a gene, rename the column",
            format_names(shadowed_names),
        )
    return _add_sample_metadata(matrix, align_sample_sheet(sheet, matrix.samples, sheet_path))


def _add_sample_metadata(matrix: ExpressionMatrix, metadata: pl.DataFrame) -> ExpressionMatrix:
    """Prepend the columns of `metadata`, which replace the matrix's columns of the same names."""
    new_keys = set(map(normalize_name, metadata.columns))
    other_columns = [
        column for column in matrix.sample_metadata if normalize_name(column.name) not in new_keys
    ]
    return replace(matrix, sample_metadata=metadata.hstack(other_columns))
