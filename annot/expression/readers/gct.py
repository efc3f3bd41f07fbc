"""Readers of GenePattern's GCT matrices (versions 1.2 and 1.3) and CLS class files."""

import re
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import polars as pl

from annot.errors import InputError, format_names
from annot.expression.matrix import ExpressionMatrix
from annot.expression.readers.numeric_table import check_size_limit, read_numeric_table
from annot.io.columns import is_accession_column, normalize_name
from annot.io.rows import read_rows
from annot.io.tables import Table
from annot.io.text import read_lines

# The marker of the Connectivity Map, which defined version 1.3.
_MISSING_METADATA = "-666"


def is_gct(first_line: str) -> bool:
    """Return whether a file's `first_line` is a GCT version line."""
    return bool(re.fullmatch(r'"?#1\.[23]"?[\s,;]*', first_line))


def read_gct(path: Path) -> ExpressionMatrix:
    """Read the GCT file at `path`, or raise `InputError` if it differs from its declared size."""
    rows, delimiter = read_rows(path)
    try:
        _, (size_line, size_cells), (header_line, header) = islice(rows, 3)
        sizes = [int(size) for size in " ".join(size_cells).split()]
        # Version 1.2 always has one metadata column, Description, and no metadata rows.
        n_features, n_samples, metadata_column_count, metadata_row_count = (
            sizes if len(sizes) == 4 else [*sizes, 1, 0]
        )
    except ValueError as error:
        raise InputError(f"{path}: a GCT file has its size on line 2, then a header") from error
    check_size_limit(n_features * n_samples, path)
    while header and not header[-1].strip():
        header.pop()
    header = [name.strip() for name in header]
    metadata_rows = list(islice(rows, metadata_row_count))
    text_columns = set(header[: 1 + metadata_column_count])
    text_rows = {cells[0].strip() for _, cells in metadata_rows}
    table = Table(path, header_line, header, chain(metadata_rows, rows), delimiter, header_line + 1)
    numeric_table = read_numeric_table(table, text_columns.__contains__, text_rows.__contains__)
    row_count, column_count = numeric_table.values.shape
    if (row_count, column_count) != (n_features, n_samples):
        raise InputError.from_line(
            path,
            size_line,
            f"the declared size is {n_features} features by {n_samples} samples, but the table has "
            f"{row_count} by {column_count}; the file is truncated, or this line is out of date",
        )
    matrix = ExpressionMatrix.from_numeric_table(numeric_table, header)
    sample_metadata, feature_metadata = (
        metadata.select(pl.all().replace(_MISSING_METADATA, None))
        for metadata in (matrix.sample_metadata, matrix.feature_metadata)
    )
    has_only_description = list(map(normalize_name, feature_metadata.columns)) == ["description"]
    if has_only_description and _is_symbol_column(feature_metadata.to_series(), matrix.features):
        feature_metadata = feature_metadata.to_series().to_frame("symbol")
    return replace(matrix, sample_metadata=sample_metadata, feature_metadata=feature_metadata)


def _is_symbol_column(descriptions: pl.Series, ids: pl.Series) -> bool:
    """Return whether the Description column has the symbols of accession `ids`, as in GTEx.

    Most files have free text there, or the id again, or one of a few categories.
    """
    is_text_or_id = descriptions.str.contains(" ").any() or (descriptions == ids).all()
    return (
        is_accession_column(ids)
        and not is_text_or_id
        and descriptions.n_unique() > 1 + len(ids) // 100
    )


def is_cls(path: Path) -> bool:
    """Return whether the first two non-blank lines of `path` are those of a CLS file."""
    lines = list(islice(filter(str.strip, read_lines(path)), 2))
    return len(lines) == 2 and bool(
        re.fullmatch(r"\s*\d+\s+\d+\s+1\s+#.*|#numeric\s.*", "".join(lines), re.DOTALL)
    )


def read_cls(path: Path) -> list[str]:
    """Read a categorical CLS file.

    Args:
        path: A file for which `is_cls` is true.

    Returns:
        The class name of each sample, in the order of the matrix.

    Raises:
        InputError: If the phenotype is numeric, the counts differ from the declared ones, or the
            mapping from labels to class names is ambiguous.
    """
    size_line, name_line, *label_lines = filter(str.strip, read_lines(path))
    if size_line.startswith("#"):
        raise InputError(f"{path} has a numeric phenotype; classes are needed")
    n_samples, n_classes, _ = map(int, size_line.split())
    class_names = name_line.strip().removeprefix("#").split()
    labels = " ".join(label_lines).split()
    distinct_labels = list(dict.fromkeys(labels))
    if (
        len(labels) != n_samples
        or len(class_names) != n_classes
        or len(distinct_labels) > n_classes
    ):
        raise InputError(
            f"{path} declares {n_samples} samples in {n_classes} classes, but names "
            f"{len(class_names)} classes and has {len(labels)} labels with "
            f"{len(distinct_labels)} distinct values"
        )
    if set(distinct_labels) <= set(class_names):
        return labels
    name_by_key = {name.casefold(): name for name in class_names}
    if len(name_by_key) == n_classes and all(
        label.casefold() in name_by_key for label in distinct_labels
    ):
        return [name_by_key[label.casefold()] for label in labels]
    is_ascending = distinct_labels == sorted(distinct_labels, key=lambda label: (len(label), label))
    if not is_ascending and all(map(str.isdecimal, distinct_labels)):
        # GSEA assigns the names in order of first appearance; GenePattern indexes them from 0.
        raise InputError(
            f"{path}: the labels first appear as {format_names(distinct_labels)}, so programs "
            f"disagree on which is {class_names[0]!r}; write the class names themselves on line 3"
        )
    if len(distinct_labels) < n_classes:
        raise InputError(
            f"{path} uses only the labels {format_names(distinct_labels)} for the classes "
            f"{format_names(class_names)}"
        )
    return [class_names[distinct_labels.index(label)] for label in labels]
