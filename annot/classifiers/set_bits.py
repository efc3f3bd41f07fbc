"""Conversion of a packed bit column to the indices of its set bits."""

import numpy as np

from annot.datasets.bit_matrix import PackedBits
from annot.numeric.arrays import Int64Array
from annot.numeric.jit import jit_kernel
from annot.numeric.simd import count_trailing_zeros


@jit_kernel
def find_set_bits(column: PackedBits, indices: Int64Array) -> int:
    """Write the indices of the set bits of `column` to the start of `indices`; return the count."""
    count = 0
    for word_index in range(len(column)):
        word = column[word_index]
        while word:
            indices[count] = word_index * 64 + count_trailing_zeros(word)
            count += 1
            word &= word - np.uint64(1)
    return count
