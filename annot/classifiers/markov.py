"""Markov chains over bases, estimated from k-mer counts.

The last axis of each array is indexed by k-mer code, whose lowest two bits are the last base.
"""

import numpy as np
from numpy.typing import NDArray

from annot.numeric.arrays import Float64Array


def normalize_counts(counts: NDArray) -> Float64Array:
    """Return `counts` scaled to sum to 1 along the last axis."""
    return counts / counts.sum(axis=-1, keepdims=True)


def estimate_transition_probabilities(
    counts: NDArray, prior: Float64Array | float, pseudocount: float
) -> Float64Array:
    """Return the probability of each k-mer's last base, given the preceding bases.

    Args:
        counts: The k-mer counts, of shape (..., 4**k).
        prior: The prior transition probabilities, broadcastable to `counts`.
        pseudocount: The total pseudocount of each context, distributed according to `prior`.
    """
    smoothed = counts + pseudocount * prior
    return normalize_counts(smoothed.reshape(*smoothed.shape[:-1], -1, 4)).reshape(smoothed.shape)


def estimate_fifth_order_chain(counts: NDArray, pseudocount: float) -> Float64Array:
    """Return fifth-order transition probabilities, smoothed towards the second-order chain.

    Args:
        counts: The hexamer counts, of shape (..., 4096).
        pseudocount: The weight of the second-order chain in each five-base context.
    """
    trimer_counts = counts.reshape(*counts.shape[:-1], 64, 64).sum(axis=-2)
    second_order = estimate_transition_probabilities(trimer_counts, 0.25, 4)
    return estimate_transition_probabilities(counts, np.tile(second_order, 64), pseudocount)
