"""Logistic regression on a few inputs, by Newton's method."""

import numpy as np
from numpy.typing import NDArray

from annot.numeric.arrays import Float64Array

_MAX_ITERATIONS = 50
_STEP_TOLERANCE = 1e-6


def expit(log_odds: NDArray) -> NDArray:
    """Return the logistic sigmoid of `log_odds`, which is clipped at -40 to prevent overflow."""
    return 1 / (1 + np.exp(-np.maximum(log_odds, -40)))


def fit_logistic_regression(
    design: Float64Array,
    labels: Float64Array,
    weights: Float64Array,
    prior_mean: Float64Array,
    l2_penalty: float = 1e-3,
) -> Float64Array:
    """Return the coefficients, with an L2 penalty on their distance from `prior_mean`.

    Args:
        design: The inputs, of shape (n_examples, n_coefficients). No intercept is added.
        labels: 1 for each positive example and 0 for each negative one.
        weights: The weight of each example in the log loss.
        prior_mean: The mean of the normal prior on the coefficients, and their initial value.
        l2_penalty: The precision of that prior.
    """
    coefficients = prior_mean.copy()
    for _ in range(_MAX_ITERATIONS):
        probabilities = expit(design @ coefficients)
        loss_gradient = design.T @ (weights * (probabilities - labels))
        gradient = loss_gradient + l2_penalty * (coefficients - prior_mean)
        loss_hessian = design.T * (weights * probabilities * (1 - probabilities)) @ design
        step = np.linalg.solve(loss_hessian + l2_penalty * np.eye(len(prior_mean)), gradient)
        # Damping: no coefficient changes by more than 0.5 in one iteration.
        coefficients -= step / max(1, 2 * np.abs(step).max())
        if np.abs(step).max() < _STEP_TOLERANCE:
            break
    return coefficients
