"""Updates and solves with an upper Cholesky factor, and the vector operations that they need.

A factor U of the matrix A = U'U occupies the upper triangle of `factor[:size, :size]`. Every sum
has a fixed order, so results are the same on any CPU. Indices are unsigned, which removes numba's
check for negative indices and lets the loops vectorize.
"""

from numba import uint64

from annot.numeric.arrays import Float64Array
from annot.numeric.jit import jit_helper, jit_inline


@jit_inline
def add_scaled(
    target: Float64Array, scale: float, vector: Float64Array, start: int, end: int
) -> None:
    """Add `scale * vector[start:end]` to `target[start:end]`."""
    for i in range(uint64(start), uint64(end)):
        target[i] += scale * vector[i]


@jit_inline
def dot(left: Float64Array, right: Float64Array, start: int, end: int) -> float:
    """Return the dot product of `left[start:end]` and `right[start:end]`."""
    # Four independent accumulators hide the latency of floating-point addition.
    sum0 = sum1 = sum2 = sum3 = 0.0
    i, one, two, three = uint64(start), uint64(1), uint64(2), uint64(3)
    while i + three < uint64(end):
        sum0 += left[i] * right[i]
        sum1 += left[i + one] * right[i + one]
        sum2 += left[i + two] * right[i + two]
        sum3 += left[i + three] * right[i + three]
        i += uint64(4)
    for j in range(i, uint64(end)):
        sum0 += left[j] * right[j]
    return (sum0 + sum1) + (sum2 + sum3)


@jit_helper
def solve_upper_transposed(
    factor: Float64Array, size: int, first: Float64Array, second: Float64Array
) -> None:
    """Solve U'x = b in place by forward substitution, for two right-hand sides.

    Args:
        factor: The upper triangular matrix U.
        size: The order of U.
        first: A right-hand side, overwritten with its solution.
        second: Another right-hand side, overwritten with its solution.
    """
    for row in range(size):
        reciprocal = 1 / factor[row, row]
        first[row] *= reciprocal
        second[row] *= reciprocal
        add_scaled(first, -first[row], factor[row], row + 1, size)
        add_scaled(second, -second[row], factor[row], row + 1, size)


@jit_helper
def solve_upper(factor: Float64Array, size: int, vector: Float64Array) -> None:
    """Solve Ux = `vector` in place by back substitution, where U is `factor` of order `size`."""
    for row in range(size - 1, -1, -1):
        vector[row] = (vector[row] - dot(factor[row], vector, row + 1, size)) / factor[row, row]


@jit_helper
def update_rank_one(factor: Float64Array, start: int, size: int, vector: Float64Array) -> None:
    """Update the factor of A to that of A + vv', by Givens rotations.

    Args:
        factor: The upper Cholesky factor, updated in place.
        start: The first row and column to update. Entries of v before it count as 0.
        size: The order of the factor.
        vector: The vector v. It is overwritten.
    """
    for row in range(start, size):
        norm = (factor[row, row] ** 2 + vector[row] ** 2) ** 0.5
        cosine, sine = factor[row, row] / norm, vector[row] / norm
        factor_row = factor[row]
        for i in range(uint64(row), uint64(size)):
            factor_entry, vector_entry = factor_row[i], vector[i]
            factor_row[i] = cosine * factor_entry + sine * vector_entry
            vector[i] = cosine * vector_entry - sine * factor_entry


@jit_helper
def delete_row_and_column(factor: Float64Array, size: int, index: int) -> None:
    """Update `factor`, of order `size`, for the deletion of row and column `index` from A."""
    update_rank_one(factor, index + 1, size, factor[index])
    for row in range(size - 1):
        target_row, source_row = factor[row], factor[row + (row >= index)]
        for i in range(uint64(max(row, index)), uint64(size - 1)):
            target_row[i] = source_row[i + uint64(1)]
