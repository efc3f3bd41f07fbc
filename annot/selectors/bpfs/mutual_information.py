"""Mutual information between two classes and a feature's three equal-frequency bins."""

import numpy as np

from annot.numeric.arrays import Float64Array, Int32Array, Int64Array
from annot.numeric.jit import jit_kernel
from annot.numeric.simd import (
    LANE_COUNT,
    add_i32,
    allocate_vectors,
    bitwise_and,
    is_greater_i32,
    load,
    splat,
    store,
)
from annot.selectors.entropy import build_x_log_x_table, compute_log_likelihood


def find_most_informative_features(
    signs: Float64Array, z_scores: Float64Array
) -> tuple[Int64Array, Int64Array]:
    """Find the feature with the greatest mutual information with the class in each subsample.

    A value's bin is floor(3 * number of smaller values / subsample size), so equal values share a
    bin. Of tied features, the first wins.

    Args:
        signs: Shape (n_subsamples, n_examples): +1 or -1 by class, or 0 for an omitted example.
        z_scores: Shape (n_features, n_examples).

    Returns:
        The feature of each subsample, and the fixed-point log likelihood of the classes given its
        bins, which increases with the mutual information.
    """
    sorted_examples, n_examples = np.argsort(z_scores, axis=1), z_scores.shape[1]
    x_log_x = build_x_log_x_table(n_examples)
    is_member, is_positive = allocate_vectors(n_examples), allocate_vectors(n_examples)
    counts = allocate_vectors(8)
    results = np.full((2, -(-len(signs) // LANE_COUNT), LANE_COUNT), np.iinfo(np.int64).min)
    for batch, start in enumerate(range(0, len(signs), LANE_COUNT)):
        lane_signs = np.resize(signs[start : start + LANE_COUNT], (LANE_COUNT, n_examples)).T
        is_member[:], is_positive[:] = lane_signs != 0, lane_signs > 0
        sizes = is_member.sum(axis=0)
        counts[4:] = sizes, is_positive.sum(axis=0), -(-sizes // 3), -(-2 * sizes // 3)
        _scan_features(
            z_scores, sorted_examples, is_member, is_positive, x_log_x, counts, *results[:, batch]
        )
    best_features, log_likelihoods = results.reshape(2, -1)[:, : len(signs)]
    return best_features, log_likelihoods


@jit_kernel
def _scan_features(
    z_scores: Float64Array,
    sorted_examples: Int64Array,
    is_member: Int32Array,
    is_positive: Int32Array,
    x_log_x: Int64Array,
    counts: Int32Array,
    best_features: Int64Array,
    best_log_likelihoods: Int64Array,
) -> None:
    """Update the best feature of LANE_COUNT subsamples, which share each feature's sort order.

    `is_member` and `is_positive` have shape (n_examples, LANE_COUNT), with one subsample per lane.
    Rows 0 to 5 of `counts` are the numbers of members and of positives in the first bin, the first
    two, and all three. Rows 6 and 7 are the ranks at which the first two bins end. The caller
    fills rows 4 to 7.
    """
    for feature in range(len(z_scores)):
        rank = in_first_bin = in_first_two_bins = splat(0)
        first_count = first_positives = first_two_count = first_two_positives = splat(0)
        previous_value = -np.inf
        for example in sorted_examples[feature]:
            if z_scores[feature, example] > previous_value:
                in_first_bin = is_greater_i32(load(counts, 6), rank)
                in_first_two_bins = is_greater_i32(load(counts, 7), rank)
            previous_value = z_scores[feature, example]
            member, positive = load(is_member, example), load(is_positive, example)
            rank = add_i32(rank, member)
            first_count = add_i32(first_count, bitwise_and(member, in_first_bin))
            first_two_count = add_i32(first_two_count, bitwise_and(member, in_first_two_bins))
            first_positives = add_i32(first_positives, bitwise_and(positive, in_first_bin))
            first_two_positives = add_i32(
                first_two_positives, bitwise_and(positive, in_first_two_bins)
            )
        store(counts, 0, first_count)
        store(counts, 1, first_positives)
        store(counts, 2, first_two_count)
        store(counts, 3, first_two_positives)
        for lane in range(LANE_COUNT):
            log_likelihood = compute_log_likelihood(x_log_x, counts[0, lane], counts[1, lane])
            for row in (2, 4):
                bin_size = counts[row, lane] - counts[row - 2, lane]
                bin_positives = counts[row + 1, lane] - counts[row - 1, lane]
                log_likelihood += compute_log_likelihood(x_log_x, bin_size, bin_positives)
            if log_likelihood > best_log_likelihoods[lane]:
                best_features[lane], best_log_likelihoods[lane] = feature, log_likelihood
