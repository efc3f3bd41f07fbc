"""Reading a stored signature with its dataset and method, to evaluate or apply it."""

import logging
from dataclasses import dataclass

import numpy as np
import polars as pl

from annot.classifiers.scoring import resolve_classifier_name
from annot.commands.sources import get_source
from annot.datasets.dataset import Dataset
from annot.datasets.declarations import DATASET
from annot.errors import InputError, StoreError, format_count
from annot.evaluation.alignment import Alignment, align_datasets
from annot.evaluation.duplicates import (
    build_cohort_with_grouped_duplicates,
    find_duplicates_in_training,
)
from annot.evaluation.setup import EvaluationSetup, FeatureSelection
from annot.parallel import Executor
from annot.selectors.base import SelectionAlgorithm
from annot.selectors.commands.datasets import (
    check_datasets_compatible,
    read_dataset,
    resolve_feature_set,
)
from annot.selectors.commands.select import compute_pathway_distances
from annot.selectors.declarations import SIGNATURE, GeneListSummary
from annot.selectors.fixed_list import FixedFeatureList
from annot.selectors.registry import create_selector
from annot.store.parts import read_rows
from annot.store.snapshot import Snapshot, StoredObject

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class StoredSetup:
    """An `EvaluationSetup` with the stored objects that it was read from.

    Attributes:
        stored_dataset: The dataset on which the signature was selected.
        feature_set: The feature set of a sequence dataset; None for expression.
        dataset: The labelled examples of `stored_dataset`.
    """

    signature: StoredObject
    stored_dataset: StoredObject
    feature_set: str | None
    dataset: Dataset
    setup: EvaluationSetup

    def read_test_dataset(self, snapshot: Snapshot, name: str) -> tuple[StoredObject, Dataset]:
        """Read the dataset `name` from `snapshot`, with the signature's feature set.

        Raises:
            InputError: The dataset holds another kind of data than the training dataset.
        """
        stored_test = get_source(snapshot, name, DATASET)
        check_datasets_compatible(self.stored_dataset, stored_test, self.feature_set)
        return stored_test, read_dataset(snapshot, stored_test, self.feature_set)


def read_setup(
    snapshot: Snapshot, signature_name: str, classifier: str | None, seed: int, executor: Executor
) -> StoredSetup:
    """Read a signature, its dataset, and the method and options that selected it.

    Args:
        snapshot: The store to read.
        signature_name: The signature.
        classifier: The requested classifier, or None for the method's or the data's default.
        seed: The seed of the evaluation.
        executor: Computes the pathway distances, if the method uses a graph.

    Raises:
        StoreError: The signature is missing or stale.
    """
    signature = snapshot.get_object(signature_name, SIGNATURE)
    command_name, parameters = snapshot.read_run_parameters(signature)
    if signature.stale:
        raise StoreError(
            f"{signature_name!r} is stale: its sources have changed, or its refresh failed. "
            f"Recompute it with `annot {command_name}`"
        )
    stored_dataset = snapshot.get_object(parameters.pop("dataset"), DATASET)
    feature_set = resolve_feature_set(stored_dataset, parameters.pop("features", None))
    dataset = read_dataset(snapshot, stored_dataset, feature_set).select_labelled()

    ranking = read_rows(snapshot, "signatures", signature_name, "feature", "selected", "method")
    feature_indices = ranking["feature"].cast(pl.Enum(dataset.features["feature"])).to_physical()
    order, size = feature_indices.to_numpy().astype(np.int64), int(ranking["selected"].sum())
    summary = SIGNATURE.get_summary(signature)
    method: SelectionAlgorithm
    if isinstance(summary, GeneListSummary):
        selection = FeatureSelection(order, size)
        method = FixedFeatureList(features=order.tolist())
    else:
        selection = FeatureSelection(order, size, summary.method_summary)
        # The remaining parameters are the method's options.
        method = create_selector(ranking["method"][0], parameters)

    classifier = resolve_classifier_name(classifier or method.classifier, dataset.matrix)
    distances, _ = compute_pathway_distances(snapshot, method, dataset, executor)
    cohort = build_cohort_with_grouped_duplicates(dataset)
    setup = EvaluationSetup(cohort, method, distances, selection, classifier, seed)
    return StoredSetup(signature, stored_dataset, feature_set, dataset, setup)


def match_to_training(stored: StoredSetup, test: Dataset) -> tuple[Alignment, pl.DataFrame]:
    """Match the features and the examples of a test dataset to those of the training dataset.

    Args:
        stored: The signature and its training dataset.
        test: The dataset to which the signature will be applied.

    Returns:
        The alignment of the features; and the rows of `find_duplicates_in_training`, with the
        name of each training example in `training_example`.

    Raises:
        InputError: The signature is empty, or `test` measures none of its ranked features.
    """
    training, selection = stored.dataset, stored.setup.selection
    alignment = align_datasets(training, test)
    if not selection.size:
        raise InputError(
            f"{stored.signature.name!r} selected no feature, so there is nothing to apply; select "
            "again with --size to take the top of its ranking"
        )
    if not selection.restrict_to(alignment.is_measured).size:
        raise InputError(f"{test.name!r} measures no feature of {stored.signature.name!r}")
    if test.name != training.name:
        logger.info(
            "matched %s of the %s of %r by %s",
            f"{alignment.measured_count:,}",
            format_count(training.features.height, "feature"),
            training.name,
            alignment.matched_by,
        )
    duplicates = find_duplicates_in_training(training, test, alignment)
    training_names = training.examples["example"][duplicates["training_index"]]
    return alignment, duplicates.with_columns(training_example=training_names)
