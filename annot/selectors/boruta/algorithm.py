"""All-relevant selection by Boruta (Kursa and Rudnicki 2010), following the authors' R package.

Each round trains a random forest on the features that are not yet rejected and on their shadows,
which are shuffled copies. A feature scores a hit when its importance exceeds every shadow's.
Binomial tests on the hit counts confirm or reject features.
"""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annot.classifiers.forest import RandomForest, compute_z_scores
from annot.commands import Summary, declare_option
from annot.datasets.bit_matrix import BitMatrix
from annot.errors import UsageError, require_fraction
from annot.numeric.arrays import Float64Array, Int64Array
from annot.parallel import Executor, ProgressCallback
from annot.parallel.seeds import create_rng
from annot.selectors.base import (
    DetailTable,
    FeatureIndices,
    Ranking,
    SelectionAlgorithm,
    TrainingExamples,
    declare_size,
    sort_features,
)

DECISIONS = ("rejected", "tentative", "confirmed")
REJECTED, TENTATIVE, CONFIRMED = range(3)

_MIN_SHADOW_COUNT = 5
# Each partition generates its round's shadows, which takes as long as a few dozen trees.
_MIN_TREES_PER_PARTITION = 50


@dataclass(frozen=True, kw_only=True)
class BorutaSummary(Summary):
    """The number of features with each decision, and the number of rounds that were run."""

    rejected: int
    tentative: int
    confirmed: int
    rounds: int


class _ForestPartition(NamedTuple):
    """A range of the trees of one round's forest."""

    features: Int64Array
    seed: int
    round_number: int
    trees: range


class _RoundResult(NamedTuple):
    """The importances of one round's features, in the order of `features`, and of its shadows."""

    features: Int64Array
    importances: Float64Array
    shadow_importances: Float64Array

    @property
    def is_hit(self) -> NDArray[np.bool_]:
        return self.importances > self.shadow_importances.max()


@dataclass(frozen=True)
class Boruta(SelectionAlgorithm):
    """Confirm every feature that is more important to a random forest than shuffled copies are.

    A feature's score is its median importance over the rounds.
    """

    example = "aptamers --name motifs --features kmers:3-5"

    size: int | None = declare_size("Number of features to select. Default: the confirmed ones.")
    trees: int = declare_option(500, "Number of trees in each round's forest.", bounds=(2, 100_000))
    rounds: int = declare_option(
        99, "Maximum number of rounds, at least 10; R's maxRuns minus one.", bounds=(10, 10_000)
    )
    p_value: float = declare_option(0.01, "Significance level, before Bonferroni correction.", "P")
    rough_fix: bool = declare_option(
        False,
        "Decide each feature that remains tentative by comparing its median importance with that "
        "of the best shadow.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require_fraction("p-value", self.p_value)
        if self.p_value >= 0.5:
            raise UsageError(f"p-value must be below 0.5, not {self.p_value}")

    def rank(
        self, examples: TrainingExamples, seed: int, executor: Executor, progress: ProgressCallback
    ) -> Ranking:
        """Rank by decision, then by median importance; see `SelectionAlgorithm.rank`."""
        matrix, n_features = examples.matrix, examples.matrix.n_features
        size = self.resolve_feature_count(0, matrix)
        forest = RandomForest.from_matrix(matrix, examples.classes)
        canonical_order = _sort_by_content_hash(examples)
        critical_counts = compute_critical_hit_counts(self.rounds, self.p_value / n_features)
        decisions, hits = np.full(n_features, TENTATIVE), np.zeros(n_features, np.int64)
        decision_rounds = np.zeros(n_features, np.int64)
        history: list[_RoundResult] = []
        undecided = np.arange(n_features)
        progress(0, self.rounds)
        while len(undecided) and len(history) < self.rounds:
            features = canonical_order[decisions[canonical_order] != REJECTED]
            # Rounds use the same features until one can be rejected, so they can run in parallel.
            next_round = len(history) + 1
            earliest_rejection = np.searchsorted(critical_counts, hits[undecided].min(), "right")
            last_round = min(max(earliest_rejection, next_round), self.rounds)
            round_numbers = range(next_round, last_round + 1)
            for result in self._run_rounds(forest, features, round_numbers, seed, executor):
                history.append(result)
                hits[features] += result.is_hit
                round_count, undecided_hits = len(history), hits[undecided]
                is_confirmed = round_count - undecided_hits < critical_counts[round_count]
                is_rejected = undecided_hits < critical_counts[round_count]
                decision_changes = is_confirmed.astype(int) - is_rejected
                decisions[undecided] += decision_changes
                decision_rounds[undecided] = round_count
                undecided = undecided[decision_changes == 0]
                progress(round_count, self.rounds)
                if not len(undecided):
                    break
        progress(1, 1)
        scores, test_decisions = _compute_median_importances(history, n_features), decisions.copy()
        if self.rough_fix:
            threshold = np.median([result.shadow_importances.max() for result in history])
            decisions[undecided] = np.where(scores[undecided] > threshold, CONFIRMED, REJECTED)
        tie_breakers = -np.argsort(canonical_order)
        order = sort_features(matrix, decisions, test_decisions, scores, tie_breakers)
        tables = _build_history_tables(history)
        tables["boruta_decisions"] = {
            "feature": FeatureIndices(order),
            "decision": np.array(DECISIONS)[decisions[order]],
            "hits": hits[order],
            "rounds": np.where(test_decisions == REJECTED, decision_rounds, len(history))[order],
            "rough_fixed": (decisions != test_decisions)[order],
        }
        rejected, tentative, confirmed = np.bincount(decisions, minlength=3).tolist()
        summary = BorutaSummary(
            rejected=rejected, tentative=tentative, confirmed=confirmed, rounds=len(history)
        )
        return Ranking(order, size or confirmed, scores, tables, summary, [_format_note(summary)])

    def _run_rounds(
        self,
        forest: RandomForest,
        features: Int64Array,
        round_numbers: range,
        seed: int,
        executor: Executor,
    ) -> Iterator[_RoundResult]:
        """Yield the result of each round, splitting forests only enough to occupy all workers.

        The losses are integers, so their sums do not depend on the split.
        """
        partitions_per_round = executor.jobs // math.gcd(executor.jobs, len(round_numbers))
        if len(round_numbers) >= 8 * executor.jobs:
            partitions_per_round = 1
        partitions_per_round = max(
            1, min(partitions_per_round, self.trees // _MIN_TREES_PER_PARTITION)
        )
        tree_bounds = [
            self.trees * index // partitions_per_round for index in range(partitions_per_round + 1)
        ]
        partitions = [
            _ForestPartition(features, seed, round_number, range(start, end))
            for round_number in round_numbers
            for start, end in pairwise(tree_bounds)
        ]
        partition_losses = executor.map(_sum_partition_losses, forest, partitions)
        for _ in round_numbers:
            losses = np.add.reduce(list(islice(partition_losses, partitions_per_round)))
            importances = compute_z_scores(losses, self.trees)
            yield _RoundResult(features, importances[: len(features)], importances[len(features) :])


def _sum_partition_losses(forest: RandomForest, partition: _ForestPartition) -> Int64Array:
    """Grow the partition's trees, and sum the permutation losses of features and shadows."""
    shadow_count = len(partition.features)
    while shadow_count < _MIN_SHADOW_COUNT:
        shadow_count *= 2
    rng = create_rng(partition.seed, partition.round_number)
    return forest.sum_permutation_losses(partition.features, shadow_count, rng, partition.trees)


def compute_critical_hit_counts(round_count: int, significance_level: float) -> Int64Array:
    """Return the critical value of the one-sided binomial test after each number of rounds.

    Args:
        round_count: The maximum number of rounds.
        significance_level: The level of one test.

    Returns:
        For n from 0 to `round_count`, the smallest h with P(Binomial(n, 1/2) <= h) at least
        `significance_level`. Fewer than h hits reject a feature; fewer than h misses confirm it.
    """
    critical_counts, probabilities = [0], np.ones(1)
    for _ in range(round_count):
        probabilities = (np.append(probabilities, 0) + np.append(0, probabilities)) / 2
        critical_counts.append(int(np.searchsorted(probabilities.cumsum(), significance_level)))
    return np.array(critical_counts)


def _sort_by_content_hash(examples: TrainingExamples) -> Int64Array:
    """Order the features by a hash of their values, then by name, ignoring their input order."""
    matrix = examples.matrix
    rows = matrix.columns if isinstance(matrix, BitMatrix) else matrix.values
    digests = b"".join(hashlib.blake2s(row.tobytes(), digest_size=8).digest() for row in rows)
    names = examples.feature_names
    name_keys = () if names is None else (np.asarray(names, np.str_),)
    return np.lexsort((*name_keys, np.frombuffer(digests, "<u8")))


def _compute_median_importances(history: list[_RoundResult], n_features: int) -> Float64Array:
    """Return each feature's median importance over the rounds that included it."""
    medians, sorted_indices = np.empty(n_features), np.empty(n_features, np.int64)
    # Sorted by descending number of rounds, the features of every round form a prefix.
    round_counts = np.bincount(np.concatenate([result.features for result in history]))
    order = np.argsort(-round_counts, kind="stable")
    sorted_indices[order] = np.arange(n_features)
    rows = [result.importances[np.argsort(sorted_indices[result.features])] for result in history]
    for round_count, (end, start) in enumerate(pairwise([*map(len, rows), 0]), 1):
        if start < end:
            importances = [row[start:end] for row in rows[:round_count]]
            medians[order[start:end]] = np.median(importances, axis=0)
    return medians


def _build_history_tables(history: list[_RoundResult]) -> dict[str, DetailTable]:
    round_numbers = np.arange(len(history)) + 1
    feature_counts = np.array([len(result.features) for result in history])
    return {
        "boruta_rounds": {
            "round": round_numbers,
            "n_features": feature_counts,
            "shadow_min": np.array([result.shadow_importances.min() for result in history]),
            "shadow_mean": np.array([result.shadow_importances.mean() for result in history]),
            "shadow_max": np.array([result.shadow_importances.max() for result in history]),
        },
        "boruta_importances": {
            "round": np.repeat(round_numbers, feature_counts),
            "feature": FeatureIndices(np.concatenate([result.features for result in history])),
            "importance": np.concatenate([result.importances for result in history]),
            "hit": np.concatenate([result.is_hit for result in history]),
        },
    }


def _format_note(summary: BorutaSummary) -> str:
    note = (
        f"{summary.confirmed:,} confirmed, {summary.tentative:,} tentative, "
        f"{summary.rejected:,} rejected in {summary.rounds} rounds"
    )
    if not summary.confirmed + summary.rejected:
        note += "; that is too few rounds to decide any feature, so raise --rounds"
    elif not summary.confirmed:
        note += "; no feature did reliably better than shuffled copies"
    return note
