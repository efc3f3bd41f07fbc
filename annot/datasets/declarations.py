"""The `dataset` kind, with one summary class for each command that creates datasets."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from annot.commands import ObjectKind, Subject, Summary, inline_fields


@dataclass(frozen=True, kw_only=True)
class LoadedDatasetSummary(Summary):
    """Counts of the examples that were read from files.

    Attributes:
        data: Identifies the subclass.
        examples: The number of examples, labelled or not.
        classes: The number of examples with each label.
        positive_label: The label of the positive class, if there is one.
        unlabelled: The number of examples without a label.
        groups: The number of distinct group ids.
    """

    data: str
    examples: int
    classes: Mapping[str, int]
    positive_label: str | None
    unlabelled: int
    groups: int


@dataclass(frozen=True, kw_only=True)
class ExpressionSummary(LoadedDatasetSummary):
    """The summary of `annot load expression`.

    Attributes:
        features: The number of genes or probes.
        features_with_gene: How many of them have a known symbol or Entrez id.
        missing_values: The number of missing cells in the matrix.
        scale: The input's scale: `counts`, `linear` or `log`. None if it is unknown, in which case
            the values are stored unchanged.
        groups_from: Equal for two datasets whose group ids refer to the same groups.
    """

    data: str = "expression"
    features: int
    features_with_gene: int
    missing_values: int
    scale: str | None
    groups_from: str | None = None


@dataclass(frozen=True, kw_only=True)
class SequenceSummary(LoadedDatasetSummary):
    """The summary of `annot load sequences`.

    Attributes:
        shortest: The minimum sequence length.
        longest: The maximum sequence length.
        features: The number of features in `feature_set`.
        site: The 1-based position of the splice site, if the sequences are windows around one.
        site_kind: `donor` or `acceptor`, if there is a `site`.
        groups_from: Equal for two datasets whose group ids refer to the same groups.
        feature_set: The features stored at load time, and the default of `annot select`.
    """

    data: str = "sequences"
    shortest: int
    longest: int
    features: int
    site: int | None = None
    site_kind: str | None = None
    groups_from: str | None = None
    feature_set: str


@dataclass(frozen=True, kw_only=True)
class SiteSummary(Summary):
    """The summary of `annot sites`.

    Attributes:
        site_kind: `donor`, `acceptor` or `tis`.
        shortest: The window length.
        longest: Equal to `shortest`.
        site: The 1-based position of the site in each window.
        groups_from: Equal for two datasets whose group ids refer to the same groups.
        positives: The number of annotated sites in the dataset.
        negatives: The number of decoys in the dataset.
        groups: The number of distinct group ids.
        largest_group: The number of examples in the largest group.
        features: The number of features stored when the dataset was created.
        site_counts: The numbers of available and of skipped sites. The keys depend on `site_kind`.
    """

    site_kind: str
    shortest: int
    longest: int
    site: int
    groups_from: str
    positives: int
    negatives: int
    groups: int
    largest_group: int
    features: int
    site_counts: Mapping[str, int] = inline_fields()


DatasetSummary = ExpressionSummary | SequenceSummary | SiteSummary

_SUMMARY_CLASSES: dict[str | None, type[DatasetSummary]] = {
    ExpressionSummary.data: ExpressionSummary,
    SequenceSummary.data: SequenceSummary,
    None: SiteSummary,
}


def _parse_dataset_summary(json_object: Mapping[str, Any]) -> DatasetSummary:
    return _SUMMARY_CLASSES[json_object.get("data")].from_json_object(json_object)


DATASET = ObjectKind("dataset", _parse_dataset_summary, main_table="examples")

DATASETS = Subject(kinds=[DATASET])
