"""Class labels, groups and row filters, derived from the metadata columns of examples."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from annot.datasets.conditions import parse_where_conditions
from annot.errors import InputError, UsageError, format_count, format_names
from annot.io.columns import normalize_name, resolve_column

logger = logging.getLogger(__name__)

# All three are matched against the result of `normalize_labels`.
_POSITIVE_LABELS = ("1", "true", "yes", "+", "pos", "positive")
_MISSING_LABEL_PATTERN = (
    r"^(\[?(unknown|not (available|applicable|evaluated|reported))\]?|\?|--+"
    r"|#(value|ref|div/0|num|name)[!?])$"
)
_CONTROL_LABEL = re.compile(
    r"control|ctrl|normal|healthy|untreated|negative|wt|wild.?type|(no|non|not)[-_ ].+"
)


@dataclass(frozen=True)
class LabelOptions:
    """The options that say how to interpret the metadata columns.

    Attributes:
        label: The column of class labels.
        group: The column of group ids. A group stays on one side of every split.
        positive_label: The label of the positive class, or None to infer it.
        where: `COLUMN=VALUE` conditions that the examples must satisfy.
    """

    label: str | None = None
    group: str | None = None
    positive_label: str | None = None
    where: Sequence[str] = ()

    @property
    def columns(self) -> list[str]:
        """The names of all columns that the options refer to."""
        names = (self.label, self.group, *parse_where_conditions(self.where))
        return [name for name in names if name]

    def format_group_namespace(self, file_hash: str) -> str | None:
        """Return the namespace of the group ids of the file with `file_hash`, if it has groups.

        Equal group ids in two datasets refer to the same group only if the namespaces are equal.
        """
        return f"{file_hash}:{normalize_name(self.group)}" if self.group else None


def normalize_labels(labels: pl.Series) -> pl.Series:
    """Return a comparison key for each of `labels`.

    Keys ignore case, extra whitespace, the Unicode form, a final full stop, and an integer's `.0`.
    """
    cleaned_labels = _clean_labels(labels.cast(pl.String).str.normalize("NFKC"))
    return cleaned_labels.str.to_lowercase().str.replace(r"(\pL)\.$", "$1")


def _clean_labels(labels: pl.Series) -> pl.Series:
    """Collapse whitespace, and remove the `.0` that a spreadsheet appends to an integer."""
    single_spaced = labels.str.replace_all(r"[\s\u200b]+", " ").str.strip_chars()
    return single_spaced.str.replace(r"^(-?\d+)[.,]0$", "$1")


def build_where_mask(metadata: pl.DataFrame, where: Sequence[str], source: object) -> pl.Series:
    """Flag the rows that have an accepted value in every column that the conditions name.

    Args:
        metadata: The columns to test.
        where: `COLUMN=VALUE` conditions. Values are compared by `normalize_labels`.
        source: The file to name in error messages.

    Returns:
        A boolean for each row of `metadata`.

    Raises:
        InputError: If a column or a value is absent, or no row satisfies all conditions.
    """
    mask = pl.repeat(True, metadata.height, eager=True)
    for column_name, values in parse_where_conditions(where).items():
        column = metadata[resolve_column(column_name, metadata.columns, source)]
        row_keys, accepted_keys = normalize_labels(column), normalize_labels(pl.Series(values))
        absent_values = [
            value for value, key in zip(values, accepted_keys, strict=True) if key not in row_keys
        ]
        if absent_values:
            present_values = format_names(column.drop_nulls().unique(maintain_order=True), 10)
            hint = ". Repeat --where for each value" if "," in absent_values[0] else ""
            raise InputError(
                f"{source}: no row has {column_name}={absent_values[0]}; the values are "
                f"{present_values}{hint}"
            )
        mask &= row_keys.is_in(accepted_keys.implode()).fill_null(False)
    if where and not mask.any():
        raise InputError(f"{source}: no row satisfies all of {format_names(where)}")
    return mask


def label_examples(
    names: pl.Series, metadata: pl.DataFrame, options: LabelOptions, source: object
) -> pl.DataFrame:
    """Assign a label and a group to each example.

    Args:
        names: The examples' names.
        metadata: A row for each example.
        options: Names the label and group columns, and the positive class.
        source: The file to name in error messages.

    Returns:
        The columns `example`, `label`, `positive` and `group_id`. An example without a group id
        forms a group by itself. `positive` is null unless there is a positive class.

    Raises:
        InputError: If a column is absent or empty, or no example has the positive label.
        UsageError: If a positive label is requested and there are more than two classes.
    """

    def read_column(column_name: str | None) -> pl.Series:
        if column_name is None:
            return pl.repeat(None, len(names), dtype=pl.String, eager=True)
        values = metadata[resolve_column(column_name, metadata.columns, source)]
        if not values.count():
            raise InputError(f"{source}: no sample has a value for {column_name!r}")
        is_missing = normalize_labels(values).str.contains(_MISSING_LABEL_PATTERN).fill_null(False)
        if is_missing.any():
            placeholders = format_names(values.filter(is_missing).unique(maintain_order=True))
            logger.warning("in column %r, interpreted %s as missing", values.name, placeholders)
        return _unify_spellings(values.set(is_missing, None))

    labels, groups = read_column(options.label), read_column(options.group)
    if options.group and (ungrouped_count := groups.null_count()):
        logger.warning(
            "%s with no %r: each is a separate group",
            format_count(ungrouped_count, "sample"),
            options.group,
        )
    singleton_groups = "sample " + names if options.group else names
    positive_label = _choose_positive_label(labels, options.positive_label)
    return pl.DataFrame({"example": names, "label": labels}).with_columns(
        positive=pl.col("label") == pl.lit(positive_label, pl.String),
        group_id=groups.fill_null(singleton_groups),
    )


def _unify_spellings(values: pl.Series) -> pl.Series:
    """Replace each value by the most frequent spelling among those with the same key."""
    spellings = _clean_labels(values)
    frame = pl.DataFrame({"spelling": spellings, "key": normalize_labels(values)})
    unified = frame.select(pl.col("spelling").mode().min().over("key")).to_series()
    if (is_changed := (unified != spellings).fill_null(False)).any():
        changes = zip(spellings.filter(is_changed), unified.filter(is_changed), strict=True)
        descriptions = [f"{old!r} as {new!r}" for old, new in dict.fromkeys(changes)][:5]
        logger.warning("in column %r, interpreted %s", values.name, ", ".join(descriptions))
    return unified


def _choose_positive_label(labels: pl.Series, requested_label: str | None) -> str | None:
    """Return the requested label, or else infer it: from the two names, or as the rarer class."""
    classes = labels.drop_nulls().unique().sort()
    keys = normalize_labels(classes).to_list()
    if requested_label is not None:
        requested_key = normalize_labels(pl.Series([requested_label]))[0]
        if requested_key not in keys:
            raise InputError(
                f"no sample has the label {requested_label!r}; the labels are "
                f"{format_names(classes)}"
            )
        if len(classes) > 2:
            raise UsageError(
                f"--positive-label needs two classes, not {format_names(classes)}; keep two with "
                "--where"
            )
        return classes[keys.index(requested_key)]
    if len(classes) != 2:
        return None
    positive_keys = [key for key in keys if key in _POSITIVE_LABELS]
    # Beside 2, the label 1 is a class number rather than "true".
    if keys != ["1", "2"] and len(positive_keys) == 1:
        return classes[keys.index(positive_keys[0])]
    if len(case_keys := [key for key in keys if not _CONTROL_LABEL.fullmatch(key)]) == 1:
        return classes[keys.index(case_keys[0])]
    return min(classes.reverse(), key=lambda label: (labels == label).sum())
