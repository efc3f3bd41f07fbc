"""Multiclass linear SVMs, one for each pair of classes, and their exact leave-one-out errors."""

from typing import NamedTuple

import numpy as np

from annot.classifiers.svm import active_set
from annot.classifiers.svm.active_set import SvmData, SvmState, get_svm_state
from annot.numeric.arrays import Float64Array, Int64Array
from annot.numeric.jit import jit_helper, jit_kernel

MAX_EXAMPLES = 5_000

# A decision value this close to 0 is a tie, which goes to the first class of the pair.
_TIE_TOLERANCE = 1e-9
_MARGIN_TOLERANCE = 1e-6


class OneVsOneSvm(NamedTuple):
    """SVMs with C = 1 that vote on the class. Of classes with equally many votes, the first wins.

    Attributes:
        classes: The class index of each training example.
        pairs: The two classes of each SVM, of shape (pair_count, 2).
        states: The stack of SVMs.
        values: The training values, indexed [feature, example].
    """

    classes: Int64Array
    pairs: Int64Array
    states: SvmState
    values: Float64Array

    @classmethod
    def fit(cls, values: Float64Array, classes: Int64Array) -> "OneVsOneSvm":
        """Train on `values`, indexed [feature, example], with the class indices `classes`."""
        pairs, signs = active_set.encode_class_pairs(classes, int(classes.max()) + 1)
        model = cls(classes, pairs, active_set.allocate_svm_states(signs, len(values)), values)
        _train_all_pairs(model.states, model.create_svm_data(len(values)))
        return model

    def create_svm_data(self, feature_capacity: int) -> SvmData:
        """Return the training values in the solver's layout, for `feature_capacity` features."""
        data = active_set.allocate_svm_data(len(self.classes), feature_capacity)
        data.by_feature[: len(self.values)] = self.values
        data.by_example[:, : len(self.values)] = self.values.T
        return data

    def compute_decision_values(self, values: Float64Array) -> Float64Array:
        """Return decision values indexed [pair, example], for `values` indexed [feature, example].

        A value above 0 is a vote for the pair's second class.
        """
        return self.states.weights @ values + _compute_intercepts(self.states)[:, None]

    def count_leave_one_out_errors(self) -> int:
        """Return how many examples are misclassified by SVMs trained on all the other examples."""
        # Adding a feature of zeros does not change the SVMs.
        zero_feature = np.zeros((1, len(self.classes)))
        return self.find_first_improvement(zero_feature, len(self.classes) + 1)[1]

    def find_first_improvement(self, candidates: Float64Array, error_limit: int) -> tuple[int, int]:
        """Find the first candidate feature whose addition brings the errors below a limit.

        Args:
            candidates: The values of the candidates, indexed [candidate, example].
            error_limit: The number of leave-one-out errors to improve on.

        Returns:
            The candidate's index and its number of errors, or (-1, `error_limit`) if there is none.
        """
        capacity, signs = len(self.values) + 1, self.states.signs
        trials = active_set.allocate_svm_states(signs, capacity)
        refits = active_set.allocate_svm_states(signs[:1], capacity)
        return _find_first_improvement(
            self, self.create_svm_data(capacity), trials, refits, candidates, error_limit
        )


def reduce_dimension(values: Float64Array) -> tuple[Float64Array, Float64Array | None]:
    """Project examples to at most as many dimensions as there are examples, keeping inner products.

    Args:
        values: The examples, indexed [feature, example].

    Returns:
        The projected values and the projection matrix; or `values` and None if there are already
        no more features than examples.
    """
    if len(values) <= values.shape[1]:
        return values, None
    basis, coordinates = np.linalg.qr(values)
    return np.ascontiguousarray(coordinates), basis.T


@jit_kernel
def _train_all_pairs(states: SvmState, data: SvmData) -> None:
    """Add every feature of `data` to each SVM of the stack `states`, and optimize it."""
    for pair in range(len(states.signs)):
        state = get_svm_state(states, pair)
        for _ in range(len(data.by_feature)):
            active_set.add_feature(state, data)
        active_set.optimize_svm(state, data)


@jit_kernel
def _compute_intercepts(states: SvmState) -> Float64Array:
    """Return the midpoint of the optimal intercepts of each SVM of the stack `states`."""
    intercepts = np.empty(len(states.signs))
    for pair in range(len(intercepts)):
        lower, upper = active_set.compute_intercept_range(get_svm_state(states, pair))
        intercepts[pair] = (lower + upper) / 2
    return intercepts


@jit_kernel
def _find_first_improvement(
    model: OneVsOneSvm,
    data: SvmData,
    trials: SvmState,
    refits: SvmState,
    candidates: Float64Array,
    error_limit: int,
) -> tuple[int, int]:
    """Implement `OneVsOneSvm.find_first_improvement`, abandoning a candidate at `error_limit`.

    Args:
        model: The SVMs without any candidate.
        data: The model's values, with capacity for one more feature.
        trials: Scratch space for the SVM of each pair with a candidate added.
        refits: Scratch space for one SVM with an example left out.
        candidates: The values of the candidates, indexed [candidate, example].
        error_limit: The number of leave-one-out errors to improve on.
    """
    pair_count, n_examples = trials.signs.shape
    decisions, intercept_widths = np.empty((pair_count, n_examples)), np.empty(pair_count)
    margins, votes = np.empty(n_examples), np.empty(model.pairs[-1, 1] + 1, np.int64)
    for candidate in range(len(candidates)):
        active_set.set_feature(data, len(model.values), candidates[candidate])
        for pair in range(pair_count):
            trial = get_svm_state(trials, pair)
            active_set.copy_svm_state(get_svm_state(model.states, pair), trial)
            active_set.add_feature(trial, data)
            active_set.optimize_svm(trial, data)
            lower, upper = active_set.compute_intercept_range(trial)
            intercept_widths[pair] = upper - lower
            for example in range(n_examples):
                decisions[pair, example] = trial.outputs[example] + (lower + upper) / 2
        error_count = _count_training_errors(
            model, trials, decisions, intercept_widths, margins, votes
        )
        # Examples with the smallest margins come first: they are the most likely to be errors.
        while error_count < error_limit:
            example = int(margins.argmin())
            if margins[example] == np.inf:
                break
            margins[example] = np.inf
            _refit_without_example(example, data, trials, get_svm_state(refits, 0), decisions)
            error_count += _is_misclassified(model, decisions, example, votes)
        if error_count < error_limit:
            return candidate, error_count
    return -1, error_limit


@jit_helper
def _count_training_errors(
    model: OneVsOneSvm,
    trials: SvmState,
    decisions: Float64Array,
    intercept_widths: Float64Array,
    margins: Float64Array,
    votes: Int64Array,
) -> int:
    """Count the training errors, which are also leave-one-out errors, and fill `margins`.

    `margins` receives the smallest margin of each correctly classified example that needs a refit:
    a support vector, or any example of an SVM whose intercept is not unique. It is infinite for
    the other examples.
    """
    error_count = 0
    for example in range(len(margins)):
        margins[example] = np.inf
        if _is_misclassified(model, decisions, example, votes):
            error_count += 1
            continue
        for pair in range(len(decisions)):
            sign = trials.signs[pair, example]
            margin = sign * decisions[pair, example]
            if sign and (margin < 1 + _MARGIN_TOLERANCE or intercept_widths[pair] > _TIE_TOLERANCE):
                margins[example] = min(margins[example], margin)
    return error_count


@jit_helper
def _refit_without_example(
    example: int, data: SvmData, trials: SvmState, refit: SvmState, decisions: Float64Array
) -> None:
    """Replace `decisions[:, example]` by the values of the `trials` retrained without `example`."""
    for pair in range(len(decisions)):
        if trials.signs[pair, example]:
            active_set.copy_svm_state(get_svm_state(trials, pair), refit)
            active_set.drop_example(refit, data, example)
            active_set.optimize_svm(refit, data)
            lower, upper = active_set.compute_intercept_range(refit)
            decisions[pair, example] = refit.outputs[example] + (lower + upper) / 2


@jit_helper
def _is_misclassified(
    model: OneVsOneSvm, decisions: Float64Array, example: int, votes: Int64Array
) -> bool:
    """Return whether `decisions[:, example]` elect a wrong class. `votes` is scratch space."""
    votes[:] = 0
    for pair in range(len(decisions)):
        votes[model.pairs[pair, np.int64(decisions[pair, example] > _TIE_TOLERANCE)]] += 1
    winner = 0
    for class_index in range(len(votes)):
        winner = class_index if votes[class_index] > votes[winner] else winner
    return winner != model.classes[example]
