"""A linear SVM with C = 1 and an intercept, solved exactly by a dual active-set method.

The free examples, whose multipliers are not fixed at a bound, lie on the margin. They are affinely
independent, so there is at most one more of them than there are features. After a feature is added
or an example is dropped, a few exchanges of free examples reach the new optimum, which is what
makes the wrapper selectors fast.
"""

from typing import NamedTuple

import numpy as np

from annot.numeric import cholesky
from annot.numeric.arrays import Float64Array, Int64Array
from annot.numeric.cholesky import add_scaled, dot
from annot.numeric.jit import jit_helper, jit_inline, jit_macro

# Margin violations up to this size are ignored.
_TOLERANCE = 1e-7
_EPSILON = 1e-11
_MAX_ITERATIONS_PER_EXAMPLE = 200

# The layout of `SvmState.active_set`.
_FEATURE_COUNT, _FREE_COUNT, _FIRST_FREE = range(3)


class SvmData(NamedTuple):
    """The training values in both memory layouts, with capacity for more features.

    Attributes:
        by_example: The values, of shape (n_examples, feature_capacity).
        by_feature: Their transpose.
        scratch: Work vectors for the solver.
    """

    by_example: Float64Array
    by_feature: Float64Array
    scratch: Float64Array


class SvmState(NamedTuple):
    """The solver's state for one SVM, or for a stack of SVMs if each array has a leading axis.

    Attributes:
        signs: Each example's label as +1 or -1, or 0 if this SVM does not train on it.
        multipliers: The dual multipliers times the signs. They sum to 0.
        weights: The primal weight of each feature.
        outputs: For each example, the dot product of its values and `weights`, without intercept.
        active_set: The number of features, the number of free examples, and then the indices of
            the free examples. The counts are array elements so that kernels can update them.
        cholesky_factor: The factor of the free examples' Gram matrix with 1 added to each entry.
    """

    signs: Float64Array
    multipliers: Float64Array
    weights: Float64Array
    outputs: Float64Array
    active_set: Int64Array
    cholesky_factor: Float64Array


def allocate_svm_data(n_examples: int, feature_capacity: int) -> SvmData:
    """Return zero-filled data for `n_examples` examples and up to `feature_capacity` features."""
    scratch = np.zeros((4, max(n_examples, feature_capacity + 1)))
    return SvmData(
        np.zeros((n_examples, feature_capacity)), np.zeros((feature_capacity, n_examples)), scratch
    )


def allocate_svm_states(signs: Float64Array, feature_capacity: int) -> SvmState:
    """Return a stack of SVMs that have no features yet.

    Args:
        signs: The labels, of shape (svm_count, n_examples): +1, -1, or 0 to exclude an example.
        feature_capacity: The maximum number of features that can be added.
    """
    svm_count, n_examples = signs.shape
    max_free_count = min(feature_capacity + 1, n_examples)
    active_set = np.zeros((svm_count, _FIRST_FREE + max_free_count), np.int64)
    active_set[:, _FREE_COUNT], active_set[:, _FIRST_FREE] = 1, np.abs(signs).argmax(axis=1)
    factor = np.zeros((svm_count, max_free_count, max_free_count))
    factor[:, 0, 0] = 1
    multipliers, outputs = np.zeros((2, svm_count, n_examples))
    weights = np.zeros((svm_count, feature_capacity))
    return SvmState(signs.astype(np.float64), multipliers, weights, outputs, active_set, factor)


def encode_class_pairs(classes: Int64Array, n_classes: int) -> tuple[Int64Array, Float64Array]:
    """Return all pairs of `n_classes` classes, and for each pair the signs of the examples.

    A sign is -1 where `classes` is the pair's first class, +1 where it is the second, and else 0.
    """
    pairs = np.column_stack(np.triu_indices(n_classes, 1))
    return pairs, (classes == pairs[:, 1:]).astype(np.float64) - (classes == pairs[:, :1])


@jit_macro
def get_svm_state(stack: SvmState, index: int) -> SvmState:
    """Return a view of the SVM at `index` of `stack`."""
    return SvmState(
        stack.signs[index],
        stack.multipliers[index],
        stack.weights[index],
        stack.outputs[index],
        stack.active_set[index],
        stack.cholesky_factor[index],
    )


@jit_helper
def copy_svm_state(source: SvmState, target: SvmState) -> None:
    """Copy `source` to `target`, except for the outputs, which `optimize_svm` recomputes."""
    for example in range(len(source.signs)):
        target.signs[example] = source.signs[example]
        target.multipliers[example] = source.multipliers[example]
    for feature in range(source.active_set[_FEATURE_COUNT]):
        target.weights[feature] = source.weights[feature]
    for index in range(_FIRST_FREE + source.active_set[_FREE_COUNT]):
        target.active_set[index] = source.active_set[index]
    for row in range(source.active_set[_FREE_COUNT]):
        for column in range(np.uint64(row), np.uint64(source.active_set[_FREE_COUNT])):
            target.cholesky_factor[row, column] = source.cholesky_factor[row, column]


@jit_helper
def set_feature(data: SvmData, feature: int, values: Float64Array) -> None:
    """Write `values`, one per example, to the column `feature` of `data` in both layouts."""
    for example in range(len(values)):
        data.by_example[example, feature] = data.by_feature[feature, example] = values[example]


@jit_helper
def add_feature(state: SvmState, data: SvmData) -> None:
    """Add the next feature of `data` to `state`. Call `optimize_svm` after the last addition."""
    feature, free_count = state.active_set[_FEATURE_COUNT], state.active_set[_FREE_COUNT]
    values, free_values = data.by_feature[feature], data.scratch[0]
    state.weights[feature] = dot(state.multipliers, values, 0, len(values))
    for index in range(free_count):
        free_values[index] = values[state.active_set[_FIRST_FREE + index]]
    cholesky.update_rank_one(state.cholesky_factor, 0, free_count, free_values)
    state.active_set[_FEATURE_COUNT] += 1


@jit_helper
def drop_example(state: SvmState, data: SvmData, example: int) -> None:
    """Remove `example` of `data` from the training set of `state`. Call `optimize_svm` next."""
    for index in range(state.active_set[_FREE_COUNT]):
        if state.active_set[_FIRST_FREE + index] == example:
            _remove_from_free_set(state, index)
            break
    direction, state.signs[example] = -state.signs[example], 0.0
    while True:
        if not state.active_set[_FREE_COUNT]:
            _free_best_partner(state, data, direction)
        distance_to_zero = abs(state.multipliers[example])
        if _move_multiplier(state, data, example, direction, distance_to_zero, np.inf):
            return


@jit_helper
def optimize_svm(state: SvmState, data: SvmData) -> None:
    """Bring `state` to the optimum for `data`, and update its `outputs`.

    Each iteration moves the multiplier of the example that most violates the optimality conditions.

    Raises:
        ArithmeticError: The iteration limit was reached.
    """
    signs, outputs = state.signs, state.outputs
    _restore_margin(state, data)
    for _ in range(_MAX_ITERATIONS_PER_EXAMPLE * len(signs)):
        outputs[:] = 0
        for feature in range(state.active_set[_FEATURE_COUNT]):
            add_scaled(outputs, state.weights[feature], data.by_feature[feature], 0, len(signs))
        intercept = signs[state.active_set[_FIRST_FREE]] - outputs[state.active_set[_FIRST_FREE]]
        max_violation, violator = _TOLERANCE, -1
        for example in range(len(signs)):
            residual = signs[example] - outputs[example] - intercept
            can_move = _get_distance_to_bound(state, example, residual) > 0
            violation = abs(residual) if can_move else 0.0
            if violation > max_violation:
                max_violation, violator = violation, example
        if violator < 0:
            return
        if _is_free(state, violator):  # Rounding errors have moved it off the margin.
            _restore_margin(state, data)
        else:
            direction = 1.0 if signs[violator] - outputs[violator] > intercept else -1.0
            max_step = _get_distance_to_bound(state, violator, direction)
            _move_multiplier(state, data, violator, direction, max_step, max_violation)
    raise ArithmeticError("the SVM did not converge")


@jit_helper
def compute_intercept_range(state: SvmState) -> tuple[float, float]:
    """Return the bounds of the optimal intercepts of `state`. libsvm uses their midpoint."""
    lower, upper = -np.inf, np.inf
    for example in range(len(state.signs)):
        margin_intercept = state.signs[example] - state.outputs[example]
        if _get_distance_to_bound(state, example, 1.0) > _EPSILON:
            lower = max(lower, margin_intercept)
        if _get_distance_to_bound(state, example, -1.0) > _EPSILON:
            upper = min(upper, margin_intercept)
    # If only one class remains, only one bound is finite.
    return (upper if lower == -np.inf else lower), (lower if upper == np.inf else upper)


@jit_inline
def _get_distance_to_bound(state: SvmState, example: int, direction: float) -> float:
    """Return how far the example's multiplier can increase if `direction` > 0, or else decrease."""
    sign, multiplier = state.signs[example], state.multipliers[example]
    return max(sign, 0.0) - multiplier if direction > 0 else multiplier - min(sign, 0.0)


@jit_inline
def _is_free(state: SvmState, example: int) -> bool:
    is_free = False
    for index in range(state.active_set[_FREE_COUNT]):
        is_free |= state.active_set[_FIRST_FREE + index] == example
    return is_free


@jit_helper
def _remove_from_free_set(state: SvmState, free_index: int) -> None:
    """Remove the entry at `free_index` from the list of free examples and from their factor."""
    cholesky.delete_row_and_column(state.cholesky_factor, state.active_set[_FREE_COUNT], free_index)
    state.active_set[_FREE_COUNT] -= 1
    for index in range(free_index, state.active_set[_FREE_COUNT]):
        state.active_set[_FIRST_FREE + index] = state.active_set[_FIRST_FREE + 1 + index]


@jit_helper
def _reset_free_set(state: SvmState, data: SvmData, example: int) -> None:
    """Make `example` the only free example."""
    values = data.by_example[example]
    state.active_set[_FREE_COUNT], state.active_set[_FIRST_FREE] = 1, example
    squared_norm = dot(values, values, 0, state.active_set[_FEATURE_COUNT])
    state.cholesky_factor[0, 0] = (1 + squared_norm) ** 0.5


@jit_helper
def _free_best_partner(state: SvmState, data: SvmData, direction: float) -> None:
    """Free the example that improves the objective most by offsetting a move in `direction`."""
    best_gain, partner = -np.inf, 0
    for example in range(len(state.signs)):
        output = dot(state.weights, data.by_example[example], 0, state.active_set[_FEATURE_COUNT])
        gain = direction * (output - state.signs[example])
        if (
            state.signs[example]
            and _get_distance_to_bound(state, example, -direction) > 0
            and gain > best_gain
        ):
            best_gain, partner = gain, example
    _reset_free_set(state, data, partner)


@jit_helper
def _solve_with_sum_constraint(state: SvmState, data: SvmData, total: float) -> None:
    """Solve Gx + c = b for x and a constant c, subject to sum(x) = `total`.

    G is the Gram matrix of the free examples. `data.scratch[0]` holds b on entry, and the result of
    its forward substitution on return. `data.scratch[1]` receives x.
    """
    free_count, right_side, solution = (
        state.active_set[_FREE_COUNT],
        data.scratch[0],
        data.scratch[1],
    )
    solution[:free_count] = 1
    cholesky.solve_upper_transposed(state.cholesky_factor, free_count, right_side, solution)
    unconstrained_sum = dot(right_side, solution, 0, free_count)
    shift = (total - unconstrained_sum) / dot(solution, solution, 0, free_count)
    for index in range(free_count):
        solution[index] = right_side[index] + shift * solution[index]
    cholesky.solve_upper(state.cholesky_factor, free_count, solution)
    if free_count == 1:
        solution[0] = total


@jit_helper
def _step_free_multipliers(
    state: SvmState, rates: Float64Array, scale: float, max_step: float
) -> tuple[float, int]:
    """Move the free multipliers along `scale * rates`, by `max_step` or until one reaches a bound.

    Returns:
        The step length, and the free index of the multiplier that reached a bound, or -1.
    """
    step, blocking_index = max_step, -1
    for index in range(state.active_set[_FREE_COUNT]):
        rate = scale * rates[index]
        distance = _get_distance_to_bound(state, state.active_set[_FIRST_FREE + index], rate)
        if abs(rate) > _EPSILON and distance < step * abs(rate):
            step, blocking_index = distance / abs(rate), index
    for index in range(state.active_set[_FREE_COUNT]):
        example, rate = state.active_set[_FIRST_FREE + index], scale * rates[index]
        sign = state.signs[example]
        # The blocking multiplier overshoots, so that clipping puts it exactly on its bound.
        unclipped = state.multipliers[example] + (
            2 * np.sign(rate) if index == blocking_index else step * rate
        )
        state.multipliers[example] = min(max(unclipped, min(sign, 0.0)), max(sign, 0.0))
    return step, blocking_index


@jit_helper
def _restore_margin(state: SvmState, data: SvmData) -> None:
    """Take Newton steps until every free example is on the margin or has reached a bound."""
    n_features, residuals, rates = (
        state.active_set[_FEATURE_COUNT],
        data.scratch[0],
        data.scratch[1],
    )
    while True:
        for index in range(state.active_set[_FREE_COUNT]):
            example = state.active_set[_FIRST_FREE + index]
            output = dot(state.weights, data.by_example[example], 0, n_features)
            residuals[index] = state.signs[example] - output
        _solve_with_sum_constraint(state, data, 0.0)
        step, blocking_index = _step_free_multipliers(state, rates, 1.0, 1.0)
        for index in range(state.active_set[_FREE_COUNT]):
            values = data.by_example[state.active_set[_FIRST_FREE + index]]
            add_scaled(state.weights, step * rates[index], values, 0, n_features)
        if blocking_index < 0:
            return
        _remove_from_free_set(state, blocking_index)


@jit_helper
def _move_multiplier(
    state: SvmState,
    data: SvmData,
    example: int,
    direction: float,
    max_step: float,
    violation: float,
) -> bool:
    """Move the multiplier of a non-free example, while the free examples stay on the margin.

    The move ends when the multiplier reaches its bound, or when the example reaches the margin and
    becomes free.

    Args:
        state: The SVM.
        data: Its training values.
        example: The example whose multiplier moves.
        direction: +1 or -1.
        max_step: The distance from the multiplier to its bound.
        violation: The distance from the example's output to the margin. If it is infinite, the
            margin is never reached, and the move may end with no free example.

    Returns:
        False if the free set became empty during the move, and otherwise True.
    """
    n_features, values = state.active_set[_FEATURE_COUNT], data.by_example[example]
    products, coefficients, orthogonal = data.scratch[0], data.scratch[1], data.scratch[2]
    bound = np.rint(state.multipliers[example] + direction * max_step)
    while state.active_set[_FREE_COUNT]:
        free_count = state.active_set[_FREE_COUNT]
        for index in range(free_count):
            free_values = data.by_example[state.active_set[_FIRST_FREE + index]]
            products[index] = 1 + dot(values, free_values, 0, n_features)
        # Project the example onto the affine hull of the free examples, and keep the remainder.
        _solve_with_sum_constraint(state, data, 1.0)
        for feature in range(n_features):
            orthogonal[feature] = values[feature]
        for index in range(free_count):
            free_values = data.by_example[state.active_set[_FIRST_FREE + index]]
            add_scaled(orthogonal, -coefficients[index], free_values, 0, n_features)
        curvature = dot(orthogonal, orthogonal, 0, n_features) if free_count <= n_features else 0.0
        reaches_margin = curvature > _EPSILON and violation < max_step * curvature
        step, blocking_index = _step_free_multipliers(
            state, coefficients, -direction, violation / curvature if reaches_margin else max_step
        )
        state.multipliers[example] += direction * step
        add_scaled(state.weights, direction * step, orthogonal, 0, n_features)
        max_step, violation = max_step - step, violation - step * curvature
        if blocking_index >= 0:
            _remove_from_free_set(state, blocking_index)
        elif reaches_margin:
            # After forward substitution, `products` is the example's column of the factor.
            for index in range(free_count):
                state.cholesky_factor[index, free_count] = products[index]
            pivot = 1 + dot(values, values, 0, n_features) - dot(products, products, 0, free_count)
            state.cholesky_factor[free_count, free_count] = max(pivot, _EPSILON * _EPSILON) ** 0.5
            state.active_set[_FREE_COUNT] = free_count + 1
            state.active_set[_FIRST_FREE + free_count] = example
            return True
        if (blocking_index < 0 or max_step < _EPSILON) and (
            state.active_set[_FREE_COUNT] or violation == np.inf
        ):
            state.multipliers[example] = bound
            return state.active_set[_FREE_COUNT] > 0
    if violation < np.inf:
        _reset_free_set(state, data, example)
    return False
