"""The Markov blanket filter of Koller and Sahami (1996)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from annot.commands import declare_option
from annot.datasets.bit_matrix import BitMatrix, pack_bits
from annot.datasets.dataset import Matrix
from annot.datasets.value_matrix import split_row_blocks
from annot.errors import InputError
from annot.numeric.arrays import Float64Array, Int64Array
from annot.parallel import Executor, ProgressCallback
from annot.parallel.seeds import create_rng
from annot.selectors.base import (
    DetailTable,
    FeatureIndices,
    Ranking,
    TrainingExamples,
    compute_rank_percentiles,
)
from annot.selectors.entropy import LOG_UNIT
from annot.selectors.fitness import TIE_STREAM, FitnessSizedAlgorithm
from annot.selectors.koller_sahami.markov_blankets import (
    ContingencyCounts,
    build_contingency_counts,
    create_empty_shortlists,
    eliminate_features,
    find_shortlists,
)

MAX_FEATURES = 100_000

_FEATURES_PER_PARTITION = 128


@dataclass(frozen=True)
class KollerSahami(FitnessSizedAlgorithm):
    """Rank features by dropping first those least informative given their Markov blanket.

    A feature's score is the fraction of the other features that were dropped before it.
    """

    example = "acceptors --name acc-ks --k 2"

    k: int = declare_option(1, "Number of features in each Markov blanket.", "0|1|2", bounds=(0, 2))

    def rank(
        self, examples: TrainingExamples, seed: int, executor: Executor, progress: ProgressCallback
    ) -> Ranking:
        """Rank in reverse order of elimination; see `SelectionAlgorithm.rank`."""
        n_features = examples.matrix.n_features
        if n_features > MAX_FEATURES:
            raise InputError(
                f"{n_features:,} features are over the limit of {MAX_FEATURES:,} for "
                "koller-sahami; use ttest or eda"
            )
        validator = self._prepare_cross_validation("koller-sahami", examples, seed)
        tie_breakers = create_rng(seed, TIE_STREAM).permutation(n_features)
        counts, original_indices = build_contingency_counts(
            _binarize_matrix(examples.matrix), examples.classes == 1, tie_breakers
        )
        shortlists = self._find_all_shortlists(counts, executor, progress)
        ((dropped, information, blankets),) = executor.map(
            _run_elimination, counts, [(shortlists, self.k)]
        )
        order = original_indices[dropped[::-1]]
        size, summary = self._choose_size(validator, order)
        units_per_bit = LOG_UNIT * len(examples.classes) * np.log(2)
        features, slots = np.nonzero(blankets >= 0)
        tables: dict[str, DetailTable] = {
            "koller_sahami_steps": {
                "step": np.arange(n_features) + 1,
                "feature": FeatureIndices(original_indices[dropped]),
                "information": information[dropped].clip(0) / units_per_bit,
            },
            "markov_blankets": {
                "feature": FeatureIndices(original_indices[features]),
                "blanket_feature": FeatureIndices(original_indices[blankets[features, slots]]),
            },
        }
        return Ranking(order, size, compute_rank_percentiles(order), tables, summary)

    def _find_all_shortlists(
        self, counts: ContingencyCounts, executor: Executor, progress: ProgressCallback
    ) -> Int64Array:
        """Return every feature's blanket candidates, computed in parallel."""
        if not self.k:
            return create_empty_shortlists(counts)
        features = range(len(counts.presence_counts))
        partitions = [
            features[start : start + _FEATURES_PER_PARTITION]
            for start in features[::_FEATURES_PER_PARTITION]
        ]
        results = []
        for shortlists in executor.map(find_shortlists, counts, partitions):
            results.append(shortlists)
            progress(len(results), len(partitions))
        return np.concatenate(results)


def _binarize_matrix(matrix: Matrix) -> BitMatrix:
    """Return binary features unchanged, and threshold real ones at their median."""
    if isinstance(matrix, BitMatrix):
        return matrix
    blocks = (matrix.values[rows] for rows in split_row_blocks(matrix.values))
    columns = [pack_bits(_threshold_at_median(block)) for block in blocks]
    return BitMatrix(np.concatenate(columns), matrix.n_examples)


def _threshold_at_median(values: Float64Array) -> NDArray[np.bool_]:
    """Mark the values above their row's median, or equal to it if it is also the maximum."""
    medians = np.median(values, axis=1, keepdims=True)
    return np.where(
        medians < values.max(axis=1, keepdims=True), values > medians, values >= medians
    )


def _run_elimination(
    counts: ContingencyCounts, task: tuple[Int64Array, int]
) -> tuple[Int64Array, Int64Array, Int64Array]:
    """Run `eliminate_features` as one partition, on a copy of the shortlists that it overwrites."""
    shortlists, blanket_size = task
    return eliminate_features(counts, shortlists.copy(), blanket_size)
