"""Finding duplicate examples, within one dataset or across two, regardless of their names.

A duplicate in both the training and the test set would bias an estimate optimistically. Sequences
are compared as text, and expression samples by the correlation of their profiles.
"""

import logging
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from annot.datasets.dataset import Cohort, Dataset, standardize_matrix
from annot.datasets.value_matrix import StandardizedMatrix
from annot.errors import format_count, format_names
from annot.evaluation.alignment import Alignment
from annot.evaluation.sequence_overlaps import OVERLAP_KMER_LENGTH, find_overlapping_pairs
from annot.genome.encoding import reverse_complement_column
from annot.numeric.arrays import Float64Array, Int64Array

logger = logging.getLogger(__name__)

# A pair of duplicates: two example indices, what matched, and the correlation of two profiles.
_PAIR_SCHEMA = {
    "first": pl.Int64,
    "second": pl.Int64,
    "evidence": pl.String,
    "similarity": pl.Float64,
}

# Shorter sequences are equal by chance. The first limit applies if all have the same length, as
# windows around similar sites do.
_MIN_WINDOW_LENGTH = 20
_MIN_SEQUENCE_LENGTH = 10

# With fewer features, profiles correlate by chance, so only identical ones are duplicates.
_MIN_FEATURES_FOR_CORRELATION = 50
_MAX_ABS_Z_SCORE = 3.0
_ROWS_PER_BLOCK = 1024
_MIN_COPY_CORRELATION = 0.99

# Replicates correlate above the minimum, and the distance (1 - correlation) to every other sample
# exceeds theirs by the ratio.
_MIN_REPLICATE_CORRELATION = 0.7
_MIN_REPLICATE_DISTANCE_RATIO = 2.5
_MAX_REPLICATE_COUNT = 12

# A duplicate's partial correlation exceeds the minimum and the number of standard errors, and is
# at least the ratio times the next highest.
_MIN_PARTIAL_CORRELATION = 0.3
_MIN_STANDARD_ERRORS = 6.0
_MIN_RATIO_TO_SECOND_HIGHEST = 2.0
_MAX_SAMPLES_FOR_PARTIAL_CORRELATION = 4_000
_RIDGE_PENALTY = 0.1


def build_cohort_with_grouped_duplicates(dataset: Dataset) -> Cohort:
    """Return the cohort of the labelled `dataset`, with groups merged where they share duplicates.

    Folds keep groups whole, so no split separates two duplicates.
    """
    cohort, matrix = dataset.to_cohort(), standardize_matrix(dataset.matrix)
    if isinstance(matrix, StandardizedMatrix):
        nonconstant_features = np.flatnonzero(matrix.scaling.standard_deviations)
        duplicates = _find_similar_profiles([matrix.values], nonconstant_features, dataset)
    else:
        duplicates = _find_equal_values(dataset, dataset, "sequence")
        # Windows from a genome are already grouped by locus.
        if not dataset.examples["genome"].count():
            cohort = _group_overlapping_sequences(cohort, dataset)
    group_pairs = cohort.groups[duplicates.select("first", "second").to_numpy()]
    spans_two_groups = group_pairs[:, 0] != group_pairs[:, 1]
    if not spans_two_groups.any():
        return cohort
    names = dataset.examples["example"]
    ordered_pairs = duplicates.filter(spans_two_groups).select("first", "second").iter_rows()
    pairs = sorted({tuple(sorted(pair)) for pair in ordered_pairs})
    logger.warning(
        "%r has %s similar enough to be duplicates, so each pair stays within one fold: %s",
        dataset.name,
        format_count(len(pairs), "pair"),
        format_names((f"{names[first]} and {names[second]}" for first, second in pairs), 3),
    )
    return replace(cohort, groups=_merge_groups(cohort.groups, group_pairs))


def _merge_groups(groups: Int64Array, group_pairs: Int64Array) -> Int64Array:
    """Return each example's connected component in the graph whose edges are `group_pairs`."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    adjacency = sparse.coo_array((np.ones(len(group_pairs)), group_pairs.T), [groups.max() + 1] * 2)
    return connected_components(adjacency, directed=False)[1].astype(np.int64)[groups]


def _group_overlapping_sequences(cohort: Cohort, dataset: Dataset) -> Cohort:
    """Merge the groups of overlapping sequences, unless one group would get most examples."""
    pairs = find_overlapping_pairs(dataset.examples["sequence"])
    merged_groups = _merge_groups(cohort.groups, cohort.groups[pairs])
    merged_group_count = len(np.unique(merged_groups))
    if merged_group_count == len(np.unique(cohort.groups)):
        return cohort
    finding = f"sequences of {dataset.name!r} share substrings of {OVERLAP_KMER_LENGTH} bases"
    max_group_size = max(np.bincount(cohort.groups).max(), len(merged_groups) / 2)
    if np.bincount(merged_groups).max() > max_group_size:
        logger.warning(
            "most %s, so no split can keep them all together; estimates may be optimistically "
            "biased",
            finding,
        )
        return cohort
    logger.warning(
        "some %s; those stay within one fold, which leaves %s",
        finding,
        format_count(merged_group_count, "group"),
    )
    return replace(cohort, groups=merged_groups)


def find_duplicates_in_training(
    training: Dataset, test: Dataset, alignment: Alignment
) -> pl.DataFrame:
    """Find the test examples that duplicate a training example, or share its group.

    Args:
        training: The labelled examples of the training dataset.
        test: The test dataset, which may be the same stored dataset.
        alignment: The matrices of both.

    Returns:
        One row per such test example, in order: `training_index`, `test_index`, `evidence`
        (`example`, `group`, `sequence` or `profile`) and, for a profile, `similarity`.
    """
    training_matrix, test_matrix = alignment.training, alignment.test
    if test.name == training.name:
        # Within one dataset, names identify examples; an unlabelled one is matched by its group.
        pairs = pl.concat(
            _find_equal_values(training, test, column) for column in ("example", "group_id")
        )
    elif isinstance(training_matrix, StandardizedMatrix) and isinstance(
        test_matrix, StandardizedMatrix
    ):
        is_nonconstant = training_matrix.scaling.standard_deviations > 0
        features = np.flatnonzero(alignment.is_measured & is_nonconstant)
        training_count = training_matrix.n_examples
        pairs = (
            _find_similar_profiles([training_matrix.values, test_matrix.values], features, training)
            .filter(pl.col("first") < training_count, pl.col("second") >= training_count)
            .with_columns(pl.col("second") - training_count)
            .sort("similarity", descending=True)
        )
    else:
        pairs = _find_equal_values(training, test, "sequence")
    if training.group_namespace is not None and training.group_namespace == test.group_namespace:
        pairs = pl.concat([pairs, _find_equal_values(training, test, "group_id")])
    pairs = pairs.unique("second", keep="first", maintain_order=True).sort("second")
    return pairs.rename({"first": "training_index", "second": "test_index"})


def _find_equal_values(reference: Dataset, query: Dataset, column: str) -> pl.DataFrame:
    """Pair each `query` example with the first `reference` example that is equal in `column`."""
    reference_values, query_values = (
        dataset.examples.select(pl.int_range(pl.len()).alias(index_column), text=column)
        for dataset, index_column in ((reference, "first"), (query, "second"))
    )
    if column == "sequence":
        canonical = pl.min_horizontal("text", reverse_complement_column(pl.col("text")))
        reference_values = reference_values.with_columns(text=canonical)
        query_values = query_values.with_columns(text=canonical)
        lengths = reference_values["text"].str.len_bytes()
        min_length = _MIN_WINDOW_LENGTH if lengths.n_unique() == 1 else _MIN_SEQUENCE_LENGTH
        reference_values = reference_values.filter(lengths >= min_length)
    pairs = query_values.join(
        reference_values.unique("text", keep="first"), on="text", maintain_order="left"
    )
    evidence = pl.lit("group" if column == "group_id" else column)
    return pairs.select("first", "second", evidence=evidence, similarity=pl.lit(None, pl.Float64))


def _find_similar_profiles(
    matrices: list[Float64Array], features: Int64Array, labelled: Dataset
) -> pl.DataFrame:
    """Find the duplicates among expression samples.

    Args:
        matrices: Values by feature and sample. Samples are indexed as if these were concatenated.
        features: The rows to compare.
        labelled: The dataset whose smallest class limits the size of a set of replicates.

    Returns:
        Rows of `_PAIR_SCHEMA`, with each pair in both orders.
    """
    if len(features) < _MIN_FEATURES_FOR_CORRELATION:
        profiles = np.hstack([matrix[features] for matrix in matrices]).T
        _, first_indices, inverse = np.unique(
            profiles, axis=0, return_index=True, return_inverse=True
        )
        first_copies = first_indices[inverse.ravel()]
        return _build_symmetric_pairs(
            first_copies, np.arange(len(profiles)), np.ones(len(profiles))
        )
    unit_profiles = _normalize_profiles(matrices, features)
    # A cluster that could be most of a class is assumed to be that class, not replicates.
    min_class_size = int(labelled.examples["label"].unique_counts().to_numpy().min())
    max_replicate_count = min(_MAX_REPLICATE_COUNT, min_class_size // 2)
    pair_frames = []
    for start in range(0, len(unit_profiles), _ROWS_PER_BLOCK):
        correlations = unit_profiles[start : start + _ROWS_PER_BLOCK] @ unit_profiles.T
        pair_frames.append(_find_copies(correlations, start))
        pair_frames.append(_find_replicates(correlations, start, max_replicate_count))
    if 2 < len(unit_profiles) <= _MAX_SAMPLES_FOR_PARTIAL_CORRELATION:
        pair_frames.append(_find_pairs_by_partial_correlation(unit_profiles))
    return pl.concat(pair_frames).unique(["first", "second"], keep="first", maintain_order=True)


def _find_copies(correlations: NDArray[np.float32], first_row: int) -> pl.DataFrame:
    """Pair each sample of a block of rows with the first sample that is almost identical to it."""
    # The first copy is enough: it connects all copies, and is a training example if any is.
    first_copies = (correlations > _MIN_COPY_CORRELATION).argmax(axis=1)
    similarities = correlations[np.arange(len(first_copies)), first_copies]
    rows = np.flatnonzero(similarities > _MIN_COPY_CORRELATION)
    return _build_symmetric_pairs(first_copies[rows], first_row + rows, similarities[rows])


def _find_replicates(
    correlations: NDArray[np.float32], first_row: int, max_replicate_count: int
) -> pl.DataFrame:
    """Pair each sample of a block of rows with its neighbours up to a large gap in correlation.

    `max_replicate_count` includes the sample itself.
    """
    partitioned = np.argpartition(-correlations, max_replicate_count, axis=1)
    neighbors = partitioned[:, : max_replicate_count + 1]
    neighbor_correlations = np.take_along_axis(correlations, neighbors, axis=1)
    descending = -np.sort(-neighbor_correlations, axis=1)
    before_gap, after_gap = descending[:, :-1], descending[:, 1:]
    is_gap = (before_gap > _MIN_REPLICATE_CORRELATION) & (
        1 - after_gap > _MIN_REPLICATE_DISTANCE_RATIO * (1 - before_gap)
    )
    thresholds = np.where(is_gap, before_gap, np.inf).min(axis=1)
    rows, columns = np.nonzero(neighbor_correlations >= thresholds[:, None])
    return _build_symmetric_pairs(
        first_row + rows, neighbors[rows, columns], neighbor_correlations[rows, columns]
    )


def _normalize_profiles(matrices: list[Float64Array], features: Int64Array) -> NDArray[np.float32]:
    """Return a row of mean 0 and norm 1 for each sample, so that dot products are correlations.

    Each feature is first standardised over all `matrices` together, and clipped.
    """
    profiles = np.empty((sum(matrix.shape[1] for matrix in matrices), len(features)), np.float32)
    for start in range(0, len(features), _ROWS_PER_BLOCK):
        rows = features[start : start + _ROWS_PER_BLOCK]
        block = np.hstack([matrix[rows] for matrix in matrices])
        block -= block.mean(axis=1, keepdims=True)
        block /= np.sqrt(np.square(block).mean(axis=1, keepdims=True))
        profiles[:, start : start + len(rows)] = np.clip(
            block, -_MAX_ABS_Z_SCORE, _MAX_ABS_Z_SCORE
        ).T
    profiles -= profiles.mean(axis=1, keepdims=True)
    profiles /= np.maximum(np.sqrt(np.einsum("ij,ij->i", profiles, profiles)), 1e-6)[:, None]
    return profiles


def _find_pairs_by_partial_correlation(unit_profiles: NDArray[np.float32]) -> pl.DataFrame:
    """Pair the samples that stay correlated after controlling for all other samples.

    The other samples of a subtype explain the correlation within it, but not that of duplicates.
    """
    sample_count, feature_count = unit_profiles.shape
    precision = np.linalg.inv(
        unit_profiles @ unit_profiles.T + _RIDGE_PENALTY * np.eye(sample_count)
    )
    scale = np.sqrt(precision.diagonal())
    partial_correlations = -precision / scale / scale[:, None]
    second_highest, highest = np.partition(partial_correlations, -2, axis=1)[:, -2:].T
    threshold = max(_MIN_PARTIAL_CORRELATION, _MIN_STANDARD_ERRORS / np.sqrt(feature_count))
    rows = np.flatnonzero(
        (highest > threshold) & (highest >= _MIN_RATIO_TO_SECOND_HIGHEST * second_highest)
    )
    return _build_symmetric_pairs(rows, partial_correlations[rows].argmax(axis=1), highest[rows])


def _build_symmetric_pairs(
    first: Int64Array, second: Int64Array, similarities: NDArray[np.floating]
) -> pl.DataFrame:
    """Return rows of `_PAIR_SCHEMA` with each pair in both orders, and without self-pairs."""
    columns = {
        "first": np.concatenate([first, second]),
        "second": np.concatenate([second, first]),
        "evidence": pl.repeat("profile", 2 * len(first), eager=True),
        "similarity": np.tile(similarities.astype(np.float64).clip(max=1).round(3), 2),
    }
    return pl.DataFrame(columns, _PAIR_SCHEMA).filter(pl.col("first") != pl.col("second"))
