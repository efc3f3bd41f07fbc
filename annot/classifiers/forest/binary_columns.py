"""Split search and permutation importance for binary features, on packed bits."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annot.classifiers.forest import trees
from annot.classifiers.forest.trees import CLASS_MASK, COLUMN, LEFT, RIGHT, WEIGHT_MASK, Tree
from annot.datasets.bit_matrix import PackedBits, pack_bits
from annot.numeric.arrays import Int32Array, Int64Array
from annot.numeric.jit import jit_inline, jit_kernel, to_int64
from annot.numeric.random import RandomStream, derive_stream, draw_integer
from annot.numeric.simd import (
    LANE_COUNT,
    add_f32,
    add_i32,
    allocate_vectors,
    and_not,
    bitwise_and,
    bitwise_or,
    compare_equal_i32,
    gather_bits,
    load,
    popcount_lanes,
    reduce_sum,
    shift_left,
    splat,
    store,
)

# A block is the examples whose bits fill one SIMD vector.
_EXAMPLES_PER_BLOCK = 32 * LANE_COUNT
# Three counts over a block are packed in one 32-bit word, in fields of this many bits.
_COUNT_BITS = 11
_ONE = np.uint64(1)


class BinaryColumns(NamedTuple):
    """Binary features packed both by example and by column, with work arrays.

    Attributes:
        column_count: The number of features and shadows.
        by_example: One row of packed bits per example, padded to whole cache lines.
        by_column: Bit sets of examples: vector `column * block_count + block`.
        by_class: The examples of each class, in the layout of `by_column`.
        out_of_bag: The current tree's out-of-bag examples, one vector per block.
        present_weights: For each class in a node, its weight where each lane's candidate is 1.
        class_sizes: For each class in a node, its total weight.
        correct_examples: For each node, the examples of a block that its subtree classifies
            correctly.
        reaching_examples: For each node, the out-of-bag examples of a block that reach it.
        sensitive_counts: For each column, how many out-of-bag examples are classified correctly
            only if it is 1, how many only if it is 0, and how many of both have that value.
    """

    column_count: int
    by_example: NDArray[np.uint8]
    by_column: Int32Array
    by_class: Int32Array
    out_of_bag: Int32Array
    present_weights: Int32Array
    class_sizes: Int32Array
    correct_examples: Int32Array
    reaching_examples: Int32Array
    sensitive_counts: Int32Array

    @classmethod
    def from_bits(
        cls,
        columns: PackedBits,
        shadow_count: int,
        classes: Int64Array,
        stream: RandomStream,
        n_examples: int,
    ) -> "BinaryColumns":
        """Lay out features, followed by their shadows, for growing trees.

        Args:
            columns: The packed bits, one row per feature.
            shadow_count: The number of shadows to add: shuffled copies of `columns`, cyclically.
            classes: The class index of each training example.
            stream: The source of the shuffles.
            n_examples: The number of training and test examples.
        """
        block_count, n_classes = -(-n_examples // _EXAMPLES_PER_BLOCK), int(classes.max()) + 1
        column_count, max_node_count = len(columns) + shadow_count, n_classes + len(classes) + 2

        def pad_to_blocks(bits: PackedBits, row_count: int) -> tuple[Int32Array, PackedBits]:
            """Return a zero-padded copy of `bits`, viewed as vectors and as rows of words."""
            vectors = allocate_vectors(row_count * block_count)
            vectors[:] = 0
            words = vectors.view(np.uint64).reshape(row_count, -1)
            words[: len(bits), : bits.shape[1]] = bits
            return vectors, words

        by_column, column_words = pad_to_blocks(columns, column_count)
        set_bit_counts = np.bitwise_count(columns).sum(axis=1, dtype=np.int64)
        _draw_shadows(column_words[len(columns) :], set_bit_counts, n_examples, stream)
        row_bytes = -(-column_count // 512) * 64
        buffer = allocate_vectors(-(-n_examples * row_bytes // LANE_COUNT), np.uint8).ravel()
        by_example = buffer[: n_examples * row_bytes].reshape(n_examples, row_bytes)
        _transpose_bits(column_words, by_example.view(np.uint64))
        by_class, _ = pad_to_blocks(pack_bits(classes == np.arange(n_classes)[:, None]), n_classes)
        return cls(
            column_count=column_count,
            by_example=by_example,
            by_column=by_column,
            by_class=by_class,
            out_of_bag=allocate_vectors(block_count),
            present_weights=allocate_vectors(n_classes),
            class_sizes=np.zeros(n_classes, np.int32),
            correct_examples=allocate_vectors(max_node_count),
            reaching_examples=allocate_vectors(max_node_count),
            sensitive_counts=np.zeros((column_count, 3), np.int32),
        )


@jit_kernel
def _draw_shadows(
    shadows: PackedBits, set_bit_counts: Int64Array, n_examples: int, stream: RandomStream
) -> None:
    """Set as many random bits in each zeroed row of `shadows` as its source feature has.

    The bits are sampled uniformly without replacement, by Floyd's algorithm.
    """
    for shadow in range(len(shadows)):
        words, shadow_stream = shadows[shadow], derive_stream(stream, shadow)
        for last in range(n_examples - set_bit_counts[shadow % len(set_bit_counts)], n_examples):
            index = draw_integer(shadow_stream, last, last + 1)
            is_set = (words[index >> np.uint64(6)] >> (index & np.uint64(63))) & _ONE
            index += is_set * (np.uint64(last) - index)
            words[index >> np.uint64(6)] |= _ONE << (index & np.uint64(63))


@jit_kernel
def _transpose_bits(columns: PackedBits, rows: PackedBits) -> None:
    """Write the transpose of the bit matrix `columns` to `rows`.

    Each 64 x 64 tile is transposed by swapping off-diagonal blocks of size 32, 16, and so on to 1.
    """
    tile = np.empty(64, np.uint64)
    for row in range(0, len(rows), 64):
        for word in range(rows.shape[1]):
            tile[:] = 0
            for index in range(min(64, len(columns) - 64 * word)):
                tile[index] = columns[64 * word + index, row // 64]
            size, mask = np.uint64(32), np.uint64(0xFFFFFFFF)
            while size and 64 * word < len(columns):
                for pair in range(np.uint64(32)):
                    first = np.uint64(pair) + (np.uint64(pair) & ~(size - _ONE))
                    difference = ((tile[first] >> size) ^ tile[first + size]) & mask
                    tile[first] ^= difference << size
                    tile[first + size] ^= difference
                size >>= _ONE
                mask ^= mask << size
            for index in range(min(64, len(rows) - row)):
                rows[row + index, word] = tile[index]


@jit_inline
def get_branch(data: BinaryColumns, column: int, threshold: int, example: np.uint64) -> int:
    """Return the bit of `example` in `column` of `data`: 1 goes right. `threshold` is unused."""
    return to_int64(data.by_example[example, np.uint64(column >> 3)] >> (column & 7)) & 1


@jit_inline
def find_best_split(
    data: BinaryColumns, tree: Tree, batch: int, start: int, end: int
) -> tuple[int, int, int]:
    """Find the best split of a node among one batch of candidate columns, one per SIMD lane.

    Args:
        data: The columns.
        tree: The tree being grown.
        batch: The row of `tree.candidates` to try.
        start: The start of the node's range of `tree.members`.
        end: The exclusive end of that range.

    Returns:
        The gain, which is negative if all candidates are constant; the lane; and the threshold 0.
    """
    columns, right_sizes, node_size, n_classes = load(tree.candidates, batch), splat(0), 0, 0
    index = np.uint64(start)
    while index < np.uint64(end):
        class_bits, weights, class_size = tree.members[index] & CLASS_MASK, splat(0), 0
        while index < np.uint64(end) and tree.members[index] & CLASS_MASK == class_bits:
            member = tree.members[index]
            is_present = gather_bits(data.by_example, trees.unpack_example(member), columns)
            weights = add_i32(weights, bitwise_and(is_present, splat(member & WEIGHT_MASK)))
            class_size += member & WEIGHT_MASK
            index += _ONE
        store(data.present_weights, n_classes, weights)
        data.class_sizes[np.uint64(n_classes)] = class_size
        right_sizes = add_i32(right_sizes, weights)
        node_size, n_classes = node_size + class_size, n_classes + 1
    deviations = splat(np.float32(0))
    for row in range(n_classes):
        weights, class_size = load(data.present_weights, row), data.class_sizes[np.uint64(row)]
        deviations = add_f32(
            deviations, trees.compute_squared_deviation(weights, right_sizes, class_size, node_size)
        )
    is_constant = bitwise_or(
        compare_equal_i32(right_sizes, splat(0)), compare_equal_i32(right_sizes, splat(node_size))
    )
    gain, lane = trees.find_best_lane(
        bitwise_or(trees.compute_gini_gains(deviations, right_sizes, node_size), is_constant)
    )
    return gain, lane, 0


@jit_inline
def compute_permutation_losses(
    data: BinaryColumns, tree: Tree, node_count: int, stream: RandomStream, losses: Int32Array
) -> None:
    """Compute how many fewer out-of-bag examples are correct when each column is permuted.

    A binary column occurs at most once on a path, so it affects an example only at a node where
    exactly one child classifies the example correctly. It suffices to count such examples, and to
    draw their permuted bits without replacement from the column's out-of-bag bits.

    Args:
        data: The columns.
        tree: A grown tree.
        node_count: The number of rows of `tree.nodes` in use.
        stream: The source of the permutations.
        losses: Zeros on entry; receives the loss of each column.
    """
    block_count, root = len(data.out_of_bag), tree.n_classes
    n_examples, out_of_bag_count = len(data.by_example), 0
    data.out_of_bag[:] = 0
    for start in range(0, n_examples, 32):
        word = 0
        for bit in range(np.uint64(min(32, n_examples - start))):
            word |= to_int64(tree.draw_counts[np.uint64(start) + bit] == 0) << to_int64(bit)
        data.out_of_bag[start // _EXAMPLES_PER_BLOCK, start // 32 % LANE_COUNT] = word
    for block in range(block_count):
        out_of_bag_count += reduce_sum(popcount_lanes(load(data.out_of_bag, block)))
        _count_sensitive_examples(data, tree, node_count, block)
    for node in range(root, node_count):
        column = np.uint64(tree.nodes[node, COLUMN])
        need_one, need_zero = data.sensitive_counts[column, 0], data.sensitive_counts[column, 1]
        if not need_one + need_zero:
            continue
        lane_counts, node_stream = splat(0), derive_stream(stream, node)
        for block in range(block_count):
            bits = load(data.by_column, to_int64(column) * block_count + block)
            lane_counts = add_i32(
                lane_counts, popcount_lanes(bitwise_and(bits, load(data.out_of_bag, block)))
            )
        one_count = to_int64(reduce_sum(lane_counts))
        correct_ones = _draw_hypergeometric(node_stream, 0, need_one, one_count, out_of_bag_count)
        wrong_ones = _draw_hypergeometric(
            node_stream, need_one, need_one + need_zero, one_count - correct_ones, out_of_bag_count
        )
        losses[column] = data.sensitive_counts[column, 2] - correct_ones - (need_zero - wrong_ones)
        data.sensitive_counts[column, 0] = data.sensitive_counts[column, 1] = 0
        data.sensitive_counts[column, 2] = 0


@jit_inline
def _count_sensitive_examples(data: BinaryColumns, tree: Tree, node_count: int, block: int) -> None:
    """Add the out-of-bag examples of one block to `data.sensitive_counts`.

    A bottom-up pass fills `data.correct_examples`, and a top-down pass `data.reaching_examples`.
    """
    block_count, root, nodes = len(data.out_of_bag), tree.n_classes, tree.nodes
    for leaf in range(root):
        store(data.correct_examples, leaf, load(data.by_class, leaf * block_count + block))
    for step in range(node_count - root):
        parent = np.uint64(node_count - 1 - step)
        bits = load(data.by_column, nodes[parent, COLUMN] * block_count + block)
        correct_left = and_not(load(data.correct_examples, nodes[parent, LEFT]), bits)
        correct_right = bitwise_and(load(data.correct_examples, nodes[parent, RIGHT]), bits)
        store(data.correct_examples, parent, bitwise_or(correct_left, correct_right))
    store(data.reaching_examples, root, load(data.out_of_bag, block))
    for node in range(np.uint64(root), np.uint64(node_count)):
        column, left, right = nodes[node, COLUMN], nodes[node, LEFT], nodes[node, RIGHT]
        bits = load(data.by_column, column * block_count + block)
        reaching = load(data.reaching_examples, node)
        store(data.reaching_examples, left, and_not(reaching, bits))
        store(data.reaching_examples, right, bitwise_and(reaching, bits))
        correct_left = load(data.correct_examples, left)
        correct_right = load(data.correct_examples, right)
        need_one = bitwise_and(reaching, and_not(correct_right, correct_left))
        need_zero = bitwise_and(reaching, and_not(correct_left, correct_right))
        correct = popcount_lanes(bitwise_or(bitwise_and(need_one, bits), and_not(need_zero, bits)))
        # Packing the three counts lets one horizontal sum reduce them all.
        high_fields = add_i32(shift_left(correct, splat(_COUNT_BITS)), popcount_lanes(need_zero))
        packed = reduce_sum(
            add_i32(shift_left(high_fields, splat(_COUNT_BITS)), popcount_lanes(need_one))
        )
        for field in range(3):
            count = (packed >> _COUNT_BITS * field) % (1 << _COUNT_BITS)
            data.sensitive_counts[np.uint64(column), field] += count


@jit_inline
def _draw_hypergeometric(
    stream: RandomStream, start: int, end: int, one_count: int, population_size: int
) -> int:
    """Return the number of ones among draws `start` to `end` - 1, made without replacement.

    The population has `population_size` bits before draw 0, and `one_count` ones before `start`.
    """
    remaining_ones = one_count
    for draw in range(start, end):
        index = to_int64(draw_integer(stream, draw, population_size - draw))
        remaining_ones -= index < remaining_ones
    return one_count - remaining_ones
