"""Cross-validated Gaussian naive Bayes for many feature subsets at once.

Each example is held out in exactly one fold, so each feature adds one fixed term to its log odds.
The terms are fixed-point integers, so their sums do not depend on the order of addition.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annot.datasets.value_matrix import StandardizedMatrix, split_row_blocks
from annot.numeric.arrays import Float64Array, Int64Array
from annot.numeric.jit import jit_kernel

_FIXED_POINT_SCALE = 2.0**20
# Added to each variance of standardized values, as scikit-learn's `var_smoothing` is.
_VARIANCE_SMOOTHING = 1e-9
# Terms are clipped to this magnitude, so that the sum of a million of them fits in 64 bits.
_MAX_LOG_ODDS = 1e6


class GaussianFolds(NamedTuple):
    """For each fold, a model trained on the other folds and applied to the held-out examples.

    Examples are sorted by cell, where the cell of an example is `2 * fold + label`.

    Attributes:
        cell_starts: The index of each cell's first example, followed by the number of examples.
        prior_log_odds: For each fold, in fixed point.
        log_likelihood_ratios: Indexed [feature, sorted example], in fixed point.
    """

    cell_starts: Int64Array
    prior_log_odds: Int64Array
    log_likelihood_ratios: Int64Array

    @classmethod
    def from_matrix(
        cls, matrix: StandardizedMatrix, is_positive: NDArray[np.bool_], folds: Int64Array
    ) -> "GaussianFolds":
        """Train on `matrix`, given each example's label in `is_positive` and fold in `folds`."""
        cells = 2 * folds + is_positive
        order, cell_sizes = np.argsort(cells, kind="stable"), np.bincount(cells)
        cell_starts = np.append(0, cell_sizes.cumsum())
        ratios = np.empty(matrix.values.shape, np.int64)
        is_positive, folds = is_positive[order], folds[order]
        for block in split_row_blocks(ratios):
            values = matrix.values[block][:, order]
            for fold in range(len(cell_sizes) // 2):
                held_out = slice(cell_starts[2 * fold], cell_starts[2 * fold + 2])
                negative_density, positive_density = (
                    compute_log_density(values[:, (folds != fold) & in_class], values[:, held_out])
                    for in_class in (~is_positive, is_positive)
                )
                ratios[block, held_out] = _to_fixed_point(positive_density - negative_density)
        training_sizes = np.bincount(is_positive) - cell_sizes.reshape(-1, 2)
        prior_log_odds = _to_fixed_point(np.log(training_sizes[:, 1] / training_sizes[:, 0]))
        return cls(cell_starts, prior_log_odds, ratios)

    @property
    def positive_counts(self) -> Int64Array:
        """The number of positive examples in each fold."""
        return np.diff(self.cell_starts)[1::2]

    def count_predicted_positives(self, subsets: NDArray[np.bool_]) -> Int64Array:
        """Count the held-out examples that each feature subset predicts to be positive.

        Args:
            subsets: Feature masks, of shape (subset_count, n_features).

        Returns:
            Counts indexed [subset, fold, true label].
        """
        return self._count_above_threshold(
            _sum_by_subset(self.log_likelihood_ratios, np.ascontiguousarray(subsets.T))
        )

    def count_predicted_positives_by_prefix(
        self, ranking: Int64Array
    ) -> tuple[Int64Array, Int64Array]:
        """Return every prefix length of `ranking`, and `count_predicted_positives` for each."""
        counts, previous_sums = [], 0
        for block in split_row_blocks(self.log_likelihood_ratios):
            sums = self.log_likelihood_ratios[ranking[block]].cumsum(axis=0) + previous_sums
            counts.append(self._count_above_threshold(sums))
            previous_sums = sums[-1]
        return np.arange(len(ranking)) + 1, np.concatenate(counts)

    def _count_above_threshold(self, sums: Int64Array) -> Int64Array:
        """Count positive log odds by cell, from summed ratios indexed [subset, sorted example]."""
        is_predicted = sums > -np.repeat(self.prior_log_odds, np.diff(self.cell_starts[::2]))
        counts = np.add.reduceat(is_predicted, self.cell_starts[:-1], axis=1, dtype=np.int64)
        return counts.reshape(len(sums), -1, 2)


def compute_log_density(training: Float64Array, test: Float64Array) -> Float64Array:
    """Return the log density of `test` under normal distributions fitted to `training`.

    The last axis of both arrays is the example. The constant term -log(2 pi) / 2 is omitted.
    """
    variance = training.var(axis=-1, keepdims=True) + _VARIANCE_SMOOTHING
    return (np.log(variance) + (test - training.mean(axis=-1, keepdims=True)) ** 2 / variance) / -2


def _to_fixed_point(log_odds: Float64Array) -> Int64Array:
    clipped = log_odds.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS)
    return np.rint(clipped * _FIXED_POINT_SCALE).astype(np.int64)


@jit_kernel
def _sum_by_subset(terms: Int64Array, is_selected: NDArray[np.bool_]) -> Int64Array:
    """Sum `terms[feature, example]` over each subset's features, into [subset, example].

    `is_selected` is indexed [feature, subset], so that each row of `terms` is loaded only once.
    """
    sums = np.zeros((is_selected.shape[1], terms.shape[1]), np.int64)
    for feature in range(len(terms)):
        for subset in range(len(sums)):
            if is_selected[feature, subset]:
                for example in range(np.uint64(terms.shape[1])):
                    sums[subset, example] += terms[feature, example]
    return sums
