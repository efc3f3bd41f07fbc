"""The steps that `load expression` and `load sequences` share: storing and counting examples."""

import logging
from collections.abc import Sequence
from typing import TypedDict, cast

import polars as pl

from annot.datasets.declarations import LoadedDatasetSummary
from annot.errors import format_count, format_names
from annot.store.parts import add_missing_columns
from annot.store.staging import Staging

logger = logging.getLogger(__name__)

_MAX_LOGGED_CLASSES = 12


class ExampleCounts(TypedDict):
    """The keyword arguments that all subclasses of `LoadedDatasetSummary` take."""

    examples: int
    classes: dict[str, int]
    positive_label: str | None
    unlabelled: int
    groups: int


def write_examples(
    staging: Staging, dataset_name: str, examples: pl.DataFrame, metadata: pl.DataFrame
) -> pl.DataFrame:
    """Write the tables `examples` and `example_attributes`.

    Args:
        staging: Receives the parts.
        dataset_name: The name of the new dataset.
        examples: A row for each example. Missing columns of `examples` are filled with null.
        metadata: Text columns that describe the first `metadata.height` examples. Any later
            examples, such as shuffles, get no attributes.

    Returns:
        The rows written to `examples`.
    """
    examples = add_missing_columns("examples", examples, dataset=dataset_name)
    staging.write("examples", examples)
    names = examples["example"].head(metadata.height)
    attribute_frames = [
        pl.DataFrame({"example": names, "attribute": column.name, "value": column})
        for column in metadata
    ]
    if attribute_frames:
        staging.write("example_attributes", pl.concat(attribute_frames).drop_nulls())
    return examples


def count_examples(examples: pl.DataFrame) -> ExampleCounts:
    """Count the rows of `examples`, their classes and their groups, for a dataset's summary."""
    return ExampleCounts(
        examples=examples.height,
        classes=dict(examples["label"].drop_nulls().value_counts().sort("label").rows()),
        positive_label=cast(str | None, examples.filter("positive")["label"].first()),
        unlabelled=examples["label"].null_count(),
        groups=examples["group_id"].n_unique(),
    )


def log_dataset_summary(
    dataset_name: str,
    summary: LoadedDatasetSummary,
    example_noun: str,
    details: Sequence[str],
    metadata_columns: Sequence[str],
) -> None:
    """Log the size and the classes of a new dataset, with a warning if it has no labels.

    Args:
        dataset_name: The name of the dataset.
        summary: Its counts.
        example_noun: The word for one example, such as `sample`.
        details: Phrases to append to the counts.
        metadata_columns: The columns to suggest for `--label` if there are no labels.
    """
    class_sizes = [
        f"{count:,} of class {label}" if label.isdecimal() else f"{count:,} {label}"
        for label, count in summary.classes.items()
    ]
    if len(class_sizes) > _MAX_LOGGED_CLASSES:
        class_sizes = [f"{len(class_sizes):,} classes"]
    if summary.unlabelled:
        class_sizes.append(f"{summary.unlabelled:,} unlabelled")
    description = f"{format_count(summary.examples, example_noun)} ({', '.join(class_sizes)})"
    if summary.groups < summary.examples:
        description += f" in {format_count(summary.groups, 'group')}"
    logger.info("dataset %r: %s", dataset_name, ", ".join([description, *details]))
    if summary.positive_label not in (None, "positive"):
        logger.info("the positive class is %r", summary.positive_label)
    if not summary.classes:
        hint = f"; --label could be one of {format_names(metadata_columns, 40)}"
        logger.warning(
            "the dataset has no labels, so only `annot predict` can use it%s",
            hint if metadata_columns else "",
        )
