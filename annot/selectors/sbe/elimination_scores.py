"""The fitness of naive Bayes after removing each one of its features.

Removing a feature subtracts one term from each example's log odds. The prediction can change only
for the few examples whose log odds lie between 0 and one of that feature's terms.

A cell is the examples of one fold and one true class, and has the index 2 * fold + class. Log odds
and fitness are fixed-point integers, so their sums do not depend on the order of addition.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annot.classifiers.naive_bayes.bernoulli import BernoulliFolds
from annot.classifiers.naive_bayes.gaussian import GaussianFolds
from annot.numeric.arrays import Int64Array
from annot.numeric.jit import dispatch_on_first_argument, jit_inline, jit_kernel
from annot.numeric.simd import prefetch

# The fixed-point representation of an F-measure of 1 in one fold.
FITNESS_UNIT = 1 << 32
_WORDS_PER_CACHE_LINE = 8

NaiveBayesFolds = BernoulliFolds | GaussianFolds


class EliminationScorer(NamedTuple):
    """Scores feature removals from cross-validated naive Bayes without retraining it.

    Per-example arrays, including log odds, are in the model's order, which is by cell.

    Attributes:
        model: The trained folds.
        cells: Each example's cell.
        example_indices: Each example's index within a feature's bits or terms.
        min_terms: Each feature's smallest log-odds term.
        max_terms: Each feature's largest log-odds term.
    """

    model: NaiveBayesFolds
    cells: Int64Array
    example_indices: Int64Array
    min_terms: Int64Array
    max_terms: Int64Array

    @classmethod
    def from_model(cls, model: NaiveBayesFolds) -> "EliminationScorer":
        """Build the scorer of the trained folds in `model`."""
        if isinstance(model, GaussianFolds):
            terms = model.log_likelihood_ratios
            example_indices = np.arange(model.cell_starts[-1])
        else:
            presence_terms = model.absence_weights + model.presence_weights
            terms = np.vstack([model.absence_weights, presence_terms]).T
            example_indices = model.example_order
        cell_sizes = np.diff(model.cell_starts)
        cells = np.repeat(np.arange(len(cell_sizes)), cell_sizes)
        return cls(model, cells, example_indices, terms.min(axis=1), terms.max(axis=1))

    def compute_log_odds(self) -> Int64Array:
        """Return each example's out-of-fold log odds with all features."""
        all_features = np.arange(len(self.min_terms))
        return self.model.prior_log_odds[self.cells // 2] + self.sum_terms(all_features)

    def sum_terms(self, features: Int64Array) -> Int64Array:
        """Return the total contribution of `features` to each example's log odds."""
        return _sum_terms(self.model, self.cells, self.example_indices, features)

    def score_single_removals(self, features: Int64Array, log_odds: Int64Array) -> Int64Array:
        """Return the fitness without each of `features`, which together give `log_odds`."""
        min_term = self.min_terms[features].min(initial=0)
        max_term = self.max_terms[features].max(initial=0)
        borderline = np.flatnonzero((min_term < log_odds) & (log_odds <= max_term))
        borderline = borderline[log_odds[borderline].argsort()]
        return _score_single_removals(
            self,
            features,
            self.example_indices[borderline].astype(np.uint32),
            self.cells[borderline].astype(np.uint8),
            log_odds[borderline],
            self._count_predicted_positives(log_odds),
            self.model.positive_counts,
        )

    def score_cumulative_removals(self, features: Int64Array, log_odds: Int64Array) -> Int64Array:
        """Return the fitness after removing each non-empty prefix of `features` from `log_odds`."""
        counts = []
        for feature in features[:, None]:
            log_odds = log_odds - self.sum_terms(feature)
            counts.append(self._count_predicted_positives(log_odds))
        return compute_fixed_point_fitness(np.array(counts), self.model.positive_counts)

    def _count_predicted_positives(self, log_odds: Int64Array) -> Int64Array:
        """Return the number of examples with positive log odds in each cell."""
        return np.add.reduceat(log_odds > 0, self.model.cell_starts[:-1], dtype=np.int64)


@jit_inline
def _get_bernoulli_term(model: BernoulliFolds, feature: int, example_index: int, fold: int) -> int:
    """Return a binary feature's log-odds term for one example, without branching."""
    example, column = np.uint64(example_index), np.uint64(feature)
    word = model.columns[column, example >> np.uint64(6)]
    is_present = np.int64(word >> (example & np.uint64(63))) & 1
    return model.absence_weights[np.uint64(fold), column] + (
        model.presence_weights[np.uint64(fold), column] & -is_present
    )


@jit_inline
def _get_gaussian_term(model: GaussianFolds, feature: int, example_index: int, _fold: int) -> int:
    """Return a real-valued feature's precomputed log-odds term for one example."""
    return model.log_likelihood_ratios[np.uint64(feature), np.uint64(example_index)]


@jit_inline
def _prefetch_bits(model: BernoulliFolds, feature: int) -> None:
    """Prefetch a feature's bits, which are read in an order that the CPU cannot predict."""
    word_count = model.columns.shape[1]
    for word in range(feature * word_count, (feature + 1) * word_count, _WORDS_PER_CACHE_LINE):
        prefetch(model.columns, word)


@jit_inline
def _skip_prefetch(_model: GaussianFolds, _feature: int) -> None:
    """Do nothing: most genes' terms are too small for any example to be read."""


_prefetch_feature = dispatch_on_first_argument(
    {BernoulliFolds: _prefetch_bits, GaussianFolds: _skip_prefetch}
)
_get_term = dispatch_on_first_argument(
    {BernoulliFolds: _get_bernoulli_term, GaussianFolds: _get_gaussian_term}
)


@jit_kernel
def _sum_terms(
    model: NaiveBayesFolds, cells: Int64Array, example_indices: Int64Array, features: Int64Array
) -> Int64Array:
    """Return the sum of the log-odds terms of `features` for each example."""
    sums = np.zeros(len(cells), np.int64)
    for feature in features:
        for row in range(len(sums)):
            sums[row] += _get_term(model, feature, example_indices[row], cells[row] >> 1)
    return sums


@jit_inline
def _sum_f_measures(cell_counts: Int64Array, positive_counts: Int64Array) -> int:
    """Return the folds' summed F-measures, from the predicted positives in each cell."""
    total = 0
    for fold in range(len(positive_counts)):
        false_positives, true_positives = cell_counts[2 * fold], cell_counts[2 * fold + 1]
        denominator = true_positives + false_positives + positive_counts[fold]
        total += int(2 * FITNESS_UNIT * true_positives / denominator)
    return total


@jit_kernel
def compute_fixed_point_fitness(cell_counts: Int64Array, positive_counts: Int64Array) -> Int64Array:
    """Return each subset's F-measures, summed over the folds and scaled by `FITNESS_UNIT`.

    Args:
        cell_counts: The numbers of predicted positives, of shape (n_subsets, n_cells).
        positive_counts: The number of positive examples in each fold.
    """
    fitness = np.empty(len(cell_counts), np.int64)
    for subset in range(len(cell_counts)):
        fitness[subset] = _sum_f_measures(cell_counts[subset], positive_counts)
    return fitness


@jit_kernel
def _score_single_removals(
    scorer: EliminationScorer,
    features: Int64Array,
    example_indices: NDArray[np.uint32],
    cells: NDArray[np.uint8],
    log_odds: Int64Array,
    cell_counts: Int64Array,
    positive_counts: Int64Array,
) -> Int64Array:
    """Return the fitness without each feature, by updating `cell_counts` for flipped predictions.

    `example_indices`, `cells` and `log_odds` describe the borderline examples in ascending order
    of log odds. They are scanned outward from 0, until the feature's terms are too small to flip
    a prediction.
    """
    model, baseline_fitness = scorer.model, _sum_f_measures(cell_counts, positive_counts)
    updated_counts = cell_counts.copy()
    fitness, first_positive = np.empty(len(features), np.int64), 0
    for example_log_odds in log_odds:
        first_positive += example_log_odds <= 0
    for candidate in range(len(features)):
        feature, flip_count = features[candidate], 0
        min_term, max_term = scorer.min_terms[feature], scorer.max_terms[feature]
        _prefetch_feature(model, features[min(candidate + 1, len(features) - 1)])
        for index in range(np.uint64(first_positive), np.uint64(len(example_indices))):
            if log_odds[index] > max_term:
                break
            term = _get_term(model, feature, example_indices[index], cells[index] >> 1)
            becomes_negative = log_odds[index] <= term
            updated_counts[cells[index]] -= becomes_negative
            flip_count += becomes_negative
        for offset in range(first_positive):
            index = np.uint64(first_positive - 1 - offset)  # type: ignore[assignment]
            if log_odds[index] <= min_term:
                break
            term = _get_term(model, feature, example_indices[index], cells[index] >> 1)
            becomes_positive = log_odds[index] > term
            updated_counts[cells[index]] += becomes_positive
            flip_count += becomes_positive
        fitness[candidate] = baseline_fitness
        if flip_count:
            fitness[candidate] = _sum_f_measures(updated_counts, positive_counts)
            for cell in range(len(cell_counts)):
                updated_counts[cell] = cell_counts[cell]
    return fitness
