"""Entropies of counts in fixed-point arithmetic, so that equal contingency tables tie exactly."""

import math

import numpy as np

from annot.numeric.arrays import Int64Array
from annot.numeric.jit import jit_inline, jit_kernel

# The fixed-point representation of one nat.
LOG_UNIT = 2.0**32


@jit_kernel
def build_x_log_x_table(max_count: int) -> Int64Array:
    """Return x * log(x) * `LOG_UNIT` for each integer x from 0 to `max_count`.

    Only the logarithms of primes are rounded; a sieve sums them to give the others. Hence
    log(a * b) equals log(a) + log(b) exactly, and mathematically equal sums compare equal.
    """
    table = np.zeros(max_count + 1, np.int64)
    for number in range(2, max_count + 1):
        # A composite number already has its logarithm, and skips the loop over prime powers.
        power = max_count + 1 if table[number] else number
        logarithm = round(math.log(number) * LOG_UNIT)
        while power <= max_count:
            for multiple in range(power, max_count + 1, power):
                table[multiple] += logarithm
            power *= number
        table[number] *= number
    return table


@jit_inline
def compute_log_likelihood(x_log_x: Int64Array, count: int, positive_count: int) -> int:
    """Return the maximum Bernoulli log likelihood, which is -`count` times the binary entropy.

    Args:
        x_log_x: The result of `build_x_log_x_table`, which sets the fixed-point scale.
        count: The number of observations.
        positive_count: The number of those that are positive.
    """
    class_terms = x_log_x[np.uint64(positive_count)] + x_log_x[np.uint64(count - positive_count)]
    return class_terms - x_log_x[np.uint64(count)]
