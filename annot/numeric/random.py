"""Counter-based random numbers for kernels.

A stream is a 64-bit seed. Its number at a given index is the SplitMix64 hash of the seed and the
index, so a draw has no state and does not depend on which other draws were made.
"""

import numpy as np

from annot.numeric.jit import jit_inline

RandomStream = np.uint64

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)


@jit_inline
def derive_stream(stream: RandomStream, index: int) -> RandomStream:
    """Return the 64-bit number at `index` of `stream`, which can seed an independent stream."""
    state = stream + (np.uint64(index) + np.uint64(1)) * _GOLDEN_GAMMA
    state = (state ^ (state >> np.uint64(30))) * _FIRST_MULTIPLIER
    state = (state ^ (state >> np.uint64(27))) * _SECOND_MULTIPLIER
    return state ^ (state >> np.uint64(31))


@jit_inline
def draw_integer(stream: RandomStream, index: int, bound: int) -> np.uint64:
    """Return draw `index` of `stream` as an integer from 0 to `bound` - 1.

    The distribution is uniform to within a relative error of `bound` / 2**32.
    """
    return ((derive_stream(stream, index) >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32)


@jit_inline
def swap_random_item(stream: RandomStream, items: np.ndarray, index: int) -> None:
    """Swap `items[index]` with an item at or after `index`, drawn from `stream`.

    This is one step of a Fisher-Yates shuffle.
    """
    target = np.uint64(index)
    source = target + draw_integer(stream, index, len(items) - index)
    items[target], items[source] = items[source], items[target]
