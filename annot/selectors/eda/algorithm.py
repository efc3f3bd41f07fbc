"""Feature ranking by an estimation of distribution algorithm (EDA-R; Saeys et al. 2004).

Each generation samples feature subsets from a probabilistic model, scores their fitness, and fits
the next model to the fitter half. Features are ranked by their probability in the final model.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annot.commands import declare_option
from annot.datasets.bit_matrix import BitMatrix
from annot.datasets.dataset import Matrix, find_nonconstant_features
from annot.errors import InputError, UsageError, require_fraction
from annot.numeric.arrays import Float64Array
from annot.numeric.random import RandomStream
from annot.parallel import Executor, ProgressCallback
from annot.parallel.seeds import create_rng
from annot.selectors.base import (
    DetailTable,
    FeatureIndices,
    Ranking,
    TrainingExamples,
    sort_features,
)
from annot.selectors.eda.structure_learning import learn_bic_network, learn_chi_square_forest
from annot.selectors.eda.subset_model import SubsetMembership, SubsetModel
from annot.selectors.fitness import (
    MARGINAL_STREAM,
    SUBSET_STREAM,
    TIE_STREAM,
    CrossValidator,
    WrapperAlgorithm,
    compute_subset_fitness,
)

MODELS = ("umda", "bmda", "ebna")
DEFAULT_PARENTS = 2

# Each partition has its own random stream, so changing this changes the results.
_SUBSETS_PER_PARTITION = 64
_MAX_POPULATION_CELLS = 1_000_000_000
_MAX_HISTORY_CELLS = 50_000_000
_MAX_FEATURES_WITH_DEPENDENCIES = 100_000
# A network's marginals are estimated from one batch of samples, or many in the final generation.
_SAMPLES_PER_BATCH, _FINAL_BATCH_COUNT = 1024, 32
# Marginals are rounded so that floating-point error does not break ties.
_MARGINAL_DECIMALS = 9


class _SamplingPartition(NamedTuple):
    """A request to sample and score part of one generation."""

    model: SubsetModel
    stream_seed: int
    subset_count: int


@dataclass(frozen=True)
class EDA(WrapperAlgorithm):
    """Rank features by evolving feature subsets, which a classifier scores.

    A feature's score is its probability in the final model.
    """

    example = "acceptors --name acc"

    model: str = declare_option(
        MODELS[0],
        "The model of the fitter subsets: each feature is independent (umda), depends on one "
        "other (bmda), or depends on several (ebna).",
        choices=MODELS,
    )
    parents: int | None = declare_option(
        None,
        f"For ebna, the maximum number of parents of a feature. Default: {DEFAULT_PARENTS}.",
        bounds=(1, 6),
    )
    population: int = declare_option(
        500, "Number of subsets in each generation.", bounds=(2, 100_000)
    )
    iterations: int = declare_option(
        20, "Number of generations after the first.", bounds=(0, 10_000)
    )
    start_probability: float | None = declare_option(
        None,
        "Probability of each feature in the first generation. Default: 0.5; for expression, at "
        "most samples / features.",
        "X",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.parents is not None and self.model != "ebna":
            raise UsageError("parents has no effect unless the model is ebna")
        if self.start_probability is not None:
            require_fraction("start probability", self.start_probability)

    def rank(
        self, examples: TrainingExamples, seed: int, executor: Executor, progress: ProgressCallback
    ) -> Ranking:
        """Rank by the final marginal probabilities; see `SelectionAlgorithm.rank`."""
        n_features, generation_count = examples.matrix.n_features, self.iterations + 1
        self._check_size_limits(n_features)
        progress(0, generation_count)
        validator = self._prepare_cross_validation("eda", examples, seed)
        model = self._create_initial_model(examples.matrix)
        marginals = np.empty((generation_count, n_features))
        statistics = np.empty((3, generation_count))
        starts = range(0, self.population, _SUBSETS_PER_PARTITION)
        subset_counts = [min(_SUBSETS_PER_PARTITION, self.population - start) for start in starts]
        for generation in range(generation_count):
            stream_seeds = _draw_stream_seeds(seed, len(starts), SUBSET_STREAM, generation)
            partitions = [
                _SamplingPartition(model, stream_seed, subset_count)
                for stream_seed, subset_count in zip(stream_seeds, subset_counts, strict=True)
            ]
            results = executor.map(_sample_and_score, validator, partitions)
            packed_subsets, fitness = map(np.concatenate, zip(*results, strict=True))
            fitter_half = packed_subsets[
                np.argsort(-fitness, kind="stable")[: self.population // 2]
            ]
            model = self._fit_model(
                np.unpackbits(fitter_half, axis=1, count=n_features).T.copy().view(bool)
            )
            marginals[generation] = self._compute_marginals(model, seed, generation)
            mean_size = np.bitwise_count(packed_subsets).sum() / self.population
            statistics[:, generation] = fitness.max(), fitness.mean(), mean_size
            progress(generation + 1, generation_count)

        # Ties are broken by the earlier generations, then at random, never by column order.
        summed_marginals = marginals.sum(axis=0).round(_MARGINAL_DECIMALS - 3)
        tie_breakers = create_rng(seed, TIE_STREAM).permutation(n_features)
        order = sort_features(examples.matrix, marginals[-1], summed_marginals, tie_breakers)
        size, summary = self._choose_size(validator, order, self.population * generation_count)
        tables = _build_tables(statistics, marginals, model)
        return Ranking(order, size, marginals[-1], tables, summary)

    def _check_size_limits(self, n_features: int) -> None:
        max_features = min(
            _MAX_POPULATION_CELLS // self.population, _MAX_HISTORY_CELLS // (self.iterations + 1)
        )
        if n_features > max_features:
            raise InputError(
                f"{n_features:,} features are over the limit of {max_features:,} for this "
                "population and number of iterations; lower one of the three"
            )
        if self.model != "umda" and n_features > _MAX_FEATURES_WITH_DEPENDENCIES:
            raise InputError(
                f"{n_features:,} features are over the limit of "
                f"{_MAX_FEATURES_WITH_DEPENDENCIES:,} for {self.model}; use umda"
            )

    def _create_initial_model(self, matrix: Matrix) -> SubsetModel:
        """Give each non-constant feature the start probability, and each constant one 0."""
        nonconstant, probabilities = find_nonconstant_features(matrix), np.zeros(matrix.n_features)
        default_probability = (
            0.5 if isinstance(matrix, BitMatrix) else min(0.5, matrix.n_examples / len(nonconstant))
        )
        probabilities[nonconstant] = self.start_probability or default_probability
        return SubsetModel.from_marginals(probabilities)

    def _fit_model(self, membership: SubsetMembership) -> SubsetModel:
        if self.model == "umda":
            frequencies = np.count_nonzero(membership, axis=1) / membership.shape[1]
            return SubsetModel.from_marginals(frequencies)
        if self.model == "bmda":
            return SubsetModel.fit(membership, learn_chi_square_forest(membership))
        max_parents = self.parents or DEFAULT_PARENTS
        return SubsetModel.fit(membership, learn_bic_network(membership, max_parents))

    def _compute_marginals(self, model: SubsetModel, seed: int, generation: int) -> Float64Array:
        """Return the rounded probability of each feature under one generation's model."""
        is_final_network = generation == self.iterations and self.model == "ebna"
        batch_count = _FINAL_BATCH_COUNT if is_final_network else 1
        total = sum(
            model.compute_marginals(RandomStream(stream_seed), _SAMPLES_PER_BATCH)
            for stream_seed in _draw_stream_seeds(seed, batch_count, MARGINAL_STREAM, generation)
        )
        return np.round(total / batch_count, _MARGINAL_DECIMALS)


def _draw_stream_seeds(seed: int, count: int, *stream_key: int) -> list[int]:
    """Return `count` seeds for `RandomStream`, derived from `seed` and `stream_key`."""
    return create_rng(seed, *stream_key).integers(2**63, size=count).tolist()


def _sample_and_score(
    validator: CrossValidator, partition: _SamplingPartition
) -> tuple[NDArray[np.uint8], Float64Array]:
    """Return the partition's subsets, packed eight features to a byte, and their fitness."""
    subsets = partition.model.sample(RandomStream(partition.stream_seed), partition.subset_count).T
    return np.packbits(subsets, axis=1), compute_subset_fitness(validator, subsets)


def _build_tables(
    statistics: Float64Array, marginals: Float64Array, final_model: SubsetModel
) -> dict[str, DetailTable]:
    """Build the detail tables from `statistics[figure, generation]` and the marginals."""
    generations, features = np.indices(marginals.shape).reshape(2, -1)
    best_fitness, mean_fitness, mean_size = statistics
    children, parent_slots = np.nonzero(final_model.parents >= 0)
    return {
        "eda_generations": {
            "generation": np.arange(len(marginals)),
            "best_fitness": best_fitness,
            "mean_fitness": mean_fitness,
            "mean_size": mean_size,
        },
        "eda_probabilities": {
            "generation": generations,
            "feature": FeatureIndices(features),
            "probability": marginals.ravel(),
        },
        "eda_dependences": {
            "feature": FeatureIndices(children),
            "parent_feature": FeatureIndices(final_model.parents[children, parent_slots]),
        },
    }
