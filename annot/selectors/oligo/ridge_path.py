"""Kernel ridge regression for many ridge penalties at once, from one Lanczos basis."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annot.numeric.arrays import Float64Array
from annot.numeric.jit import jit_kernel

# Multiplies the kernel matrix by weights on the training examples. The result has an element for
# each training example, followed by one for each held-out example.
KernelProduct = Callable[[NDArray], NDArray]

_MAX_LANCZOS_STEPS = 500
# An off-diagonal element below this fraction of the first diagonal one ends the iteration.
_BREAKDOWN_TOLERANCE = 1e-6


class RidgePath(NamedTuple):
    """The solutions for a sequence of ridge penalties, in a shared basis.

    Attributes:
        coefficients: Shape (n_ridges, n_steps): each solution's coordinates in the basis.
        is_converged: Whether each solution is accurate, rather than cut off by the step limit.
        basis: Shape (n_steps, n_training): the orthonormal Lanczos vectors.
        products: Shape (n_steps, n_training + n_held_out): the kernel's product with each vector.
    """

    coefficients: Float64Array
    is_converged: NDArray[np.bool_]
    basis: NDArray
    products: NDArray

    def compute_dual_weights(self, ridge_index: int) -> Float64Array:
        """Return the weights of the training examples for the penalty at `ridge_index`."""
        return self.coefficients[ridge_index] @ self.basis

    def compute_held_out_scores(self) -> Float64Array:
        """Return the predictions for the held-out examples, of shape (n_ridges, n_held_out)."""
        return self.coefficients.astype(self.basis.dtype) @ self.products[:, self.basis.shape[1] :]


def solve_ridge_path(
    multiply: KernelProduct, targets: NDArray, ridges: Float64Array, tolerance: float
) -> RidgePath:
    """Solve (K + ridge * I) weights = targets for each ridge penalty.

    The Krylov subspace does not depend on the penalty, so one Lanczos iteration serves them all.

    Args:
        multiply: Computes products with K.
        targets: The training examples' targets. Their dtype sets the precision of the basis.
        ridges: The penalties.
        tolerance: The relative residual at which to stop.

    Returns:
        The solutions.
    """
    max_steps, target_norm = min(_MAX_LANCZOS_STEPS, len(targets)), float(np.linalg.norm(targets))
    basis, products = np.empty((max_steps, len(targets)), targets.dtype), []
    diagonal, off_diagonal = np.zeros((2, max_steps))
    pivots, residuals = np.full(len(ridges), np.inf), np.ones(len(ridges))
    vector, vector_norm = targets / target_norm, 0.0
    for step in range(max_steps):
        basis[step] = vector
        products.append(multiply(vector))
        vector, current_basis = products[-1][: len(targets)], basis[: step + 1]
        # The three-term recurrence, then a full reorthogonalization to remove rounding errors.
        projections = current_basis[-2:] @ vector
        vector = vector - projections @ current_basis[-2:]
        vector -= (current_basis @ vector) @ current_basis
        diagonal[step], off_diagonal[step] = projections[-1], np.sqrt(vector @ vector)
        # The pivots of each shifted tridiagonal system give its residual without solving it.
        pivots = diagonal[step] + ridges - vector_norm**2 / pivots
        vector_norm = off_diagonal[step]
        residuals *= vector_norm / np.abs(pivots)
        if residuals.max() <= tolerance or vector_norm <= _BREAKDOWN_TOLERANCE * diagonal[0]:
            break
        vector /= vector_norm
    coefficients = _solve_tridiagonal(
        diagonal[: step + 1], off_diagonal[:step], ridges, target_norm
    )
    is_converged = (residuals <= tolerance) | (step + 1 < _MAX_LANCZOS_STEPS)
    return RidgePath(coefficients, is_converged, basis[: step + 1], np.stack(products))


@jit_kernel
def _solve_tridiagonal(
    diagonal: Float64Array, off_diagonal: Float64Array, ridges: Float64Array, target_norm: float
) -> Float64Array:
    """Solve (T + ridge * I) x = (target_norm, 0, ..., 0) for each ridge (Thomas algorithm)."""
    solutions, ratios = np.empty((len(ridges), len(diagonal))), np.empty(len(diagonal))
    for index in range(len(ridges)):
        solution, pivot = solutions[index], diagonal[0] + ridges[index]
        solution[0] = target_norm / pivot
        for row in range(len(off_diagonal)):
            ratios[row] = off_diagonal[row] / pivot
            pivot = diagonal[row + 1] + ridges[index] - off_diagonal[row] * ratios[row]
            solution[row + 1] = -off_diagonal[row] * solution[row] / pivot
        for row in range(len(off_diagonal) - 1, -1, -1):
            solution[row] -= ratios[row] * solution[row + 1]
    return solutions
