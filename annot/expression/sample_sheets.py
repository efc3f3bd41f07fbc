"""Matching the rows of a sample sheet to the samples of a matrix."""

import logging
import re
from pathlib import Path

import polars as pl

from annot.errors import InputError, format_count, format_names
from annot.io.columns import is_row_number_column, normalize_name

logger = logging.getLogger(__name__)

# Matched against `normalize_name` of a column. The more of them it matches, the more likely it is
# the column of sample ids.
_ID_HEADERS = [
    ".*sample.*|.*(id|name)|(patient|subject|donor|case|mouse|animal)(no|nr|number)?",
    ".*sample.*",
    "samples?(id|name|no|nr|number)?",
]
_FILE_SUFFIX_PATTERN = r"(?i)([._]?Aligned\.\w+\.out)?\.(bam|sam|cram|cel|txt|counts?)(\.gz)?$"


def count_sheet_matches(sheet: pl.DataFrame, names: pl.Series) -> int:
    """Count the `names` that occur in the best-matching column of `sheet`."""
    return max(row_indices.count() for row_indices in _match_rows(names, sheet).values())


def align_sample_sheet(sheet: pl.DataFrame, samples: pl.Series, path: Path) -> pl.DataFrame:
    """Reorder a sample sheet to follow a matrix, with a warning for samples in only one of them.

    Args:
        sheet: The sheet. Its id column is inferred from the matches with `samples`.
        samples: The names of the matrix's samples.
        path: The sheet's file, to name in messages.

    Returns:
        A row for each of `samples`, which is null if the sheet does not list it.

    Raises:
        InputError: If no column matches, two match in different ways, or an id has differing rows.
    """
    sheet = sheet.unique(maintain_order=True)
    matches = _match_rows(samples, sheet)
    id_column = _choose_id_column(sheet, matches, path)
    row_indices, ids = matches[id_column], sheet[id_column]
    if not row_indices.count():
        raise InputError(
            f"no column of {path} names the matrix's samples, {format_names(samples)}; its first "
            f"column has {format_names(sheet.to_series().drop_nulls())}"
        )
    if len(duplicate_ids := ids.filter(ids.is_duplicated()).drop_nulls()):
        raise InputError(
            f"{path} has differing rows for {duplicate_ids[0]!r} in the column {id_column!r}; "
            "keep one"
        )
    if len(unmatched_samples := samples.filter(row_indices.is_null() & (samples != ""))):
        count = format_count(len(unmatched_samples), "sample")
        logger.warning(
            "%s of the matrix not in %s: %s", count, path, format_names(unmatched_samples)
        )
    matched_ids = ids.gather(row_indices.drop_nulls())
    if len(unmatched_ids := ids.filter(~ids.is_in(matched_ids.implode()))):
        count = format_count(len(unmatched_ids), "sample")
        logger.warning("%s of %s not in the matrix: %s", count, path, format_names(unmatched_ids))
    if len(inexact_indices := (ids.gather(row_indices) != samples).arg_true()):
        logger.info(
            "matched %s by a similar name, such as %r for %r",
            format_count(len(inexact_indices), "sample"),
            ids[row_indices[inexact_indices[0]]],
            samples[inexact_indices[0]],
        )
    return sheet.select(pl.all().gather(row_indices))


def _normalize_sample_names(names: pl.Series) -> pl.Series:
    """Return keys that ignore a file's path and suffix, and edits by R or by a spreadsheet."""
    is_file = names.str.contains(_FILE_SUFFIX_PATTERN)
    stems = names.str.replace(_FILE_SUFFIX_PATTERN, "").str.replace(r"^.*[/\\]", "")
    # R's `make.names` puts an X before a digit, and replaces punctuation by full stops.
    keys = stems.zip_with(is_file, names).str.replace(r"^X(\d)", "$1").str.to_lowercase()
    keys = keys.str.replace(r"^0*(\d+)(\.0)?$", "$1")
    return keys.str.replace_all(r"[\W_]+", ".")


def _match_rows(names: pl.Series, sheet: pl.DataFrame) -> dict[str, pl.Series]:
    """Return, for each column of `sheet`, the index of the row that matches each name, or null.

    A name matches the first row with the same text, or else the only row with the same key.
    """
    name_keys = _normalize_sample_names(names)
    name_keys = name_keys.set(name_keys.is_duplicated(), None)
    matches = {}
    for column in sheet:
        rows = column.to_frame("id").with_columns(row=pl.int_range(pl.len())).drop_nulls()
        rows = rows.unique("id", keep="first", maintain_order=True)
        unmatched_rows = rows.filter(~rows["id"].is_in(names.implode()))
        keyed_rows = unmatched_rows.with_columns(id=_normalize_sample_names(unmatched_rows["id"]))
        keyed_rows = keyed_rows.filter(pl.col("id").is_unique())
        exact_indices, inexact_indices = (
            keys.replace_strict(lookup["id"], lookup["row"], default=None, return_dtype=pl.Int64)
            for keys, lookup in ((names, rows), (name_keys, keyed_rows))
        )
        matches[column.name] = exact_indices.fill_null(inexact_indices)
    return matches


def _score_id_header(name: str) -> int:
    """Return how strongly a column's `name` suggests sample ids, from 0 to 3."""
    return sum(bool(re.fullmatch(pattern, normalize_name(name))) for pattern in _ID_HEADERS)


def _choose_id_column(sheet: pl.DataFrame, matches: dict[str, pl.Series], path: Path) -> str:
    """Return the column that matches the most samples. If others conflict, the headers decide."""
    best = max(matches, key=lambda name: (matches[name].count(), _score_id_header(name)))
    # Row numbers match numbered samples by accident, even if the sheet describes few of them.
    is_row_numbers = is_row_number_column(sheet[best].fill_null(""))
    conflicting_columns = [
        name
        for name, row_indices in matches.items()
        if (row_indices.is_not_null() & row_indices.ne_missing(matches[best])).any()
        and sheet[name].drop_nulls().is_unique().all()
        and (
            2 * row_indices.count() >= matches[best].count()
            or (is_row_numbers and _score_id_header(name))
        )
    ]
    if not conflicting_columns:
        return best
    first, second, *_ = sorted([best, *conflicting_columns], key=_score_id_header, reverse=True)
    if _score_id_header(first) == _score_id_header(second):
        raise InputError(
            f"{path}: both {first!r} and {second!r} match the samples' names, in different rows; "
            "name the correct column sample, and the other one differently"
        )
    logger.info("%s: interpreted %r as the sample ids, not %r", path, first, second)
    return first
