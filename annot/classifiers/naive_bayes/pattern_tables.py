"""An encoding of a bit matrix in which a weighted sum over an example takes few table look-ups.

Adjacent columns form a group for as long as the examples show at most 256 distinct bit patterns in
them. A table holds each pattern's sum of weights, so an example needs one look-up per group. A
102-nt window has 260 of its 2,096 features present, but only about 50 groups.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annot.classifiers.set_bits import find_set_bits
from annot.datasets.bit_matrix import BitMatrix, PackedBits
from annot.numeric.arrays import Int32Array, Int64Array
from annot.numeric.jit import jit_kernel
from annot.numeric.simd import add_i32, bitwise_and, load, splat, store

MAX_PATTERNS = 256
# A tile is the groups whose tables are in use at once: 128 kB, which fits in any level-2 cache.
GROUPS_PER_TILE = 4
# Filling one table entry costs about as much as this many look-ups save.
_EXAMPLES_PER_PATTERN = 16


class PatternEncoding(NamedTuple):
    """The examples' pattern codes, and the instructions that fill the look-up tables.

    Attributes:
        codes: The pattern codes, indexed [tile, example, group within the tile].
        fill_steps: Rows of (entry, source, feature). Executing `table[entry] = table[source] +
            weight[feature]` for each row in turn fills the table of a tile.
        tile_starts: Tile t has the rows `fill_steps[tile_starts[t] : tile_starts[t + 1]]`.
    """

    codes: NDArray[np.uint8]
    fill_steps: Int32Array
    tile_starts: Int64Array


def encode_patterns(
    matrix: BitMatrix, example_order: Int64Array, examples_per_table: int
) -> PatternEncoding:
    """Group the columns of a matrix, and encode each example's pattern in each group.

    Args:
        matrix: The examples.
        example_order: The order in which the encoding lists the examples.
        examples_per_table: How many examples are summed each time that a table is filled. With
            fewer examples, smaller tables are faster.
    """
    max_patterns = min(max(examples_per_table // _EXAMPLES_PER_PATTERN, 4), MAX_PATTERNS)
    codes, fill_steps, tile_starts = [], [], [0]
    feature = 0
    group_steps = np.empty((MAX_PATTERNS * 64, 3), np.int32)
    while feature < matrix.n_features:
        tile_codes = np.zeros((GROUPS_PER_TILE, matrix.n_examples), np.uint8)
        tile_end = tile_starts[-1]
        for group, group_codes in enumerate(tile_codes):
            feature, step_count = _encode_group(
                matrix.columns, feature, max_patterns, group_codes, group_steps
            )
            table_offsets = np.array([1, 1, 0], np.int32) * (group * MAX_PATTERNS)
            fill_steps.append(group_steps[:step_count] + table_offsets)
            tile_end += step_count
        codes.append(tile_codes.T[example_order])
        tile_starts.append(tile_end)
    return PatternEncoding(
        np.ascontiguousarray(codes), np.concatenate(fill_steps), np.array(tile_starts)
    )


@jit_kernel
def _encode_group(
    columns: PackedBits,
    feature: int,
    max_patterns: int,
    codes: NDArray[np.uint8],
    fill_steps: Int32Array,
) -> tuple[int, int]:
    """Partition the examples by successive columns, for as long as the patterns fit in a table.

    Args:
        columns: The packed bits, one row per feature.
        feature: The first feature of the group.
        max_patterns: The maximum number of distinct patterns.
        codes: All zeros on entry; receives each example's pattern code.
        fill_steps: Receives the steps that fill the group's table.

    Returns:
        The first feature of the next group, and the number of steps written.
    """
    examples = np.empty(len(codes), np.int64)
    pattern_sizes, present_counts, new_codes = np.zeros((3, MAX_PATTERNS), np.int64)
    pattern_sizes[0] = len(codes)
    pattern_count, step_count = 1, 0
    while feature < len(columns) and step_count + max_patterns <= len(fill_steps):
        example_count = find_set_bits(columns[feature], examples)
        for index in range(example_count):
            present_counts[codes[examples[index]]] += 1
        split_count = 0
        for pattern in range(pattern_count):
            split_count += 0 < present_counts[pattern] < pattern_sizes[pattern]
        if pattern_count + split_count > max_patterns:
            break
        for pattern in range(pattern_count):
            if present_counts[pattern]:
                entry = pattern
                if present_counts[pattern] < pattern_sizes[pattern]:
                    entry, pattern_count = pattern_count, pattern_count + 1
                    pattern_sizes[entry] = present_counts[pattern]
                    pattern_sizes[pattern] -= present_counts[pattern]
                new_codes[pattern], present_counts[pattern] = entry, 0
                fill_steps[step_count, 0] = entry
                fill_steps[step_count, 1] = pattern
                fill_steps[step_count, 2] = feature
                step_count += 1
        for index in range(example_count):
            codes[examples[index]] = new_codes[codes[examples[index]]]
        feature += 1
    return feature, step_count


@jit_kernel
def add_masked_sums(
    patterns: PatternEncoding,
    first_example: int,
    weights: Int32Array,
    masks: Int32Array,
    table: Int32Array,
    sums: Int32Array,
) -> None:
    """Add up, for each example and lane, the weights of the present features that the lane selects.

    Args:
        patterns: The encoded examples.
        first_example: The index in `patterns` of the example in row 0 of `sums`.
        weights: The weight of each feature.
        masks: Indexed [feature, lane]: -1 if the lane selects the feature, or else 0.
        table: Scratch space of GROUPS_PER_TILE * MAX_PATTERNS vectors.
        sums: The array to add to, indexed [example, lane].
    """
    codes, fill_steps, tile_starts = patterns
    for tile in range(len(codes)):
        for group in range(GROUPS_PER_TILE):
            store(table, group * MAX_PATTERNS, splat(0))
        for step in range(tile_starts[tile], tile_starts[tile + 1]):
            feature = fill_steps[step, 2]
            weight = bitwise_and(load(masks, feature), splat(weights[feature]))
            store(table, fill_steps[step, 0], add_i32(load(table, fill_steps[step, 1]), weight))
        tile_codes = codes[tile, first_example:]
        for example in range(len(sums)):
            total = load(sums, example)
            for group in range(GROUPS_PER_TILE):
                total = add_i32(
                    total, load(table, group * MAX_PATTERNS + tile_codes[example, group])
                )
            store(sums, example, total)
