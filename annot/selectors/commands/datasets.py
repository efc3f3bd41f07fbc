"""Reading a stored dataset of any kind into memory."""

from pathlib import Path

import numpy as np
import polars as pl

from annot.datasets.dataset import Dataset
from annot.datasets.declarations import DATASET, ExpressionSummary, SequenceSummary
from annot.datasets.value_matrix import ValueMatrix
from annot.errors import InputError, UsageError
from annot.expression.commands import read_feature_genes
from annot.expression.gene_ids import GENE_SCHEMA
from annot.sequences.feature_sets import (
    DEFAULT_WINDOW_FEATURE_SET,
    compute_features,
    is_kmer_feature_set,
)
from annot.sequences.positional import Anchor
from annot.store.parts import read_parts, read_rows
from annot.store.snapshot import Snapshot, StoredObject


def is_expression_dataset(dataset: StoredObject) -> bool:
    """Return whether `dataset` holds expression values rather than sequences."""
    return isinstance(DATASET.get_summary(dataset), ExpressionSummary)


def resolve_feature_set(dataset: StoredObject, requested: str | None) -> str | None:
    """Return the name of the feature set to compute for a dataset.

    Args:
        dataset: The stored dataset.
        requested: The value of `--features`, or None for the dataset's default.

    Returns:
        The name, or None for an expression dataset.

    Raises:
        UsageError: A feature set is requested for an expression dataset.
    """
    summary = DATASET.get_summary(dataset)
    if isinstance(summary, ExpressionSummary):
        if requested is not None:
            raise UsageError(f"--features is for sequences, and {dataset.name!r} holds expression")
        return None
    if requested is not None:
        return requested
    if isinstance(summary, SequenceSummary):
        return summary.feature_set
    return DEFAULT_WINDOW_FEATURE_SET


def read_anchor(dataset: StoredObject) -> Anchor | None:
    """Return the site from which positions in the sequences of `dataset` are counted, if any."""
    summary = DATASET.get_summary(dataset)
    if isinstance(summary, ExpressionSummary) or summary.site is None:
        return None
    assert summary.site_kind is not None
    return Anchor.from_site(summary.site, summary.site_kind)


def check_datasets_compatible(
    training_dataset: StoredObject, test_dataset: StoredObject, feature_set: str | None
) -> None:
    """Check that a signature can be applied to another dataset.

    Args:
        training_dataset: The dataset on which the signature was selected.
        test_dataset: The dataset to which it is applied.
        feature_set: The signature's feature set, or None for expression.

    Raises:
        InputError: The datasets differ in their type of data or kind of site, or the features are
            positional and the sequence lengths do not match.
    """
    training, test = DATASET.get_summary(training_dataset), DATASET.get_summary(test_dataset)
    if isinstance(training, ExpressionSummary) and isinstance(test, ExpressionSummary):
        return
    if isinstance(training, ExpressionSummary) or isinstance(test, ExpressionSummary):
        raise InputError(
            f"of {training_dataset.name!r} and {test_dataset.name!r}, one holds expression and "
            "the other sequences"
        )
    both_have_sites = bool(training.site_kind and test.site_kind)
    if both_have_sites and training.site_kind != test.site_kind:
        raise InputError(
            f"the signature is for {training.site_kind} sites, and {test_dataset.name!r} holds "
            f"{test.site_kind} sites"
        )
    if feature_set is None or is_kmer_feature_set(feature_set):
        return
    # Windows of different lengths can still be aligned on their sites.
    lengths_differ = (training.shortest, training.longest) != (test.shortest, test.longest)
    if test.shortest != test.longest or (lengths_differ and not both_have_sites):
        test_lengths = " to ".join(map(str, sorted({test.shortest, test.longest})))
        raise InputError(
            f"the signature's features are positions in sequences of {training.shortest:,} bases, "
            f"and those of {test_dataset.name!r} have {test_lengths}; trim them to the same length"
        )


def read_dataset(snapshot: Snapshot, dataset: StoredObject, feature_set: str | None) -> Dataset:
    """Read a dataset's examples, and read or compute its feature matrix.

    Args:
        snapshot: The store.
        dataset: The stored dataset.
        feature_set: The features to compute from sequences, or None for the dataset's default.

    Returns:
        The dataset, including its unlabelled examples.
    """
    name, group_namespace = dataset.name, DATASET.get_summary(dataset).groups_from
    examples = read_rows(snapshot, "examples", name)
    if (feature_set := resolve_feature_set(dataset, feature_set)) is not None:
        computed = compute_features(examples["sequence"], feature_set, read_anchor(dataset))
        no_genes = pl.DataFrame(schema=GENE_SCHEMA)
        return Dataset(name, examples, computed.features, no_genes, computed.bits, group_namespace)
    features = read_rows(snapshot, "features", name)
    part_paths = snapshot.list_parts("expression", name)
    matrix = _read_expression_matrix(part_paths, features.height, examples.height)
    genes = read_feature_genes(snapshot, name, features["feature"])
    return Dataset(name, examples, features, genes, matrix, group_namespace)


def _read_expression_matrix(
    part_paths: list[Path], n_features: int, n_examples: int
) -> ValueMatrix:
    """Read the values, which are stored feature by feature, one part at a time to save memory."""
    values, value_count = np.empty(n_features * n_examples), 0
    for path in part_paths:
        part_values = read_parts("expression", [path], ["value"]).to_series().to_numpy()
        values[value_count : value_count + len(part_values)] = part_values
        value_count += len(part_values)
    return ValueMatrix(values[:value_count].reshape(n_features, n_examples))
