"""Sequential backward elimination: drop the features whose removal leaves the best fitness."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annot.classifiers.naive_bayes.bernoulli import BernoulliFolds
from annot.classifiers.naive_bayes.gaussian import GaussianFolds
from annot.classifiers.svm.coordinate_descent import SvmFolds, SvmProblem
from annot.commands import declare_option
from annot.datasets.dataset import Matrix
from annot.errors import InputError
from annot.numeric.arrays import Int64Array
from annot.parallel import Executor, ProgressCallback
from annot.parallel.seeds import create_rng
from annot.selectors.base import (
    DetailTable,
    FeatureIndices,
    Ranking,
    TrainingExamples,
    compute_rank_percentiles,
    sort_features,
)
from annot.selectors.fitness import TIE_STREAM, WrapperAlgorithm
from annot.selectors.sbe.elimination_scores import (
    FITNESS_UNIT,
    EliminationScorer,
    compute_fixed_point_fitness,
)
from annot.selectors.sums_of_squares import compute_sums_of_squares

DEFAULT_SVM_SHARE = 0.1

_MAX_SUBSETS_BY_LEARNER = {"naive-bayes": 2_000_000_000, "svm": 10_000_000}
_STEPS_PER_PARTITION = 128
_SUBSETS_PER_PARTITION = 256


class _EliminationStep(NamedTuple):
    """The features that one step drops.

    Attributes:
        dropped: Their indices.
        fitness: For each, the fixed-point fitness after removing that feature alone.
        is_tied: For each, whether removing a retained feature would give the same fitness.
    """

    dropped: Int64Array
    fitness: Int64Array
    is_tied: NDArray[np.bool_]


class _NaiveBayesState(NamedTuple):
    """The state of the elimination between partitions.

    Attributes:
        remaining: The features not yet dropped.
        log_odds: Each example's fixed-point log odds under those features.
        share: The maximum fraction of them to drop in one step.
    """

    remaining: Int64Array
    log_odds: Int64Array
    share: float


class _SvmPartition(NamedTuple):
    """A batch of subsets to score, each of which is `remaining` without one of `candidates`.

    Attributes:
        problems: The warm-started problem of each fold.
        is_cumulative: Whether each subset also omits the preceding candidates.
    """

    problems: list[SvmProblem]
    remaining: Int64Array
    candidates: Int64Array
    is_cumulative: bool


@dataclass(frozen=True)
class SBE(WrapperAlgorithm):
    """Rank features by backward elimination, dropping first those a classifier needs least.

    A feature's score is the fraction of the other features that were dropped before it.
    """

    example = "acceptors --name acc-sbe"

    share: float | None = declare_option(
        None,
        "Maximum fraction of the remaining features to drop in one step; 0 drops one feature. "
        f"Default: 0, or {DEFAULT_SVM_SHARE} with the SVM.",
        "X",
        bounds=(0, 0.5),
    )

    def rank(
        self, examples: TrainingExamples, seed: int, executor: Executor, progress: ProgressCallback
    ) -> Ranking:
        """Rank in reverse order of elimination; see `SelectionAlgorithm.rank`."""
        n_features = examples.matrix.n_features
        default_share = DEFAULT_SVM_SHARE if self.learner == "svm" else 0
        share = float(default_share if self.share is None else self.share)
        self._check_subset_limit(n_features, share)
        progress(0, n_features)
        validator = self._prepare_cross_validation("sbe", examples, seed)
        features = _sort_by_ascending_correlation(examples.matrix, examples.classes, seed)
        if isinstance(validator, SvmFolds):
            search = _eliminate_with_svm(validator, features, share, executor)
        else:
            assert isinstance(validator, BernoulliFolds | GaussianFolds)
            scorer = EliminationScorer.from_model(validator)
            search = _eliminate_with_naive_bayes(scorer, features, share, executor)
        steps, remaining_counts = [], [n_features]
        for step in search:
            steps.append(step)
            remaining_counts.append(remaining_counts[-1] - len(step.dropped))
            progress(n_features - remaining_counts[-1], n_features)
        dropped, fitness, is_tied = map(np.concatenate, zip(*steps, strict=True))
        order, drop_counts = dropped[::-1].copy(), -np.diff(remaining_counts)
        size, summary = self._choose_size(validator, order, sum(remaining_counts))
        table: DetailTable = {
            "step": np.repeat(np.arange(len(drop_counts)) + 1, drop_counts),
            "feature": FeatureIndices(dropped),
            "n_features": np.repeat(remaining_counts[:-1], drop_counts),
            "fitness": (fitness / FITNESS_UNIT / len(validator.positive_counts)).round(8),
            "tied": is_tied,
        }
        notes = []
        if is_tied.mean() > 0.5:
            notes.append(
                f"{is_tied.mean():.0%} of the removals were ties, so much of this ranking is by "
                "correlation with the class"
            )
        scores = compute_rank_percentiles(order)
        return Ranking(order, size, scores, {"sbe_steps": table}, summary, notes)

    def _check_subset_limit(self, n_features: int, share: float) -> None:
        """Raise `InputError` if the elimination would have to score too many subsets."""
        subset_count = 0
        while n_features:
            subset_count += n_features
            n_features -= _compute_max_drop_count(n_features, share)
        if subset_count > (max_subsets := _MAX_SUBSETS_BY_LEARNER[self.learner]):
            raise InputError(
                f"{subset_count:,} subsets are over the limit of {max_subsets:,} for "
                f"{self.learner}; drop more features in a step with a larger share"
            )


def _sort_by_ascending_correlation(matrix: Matrix, classes: Int64Array, seed: int) -> Int64Array:
    """Order the features so that a tie in fitness drops the one least correlated with the class."""
    between, within = compute_sums_of_squares(matrix, classes)
    r_squared = between / np.maximum(between + within, np.finfo(float).tiny)
    tie_breakers = create_rng(seed, TIE_STREAM).permutation(matrix.n_features)
    return sort_features(matrix, r_squared.round(12), tie_breakers)[::-1].copy()


def _compute_max_drop_count(n_features: int, share: float) -> int:
    return max(int(share * n_features), 1)


def _drop_features(
    remaining: Int64Array,
    fitness: Int64Array,
    share: float,
    score_cumulative_removals: Callable[[Int64Array], Int64Array],
) -> tuple[Int64Array, _EliminationStep]:
    """Perform one elimination step.

    Args:
        remaining: The features before the step. Of tied features, the earlier is dropped.
        fitness: The fitness after removing each of them alone.
        share: The maximum fraction of them to drop.
        score_cumulative_removals: Returns the fitness after removing the first of its features,
            the first two, and so on.

    Returns:
        The features after the step, and the step.
    """
    if (max_count := _compute_max_drop_count(len(remaining), share)) == 1:
        indices = fitness.argmax(0, keepdims=True)
        is_tied = np.array([np.count_nonzero(fitness == fitness[indices]) > 1])
    else:
        order = np.argsort(-fitness, kind="stable")
        # Of two mutually redundant features, only removing both lowers the fitness. So retain a
        # candidate whose cumulative loss exceeds the gap between the median single removal and
        # the one at the 90th percentile of loss.
        losses = -np.diff(score_cumulative_removals(remaining[order[:max_count]]))
        max_loss = fitness[order[len(remaining) // 2]] - fitness[order[len(remaining) * 9 // 10]]
        indices = order[:max_count][np.append(True, losses <= max_loss)]
        is_tied = fitness[indices] == fitness[order[max_count]]
    step = _EliminationStep(remaining[indices], fitness[indices], is_tied)
    return np.delete(remaining, indices), step


def _eliminate_with_naive_bayes(
    scorer: EliminationScorer, features: Int64Array, share: float, executor: Executor
) -> Iterator[_EliminationStep]:
    """Yield the steps. Each is too short to parallelize, so one partition runs several."""
    state = _NaiveBayesState(features, scorer.compute_log_odds(), share)
    while len(state.remaining):
        ((state, steps),) = executor.map(_run_naive_bayes_steps, scorer, [state])
        yield from steps


def _run_naive_bayes_steps(
    scorer: EliminationScorer, state: _NaiveBayesState
) -> tuple[_NaiveBayesState, list[_EliminationStep]]:
    """Run up to `_STEPS_PER_PARTITION` steps from `state`; return the new state and the steps."""
    remaining, log_odds, share = state
    steps: list[_EliminationStep] = []
    while len(remaining) and len(steps) < _STEPS_PER_PARTITION:
        fitness = scorer.score_single_removals(remaining, log_odds)
        score_cumulative_removals = partial(scorer.score_cumulative_removals, log_odds=log_odds)
        remaining, step = _drop_features(remaining, fitness, share, score_cumulative_removals)
        log_odds = log_odds - scorer.sum_terms(step.dropped)
        steps.append(step)
    return _NaiveBayesState(remaining, log_odds, share), steps


def _eliminate_with_svm(
    validator: SvmFolds, remaining: Int64Array, share: float, executor: Executor
) -> Iterator[_EliminationStep]:
    """Yield the steps, warm-starting each candidate's SVM from that of the remaining features."""

    def score_removals(candidates: Int64Array, is_cumulative: bool = True) -> Int64Array:
        partitions = [
            _SvmPartition(
                problems,
                np.setdiff1d(remaining, candidates[: start if is_cumulative else 0]),
                candidates[start : start + _SUBSETS_PER_PARTITION],
                is_cumulative,
            )
            for start in range(0, len(candidates), _SUBSETS_PER_PARTITION)
        ]
        return np.concatenate(list(executor.map(_score_svm_removals, validator, partitions)))

    while len(remaining):
        tasks = [(remaining, fold) for fold in range(len(validator.problems))]
        problems = list(executor.map(_create_warm_start, validator, tasks))
        fitness = score_removals(remaining, is_cumulative=False)
        remaining, step = _drop_features(remaining, fitness, share, score_removals)
        yield step


def _create_warm_start(validator: SvmFolds, task: tuple[Int64Array, int]) -> SvmProblem:
    """Return one fold's problem, initialized with its solution for the remaining features."""
    remaining, fold = task
    is_remaining = np.isin(np.arange(validator.matrix.n_features), remaining)
    return validator.create_warm_start_problem(is_remaining, fold)


def _score_svm_removals(validator: SvmFolds, partition: _SvmPartition) -> Int64Array:
    """Return the fixed-point fitness of each of the partition's subsets."""
    subsets = np.zeros((len(partition.candidates), validator.matrix.n_features), np.bool_)
    subsets[:, partition.remaining] = True
    is_removed = (np.tri if partition.is_cumulative else np.eye)(len(subsets), dtype=np.bool_)
    subsets[:, partition.candidates] = ~is_removed
    counts = validator._replace(problems=partition.problems).count_predicted_positives(subsets)
    return compute_fixed_point_fitness(counts.reshape(len(counts), -1), validator.positive_counts)
