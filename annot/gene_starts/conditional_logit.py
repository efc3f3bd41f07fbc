"""Conditional logistic regression, in which exactly one candidate of each group is correct.

A group's candidates are consecutive rows: group `i` is `group_bounds[i] : group_bounds[i + 1]`.
"""

import numpy as np
from numpy.typing import NDArray

from annot.numeric.arrays import Float64Array, Int64Array
from annot.numeric.jit import jit_kernel

# Candidates below this probability are skipped in the derivatives, for speed.
_MIN_PROBABILITY = 1e-6
_MAX_ITERATIONS, _STEP_TOLERANCE = 50, 1e-2
# Newton's method overshoots where probabilities are near 0 or 1.
_MAX_STEP = 2.0


@jit_kernel
def compute_grouped_softmax(scores: Float64Array, group_bounds: Int64Array) -> Float64Array:
    """Return the softmax of `scores` within each of the groups that `group_bounds` delimits."""
    probabilities = np.empty(len(scores))
    for group in range(len(group_bounds) - 1):
        _fill_softmax(
            scores[group_bounds[group] : group_bounds[group + 1]],
            probabilities[group_bounds[group] : group_bounds[group + 1]],
        )
    return probabilities


@jit_kernel
def _fill_softmax(scores: Float64Array, probabilities: Float64Array) -> None:
    """Write the softmax of `scores` to `probabilities`, with a floor that keeps logs finite."""
    max_score, total = scores.max(), 0.0
    for index in range(len(scores)):
        probabilities[index] = np.exp(max(scores[index] - max_score, -100))
        total += probabilities[index]
    for index in range(len(scores)):
        probabilities[index] /= total


def fit_conditional_logit(
    features: Float64Array,
    targets: Float64Array,
    group_bounds: Int64Array,
    is_training_group: NDArray[np.bool_],
    initial_weights: Float64Array,
) -> Float64Array:
    """Minimise the cross-entropy under a standard normal prior, by damped Newton iteration.

    Args:
        features: Shape (candidates, features).
        targets: Each candidate's probability of being correct; they sum to 1 in each group.
        group_bounds: The first row of each group, followed by the number of rows.
        is_training_group: Whether each group enters the loss.
        initial_weights: The starting point.

    Returns:
        One weight per feature.
    """
    weights = initial_weights.copy()
    loss, gradient, hessian = _compute_loss_and_derivatives(
        features, targets, group_bounds, is_training_group, weights
    )
    for _ in range(_MAX_ITERATIONS):
        step = np.linalg.solve(hessian, gradient)
        step /= max(1, np.abs(step).max() / _MAX_STEP)
        # A backtracking line search. The fit has converged when the step is below the tolerance.
        while np.abs(step).max() >= _STEP_TOLERANCE:
            trial = _compute_loss_and_derivatives(
                features, targets, group_bounds, is_training_group, weights - step
            )
            if trial[0] < loss:
                break
            step /= 2
        else:
            return weights - step
        weights, (loss, gradient, hessian) = weights - step, trial
    return weights


@jit_kernel
def _compute_loss_and_derivatives(
    features: Float64Array,
    targets: Float64Array,
    group_bounds: Int64Array,
    is_training_group: NDArray[np.bool_],
    weights: Float64Array,
) -> tuple[float, Float64Array, Float64Array]:
    """Return the penalised loss, its gradient and its Hessian, in one pass over the groups.

    A group adds the covariance of its features under its softmax to the Hessian. The indices are
    `np.uint64` because numba then omits the check for negative indices.
    """
    n_features = len(weights)
    loss, gradient, hessian = (weights * weights).sum() / 2, weights.copy(), np.eye(n_features)
    scores, probabilities, mean = (
        np.empty(len(targets)),
        np.empty(len(targets)),
        np.empty(n_features),
    )
    for group in range(len(is_training_group)):
        if not is_training_group[group]:
            continue
        start, end = group_bounds[group], group_bounds[group + 1]
        for row in range(np.uint64(start), np.uint64(end)):
            total = 0.0
            for i in range(np.uint64(n_features)):
                total += features[row, i] * weights[i]
            scores[row] = total
        _fill_softmax(scores[start:end], probabilities[start:end])
        mean[:] = 0
        for row in range(np.uint64(start), np.uint64(end)):
            probability, target = probabilities[row], targets[row]
            if max(probability, target) > _MIN_PROBABILITY:
                loss -= target * np.log(probability)
                for i in range(np.uint64(n_features)):
                    gradient[i] += (probability - target) * features[row, i]
                    mean[i] += probability * features[row, i]
        for row in range(np.uint64(start), np.uint64(end)):
            if probabilities[row] > _MIN_PROBABILITY:
                for i in range(np.uint64(n_features)):
                    weighted_deviation = probabilities[row] * (features[row, i] - mean[i])
                    for j in range(np.uint64(n_features)):
                        hessian[i, j] += weighted_deviation * (features[row, j] - mean[j])
    return loss, gradient, hessian
