"""Split search and permutation importance for real-valued features, on their ranks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annot.classifiers.forest import trees
from annot.classifiers.forest.trees import (
    CLASS_MASK,
    COLUMN,
    EXAMPLE_SHIFT,
    LEFT,
    RIGHT,
    THRESHOLD,
    WEIGHT_MASK,
    Tree,
)
from annot.datasets.value_matrix import split_row_blocks
from annot.numeric.arrays import Float32Array, Float64Array, Int32Array, Int64Array
from annot.numeric.jit import jit_inline, jit_kernel, to_int64
from annot.numeric.random import RandomStream, derive_stream, swap_random_item
from annot.numeric.simd import (
    LANE_COUNT,
    add_f32,
    add_i32,
    allocate_vectors,
    and_not,
    bitwise_and,
    bitwise_or,
    compare_equal_i32,
    is_greater_i32,
    load,
    max_i32,
    min_i32,
    splat,
    store,
    subtract_i32,
)

_CLASS_AND_WEIGHT_MASK = (1 << EXAMPLE_SHIFT) - 1

# The columns of `RankedColumns.node_links`.
_RANGE_START, _RANGE_END, _NEXT_NODE = range(3)


class RankMatrix(NamedTuple):
    """Real values encoded as dense ranks.

    Attributes:
        ranks: Each value's index among its feature's distinct values, indexed [feature, example].
        distinct_values: Those values in ascending order, indexed [feature, rank].
    """

    ranks: NDArray[np.unsignedinteger]
    distinct_values: Float32Array

    @classmethod
    def from_values(cls, values: Float64Array) -> "RankMatrix":
        """Rank `values`, which are indexed [feature, example]."""
        dtype = np.uint16 if values.shape[1] <= 1 << 16 else np.uint32
        matrix = cls(np.empty(values.shape, dtype), np.zeros(values.shape, np.float32))
        for block in split_row_blocks(values):
            order = values[block].argsort(axis=1)
            _assign_ranks(values[block], order, matrix.ranks[block], matrix.distinct_values[block])
        return matrix


@jit_kernel
def _assign_ranks(
    values: Float64Array, order: Int64Array, ranks: NDArray, distinct_values: Float32Array
) -> None:
    """Fill `ranks` and `distinct_values` from `values` and the argsort `order` of each row."""
    for feature in range(len(values)):
        rank, previous = -1, np.nan
        for example in order[feature]:
            rank += values[feature, example] != previous
            previous = distinct_values[feature, rank] = values[feature, example]
            ranks[feature, example] = rank


class RankedColumns(NamedTuple):
    """The ranks of features and their shadows, with work arrays.

    Attributes:
        column_count: The number of features and shadows.
        ranks: Indexed [column, example].
        distinct_values: As in `RankMatrix`.
        source_features: Each column's row of `distinct_values`.
        classes: The class index of each training example.
        sort_keys: Indexed [member, lane]: a node's packed members, with the rank in the lane's
            candidate column substituted for the example index.
        left_sizes: The weight on the left of a split after each sorted key.
        squared_deviations: The numerator of the Gini gain of that split.
        split_indices: One vector: the index of the key after which each lane splits best.
        out_of_bag: The out-of-bag examples, partitioned so that each node's are contiguous.
        donors: The out-of-bag examples, shuffled to supply the values of a permuted column.
        first_nodes: For each column, the head of the linked list of nodes that split on it, or 0.
        node_links: For each node, its range of `out_of_bag` and the next node of that list.
        last_permuted_columns: For each example, the last column for which it was reclassified.
    """

    column_count: int
    ranks: NDArray[np.unsignedinteger]
    distinct_values: Float32Array
    source_features: Int64Array
    classes: Int64Array
    sort_keys: Int32Array
    left_sizes: Int32Array
    squared_deviations: Float32Array
    split_indices: Int32Array
    out_of_bag: Int32Array
    donors: Int32Array
    first_nodes: Int32Array
    node_links: Int32Array
    last_permuted_columns: Int32Array

    @classmethod
    def from_ranks(
        cls,
        matrix: RankMatrix,
        features: Int64Array,
        shadow_count: int,
        classes: Int64Array,
        stream: RandomStream,
    ) -> "RankedColumns":
        """Lay out features, followed by their shadows, for growing trees.

        Args:
            matrix: The ranks of all features.
            features: The indices of the features to use.
            shadow_count: The number of shadows to add: shuffled copies of `features`, cyclically.
            classes: The class index of each training example.
            stream: The source of the shuffles.
        """
        source_features = np.resize(features, len(features) + shadow_count)
        ranks, n_examples = matrix.ranks[source_features], matrix.ranks.shape[1]
        _shuffle_rows(ranks[len(features) :], stream)
        out_of_bag, donors, last_permuted_columns = np.zeros((3, n_examples + 1), np.int32)
        return cls(
            column_count=len(source_features),
            ranks=ranks,
            distinct_values=matrix.distinct_values,
            source_features=source_features,
            classes=classes,
            sort_keys=allocate_vectors(n_examples),
            left_sizes=allocate_vectors(n_examples),
            squared_deviations=allocate_vectors(n_examples, np.float32),
            split_indices=allocate_vectors(1),
            out_of_bag=out_of_bag,
            donors=donors,
            first_nodes=np.zeros(len(source_features), np.int32),
            node_links=np.zeros((n_examples + int(classes.max()) + 3, 3), np.int32),
            last_permuted_columns=last_permuted_columns,
        )


@jit_kernel
def _shuffle_rows(rows: NDArray, stream: RandomStream) -> None:
    """Shuffle each of `rows` in place, independently of the others."""
    for row in range(len(rows)):
        items, row_stream = rows[row], derive_stream(stream, row)
        for index in range(len(items) - 1):
            swap_random_item(row_stream, items, index)


@jit_inline
def get_branch(data: RankedColumns, column: int, threshold: int, example: np.uint64) -> int:
    """Return 1 (right) if `example` ranks above `threshold` in `column` of `data`, or else 0."""
    return to_int64(data.ranks[np.uint64(column), example] > threshold)


@jit_inline
def find_best_split(
    data: RankedColumns, tree: Tree, batch: int, start: int, end: int
) -> tuple[int, int, int]:
    """Find the best split of a node among one batch of candidate columns, one per SIMD lane.

    A sorting network sorts the node's members by rank in all lanes at once.

    Args:
        data: The columns.
        tree: The tree being grown.
        batch: The row of `tree.candidates` to try.
        start: The start of the node's range of `tree.members`.
        end: The exclusive end of that range.

    Returns:
        The gain, which is negative if all candidates are constant; the lane; and the threshold,
        which is the highest rank that goes left.
    """
    member_count, keys, members = end - start, data.sort_keys, tree.members[start:end]
    for index in range(np.uint64(member_count)):
        # In unused lanes all ranks stay 0, so those lanes offer no split.
        store(keys, index, splat(members[index] & _CLASS_AND_WEIGHT_MASK))
    for lane in range(np.uint64(min(LANE_COUNT, tree.candidate_count - batch * LANE_COUNT))):
        column = np.uint64(tree.candidates[batch, lane])
        for index in range(np.uint64(member_count)):
            rank = data.ranks[column, trees.unpack_example(members[index])]
            keys[index, lane] = (rank << EXAMPLE_SHIFT) | (members[index] & _CLASS_AND_WEIGHT_MASK)
    _sort_within_lanes(keys, member_count)
    node_size = _compute_split_statistics(data, members)
    best_gains, best_indices, rank_mask = splat(-1), splat(0), splat(~_CLASS_AND_WEIGHT_MASK)
    for index in range(member_count - 1):
        is_tied = compare_equal_i32(
            bitwise_and(load(keys, index), rank_mask), bitwise_and(load(keys, index + 1), rank_mask)
        )
        gains = trees.compute_gini_gains(
            load(data.squared_deviations, index), load(data.left_sizes, index), node_size
        )
        gains = bitwise_or(gains, is_tied)
        is_better = subtract_i32(splat(0), is_greater_i32(gains, best_gains))
        best_gains = max_i32(best_gains, gains)
        best_indices = bitwise_or(
            and_not(best_indices, is_better), bitwise_and(splat(index), is_better)
        )
    store(data.split_indices, 0, best_indices)
    gain, best_lane = trees.find_best_lane(best_gains)
    split_index = data.split_indices[0, best_lane]
    values = data.distinct_values[data.source_features[tree.candidates[batch, best_lane]]]
    left_rank = keys[split_index, best_lane] >> EXAMPLE_SHIFT
    right_rank = keys[split_index + 1, best_lane] >> EXAMPLE_SHIFT
    # Bisect the ranks in between, so that values outside the node are split at the midpoint.
    midpoint = (np.float64(values[left_rank]) + values[right_rank]) / 2
    while right_rank - left_rank > 1:
        middle_rank = (left_rank + right_rank) // 2
        left_rank, right_rank = (
            (middle_rank, right_rank)
            if values[middle_rank] <= midpoint
            else (left_rank, middle_rank)
        )
    return gain, best_lane, left_rank


@jit_inline
def _sort_within_lanes(keys: Int32Array, count: int) -> None:
    """Sort each lane of `keys[:count]` by Batcher's merge exchange, a sorting network."""
    max_stride = 1
    while 2 * max_stride < count:
        max_stride *= 2
    stride = max_stride
    while stride:
        span, offset, distance = max_stride, 0, stride
        while distance:
            for pair in range(count):
                index = pair + (pair & -stride) + offset
                if index + distance >= count:
                    break
                first, second = load(keys, index), load(keys, index + distance)
                store(keys, index, min_i32(first, second))
                store(keys, index + distance, max_i32(first, second))
            distance, span, offset = span - stride, span // 2, stride
        stride //= 2


@jit_inline
def _compute_split_statistics(data: RankedColumns, members: Int32Array) -> int:
    """Fill `left_sizes` and `squared_deviations` from the sorted keys; return the node's weight."""
    node_size, cumulative_weights, weight_mask = 0, splat(0), splat(WEIGHT_MASK)
    for index in range(np.uint64(len(members))):
        node_size += members[index] & WEIGHT_MASK
        cumulative_weights = add_i32(
            cumulative_weights, bitwise_and(load(data.sort_keys, index), weight_mask)
        )
        store(data.left_sizes, index, cumulative_weights)
        store(data.squared_deviations, index, splat(np.float32(0)))
    cursor = class_count = 0
    while cursor < len(members):
        class_bits, class_size = members[cursor] & CLASS_MASK, 0
        while cursor < len(members) and members[np.uint64(cursor)] & CLASS_MASK == class_bits:
            class_size += members[np.uint64(cursor)] & WEIGHT_MASK
            cursor += 1
        class_count += 1
        # With two classes, the second one's term equals the first one's.
        if class_count == 2 and cursor == len(members):
            break
        cumulative_weights = splat(0)
        for index in range(np.uint64(len(members))):
            key = load(data.sort_keys, index)
            is_in_class = compare_equal_i32(bitwise_and(key, splat(CLASS_MASK)), splat(class_bits))
            cumulative_weights = add_i32(
                cumulative_weights, bitwise_and(is_in_class, bitwise_and(key, weight_mask))
            )
            term = trees.compute_squared_deviation(
                cumulative_weights, load(data.left_sizes, index), class_size, node_size
            )
            store(
                data.squared_deviations, index, add_f32(load(data.squared_deviations, index), term)
            )
    return node_size


@jit_inline
def compute_permutation_losses(
    data: RankedColumns, tree: Tree, node_count: int, stream: RandomStream, losses: Int32Array
) -> None:
    """Compute how many fewer out-of-bag examples are correct when each column is permuted.

    Only the examples that reach a node that splits on the column are classified again, starting
    from the first such node on their path.

    Args:
        data: The columns.
        tree: A grown tree.
        node_count: The number of rows of `tree.nodes` in use.
        stream: The source of the permutations.
        losses: Zeros on entry; receives the loss of each column.
    """
    root, nodes, links, out_of_bag_count = tree.n_classes, tree.nodes, data.node_links, 0
    for index in range(np.uint64(data.ranks.shape[1])):
        data.out_of_bag[np.uint64(out_of_bag_count)] = index
        data.donors[np.uint64(out_of_bag_count)] = index
        data.last_permuted_columns[index] = -1
        out_of_bag_count += tree.draw_counts[index] == 0
    links[root, _RANGE_START], links[root, _RANGE_END] = 0, out_of_bag_count
    for node in range(root, node_count):
        start, end = links[node, _RANGE_START], links[node, _RANGE_END]
        middle = to_int64(start)
        column, threshold = nodes[node, COLUMN], nodes[node, THRESHOLD]
        for slot in range(start, end):
            example = data.out_of_bag[slot]
            data.out_of_bag[slot], data.out_of_bag[middle] = data.out_of_bag[middle], example
            middle += 1 - get_branch(data, column, threshold, np.uint64(example))
        left, right = nodes[node, LEFT], nodes[node, RIGHT]
        links[left, _RANGE_START], links[left, _RANGE_END] = start, middle
        links[right, _RANGE_START], links[right, _RANGE_END] = middle, end
    for node in range(node_count - 1, root - 1, -1):
        column = nodes[node, COLUMN]
        links[node, _NEXT_NODE], data.first_nodes[column] = data.first_nodes[column], node
    for first_node in range(root, node_count):
        column = nodes[first_node, COLUMN]
        node, column_stream = data.first_nodes[column], derive_stream(stream, first_node)
        donor_count = 0
        # Emptying the list makes the column's later nodes skip it.
        data.first_nodes[column] = 0
        while node:
            for example in data.out_of_bag[links[node, _RANGE_START] : links[node, _RANGE_END]]:
                if data.last_permuted_columns[example] != column:
                    data.last_permuted_columns[example] = column
                    swap_random_item(column_stream, data.donors[:out_of_bag_count], donor_count)
                    donor = data.donors[donor_count]
                    losses[column] += _is_classified_correctly(data, tree, node, example, example)
                    losses[column] -= _is_classified_correctly(data, tree, node, example, donor)
                    donor_count += 1
            node = links[node, _NEXT_NODE]


@jit_inline
def _is_classified_correctly(
    data: RankedColumns, tree: Tree, start_node: int, example: int, donor: int
) -> bool:
    """Classify `example` from `start_node` down, with the `donor`'s value in that node's column."""
    node, nodes = np.uint64(start_node), tree.nodes
    while node >= np.uint64(tree.n_classes):
        column = nodes[node, COLUMN]
        source = np.uint64(donor if column == nodes[start_node, COLUMN] else example)
        branch = get_branch(data, column, nodes[node, THRESHOLD], source)
        node = np.uint64(nodes[node, np.uint64(LEFT + branch)])
    return to_int64(node) == data.classes[example]
