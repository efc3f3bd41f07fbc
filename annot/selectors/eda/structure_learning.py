"""Learning the dependencies between features from a population of subsets.

A structure is an array of shape (n_features, max_parents) that lists each feature's parents,
padded with -1.
"""

import heapq
from collections.abc import Callable
from typing import Any

import numpy as np

from annot.datasets.bit_matrix import pack_bits
from annot.numeric.arrays import Int32Array, Int64Array
from annot.numeric.jit import jit_helper, jit_inline, jit_kernel
from annot.numeric.simd import (
    LANE_COUNT,
    add_f32,
    blend,
    convert_to_f32,
    count_trailing_zeros,
    divide_f32,
    load,
    max_f32,
    multiply_f32,
    pack_greater_f32,
    popcount,
    splat,
    store,
    subtract_f32,
)
from annot.selectors.cooccurrence import TiledBitColumns, count_cooccurrences
from annot.selectors.eda.subset_model import SubsetMembership
from annot.selectors.entropy import LOG_UNIT, build_x_log_x_table, compute_log_likelihood

# The 95th percentile of the chi-square distribution with one degree of freedom.
_CRITICAL_CHI_SQUARE = 3.84
# Lowers a threshold enough to allow for float32 rounding in the values compared with it.
_FLOAT32_SAFETY_FACTOR = 0.999


def learn_chi_square_forest(membership: SubsetMembership) -> Int64Array:
    """Return BMDA's structure for the subsets in `membership`.

    It is the maximum spanning forest of the significant pairwise chi-square statistics.
    """
    return _learn_on_nonconstant_features(
        membership, 1, lambda columns: _grow_spanning_forest(columns, membership.shape[1])
    )


def learn_bic_network(membership: SubsetMembership, max_parents: int) -> Int64Array:
    """Return EBNA's structure for the subsets in `membership`, with up to `max_parents` parents.

    A greedy search adds the arc that most increases the Bayesian information criterion (BIC)
    without forming a cycle, until no arc increases it.
    """
    subset_count = membership.shape[1]
    all_subsets = pack_bits(np.ones(subset_count, np.bool_)).view(np.int32)
    parameter_penalty = round(np.log(subset_count) / 2 * LOG_UNIT)
    arguments = all_subsets, build_x_log_x_table(subset_count), parameter_penalty, max_parents
    return _learn_on_nonconstant_features(
        membership, max_parents, lambda columns: _grow_network(columns, *arguments)
    )


def _learn_on_nonconstant_features(
    membership: SubsetMembership,
    max_parents: int,
    learn_structure: Callable[[TiledBitColumns], Int64Array],
) -> Int64Array:
    """Apply `learn_structure` to the features that are in some subsets but not in all."""
    nonconstant = np.flatnonzero(membership.any(axis=1) & ~membership.all(axis=1))
    parents = np.full((len(membership), max_parents), -1)
    if len(nonconstant):
        columns = TiledBitColumns.from_words(pack_bits(membership[nonconstant]))
        # The appended element maps the padding, -1, to itself.
        parents[nonconstant] = np.append(nonconstant, -1)[learn_structure(columns)]
    return parents


@jit_inline
def _compute_chi_square(
    total_count: int, row_count: int, column_counts: Any, joint_counts: Any
) -> Any:
    """Return the chi-square statistic of each lane's 2x2 table, or 0 if a margin is empty.

    The tables share their total and their row margin; the other two arguments are int32 vectors.
    """
    total, row, column = (
        splat(float(total_count)),
        splat(float(row_count)),
        convert_to_f32(column_counts),
    )
    determinant = subtract_f32(
        multiply_f32(total, convert_to_f32(joint_counts)), multiply_f32(row, column)
    )
    margin_product = multiply_f32(
        splat(float(row_count * (total_count - row_count))),
        multiply_f32(column, subtract_f32(total, column)),
    )
    return divide_f32(
        multiply_f32(total, multiply_f32(determinant, determinant)),
        max_f32(margin_product, splat(1.0)),
    )


@jit_kernel
def _grow_spanning_forest(columns: TiledBitColumns, subset_count: int) -> Int64Array:
    """Run Prim's algorithm, which needs only one row of the chi-square matrix at a time.

    Per-feature arrays have shape (n_tiles, LANE_COUNT), so that a tile is one vector.
    """
    n_features, word_count = columns.words.shape
    tile_count = len(columns.tiles) // word_count
    feature_counts = np.zeros((tile_count, LANE_COUNT), np.int32)
    # Each feature's strongest edge to the forest so far: its other end, and its chi-square.
    best_neighbors = np.zeros((tile_count, LANE_COUNT), np.int32)
    best_weights = np.zeros((tile_count, LANE_COUNT), np.float32)
    unvisited_lanes = np.zeros(tile_count, np.uint32)
    for feature in range(n_features):
        unvisited_lanes[feature // LANE_COUNT] |= 1 << feature % LANE_COUNT
        for word in columns.words[feature]:
            feature_counts[feature // LANE_COUNT, feature % LANE_COUNT] += popcount(word)
    parents = np.full((n_features, 1), -1)
    lane_maxima = np.empty((1, LANE_COUNT), np.float32)
    lane_argmax_tiles = np.empty((1, LANE_COUNT), np.int32)
    tile = lane = 0
    for _ in range(n_features):
        feature, feature_count = tile * LANE_COUNT + lane, feature_counts[tile, lane]
        unvisited_lanes[tile] ^= 1 << lane
        if best_weights[tile, lane] >= _CRITICAL_CHI_SQUARE:
            parents[feature, 0] = best_neighbors[tile, lane]
        # Update the edges, and find the unvisited feature with the strongest one.
        maxima, argmax_tiles = splat(-1.0), splat(0)
        for other_tile in range(tile_count):
            joint_counts = count_cooccurrences(
                columns, other_tile, columns.words[feature], 0, word_count
            )
            weights = _compute_chi_square(
                subset_count, feature_count, load(feature_counts, other_tile), joint_counts
            )
            is_stronger = pack_greater_f32(weights, load(best_weights, other_tile))
            weights = blend(is_stronger, weights, load(best_weights, other_tile))
            neighbors = blend(is_stronger, splat(feature), load(best_neighbors, other_tile))
            store(best_weights, other_tile, weights)
            store(best_neighbors, other_tile, neighbors)
            is_maximum = pack_greater_f32(weights, maxima) & unvisited_lanes[other_tile]
            maxima = blend(is_maximum, weights, maxima)
            argmax_tiles = blend(is_maximum, splat(other_tile), argmax_tiles)
        store(lane_maxima, 0, maxima)
        store(lane_argmax_tiles, 0, argmax_tiles)
        for other_lane in range(LANE_COUNT):
            lane = other_lane if lane_maxima[0, other_lane] > lane_maxima[0, lane] else lane
        tile = lane_argmax_tiles[0, lane]
    return parents


@jit_kernel
def _grow_network(
    columns: TiledBitColumns,
    all_subsets: Int32Array,
    x_log_x: Int64Array,
    parameter_penalty: int,
    max_parents: int,
) -> Int64Array:
    """Add arcs greedily by BIC, keeping each feature's best new arc in a heap.

    A feature's best arc is recomputed only after it has been added or found to form a cycle.
    """
    n_features, word_count = columns.words.shape
    parents, parent_counts = np.full((n_features, max_parents), -1), np.zeros(n_features, np.int64)
    # A feature's outgoing arcs form a linked list. Arc `child * max_parents + slot` ends at child.
    first_arc, next_arc = np.full(n_features, -1), np.full(parents.size, -1)
    # The current child and its descendants, which cannot become its parent, have the newest mark.
    marks, stack = np.full(n_features, -1), np.empty(n_features, np.int64)
    masks = np.empty((1 << max_parents, word_count), np.int32)
    joint_counts = np.empty((1 << max_parents, LANE_COUNT), np.int32)
    mask_counts = np.empty(1 << max_parents, np.int64)
    # Entries are (-BIC gain, child, parent). The initial self-loops trigger each first search.
    heap = [(np.iinfo(np.int64).min, child, child) for child in range(n_features)]
    mark = 0
    while heap:
        _, child, parent = heapq.heappop(heap)
        mark += 1
        _mark_descendants(child, first_arc, next_arc, max_parents, stack, marks, mark)
        if marks[parent] != mark:
            arc = child * max_parents + parent_counts[child]
            next_arc[arc], first_arc[parent] = first_arc[parent], arc
            parents[child, parent_counts[child]] = parent
            parent_counts[child] += 1
        if parent_counts[child] < max_parents:
            configuration_count = 1 << parent_counts[child]
            child_masks = masks[: 2 * configuration_count]
            _build_configuration_masks(
                columns.words, all_subsets, child, parents[child], child_masks, mask_counts
            )
            penalty = configuration_count * parameter_penalty
            gain, parent = _find_best_parent(
                columns, child_masks, mask_counts, x_log_x, penalty, marks, mark, joint_counts
            )
            if parent >= 0:
                heapq.heappush(heap, (penalty - gain, child, parent))
    return parents


@jit_helper
def _mark_descendants(
    feature: int,
    first_arc: Int64Array,
    next_arc: Int64Array,
    max_parents: int,
    stack: Int64Array,
    marks: Int64Array,
    mark: int,
) -> None:
    """Set `marks` to `mark` for `feature` and its descendants, with `stack` as scratch space."""
    stack[0], marks[feature], stack_size = feature, mark, 1
    while stack_size:
        stack_size -= 1
        arc = first_arc[stack[stack_size]]
        while arc >= 0:
            child = np.uint32(arc) // np.uint32(max_parents)
            if marks[child] != mark:
                stack[stack_size], marks[child] = child, mark
                stack_size += 1
            arc = next_arc[arc]


@jit_helper
def _build_configuration_masks(
    words: Int32Array,
    all_subsets: Int32Array,
    child: int,
    parents: Int64Array,
    masks: Int32Array,
    mask_counts: Int64Array,
) -> None:
    """Fill two rows of `masks` for each configuration of the child's parents.

    Row 2c marks the subsets with configuration c, and row 2c + 1 those of them that also contain
    the child. `mask_counts` receives the number of set bits in each row.
    """
    for row in range(len(masks)):
        mask_counts[row] = 0
        for word in range(len(all_subsets)):
            mask = all_subsets[word] & (words[child, word] if row & 1 else -1)
            for slot in range(len(parents)):
                if parents[slot] >= 0:
                    # XOR with -1 inverts the word of a parent that the configuration excludes.
                    mask &= words[parents[slot], word] ^ ((row >> slot + 1 & 1) - 1)
            masks[row, word] = mask
            mask_counts[row] += popcount(mask)


@jit_helper
def _find_best_parent(
    columns: TiledBitColumns,
    masks: Int32Array,
    mask_counts: Int64Array,
    x_log_x: Int64Array,
    gain_threshold: int,
    marks: Int64Array,
    mark: int,
    joint_counts: Int32Array,
) -> tuple[int, int]:
    """Return the largest log-likelihood gain above `gain_threshold`, and its parent or -1.

    Features that have `mark` are excluded. The chi-square statistic is an upper bound on the gain,
    and rules out most candidates without a logarithm. `joint_counts` is scratch space.
    """
    best_parent, word_count = -1, masks.shape[1]
    for tile in range(len(columns.tiles) // word_count):
        upper_bounds = splat(0.0)
        for row in range(0, len(masks), 2):
            parent_counts = count_cooccurrences(columns, tile, masks[row], 0, word_count)
            pair_counts = count_cooccurrences(columns, tile, masks[row + 1], 0, word_count)
            store(joint_counts, row, parent_counts)
            store(joint_counts, row + 1, pair_counts)
            chi_square = _compute_chi_square(
                mask_counts[row], mask_counts[row + 1], parent_counts, pair_counts
            )
            upper_bounds = add_f32(upper_bounds, chi_square)
        candidate_lanes = pack_greater_f32(
            upper_bounds, splat(gain_threshold * _FLOAT32_SAFETY_FACTOR / LOG_UNIT)
        )
        while candidate_lanes:
            lane, gain = count_trailing_zeros(candidate_lanes), 0
            candidate_lanes &= candidate_lanes - np.uint64(1)
            for row in range(0, len(masks), 2):
                total_count, child_count = mask_counts[row], mask_counts[row + 1]
                parent_count, pair_count = joint_counts[row, lane], joint_counts[row + 1, lane]
                gain += compute_log_likelihood(x_log_x, parent_count, pair_count)
                gain -= compute_log_likelihood(x_log_x, total_count, child_count)
                gain += compute_log_likelihood(
                    x_log_x, total_count - parent_count, child_count - pair_count
                )
            if gain > gain_threshold and marks[tile * LANE_COUNT + lane] != mark:
                gain_threshold, best_parent = gain, tile * LANE_COUNT + lane
    return gain_threshold, best_parent
