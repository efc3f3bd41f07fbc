"""Kernels that grow unpruned Gini trees on bootstrap samples, and evaluate them out of bag."""

import numpy as np

from annot.classifiers.forest import binary_columns, ranked_columns
from annot.classifiers.forest.binary_columns import BinaryColumns
from annot.classifiers.forest.ranked_columns import RankedColumns
from annot.classifiers.forest.trees import (
    CLASS_SHIFT,
    COLUMN,
    END,
    EXAMPLE_SHIFT,
    LEFT,
    RIGHT,
    START,
    THRESHOLD,
    WEIGHT_MASK,
    Tree,
    unpack_class,
    unpack_example,
)
from annot.numeric.arrays import Int64Array
from annot.numeric.jit import dispatch_on_first_argument, jit_inline, jit_kernel, to_int64
from annot.numeric.random import RandomStream, derive_stream, draw_integer
from annot.numeric.simd import LANE_COUNT

Columns = BinaryColumns | RankedColumns

# Losses of accuracy are fixed-point integers, so that sums do not depend on the order of trees.
_FIXED_POINT_SCALE = 1 << 22

_get_branch = dispatch_on_first_argument(
    {BinaryColumns: binary_columns.get_branch, RankedColumns: ranked_columns.get_branch}
)
_find_best_split = dispatch_on_first_argument(
    {BinaryColumns: binary_columns.find_best_split, RankedColumns: ranked_columns.find_best_split}
)
_compute_permutation_losses = dispatch_on_first_argument(
    {
        BinaryColumns: binary_columns.compute_permutation_losses,
        RankedColumns: ranked_columns.compute_permutation_losses,
    }
)


@jit_kernel
def grow_tree(
    data: Columns, tree: Tree, classes: Int64Array, class_order: Int64Array, stream: RandomStream
) -> int:
    """Grow a tree breadth first on a bootstrap sample, until its leaves are pure or unsplittable.

    Args:
        data: The columns to split on.
        tree: Receives the tree and the bootstrap sample.
        classes: The class index of each training example.
        class_order: The indices of the training examples, sorted by class.
        stream: The source of the sample, the candidate columns and the tie-breaks.

    Returns:
        The number of rows of `tree.nodes` in use.
    """
    nodes, node_count = tree.nodes, tree.n_classes + 1
    nodes[tree.n_classes, START] = 0
    nodes[tree.n_classes, END] = _draw_bootstrap_sample(
        tree, classes, class_order, derive_stream(stream, 0)
    )
    node = np.uint64(tree.n_classes)
    while node < np.uint64(node_count):
        start, end = nodes[node, START], nodes[node, END]
        node_stream = derive_stream(stream, to_int64(node))
        _draw_candidates(tree, node_stream)
        best_gain, column, threshold = -1, 0, 0
        # Only the root can be pure here, because pure children become leaves.
        batch_count = 0 if _is_pure(tree, start, end) else -(-tree.candidate_count // LANE_COUNT)
        for batch in range(batch_count):
            gain, lane, batch_threshold = _find_best_split(data, tree, batch, start, end)
            if gain > best_gain:
                best_gain, threshold = gain, batch_threshold
                column = tree.candidates[batch, np.uint64(lane)]
        nodes[node, COLUMN], nodes[node, THRESHOLD] = column, threshold
        if best_gain < 0:
            nodes[node, LEFT] = nodes[node, RIGHT] = _find_majority_class(
                tree, start, end, derive_stream(node_stream, -1)
            )
        else:
            middle = _partition_members(data, tree, column, threshold, start, end)
            for side, child_start, child_end in (
                (LEFT, to_int64(start), middle),
                (RIGHT, middle, to_int64(end)),
            ):
                is_pure = _is_pure(tree, child_start, child_end)
                nodes[np.uint64(node_count), START] = child_start
                nodes[np.uint64(node_count), END] = child_end
                leaf = unpack_class(tree.members[np.uint64(child_start)])
                nodes[node, np.uint64(side)] = leaf if is_pure else node_count
                node_count += not is_pure
        node += np.uint64(1)
    return node_count


@jit_inline
def _draw_bootstrap_sample(
    tree: Tree, classes: Int64Array, class_order: Int64Array, stream: RandomStream
) -> int:
    """Fill `tree.draw_counts` and `tree.members`; return the number of distinct examples drawn."""
    tree.draw_counts[:] = 0
    for draw in range(len(classes)):
        tree.draw_counts[draw_integer(stream, draw, len(classes))] += 1
    member_count = np.uint64(0)
    for index in range(np.uint64(len(class_order))):
        example = class_order[index]
        weight = min(tree.draw_counts[np.uint64(example)], WEIGHT_MASK)
        class_bits = classes[np.uint64(example)] << CLASS_SHIFT
        tree.members[member_count] = (example << EXAMPLE_SHIFT) | class_bits | weight
        member_count += np.uint64(weight > 0)
    return to_int64(member_count)


@jit_inline
def _draw_candidates(tree: Tree, stream: RandomStream) -> None:
    """Fill `tree.candidates` with columns drawn without replacement.

    Unused lanes repeat the first candidate, whose earlier lane wins the tie.
    """
    column_count, count, draw, tag = len(tree.candidate_tags), np.uint64(0), 0, to_int64(stream)
    while count < np.uint64(tree.candidate_count):
        column = draw_integer(stream, draw, column_count)
        tree.candidates[count // np.uint64(LANE_COUNT), count % np.uint64(LANE_COUNT)] = column
        count += np.uint64(tree.candidate_tags[column] != tag)
        tree.candidate_tags[column], draw = tag, draw + 1
    last_batch, first_candidate = count // np.uint64(LANE_COUNT), tree.candidates[0, 0]
    for lane in range(count % np.uint64(LANE_COUNT), np.uint64(LANE_COUNT)):
        tree.candidates[last_batch, lane] = first_candidate


@jit_inline
def _is_pure(tree: Tree, start: int, end: int) -> bool:
    """Return whether `tree.members[start:end]`, which are sorted by class, have only one class."""
    first_class = unpack_class(tree.members[np.uint64(start)])
    return first_class == unpack_class(tree.members[np.uint64(end - 1)])


@jit_inline
def _partition_members(
    data: Columns, tree: Tree, column: int, threshold: int, start: int, end: int
) -> int:
    """Stably partition `tree.members[start:end]` by a split; return the right side's start."""
    left_end, right_count = np.uint64(start), np.uint64(0)
    for index in range(np.uint64(start), np.uint64(end)):
        # Writing to both sides and advancing only one avoids an unpredictable branch.
        member = tree.members[left_end] = tree.partition_buffer[right_count] = tree.members[index]
        branch = _get_branch(data, column, threshold, unpack_example(member))
        left_end, right_count = left_end + np.uint64(1 - branch), right_count + np.uint64(branch)
    for index in range(right_count):
        tree.members[left_end + index] = tree.partition_buffer[index]
    return to_int64(left_end)


@jit_inline
def _find_majority_class(tree: Tree, start: int, end: int, stream: RandomStream) -> int:
    """Return the class with the most weight in `tree.members[start:end]`; ties are random."""
    best_class = best_key = class_size = 0
    for index in range(start, end):
        class_index = unpack_class(tree.members[index])
        class_size += tree.members[index] & WEIGHT_MASK
        if index + 1 == end or unpack_class(tree.members[index + 1]) != class_index:
            key = (class_size << 20) + to_int64(draw_integer(stream, class_index, 1 << 20))
            best_class = class_index if key > best_key else best_class
            best_key, class_size = max(best_key, key), 0
    return best_class


@jit_kernel
def sum_tree_losses(
    data: Columns,
    tree: Tree,
    classes: Int64Array,
    stream: RandomStream,
    start_tree: int,
    stop_tree: int,
) -> Int64Array:
    """Grow trees, and sum the out-of-bag accuracy that each loses when a column is permuted.

    Args:
        data: The columns to split on.
        tree: The buffer in which each tree is grown.
        classes: The class index of each example.
        stream: The forest's random stream, from which each tree's is derived by its index.
        start_tree: The index of the first tree.
        stop_tree: The index after that of the last tree.

    Returns:
        Shape (2, column_count): the sums of the fixed-point losses and of their squares.
    """
    sums, losses = np.zeros((2, data.column_count), np.int64), np.zeros(data.column_count, np.int32)
    class_order = _sort_by_class(classes)
    for tree_index in range(start_tree, stop_tree):
        tree_stream = derive_stream(stream, tree_index)
        node_count = grow_tree(data, tree, classes, class_order, derive_stream(tree_stream, 0))
        _compute_permutation_losses(data, tree, node_count, derive_stream(tree_stream, 1), losses)
        loss_per_example = _FIXED_POINT_SCALE / max(
            len(classes) - tree.nodes[tree.n_classes, END], 1
        )
        for node in range(np.uint64(tree.n_classes), np.uint64(node_count)):
            column = np.uint64(tree.nodes[node, COLUMN])
            loss, losses[column] = to_int64(np.rint(losses[column] * loss_per_example)), 0
            sums[0, column] += loss
            sums[1, column] += loss * loss
    return sums


@jit_kernel
def add_tree_votes(
    data: Columns,
    tree: Tree,
    classes: Int64Array,
    stream: RandomStream,
    tree_count: int,
    votes: Int64Array,
) -> None:
    """Grow trees, and add the vote of each for the examples that are not in its bootstrap sample.

    Args:
        data: The columns to split on.
        tree: The buffer in which each tree is grown.
        classes: The class index of each training example.
        stream: The forest's random stream, from which each tree's is derived by its index.
        tree_count: The number of trees.
        votes: The array to add to, indexed [class, example], for the last examples of `data`.
    """
    class_order, nodes = _sort_by_class(classes), tree.nodes
    first_example = len(tree.draw_counts) - 1 - votes.shape[1]
    for tree_index in range(tree_count):
        tree_stream = derive_stream(stream, tree_index)
        grow_tree(data, tree, classes, class_order, derive_stream(tree_stream, 0))
        for index in range(votes.shape[1]):
            example, node = np.uint64(first_example + index), np.uint64(tree.n_classes)
            if not tree.draw_counts[example]:
                while node >= np.uint64(tree.n_classes):
                    branch = _get_branch(data, nodes[node, COLUMN], nodes[node, THRESHOLD], example)
                    node = np.uint64(nodes[node, np.uint64(LEFT + branch)])
                votes[node, index] += 1


@jit_kernel
def _sort_by_class(classes: Int64Array) -> Int64Array:
    """Return the stable argsort of `classes`."""
    order, count = np.empty(len(classes), np.int64), 0
    for class_index in range(classes.max() + 1):
        for example in range(len(classes)):
            if classes[example] == class_index:
                order[count], count = example, count + 1
    return order
