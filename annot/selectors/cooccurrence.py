"""Co-occurrence counts between one bit vector and many binary features, one per SIMD lane."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from annot.numeric.arrays import Int32Array
from annot.numeric.jit import jit_inline
from annot.numeric.simd import (
    LANE_COUNT,
    add_i32,
    allocate_vectors,
    bitwise_and,
    load,
    popcount_lanes,
    splat,
)


class TiledBitColumns(NamedTuple):
    """Binary features packed into 32-bit words, in two layouts.

    Attributes:
        words: Shape (n_features, n_words), for reading one feature.
        tiles: Shape (n_tiles * n_words, LANE_COUNT), for reading the same word of many features
            with one vector load. Feature f is lane f % LANE_COUNT of tile f // LANE_COUNT; the
            last tile is padded with zeros.
    """

    words: Int32Array
    tiles: Int32Array

    @classmethod
    def from_words(cls, packed_bits: NDArray[np.uint64]) -> "TiledBitColumns":
        """Build both layouts from `packed_bits`, which has one row of 64-bit words per feature."""
        words = np.ascontiguousarray(packed_bits).view(np.int32)
        padded = np.pad(words, [(0, -len(packed_bits) % LANE_COUNT), (0, 0)])
        tiles = allocate_vectors(padded.size // LANE_COUNT)
        tiles[:] = padded.reshape(-1, LANE_COUNT, words.shape[1]).mT.reshape(-1, LANE_COUNT)
        return cls(words, tiles)


@jit_inline
def count_cooccurrences(
    columns: TiledBitColumns, tile: int, mask: Int32Array, start_word: int, end_word: int
) -> Any:
    """Count the set bits that each feature of a tile has in common with a mask.

    Args:
        columns: The features.
        tile: The index of the tile.
        mask: A bit vector of shape (n_words,).
        start_word: The first word to count.
        end_word: The word after the last to count.

    Returns:
        An int32 vector with one count per lane.
    """
    counts, first_row = splat(0), tile * columns.words.shape[1]
    for word in range(start_word, end_word):
        common = bitwise_and(load(columns.tiles, first_row + word), splat(mask[np.uint64(word)]))
        counts = add_i32(counts, popcount_lanes(common))
    return counts
