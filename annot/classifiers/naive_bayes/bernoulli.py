"""Cross-validated Bernoulli naive Bayes, with add-one smoothing, for many feature subsets at once.

A feature's weights do not depend on the subset, so each fold is trained once, and a subset's log
odds are a masked sum. The weights are fixed-point integers, so sums are the same in any order and
on any CPU.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annot.classifiers.naive_bayes.pattern_tables import (
    GROUPS_PER_TILE,
    MAX_PATTERNS,
    PatternEncoding,
    add_masked_sums,
    encode_patterns,
)
from annot.classifiers.set_bits import find_set_bits
from annot.datasets.bit_matrix import BitMatrix, PackedBits
from annot.numeric.arrays import Float64Array, Int32Array, Int64Array
from annot.numeric.jit import jit_kernel
from annot.numeric.simd import (
    LANE_COUNT,
    add_i32,
    allocate_vectors,
    has_unequal_lanes,
    is_greater_i32,
    load,
    splat,
    store,
)

MAX_FEATURES = 1_000_000
# Logarithms are stored in units of 2**-36, so that sums over MAX_FEATURES fit in 64 bits.
_FIXED_POINT_SCALE = 2.0**36
# The magnitude of a sum of quantized weights has at most this many bits.
_QUANTIZED_SUM_BITS = 30
_EXAMPLES_PER_BLOCK = 512


class BernoulliFolds(NamedTuple):
    """For each fold, a model trained on the other folds and applied to the held-out examples.

    The log odds of an example x are `prior_log_odds + sum(absence_weights + presence_weights * x)`,
    summed over the features of a subset. The cell of an example is `2 * fold + label`.

    Attributes:
        columns: The examples' packed bits, one row per feature.
        example_order: The example indices, sorted by cell.
        cell_starts: Each cell's first index in `example_order`, followed by the number of examples.
        prior_log_odds: For each fold, in fixed point.
        absence_weights: The log likelihood ratio of an absent feature, indexed [fold, feature].
        presence_weights: The change in that ratio if the feature is present.
        quantized_weights: `presence_weights` shifted right, so that sums fit in a 32-bit lane.
        quantization_shift: The number of bits shifted out.
        max_quantization_error: A bound on how far a quantized sum is below the exact one, in
            quantized units.
        patterns: The examples in `example_order`, encoded for fast masked sums.
    """

    columns: PackedBits
    example_order: Int64Array
    cell_starts: Int64Array
    prior_log_odds: Int64Array
    absence_weights: Int64Array
    presence_weights: Int64Array
    quantized_weights: Int32Array
    quantization_shift: int
    max_quantization_error: int
    patterns: PatternEncoding

    @property
    def positive_counts(self) -> Int64Array:
        """The number of positive examples in each fold."""
        return np.diff(self.cell_starts)[1::2]

    def count_predicted_positives(self, subsets: NDArray[np.bool_]) -> Int64Array:
        """Count the held-out examples that each feature subset predicts to be positive.

        Args:
            subsets: Feature masks, of shape (subset_count, n_features).

        Returns:
            Counts indexed [subset, fold, true label].
        """
        fold_count, n_features = self.presence_weights.shape
        masks, table = (
            allocate_vectors(n_features),
            allocate_vectors(GROUPS_PER_TILE * MAX_PATTERNS),
        )
        sums = allocate_vectors(int(np.diff(self.cell_starts[::2]).max()))
        batch_counts = []
        for start in range(0, len(subsets), LANE_COUNT):
            batch = subsets[start : start + LANE_COUNT]
            masks[:] = -np.resize(batch, (LANE_COUNT, n_features)).T.astype(np.int32)
            counts = np.zeros((2 * fold_count, LANE_COUNT), np.int32)
            _count_positives_by_lane(self, masks, table, sums, counts)
            batch_counts.append(counts.T[: len(batch)])
        return np.concatenate(batch_counts).astype(np.int64).reshape(-1, fold_count, 2)

    def count_predicted_positives_by_prefix(
        self, ranking: Int64Array
    ) -> tuple[Int64Array, Int64Array]:
        """Return every prefix length of `ranking`, and `count_predicted_positives` for each."""
        counts = np.zeros((len(ranking), len(self.cell_starts) - 1), np.int64)
        _count_positives_by_prefix(self, ranking, np.argsort(self.example_order), counts)
        return np.arange(len(ranking)) + 1, counts.reshape(len(ranking), -1, 2)


def train_bernoulli_folds(
    matrix: BitMatrix, is_positive: NDArray[np.bool_], folds: Int64Array
) -> BernoulliFolds:
    """Train one model for each fold, on the examples of the other folds.

    Args:
        matrix: The examples.
        is_positive: The label of each example.
        folds: The fold index of each example. Every fold must contain both classes.
    """
    fold_count = int(folds.max()) + 1
    cells = 2 * folds + is_positive
    cell_sizes = np.bincount(cells, minlength=2 * fold_count)
    cell_counts = np.stack([matrix.count_present(cells == cell) for cell in range(2 * fold_count)])
    cell_counts = cell_counts.reshape(fold_count, 2, -1)
    presence_counts = cell_counts.sum(axis=0) - cell_counts
    class_sizes = (np.bincount(is_positive) - cell_sizes.reshape(fold_count, 2))[:, :, None]

    prior, absence_weights, presence_weights = _estimate_weights(presence_counts, class_sizes)

    max_presence_sum = _compute_max_example_sum(
        matrix.columns, np.abs(presence_weights).max(axis=0), matrix.n_examples
    )
    sum_bound = int((np.abs(prior) + np.abs(absence_weights).sum(axis=1)).max()) + max_presence_sum
    shift = max(sum_bound.bit_length() - _QUANTIZED_SUM_BITS, 0)
    ones = np.ones(matrix.n_features, np.int64)
    order = np.argsort(cells, kind="stable")
    return BernoulliFolds(
        columns=matrix.columns,
        example_order=order,
        cell_starts=np.concatenate([[0], np.cumsum(cell_sizes)]),
        prior_log_odds=prior,
        absence_weights=absence_weights,
        presence_weights=presence_weights,
        quantized_weights=(presence_weights >> shift).astype(np.int32),
        quantization_shift=shift,
        # The bias and each present feature lose less than one unit.
        max_quantization_error=_compute_max_example_sum(matrix.columns, ones, matrix.n_examples)
        + 1,
        patterns=encode_patterns(matrix, order, matrix.n_examples // fold_count),
    )


def predict_log_odds(
    training: BitMatrix,
    class_masks: Sequence[NDArray[np.bool_]],
    test: BitMatrix,
    subsets: Int64Array,
) -> Float64Array:
    """Train on two classes, and return the second one's log odds, indexed [subset, test example].

    Args:
        training: The training examples.
        class_masks: For each of the two classes, which training examples belong to it.
        test: The examples to score.
        subsets: Feature indices, of shape (subset_count, subset_size).
    """
    presence_counts = np.stack([training.count_present(mask) for mask in class_masks])
    class_sizes = np.sum(class_masks, axis=1, keepdims=True)
    (prior,), (absence_weights,), (presence_weights,) = _estimate_weights(
        presence_counts[None], class_sizes[None]
    )
    sums = np.repeat(
        prior + absence_weights[subsets].sum(axis=1, keepdims=True), test.n_examples, axis=1
    )
    for start in range(0, len(subsets), LANE_COUNT):
        batch = subsets[start : start + LANE_COUNT]
        features, rows = np.unique(batch, return_inverse=True)
        weights = np.zeros((len(features), LANE_COUNT if len(batch) > 1 else 1), np.int64)
        weights[rows.reshape(batch.shape), np.arange(len(batch))[:, None]] = presence_weights[batch]
        _add_presence_weights(test.columns, features, weights, sums[start : start + LANE_COUNT])
    return sums / _FIXED_POINT_SCALE


def _estimate_weights(
    presence_counts: Int64Array, class_sizes: Int64Array
) -> tuple[Int64Array, Int64Array, Int64Array]:
    """Return the prior log odds, absence weights and presence weights of several models.

    `presence_counts` is indexed [model, class, feature], and `class_sizes` [model, class, 0].
    """
    absence_log_ratio = _compute_log_ratio(class_sizes - presence_counts + 1)
    absence_weights = absence_log_ratio - _compute_log_ratio(class_sizes + 2)
    presence_weights = _compute_log_ratio(presence_counts + 1) - absence_log_ratio
    return _compute_log_ratio(class_sizes)[:, 0], absence_weights, presence_weights


def _compute_log_ratio(counts: Int64Array) -> Int64Array:
    """Return log(counts[:, 1] / counts[:, 0]) in fixed point. Equal counts give exactly 0."""
    logarithms = np.rint(np.log(counts) * _FIXED_POINT_SCALE).astype(np.int64)
    return logarithms[:, 1] - logarithms[:, 0]


@jit_kernel
def _add_presence_weights(
    columns: PackedBits, features: Int64Array, weights: Int64Array, sums: Int64Array
) -> None:
    """Add `weights[i, subset]` to `sums[subset, example]` if the example has `features[i]`.

    Examples are processed in blocks whose partial sums stay in the CPU cache.
    """
    examples = np.empty(_EXAMPLES_PER_BLOCK, np.int64)
    for block_start in range(0, sums.shape[1], _EXAMPLES_PER_BLOCK):
        block_sums = np.zeros((_EXAMPLES_PER_BLOCK, weights.shape[1]), np.int64)
        first_word = block_start // 64
        for row in range(len(features)):
            column = columns[features[row]][first_word : first_word + _EXAMPLES_PER_BLOCK // 64]
            feature_weights = weights[row]
            for index in range(find_set_bits(column, examples)):
                offset = np.uint64(examples[index])
                for lane in range(np.uint64(len(feature_weights))):
                    block_sums[offset, lane] += feature_weights[lane]
        for subset in range(len(sums)):
            for example in range(
                block_start, min(block_start + _EXAMPLES_PER_BLOCK, sums.shape[1])
            ):
                sums[subset, example] += block_sums[example - block_start, subset]


@jit_kernel
def _compute_max_example_sum(columns: PackedBits, weights: Int64Array, n_examples: int) -> int:
    """Return the largest sum of the non-negative `weights` over the features of any example."""
    sums, examples = np.zeros((2, n_examples), np.int64)
    max_sum = 0
    for feature in range(len(columns)):
        for index in range(find_set_bits(columns[feature], examples)):
            sums[examples[index]] += weights[feature]
            max_sum = max(max_sum, sums[examples[index]])
    return max_sum


@jit_kernel
def _count_positives_by_lane(
    model: BernoulliFolds,
    masks: Int32Array,
    table: Int32Array,
    sums_buffer: Int32Array,
    counts: Int32Array,
) -> None:
    """Count the predicted positives of one feature subset per SIMD lane.

    Log odds are summed from the quantized weights. A sum that is within the quantization error of
    0 is recomputed exactly.

    Args:
        model: The trained folds.
        masks: Indexed [feature, lane]: -1 if the lane's subset contains the feature, or else 0.
        table: Scratch space for `add_masked_sums`.
        sums_buffer: Scratch space, with a vector for each example of the largest fold.
        counts: The array to add to, indexed [cell, lane].
    """
    bias = np.empty(LANE_COUNT, np.int64)
    for fold in range(len(model.prior_log_odds)):
        start, positives_start, end = (
            model.cell_starts[2 * fold],
            model.cell_starts[2 * fold + 1],
            model.cell_starts[2 * fold + 2],
        )
        sums = sums_buffer[: end - start]
        for lane in range(LANE_COUNT):
            bias[lane] = model.prior_log_odds[fold]
        for feature in range(len(masks)):
            absence_weight = model.absence_weights[fold, feature]
            for lane in range(LANE_COUNT):
                bias[lane] += absence_weight & masks[feature, lane]
        for lane in range(LANE_COUNT):
            sums[0, lane] = bias[lane] >> model.quantization_shift
        for row in range(1, len(sums)):
            store(sums, row, load(sums, 0))
        add_masked_sums(model.patterns, start, model.quantized_weights[fold], masks, table, sums)

        for row in range(len(sums)):
            cell = 2 * fold + (start + row >= positives_start)
            is_positive = is_greater_i32(load(sums, row), splat(0))
            store(counts, cell, add_i32(load(counts, cell), is_positive))
            may_be_positive = is_greater_i32(load(sums, row), splat(-model.max_quantization_error))
            if has_unequal_lanes(is_positive, may_be_positive):
                for lane in range(LANE_COUNT):
                    if -model.max_quantization_error < sums[row, lane] <= 0:
                        example = model.example_order[start + row]
                        exact_sum = _compute_exact_sum(
                            model.columns, model.presence_weights[fold], masks, lane, example
                        )
                        counts[cell, lane] += bias[lane] + exact_sum > 0


@jit_kernel
def _compute_exact_sum(
    columns: PackedBits, weights: Int64Array, masks: Int32Array, lane: int, example: int
) -> int:
    """Sum the `weights` of the features that `example` has and that `lane` selects in `masks`."""
    word, bit = example // 64, np.uint64(example % 64)
    total = 0
    for feature in range(len(columns)):
        is_present = np.int64(columns[feature, word] >> bit) & 1
        total += weights[feature] & masks[feature, lane] & -is_present
    return total


@jit_kernel
def _count_positives_by_prefix(
    model: BernoulliFolds, ranking: Int64Array, example_rows: Int64Array, counts: Int64Array
) -> None:
    """Count the predicted positives of each prefix of a ranking, from running sums.

    Args:
        model: The trained folds.
        ranking: The features, in the order in which they are added.
        example_rows: Each example's index in `model.example_order`. The running sums are in that
            order, so that each cell is contiguous.
        counts: The output, indexed [prefix length - 1, cell].
    """
    fold_count = len(model.prior_log_odds)
    sums, examples, row_folds = np.zeros((3, len(example_rows)), np.int64)
    for fold in range(fold_count):
        for row in range(model.cell_starts[2 * fold], model.cell_starts[2 * fold + 2]):
            row_folds[row] = fold
    bias = model.prior_log_odds.copy()
    for rank in range(len(ranking)):
        feature = ranking[rank]
        for index in range(find_set_bits(model.columns[feature], examples)):
            row = example_rows[examples[index]]
            sums[row] += model.presence_weights[row_folds[row], feature]
        for fold in range(fold_count):
            bias[fold] += model.absence_weights[fold, feature]
        for cell in range(2 * fold_count):
            cell_sums = sums[model.cell_starts[cell] : model.cell_starts[cell + 1]]
            threshold = -bias[cell // 2]
            positive_count = 0
            for row in range(len(cell_sums)):
                positive_count += cell_sums[row] > threshold
            counts[rank, cell] = positive_count
