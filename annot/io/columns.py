"""Matching of column names, and heuristics that recognize what a column holds."""

import re
from collections.abc import Callable, Iterable, Sequence

import polars as pl

from annot.errors import InputError, format_names


def deduplicate_names(names: pl.Series) -> pl.Series:
    """Make `names` unique by numbering the repeats: the second `A` becomes `A#2`."""
    name, occurrence = pl.first(), pl.first().cum_count().over(pl.first())
    while names.n_unique() < len(names):
        renamed = pl.when(occurrence > 1).then(pl.format("{}#{}", name, occurrence)).otherwise(name)
        names = names.to_frame().select(renamed).to_series()
    return names


def is_row_number_column(cells: pl.Series) -> bool:
    """Return whether `cells` are consecutive integers from 0 or 1, as pandas and R write them."""
    differences = cells.cast(pl.Int64, strict=False).diff().slice(1)
    return cells[0] in ("0", "1") and bool((differences == 1).all(ignore_nulls=False))


def is_accession_column(names: pl.Series) -> bool:
    """Return whether most `names` look like probe or database IDs rather than gene symbols."""
    return 2 * names.str.contains(r"\d{4}|_at$").sum() > names.count()


def normalize_name(name: str) -> str:
    """Case-fold `name` and remove its spaces and punctuation, unless nothing would remain."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name


def resolve_column(name: str, columns: Sequence[str], source: object) -> str:
    """Return the column that a user's name refers to.

    Args:
        name: The requested name. Without an exact match it is compared by `normalize_name`.
        columns: The table's column names, after `deduplicate_names`.
        source: The file or object that has the columns, for error messages.

    Raises:
        InputError: No column matches, or several do.
    """
    matches = [column for column in columns if normalize_name(column) == normalize_name(name)]
    if f"{name}#2" in columns or (len(matches) > 1 and name not in matches):
        raise InputError(f"{source} has more than one column {name!r}; rename one")
    if not matches:
        raise InputError(f"{source} has no column {name!r}; it has {format_names(columns, 40)}")
    return name if name in matches else matches[0]


def find_matching_column(columns: Sequence[str], patterns: Iterable[str]) -> str | None:
    """Return the first result of `find_matching_columns(columns, patterns)`, or None."""
    return next(iter(find_matching_columns(columns, patterns)), None)


def find_matching_columns(columns: Sequence[str], patterns: Iterable[str]) -> list[str]:
    """Return the `columns` whose normalized name matches one of `patterns`, in pattern order."""
    return [
        name
        for pattern in patterns
        for name in columns
        if re.fullmatch(pattern, normalize_name(name))
    ]


def create_header_predicate(columns: Iterable[str]) -> Callable[[list[str]], bool]:
    """Return an `is_header` for `open_table` that accepts a row naming any of `columns`."""
    expected_names = set(map(normalize_name, columns))
    return lambda cells: not expected_names.isdisjoint(map(normalize_name, cells))
