"""Linear SVMs on many feature subsets at once, one subset per SIMD lane.

The problem is liblinear's: hinge loss, with the intercept as the weight of a constant feature. So
is the method, dual coordinate descent with shrinking (Hsieh et al. 2008). All lanes visit the
examples in the same order, so each step reads an example once. No floating-point operation is fused
or reordered, so results are identical on every CPU.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annot.classifiers.svm.example_storage import (
    BinaryFeatures,
    BinaryFeaturesBuilder,
    GramMatrices,
    GramMatricesBuilder,
    add_example,
    compute_output,
    compute_outputs,
    prefetch_example,
)
from annot.datasets.bit_matrix import BitMatrix
from annot.datasets.dataset import Matrix
from annot.errors import InputError
from annot.numeric.arrays import Float32Array, Int64Array
from annot.numeric.jit import jit_helper, jit_kernel
from annot.numeric.random import RandomStream, derive_stream, swap_random_item
from annot.numeric.simd import (
    LANE_COUNT,
    abs_diff_f32,
    add_f32,
    allocate_vectors,
    divide_f32,
    load,
    max_f32,
    min_f32,
    multiply_f32,
    pack_greater_f32,
    prefetch,
    splat,
    store,
    subtract_f32,
)

# For real values, the Gram matrices take 128 bytes per pair of examples in each thread.
MAX_SAMPLES = 2_000

_MAX_EPOCHS = 1000
# Shrinking: an example that is at least this far from the margin in every lane, and whose
# multipliers did not change, is skipped until the next epoch over all examples.
_SHRINKING_DISTANCE = 0.3
_STEPS_PER_SNAPSHOT = 128
_PREFETCH_DISTANCE = 2
_MAX_PREFIX_COUNT = 2 * LANE_COUNT


class SvmProblem(NamedTuple):
    """A two-class training problem on some of the examples of a matrix.

    Attributes:
        training_indices: The examples to train on.
        signs: The label of every example of the matrix, as +1 or -1.
        initial_multipliers: The initial dual multiplier of every example of the matrix.
        cost: The penalty C.
        tolerance: The duality gap at which to stop, as a fraction of the sum of the multipliers.
    """

    training_indices: Int64Array
    signs: Float32Array
    initial_multipliers: Float32Array
    cost: float
    tolerance: float

    @classmethod
    def from_labels(
        cls, is_positive: NDArray[np.bool_], training_indices: Int64Array, cost: float
    ) -> "SvmProblem":
        """Create a problem that starts from zero multipliers.

        The tolerance is tighter for fewer examples, since each prediction then matters more and an
        epoch costs less.

        Args:
            is_positive: The label of every example of the matrix.
            training_indices: The examples to train on.
            cost: The penalty C.
        """
        signs = np.where(is_positive, 1, -1).astype(np.float32)
        tolerance = min(max(len(training_indices) / 500_000, 0.001), 0.03)
        return cls(training_indices, signs, np.zeros_like(signs), float(cost), tolerance)


class SvmBatch(NamedTuple):
    """Trained SVMs, one per lane. Training the next batch or problem overwrites their arrays.

    Attributes:
        examples: The examples, with the SVMs' state.
        multipliers: The dual multipliers, indexed [example, lane].
        subset_count: The number of lanes in use. The others repeat them.
    """

    examples: BinaryFeatures | GramMatrices
    multipliers: Float32Array
    subset_count: int

    def compute_decision_values(self, example_indices: Int64Array) -> Float32Array:
        """Return the decision values of `example_indices`, indexed [subset, example].

        A value above 0 predicts the positive class.
        """
        return compute_outputs(self.examples, example_indices).T[: self.subset_count]


def get_default_cost(matrix: Matrix, classes: Int64Array) -> float:
    """Return the default C for `matrix`, whose examples have the class indices `classes`.

    It is 1 for real values. For binary features it is the value of Saeys et al., raised if
    necessary so that the rarest class can outweigh the penalty on the intercept.
    """
    if not isinstance(matrix, BitMatrix):
        return 1.0
    return max(0.05 if matrix.n_features <= 1000 else 0.005, 2.5 / np.bincount(classes).min())


def train_svm_batches(
    matrix: Matrix, subsets: NDArray[np.bool_], problems: Sequence[SvmProblem]
) -> Iterator[tuple[int, SvmBatch]]:
    """Train an SVM for each feature subset and problem, LANE_COUNT subsets at a time.

    Args:
        matrix: The examples.
        subsets: Feature masks, of shape (subset_count, n_features).
        problems: The problems to solve with each subset.

    Yields:
        For each batch of subsets in turn, each problem's index and SVMs. Use the SVMs before
        advancing the iterator.

    Raises:
        InputError: A real-valued `matrix` has more than MAX_SAMPLES examples.
    """
    builder: BinaryFeaturesBuilder | GramMatricesBuilder
    if isinstance(matrix, BitMatrix):
        builder = BinaryFeaturesBuilder(matrix, np.flatnonzero(subsets.any(axis=0)))
    elif matrix.n_examples > MAX_SAMPLES:
        raise InputError(
            f"{matrix.n_examples:,} samples are over the limit of {MAX_SAMPLES:,} for the learner "
            "svm; use naive-bayes"
        )
    else:
        builder = GramMatricesBuilder(matrix.values, 2 * subsets.sum(axis=0) > len(subsets))
    multipliers = allocate_vectors(matrix.n_examples, np.float32)
    for start in range(0, len(subsets), LANE_COUNT):
        batch = subsets[start : start + LANE_COUNT]
        examples, squared_norms = builder.build_batch(batch[np.arange(LANE_COUNT) % len(batch)])
        mean_state = allocate_vectors(len(examples.state), np.float32)
        for problem_index, problem in enumerate(problems):
            _solve_dual(examples, problem, squared_norms, multipliers, mean_state)
            yield problem_index, SvmBatch(examples, multipliers, len(batch))


class SvmFolds(NamedTuple):
    """The cross-validation of linear SVMs, which are trained anew for each feature subset.

    Attributes:
        matrix: The examples.
        problems: For each fold, the problem of training on the other folds.
        held_out_indices: For each fold, its negative examples and its positive examples.
    """

    matrix: Matrix
    problems: list[SvmProblem]
    held_out_indices: list[tuple[Int64Array, Int64Array]]

    @classmethod
    def from_matrix(
        cls, matrix: Matrix, is_positive: NDArray[np.bool_], folds: Int64Array, cost: float
    ) -> "SvmFolds":
        """Set up the training problem of each fold.

        Args:
            matrix: The examples.
            is_positive: The label of each example.
            folds: The fold index of each example.
            cost: The penalty C.
        """
        fold_masks = folds == np.arange(folds.max() + 1)[:, None]
        problems = [
            SvmProblem.from_labels(is_positive, np.flatnonzero(~in_fold), cost)
            for in_fold in fold_masks
        ]
        held_out_indices = [
            (np.flatnonzero(in_fold & ~is_positive), np.flatnonzero(in_fold & is_positive))
            for in_fold in fold_masks
        ]
        return cls(matrix, problems, held_out_indices)

    @property
    def positive_counts(self) -> Int64Array:
        """The number of positive examples in each fold."""
        return np.array([len(positives) for _, positives in self.held_out_indices])

    def count_predicted_positives(self, subsets: NDArray[np.bool_]) -> Int64Array:
        """Count the held-out examples that each feature subset predicts to be positive.

        Args:
            subsets: Feature masks, of shape (subset_count, n_features).

        Returns:
            Counts indexed [subset, fold, true label].
        """
        fold_counts: list[list[Int64Array]] = [[] for _ in self.problems]
        for fold, batch in train_svm_batches(self.matrix, subsets, self.problems):
            class_counts = [
                (batch.compute_decision_values(indices) > 0).sum(axis=1)
                for indices in self.held_out_indices[fold]
            ]
            fold_counts[fold].append(np.column_stack(class_counts))
        return np.stack([np.concatenate(batches) for batches in fold_counts], axis=1)

    def count_predicted_positives_by_prefix(
        self, ranking: Int64Array
    ) -> tuple[Int64Array, Int64Array]:
        """Return log-spaced prefix lengths of `ranking`, and their `count_predicted_positives`."""
        prefix_count = min(_MAX_PREFIX_COUNT, len(ranking))
        log_spaced = len(ranking) ** np.linspace(0, 1, prefix_count)
        lengths = np.maximum(np.rint(log_spaced).astype(np.int64), np.arange(prefix_count) + 1)
        return lengths, self.count_predicted_positives(np.argsort(ranking) < lengths[:, None])

    def create_warm_start_problem(self, subset: NDArray[np.bool_], fold: int) -> SvmProblem:
        """Return the problem of `fold`, with a tighter tolerance and the solution for `subset`.

        It is for subsets that differ little from `subset`. Starting from one solution, they share
        the solver's error, so that the error does not hide the differences between them.
        """
        problem = self.problems[fold]._replace(tolerance=self.problems[fold].tolerance / 10)
        ((_, batch),) = train_svm_batches(self.matrix, subset[None], [problem])
        return problem._replace(initial_multipliers=batch.multipliers[:, 0].copy())


@jit_kernel
def _solve_dual(
    examples: BinaryFeatures | GramMatrices,
    problem: SvmProblem,
    squared_norms: Float32Array,
    multipliers: Float32Array,
    mean_state: Float32Array,
) -> None:
    """Run epochs of coordinate descent until the duality gap is within tolerance in every lane.

    Args:
        examples: Their `state` receives its mean over the last epoch. Each step shifts all outputs
            slightly, and averaging removes that noise from the decision threshold.
        problem: The problem to solve.
        squared_norms: The squared norms of the examples, indexed [example, lane].
        multipliers: Receives the dual multipliers, indexed [example, lane].
        mean_state: Scratch space with the shape of `examples.state`.
    """
    indices, state = problem.training_indices.copy(), examples.state
    _fill_with_zeros(state)
    for example in range(len(multipliers)):
        multiplier = problem.initial_multipliers[example]
        store(multipliers, example, splat(multiplier))
        if multiplier:
            add_example(examples, example, splat(multiplier * problem.signs[example]))
    active_count, max_gap = len(indices), splat(0.0)
    for epoch in range(_MAX_EPOCHS):
        active, stream = indices[:active_count], derive_stream(RandomStream(0), epoch)
        for index in range(active_count):
            swap_random_item(stream, active, index)
        active_count, duality_gap, multiplier_sum = _run_epoch(
            examples, problem, active, squared_norms, multipliers, mean_state
        )
        is_full_epoch = len(active) == len(indices)
        if is_full_epoch:
            max_gap = multiply_f32(multiplier_sum, splat(problem.tolerance))
        is_converged = not pack_greater_f32(duality_gap, max_gap)
        if is_converged and is_full_epoch:
            break
        # Undo the shrinking periodically too: skipped examples may be what prevents convergence.
        if is_converged or not active_count or epoch % 50 == 48:
            active_count = len(indices)
    for row in range(len(state)):
        store(state, row, load(mean_state, row))


@jit_helper
def _run_epoch(
    examples: BinaryFeatures | GramMatrices,
    problem: SvmProblem,
    active: Int64Array,
    squared_norms: Float32Array,
    multipliers: Float32Array,
    mean_state: Float32Array,
) -> tuple:
    """Update the multipliers of each `active` example, and average the state into `mean_state`.

    Returns:
        The number of examples that stay active, which are moved to the start of `active`; the
        duality gap, estimated from each example's output when it was visited; and the sum of the
        multipliers. The last two are vectors.
    """
    zero, cost = splat(0.0), splat(problem.cost)
    active_count = 0
    hinge_sum, weighted_slack_sum, multiplier_sum, max_multiplier = zero, zero, zero, zero
    snapshot_weight = splat(1 / -(-len(active) // _STEPS_PER_SNAPSHOT))
    _fill_with_zeros(mean_state)
    for index in range(len(active)):
        example, upcoming = active[index], active[min(index + _PREFETCH_DISTANCE, len(active) - 1)]
        prefetch_example(examples, upcoming)
        for lane in (0, LANE_COUNT // 2, LANE_COUNT - 1):
            prefetch(multipliers, upcoming * LANE_COUNT + lane)
            prefetch(squared_norms, upcoming * LANE_COUNT + lane)
        sign, previous = splat(problem.signs[example]), load(multipliers, example)
        slack = subtract_f32(splat(1.0), multiply_f32(sign, compute_output(examples, example)))
        unclipped = add_f32(previous, divide_f32(slack, load(squared_norms, example)))
        updated = min_f32(max_f32(unclipped, zero), cost)
        hinge_sum = add_f32(hinge_sum, max_f32(slack, zero))
        weighted_slack_sum = add_f32(weighted_slack_sum, multiply_f32(previous, slack))
        multiplier_sum = add_f32(multiplier_sum, updated)
        max_multiplier = max_f32(max_multiplier, updated)
        has_changed = pack_greater_f32(abs_diff_f32(updated, previous), zero)
        if has_changed:
            store(multipliers, example, updated)
            add_example(examples, example, multiply_f32(sign, subtract_f32(updated, previous)))
        if has_changed or pack_greater_f32(splat(_SHRINKING_DISTANCE), abs_diff_f32(slack, zero)):
            active[active_count], active[index] = example, active[active_count]
            active_count += 1
        if (len(active) - 1 - index) % _STEPS_PER_SNAPSHOT == 0:
            for row in range(len(mean_state)):
                snapshot = multiply_f32(snapshot_weight, load(examples.state, row))
                store(mean_state, row, add_f32(load(mean_state, row), snapshot))
    # A cost far above every multiplier can be lowered without changing the solution.
    effective_cost = min_f32(cost, add_f32(max_multiplier, max_multiplier))
    duality_gap = subtract_f32(multiply_f32(effective_cost, hinge_sum), weighted_slack_sum)
    return active_count, duality_gap, multiplier_sum


@jit_helper
def _fill_with_zeros(vectors: Float32Array) -> None:
    for row in range(len(vectors)):
        store(vectors, row, splat(0.0))
