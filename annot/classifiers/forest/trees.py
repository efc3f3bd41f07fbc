"""The arrays of a decision tree, and the Gini criterion, for both types of feature."""

import math
from typing import Any, NamedTuple

import numpy as np

from annot.numeric.arrays import Int32Array, Int64Array
from annot.numeric.jit import jit_inline
from annot.numeric.simd import (
    LANE_COUNT,
    abs_diff_f32,
    allocate_vectors,
    bitcast_to_i32,
    compare_equal_i32,
    convert_to_f32,
    count_trailing_zeros,
    divide_f32,
    multiply_f32,
    pack_sign_bits,
    reduce_max,
    splat,
)

# A member of a bootstrap sample is packed in one int32. From the highest bits down, it holds the
# example index, the class index, and the weight: how often the example was drawn, capped at 15.
EXAMPLE_SHIFT, CLASS_SHIFT, WEIGHT_MASK = 12, 4, 15
CLASS_MASK = (1 << EXAMPLE_SHIFT) - 1 - WEIGHT_MASK
MAX_EXAMPLES = 500_000

# The columns of `Tree.nodes`.
COLUMN, THRESHOLD, LEFT, RIGHT, START, END = range(6)


class Tree(NamedTuple):
    """A decision tree and its work arrays, which are reused for each tree of a forest.

    Attributes:
        nodes: One row per node. For each class c, node c represents all leaves of that class; the
            root is node `n_classes`. A node that no candidate can split has its majority class as
            both children.
        n_classes: The number of classes.
        members: The packed bootstrap sample. A node's members are `members[START:END]`, sorted by
            class.
        draw_counts: How often each example was drawn; 0 if it is out of bag.
        candidate_count: The number of columns that are tried at each node (mtry).
        candidates: The current node's candidate columns, one per SIMD lane.
        candidate_tags: For each column, the random stream of the last node that drew it.
        partition_buffer: Scratch space for partitioning `members`.
    """

    nodes: Int32Array
    n_classes: int
    members: Int32Array
    draw_counts: Int32Array
    candidate_count: int
    candidates: Int32Array
    candidate_tags: Int64Array
    partition_buffer: Int32Array

    @classmethod
    def allocate(cls, n_examples: int, column_count: int, n_classes: int) -> "Tree":
        """Return an empty tree for `n_examples`, `column_count` columns and `n_classes`."""
        candidate_count = math.isqrt(column_count)
        candidates = allocate_vectors(candidate_count // LANE_COUNT + 1)
        candidates[:] = 0
        members, draw_counts, partition_buffer = np.zeros((3, n_examples + 1), np.int32)
        return cls(
            nodes=np.zeros((n_classes + n_examples + 2, END + 1), np.int32),
            n_classes=n_classes,
            members=members,
            draw_counts=draw_counts,
            candidate_count=candidate_count,
            candidates=candidates,
            candidate_tags=np.zeros(column_count, np.int64),
            partition_buffer=partition_buffer,
        )


@jit_inline
def unpack_example(member: int) -> np.uint64:
    """Return the example index of the packed `member`."""
    return np.uint64(member >> EXAMPLE_SHIFT)


@jit_inline
def unpack_class(member: int) -> int:
    """Return the class index of the packed `member`."""
    return (member & CLASS_MASK) >> CLASS_SHIFT


@jit_inline
def compute_squared_deviation(
    class_side_sizes: Any, side_sizes: Any, class_size: int, node_size: int
) -> Any:
    """Return one class's term of the Gini gain, for one split per lane.

    The term is `(node_size * (observed - expected)) ** 2` for the class's weight on one side of the
    split, where the expected weight is proportional to the side's size.

    Args:
        class_side_sizes: An int32 vector of the class's weight on that side.
        side_sizes: An int32 vector of the total weight on that side.
        class_size: The class's weight in the node.
        node_size: The total weight in the node.
    """
    deviation = abs_diff_f32(
        multiply_f32(convert_to_f32(class_side_sizes), splat(np.float32(node_size))),
        multiply_f32(convert_to_f32(side_sizes), splat(np.float32(class_size))),
    )
    return multiply_f32(deviation, deviation)


@jit_inline
def compute_gini_gains(squared_deviations: Any, side_sizes: Any, node_size: int) -> Any:
    """Return an int32 vector that orders the lanes' splits by their decrease in Gini impurity.

    Args:
        squared_deviations: The sum of `compute_squared_deviation` over the classes.
        side_sizes: An int32 vector of the total weight on one side of each split.
        node_size: The total weight in the node.
    """
    sizes = convert_to_f32(side_sizes)
    other_sizes = abs_diff_f32(splat(np.float32(node_size)), sizes)
    return bitcast_to_i32(divide_f32(squared_deviations, multiply_f32(sizes, other_sizes)))


@jit_inline
def find_best_lane(gains: Any) -> tuple[int, int]:
    """Return the maximum of the int32 vector `gains`, and the first lane that has it."""
    best_gain = reduce_max(gains)
    is_best = compare_equal_i32(gains, splat(best_gain))
    return best_gain, count_trailing_zeros(pack_sign_bits(is_best))
