"""Koller and Sahami's elimination by approximate Markov blankets, for two classes.

Features are renumbered in descending order of mutual information with the class C, and ties are
broken by that number. Information is summed over the examples, in the fixed-point nats of
`annot.selectors.entropy`.

A feature's shortlist holds its best blanket candidates, in an array of shape (2, length): row 0 is
I(C; feature | candidate) in ascending order, and row 1 is the candidates, padded with -1.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annot.datasets.bit_matrix import BitMatrix
from annot.numeric.arrays import Int64Array
from annot.numeric.jit import jit_helper, jit_inline, jit_kernel
from annot.numeric.simd import LANE_COUNT, popcount, store
from annot.selectors.cooccurrence import TiledBitColumns, count_cooccurrences
from annot.selectors.entropy import build_x_log_x_table, compute_log_likelihood

# A shortlist is rebuilt when too few of its candidates remain.
_SHORTLIST_LENGTH = 64
_MAX_INFORMATION = np.iinfo(np.int64).max


class ContingencyCounts(NamedTuple):
    """The binary features, with the counts from which their contingency tables follow.

    Attributes:
        columns: The features' bits, with the negative examples before the positive ones.
        first_positive_word: The index of the first word that holds positive examples.
        class_sizes: The number of examples in each class.
        presence_counts: Shape (n_features, 2): the examples of each class that have each feature.
        log_likelihoods: -n_examples * H(C | feature) for each feature.
        x_log_x: The table of x * log(x) up to the number of examples.
    """

    columns: TiledBitColumns
    first_positive_word: int
    class_sizes: Int64Array
    presence_counts: Int64Array
    log_likelihoods: Int64Array
    x_log_x: Int64Array


def build_contingency_counts(
    matrix: BitMatrix, is_positive: NDArray[np.bool_], tie_breakers: Int64Array
) -> tuple[ContingencyCounts, Int64Array]:
    """Count the features in each class, and renumber them from the most informative.

    Args:
        matrix: The binary features.
        is_positive: The class of each example.
        tie_breakers: An ascending sort key for equally informative features.

    Returns:
        The counts, and the index in `matrix` of each renumbered feature.
    """
    class_masks = ~is_positive, is_positive
    class_bits = [matrix.take_examples(np.flatnonzero(mask)).columns for mask in class_masks]
    class_sizes, x_log_x = np.bincount(is_positive), build_x_log_x_table(matrix.n_examples)
    presence_counts = np.column_stack([matrix.count_present(mask) for mask in class_masks])
    # Indexed [is absent, feature, class].
    tables = np.stack([presence_counts, class_sizes - presence_counts])
    log_likelihoods = x_log_x[tables].sum(axis=(0, 2)) - x_log_x[tables.sum(axis=2)].sum(axis=0)
    order = np.lexsort((tie_breakers, -log_likelihoods))
    counts = ContingencyCounts(
        columns=TiledBitColumns.from_words(np.hstack(class_bits)[order]),
        first_positive_word=2 * class_bits[0].shape[1],
        class_sizes=class_sizes,
        presence_counts=presence_counts[order],
        log_likelihoods=log_likelihoods[order],
        x_log_x=x_log_x,
    )
    return counts, order


def find_shortlists(counts: ContingencyCounts, features: range) -> Int64Array:
    """Return the shortlist of each of `features`, among all the other features in `counts`."""
    shortlists = np.empty((len(features), 2, _SHORTLIST_LENGTH), np.int64)
    is_remaining = np.ones(len(counts.presence_counts), np.bool_)
    _fill_shortlists(counts, features.start, is_remaining, shortlists)
    return shortlists


def create_empty_shortlists(counts: ContingencyCounts) -> Int64Array:
    """Return a shortlist of length 0 for each feature in `counts`, for blankets of size 0."""
    return np.empty((len(counts.presence_counts), 2, 0), np.int64)


@jit_kernel
def _fill_shortlists(
    counts: ContingencyCounts,
    first_feature: int,
    is_remaining: NDArray[np.bool_],
    shortlists: Int64Array,
) -> None:
    """Fill the shortlists of consecutive features from `first_feature`, among remaining features.

    The outer loop is over tiles of candidates, so that a tile stays in cache for all features.
    """
    joint_counts, words = np.empty((2, LANE_COUNT), np.int32), counts.columns.words
    for row in range(len(shortlists)):
        for slot in range(_SHORTLIST_LENGTH):
            shortlists[row, 0, slot], shortlists[row, 1, slot] = _MAX_INFORMATION, -1
    for tile in range(-(-len(words) // LANE_COUNT)):
        candidates = range(tile * LANE_COUNT, min(tile * LANE_COUNT + LANE_COUNT, len(words)))
        remaining_count = 0
        for candidate in candidates:
            remaining_count += is_remaining[candidate]
        for row in range(len(shortlists) if remaining_count else 0):
            feature, shortlist = first_feature + row, shortlists[row]
            bits, boundary = words[feature], counts.first_positive_word
            store(joint_counts, 0, count_cooccurrences(counts.columns, tile, bits, 0, boundary))
            store(
                joint_counts,
                1,
                count_cooccurrences(counts.columns, tile, bits, boundary, len(bits)),
            )
            for candidate in candidates:
                lane = np.uint64(candidate % LANE_COUNT)
                information = _compute_information_given_feature(
                    counts, feature, candidate, joint_counts[0, lane], joint_counts[1, lane]
                )
                if (
                    information < shortlist[0, _SHORTLIST_LENGTH - 1]
                    and is_remaining[candidate]
                    and candidate != feature
                ):
                    _insert_candidate(shortlist, information, candidate)


@jit_inline
def _compute_information_given_feature(
    counts: ContingencyCounts,
    feature: int,
    candidate: int,
    joint_negatives: int,
    joint_positives: int,
) -> int:
    """Return I(C; feature | candidate), from the numbers of examples that have both features."""
    feature_row, candidate_row, x_log_x = np.uint64(feature), np.uint64(candidate), counts.x_log_x
    information = (
        compute_log_likelihood(x_log_x, joint_negatives + joint_positives, joint_positives)
        - counts.log_likelihoods[candidate_row]
    )
    # Add the examples with exactly one of the two features, and then those with neither.
    other_negatives = counts.class_sizes[0] - joint_negatives
    other_positives = counts.class_sizes[1] - joint_positives
    for row in (feature_row, candidate_row):
        negatives = counts.presence_counts[row, 0] - joint_negatives
        positives = counts.presence_counts[row, 1] - joint_positives
        information += compute_log_likelihood(x_log_x, negatives + positives, positives)
        other_negatives, other_positives = other_negatives - negatives, other_positives - positives
    return information + compute_log_likelihood(
        x_log_x, other_negatives + other_positives, other_positives
    )


@jit_helper
def _insert_candidate(shortlist: Int64Array, information: int, candidate: int) -> None:
    """Insert a candidate in sorted position, discarding the shortlist's last entry."""
    slot = _SHORTLIST_LENGTH - 1
    while slot and shortlist[0, slot - 1] > information:
        shortlist[0, slot], shortlist[1, slot] = shortlist[0, slot - 1], shortlist[1, slot - 1]
        slot -= 1
    shortlist[0, slot], shortlist[1, slot] = information, candidate


@jit_helper
def _compute_information_given_blanket(
    counts: ContingencyCounts,
    feature: int,
    blanket: Int64Array,
    blanket_size: int,
    table: Int64Array,
) -> int:
    """Return I(C; feature | blanket[:blanket_size]), for a blanket of at most two features.

    `table` is scratch space indexed [class, pattern]. Bit 0 of a pattern is the presence of
    `feature`, and the higher bits that of the blanket's members.
    """
    words, pattern_count, information = counts.columns.words, 2 << blanket_size, 0
    boundary, x_log_x = counts.first_positive_word, counts.x_log_x
    for class_index in range(2):
        start, end = (boundary, words.shape[1]) if class_index else (0, boundary)
        table[class_index, 0] = counts.class_sizes[class_index]
        # Count the examples that have at least the pattern's features.
        for pattern in range(1, pattern_count):
            # A pattern of fewer than three features repeats one, so that one loop serves all.
            first = second = third = -1
            for bit in range(blanket_size + 1):
                if pattern >> bit & 1:
                    member = blanket[bit - 1] if bit else feature
                    first, second, third = (
                        (member, member, member) if first < 0 else (member, first, second)
                    )
            count = 0
            for word in range(np.uint64(start), np.uint64(end)):
                count += popcount(words[first, word] & words[second, word] & words[third, word])
            table[class_index, pattern] = count
        # Inclusion-exclusion leaves the examples that have exactly those features.
        for bit in range(blanket_size + 1):
            for pattern in range(pattern_count):
                if not pattern >> bit & 1:
                    table[class_index, pattern] -= table[class_index, pattern | 1 << bit]
    for pattern in range(0, pattern_count, 2):
        absent_positives, present_positives = table[1, pattern], table[1, pattern + 1]
        absent_count = table[0, pattern] + absent_positives
        present_count = table[0, pattern + 1] + present_positives
        information += compute_log_likelihood(x_log_x, absent_count, absent_positives)
        information += compute_log_likelihood(x_log_x, present_count, present_positives)
        information -= compute_log_likelihood(
            x_log_x, absent_count + present_count, absent_positives + present_positives
        )
    return information


@jit_kernel
def eliminate_features(
    counts: ContingencyCounts, shortlists: Int64Array, max_blanket_size: int
) -> tuple[Int64Array, Int64Array, Int64Array]:
    """Repeatedly drop the feature with the least information given its blanket.

    A feature's blanket and information are recomputed only when one of its members is dropped.

    Args:
        counts: The features.
        shortlists: Every feature's shortlist. It is overwritten.
        max_blanket_size: 0, 1 or 2.

    Returns:
        The features in order of elimination; each feature's information when it was dropped; and
        its blanket at that time, padded with -1 if too few features remained.
    """
    n_features = len(shortlists)
    is_remaining, is_stale = np.ones(n_features, np.bool_), np.ones(n_features, np.bool_)
    dropped, information = np.empty(n_features, np.int64), np.empty(n_features, np.int64)
    blankets, table = np.full((n_features, max_blanket_size), -1), np.empty((2, 8), np.int64)
    least_informative = -1
    for step in range(n_features):
        blanket_size = min(max_blanket_size, n_features - step - 1)
        last_dropped, min_information = least_informative, _MAX_INFORMATION
        for feature in range(n_features):
            if not is_remaining[feature]:
                continue
            for slot in range(max_blanket_size):
                is_stale[feature] |= blankets[feature, slot] == last_dropped >= 0
            if is_stale[feature]:
                while (
                    _fill_blanket(shortlists[feature, 1], is_remaining, blankets[feature])
                    < blanket_size
                ):
                    _fill_shortlists(
                        counts, feature, is_remaining, shortlists[feature : feature + 1]
                    )
                information[feature] = _compute_information_given_blanket(
                    counts, feature, blankets[feature], blanket_size, table
                )
                is_stale[feature] = False
            if information[feature] <= min_information:
                least_informative, min_information = feature, information[feature]
        dropped[step], is_remaining[least_informative] = least_informative, False
    return dropped, information, blankets


@jit_helper
def _fill_blanket(
    candidates: Int64Array, is_remaining: NDArray[np.bool_], blanket: Int64Array
) -> int:
    """Fill `blanket` with the first remaining candidates, and return their number."""
    member_count = 0
    for candidate in candidates:
        if member_count < len(blanket) and candidate >= 0 and is_remaining[candidate]:
            blanket[member_count] = candidate
            member_count += 1
    for slot in range(member_count, len(blanket)):
        blanket[slot] = -1
    return member_count
