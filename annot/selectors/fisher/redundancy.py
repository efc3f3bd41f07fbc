"""Finding the features that correlate with a better-ranked feature within every class."""

from typing import NamedTuple

import numpy as np

from annot.numeric.arrays import Float32Array, Float64Array, Int64Array
from annot.numeric.cholesky import dot
from annot.numeric.jit import jit_kernel
from annot.parallel import Executor

_FEATURES_PER_PARTITION = 256
_FEATURES_PER_TILE = 512
# In a smaller class, so many pairs correlate by chance that screening would exclude too few.
_MIN_SCREENING_CLASS_SIZE = 20
# Far exceeds the rounding error of a float32 correlation.
_SCREENING_TOLERANCE = 1e-3
# A feature with a smaller sum of squares within a class counts as constant there.
_MIN_SUM_OF_SQUARES = 1e-20


class _CorrelationSearch(NamedTuple):
    """The inputs that all partitions share.

    Attributes:
        normalized: Shape (n_features, n_examples), with features in rank order and examples sorted
            by class. Within a class, a row has mean 0 and norm 1, or is all 0, so inner products
            are correlations.
        class_bounds: The first column of each class, followed by the number of columns.
        screening_values: One class's columns of `normalized`, in float32.
        threshold: The absolute correlation to exceed.
    """

    normalized: Float64Array
    class_bounds: Int64Array
    screening_values: Float32Array
    threshold: float


def find_correlated_predecessors(
    z_scores: Float64Array,
    order: Int64Array,
    classes: Int64Array,
    threshold: float,
    executor: Executor,
) -> Int64Array:
    """Find, for each ranked feature, the first earlier one that it correlates with in all classes.

    A float32 matrix product within one class screens the pairs. The few that pass are checked in
    float64 in every class.

    Args:
        z_scores: Shape (n_features, n_examples).
        order: The features to compare, best first.
        classes: The class index of each example.
        threshold: The absolute correlation that a pair must exceed.
        executor: Runs the partitions.

    Returns:
        For each element of `order`, the index in `order` of that predecessor, or -1.
    """
    class_sizes = np.bincount(classes)
    class_bounds = np.concatenate([[0], np.cumsum(class_sizes)])
    examples_by_class = np.argsort(classes, kind="stable")
    normalized = _normalize_within_classes(z_scores, order, examples_by_class, class_bounds)
    large_classes = np.flatnonzero(class_sizes >= min(_MIN_SCREENING_CLASS_SIZE, class_sizes.max()))
    screening_class = large_classes[class_sizes[large_classes].argmin()]
    screening_columns = slice(class_bounds[screening_class], class_bounds[screening_class + 1])
    screening_values = normalized[:, screening_columns].astype(np.float32)
    search = _CorrelationSearch(normalized, class_bounds, screening_values, float(threshold))
    starts = range(0, len(order), _FEATURES_PER_PARTITION)
    return np.concatenate(list(executor.map(_find_partition_predecessors, search, starts)))


def _find_partition_predecessors(search: _CorrelationSearch, start: int) -> Int64Array:
    """Return the predecessors of one partition of features, beginning at index `start`."""
    features = np.arange(start, min(start + _FEATURES_PER_PARTITION, len(search.normalized)))
    predecessors = np.full(len(features), -1)
    pending, pending_values = np.arange(len(features)), search.screening_values[features]
    for tile_start in range(0, features[-1], _FEATURES_PER_TILE):
        tile_values = search.screening_values[tile_start : tile_start + _FEATURES_PER_TILE]
        correlations = pending_values @ tile_values.T
        matches = _find_first_matches(search, correlations, features[pending], tile_start)
        predecessors[pending] = matches
        if (matches >= 0).any():
            pending, pending_values = pending[matches < 0], pending_values[matches < 0]
    return predecessors


@jit_kernel
def _normalize_within_classes(
    z_scores: Float64Array,
    order: Int64Array,
    examples_by_class: Int64Array,
    class_bounds: Int64Array,
) -> Float64Array:
    """Reorder the rows and columns, and give each row mean 0 and norm 1 within each class."""
    normalized = np.empty((len(order), len(examples_by_class)))
    for index in range(len(order)):
        row = normalized[index]
        for class_index in range(len(class_bounds) - 1):
            start, end, total = class_bounds[class_index], class_bounds[class_index + 1], 0.0
            for column in range(start, end):
                row[column] = z_scores[order[index], examples_by_class[column]]
                total += row[column]
            for column in range(start, end):
                row[column] -= total / (end - start)
            squares = dot(row, row, start, end)
            scale = 1 / np.sqrt(squares) if squares > _MIN_SUM_OF_SQUARES else 0.0
            for column in range(start, end):
                row[column] *= scale
    return normalized


@jit_kernel
def _find_first_matches(
    search: _CorrelationSearch, correlations: Float32Array, features: Int64Array, tile_start: int
) -> Int64Array:
    """Return each feature's first correlated predecessor within one tile, or -1.

    `correlations` holds the screening correlations, of shape (len(features), tile size).
    """
    matches = np.full(len(features), -1)
    normalized, class_bounds = search.normalized, search.class_bounds
    screening_threshold = np.float32(search.threshold - _SCREENING_TOLERANCE)
    for row in range(len(features)):
        earlier_correlations = correlations[row, : max(features[row] - tile_start, 0)]
        # This count vectorizes, and is 0 for most rows.
        candidate_count = np.int32(0)
        for offset in range(np.uint64(len(earlier_correlations))):
            is_candidate = abs(earlier_correlations[offset]) > screening_threshold
            candidate_count = np.int32(candidate_count + np.int32(is_candidate))
        for offset in range(len(earlier_correlations) if candidate_count else 0):
            is_match = abs(earlier_correlations[offset]) > screening_threshold
            for class_index in range(len(class_bounds) - 1 if is_match else 0):
                correlation = dot(
                    normalized[features[row]],
                    normalized[tile_start + offset],
                    class_bounds[class_index],
                    class_bounds[class_index + 1],
                )
                is_match &= abs(correlation) > search.threshold
            if is_match:
                matches[row] = tile_start + offset
                break
    return matches
