"""Cleaning and log transformation of an expression matrix.

No step estimates a parameter across samples, so none can leak information into a test set.
"""

import logging
from pathlib import Path

import numpy as np
import polars as pl

from annot.datasets.value_matrix import split_row_blocks
from annot.errors import InputError, format_count, format_names
from annot.expression.matrix import ExpressionMatrix
from annot.io.columns import deduplicate_names, normalize_name
from annot.numeric.arrays import Float64Array

logger = logging.getLogger(__name__)

SCALE_DESCRIPTIONS = {
    "counts": "counts were transformed to log2(1 + counts per million of the sample)",
    "linear": "values were transformed to log2(1 + value)",
    "log": "values are stored as given",
}
# The square of this value, summed over any number of samples, is still finite.
MAX_MAGNITUDE = 1e100

# The totals and statistics that HTSeq, STAR and spreadsheets add beside the measurements.
_SUMMARY_NAME_PATTERN = (
    r"^(SD|(?i:__\w+|N_(unmapped|multimapping|noFeature|ambiguous)|(grand )?totals?:?|sum"
    r"|average|mean|median|std?dev))$"
)
_TYPICAL_MAX_LOG_VALUE = 25
_PLAUSIBLE_MAX_LOG_VALUE = 100


def drop_excluded(matrix: ExpressionMatrix, names: list[str], path: Path) -> ExpressionMatrix:
    """Drop the samples and features that `--exclude` names.

    Args:
        matrix: The matrix as read.
        names: The names to exclude. The reader has already made those of a plain table metadata.
        path: The file to name in error messages.

    Returns:
        The remaining matrix.

    Raises:
        InputError: If a name is not that of a sample, a feature or a metadata column.
    """
    metadata_columns = [*matrix.sample_metadata.columns, *matrix.feature_metadata.columns]
    for name in names:
        is_metadata = normalize_name(name) in map(normalize_name, metadata_columns)
        if not (is_metadata or name in matrix.samples or name in matrix.features):
            raise InputError(f"{path} has no row or column {name!r} to exclude")
    matrix = matrix.filter_samples(~matrix.samples.is_in(names))
    return matrix.filter_features(~matrix.features.is_in(names))


def clean_matrix(matrix: ExpressionMatrix, path: Path) -> ExpressionMatrix:
    """Drop totals, footnotes, empty samples and duplicated rows.

    Args:
        matrix: The matrix as read.
        path: The file to name in error messages.

    Returns:
        The measurements, with a unique name for each sample.

    Raises:
        InputError: If there are no values or features, a value exceeds `MAX_MAGNITUDE`, or a
            sample's name is empty or repeated.
    """
    is_observed = ~np.isnan(matrix.values)
    if not is_observed.any():
        raise InputError(f"{path} has no values")
    if max(np.nanmax(matrix.values), -np.nanmin(matrix.values)) > MAX_MAGNITUDE:
        raise InputError(f"{path} has a value beyond the limit of {MAX_MAGNITUDE:g}")
    is_summary_feature = matrix.features.str.contains(_SUMMARY_NAME_PATTERN)
    is_summary_sample = matrix.samples.str.contains(_SUMMARY_NAME_PATTERN)
    summary_names = [
        *matrix.features.filter(is_summary_feature),
        *matrix.samples.filter(is_summary_sample),
    ]
    if summary_names:
        logger.warning("skipped summary rows or columns: %s", format_names(summary_names))
    has_values = pl.Series(is_observed.sum(axis=0) > 0)
    if len(empty_samples := matrix.samples.filter(~has_values & (matrix.samples != ""))):
        sample_count = format_count(len(empty_samples), "sample")
        logger.warning("skipped %s with no values: %s", sample_count, format_names(empty_samples))
    is_footnote = matrix.features.str.contains("^$| ") & pl.Series(is_observed.sum(axis=1) == 0)
    matrix = matrix.filter_features(~is_summary_feature & ~is_footnote)
    matrix = matrix.filter_samples(has_values & ~is_summary_sample)
    samples = matrix.samples
    if (samples == "").any():
        number = (samples == "").arg_true()[0] + 1
        raise InputError(f"{path}: sample {number} has values but no name; name it or remove it")
    if len(duplicates := samples.filter(samples.is_duplicated())):
        raise InputError(f"{path} has two samples named {duplicates[0]!r}; rename or remove one")
    if matrix.features.is_empty():
        raise InputError(f"{path} has no features")
    return _drop_duplicate_features(matrix)


def _drop_duplicate_features(matrix: ExpressionMatrix) -> ExpressionMatrix:
    """Drop each feature that has both the id and the values of an earlier one."""
    is_first = np.ones(len(matrix.features), np.bool_)
    seen_rows = set()
    for index in matrix.features.is_duplicated().arg_true():
        row = matrix.features[index], matrix.values[index].tobytes()
        is_first[index] = row not in seen_rows
        seen_rows.add(row)
    if duplicate_count := int((~is_first).sum()):
        logger.warning("skipped %s", format_count(duplicate_count, "duplicate feature"))
    return matrix.filter_features(pl.Series(is_first))


def make_unique_feature_names(ids: pl.Series) -> pl.Series:
    """Return a distinct name for each of `ids`: a repeated id gets a suffix such as `#2`."""
    names = deduplicate_names(ids.replace("", "(unnamed)"))
    if len(changed_names := names.filter(names != ids)):
        logger.warning(
            "renamed %s with a repeated or empty id to %s",
            format_count(len(changed_names), "feature"),
            format_names(changed_names),
        )
    return names


def choose_scale(matrix: ExpressionMatrix, requested_scale: str | None, path: Path) -> str | None:
    """Determine the scale of the input values, with a warning if their range contradicts it.

    Args:
        matrix: The matrix as read.
        requested_scale: The value of `--scale`, if any.
        path: The file to name in error messages.

    Returns:
        `counts`, `linear` or `log`; or None if the scale is unknown.

    Raises:
        InputError: If no scale is requested and the values, being non-negative integers, may or may
            not be counts.
    """
    if matrix.has_counts and requested_scale is None:
        return "counts"
    blocks = (matrix.values[rows] for rows in split_row_blocks(matrix.values))
    max_value = np.nanmax(matrix.values)
    if requested_scale is not None:
        has_log_range = requested_scale != "log" and max_value < _TYPICAL_MAX_LOG_VALUE
        if has_log_range and any((block % 1 > 0).any() for block in blocks):
            logger.warning(
                "the maximum value is only %.1f; if the values are logarithms already, give "
                "--scale log",
                max_value,
            )
        return requested_scale
    if not any((block < 0).any() or (block % 1 > 0).any() for block in blocks):
        raise InputError(
            f"{path} contains only integers, from {np.nanmin(matrix.values):,.0f} to "
            f"{max_value:,.0f}, so its scale is ambiguous. Give --scale counts for read counts, "
            "--scale linear for intensities or values already corrected for depth, or --scale log "
            "to keep the values as they are"
        )
    if max_value > _PLAUSIBLE_MAX_LOG_VALUE:
        logger.warning(
            "the maximum value is %s, so the values are unlikely to be logarithms; --scale linear "
            "log-transforms them, and --scale counts also corrects for depth",
            f"{max_value:,.0f}",
        )
    return None


def transform_to_log_scale(matrix: ExpressionMatrix, scale: str | None, path: Path) -> Float64Array:
    """Transform the values in place: counts to log2(1 + CPM), and linear values to log2(1 + x).

    Args:
        matrix: The matrix to modify. Negative linear values become 0.
        scale: The result of `choose_scale`. With `log` or None, the values are unchanged.
        path: The file to name in error messages.

    Returns:
        The array `matrix.values`.

    Raises:
        InputError: If a count is negative, or a sample has no reads.
    """
    values = matrix.values
    if scale in (None, "log"):
        return values
    negative_count = int((values < 0).sum())
    if scale == "counts":
        if negative_count:
            raise InputError(f"{path} has negative values, so they are not counts")
        library_sizes = np.sum(values, axis=0, where=~np.isnan(values))
        if len(empty_samples := matrix.samples.filter(pl.Series(library_sizes == 0))):
            raise InputError(
                f"{path}: {format_names(empty_samples)} has no reads; drop it with --exclude"
            )
        values *= 1e6 / library_sizes
    elif negative_count:
        logger.warning(
            "set %s to 0 before the log transform", format_count(negative_count, "negative value")
        )
        np.maximum(values, 0, out=values)
    values += 1
    return np.log2(values, out=values)
