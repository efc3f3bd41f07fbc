"""Ranking by the moderated t-test, or F-test, of Smyth (2004)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, polygamma

from annot.datasets.dataset import find_nonconstant_features
from annot.datasets.value_matrix import StandardizedMatrix
from annot.errors import InputError
from annot.numeric.arrays import Float64Array
from annot.parallel import Executor, ProgressCallback
from annot.selectors.base import (
    DEFAULT_SIZE,
    Ranking,
    SelectionAlgorithm,
    TrainingExamples,
    declare_size,
    sort_features,
)
from annot.selectors.sums_of_squares import compute_sums_of_squares

# Variances are raised to this fraction of the median, as in limma, since 0 has no logarithm.
_MIN_RELATIVE_VARIANCE = 1e-5
_MAX_NEWTON_STEPS = 50


@dataclass(frozen=True)
class TTest(SelectionAlgorithm):
    """Rank features by a t-test with moderated variances, or an F-test for more classes.

    A feature's score is the absolute value of t, or F.
    """

    example = "leukaemia --name markers --size 50"

    size: int | None = declare_size(f"Number of features to select. Default: {DEFAULT_SIZE}.")

    def rank(
        self, examples: TrainingExamples, seed: int, executor: Executor, progress: ProgressCallback
    ) -> Ranking:
        """Rank by the moderated statistic; see `SelectionAlgorithm.rank`."""
        matrix, n_classes = examples.matrix, examples.n_classes
        size = self.resolve_feature_count(DEFAULT_SIZE, matrix)
        residual_df = matrix.n_examples - n_classes
        if residual_df < 1:
            raise InputError("a t-test needs more examples than classes")
        nonconstant = find_nonconstant_features(matrix)
        between, within = (
            sums[nonconstant] for sums in compute_sums_of_squares(matrix, examples.classes)
        )
        if isinstance(matrix, StandardizedMatrix):
            # The prior is shared between features, so it needs their original scale.
            original_variances = matrix.scaling.standard_deviations[nonconstant] ** 2
            between, within = between * original_variances, within * original_variances
        median_squares = np.median(within) or np.median(between + within) or 1
        variances = np.maximum(within, _MIN_RELATIVE_VARIANCE * median_squares) / residual_df
        prior_variance, prior_df = _fit_variance_prior(variances, residual_df)
        data_weight = residual_df / (residual_df + prior_df)
        moderated_variances = prior_variance + (variances - prior_variance) * data_weight
        scores = np.zeros(matrix.n_features)
        scores[nonconstant] = between / (n_classes - 1) / moderated_variances
        scores = np.sqrt(scores) if n_classes == 2 else scores
        return Ranking(sort_features(matrix, scores), size, scores)


def _fit_variance_prior(variances: Float64Array, residual_df: int) -> tuple[float, float]:
    """Return the prior variance and degrees of freedom that match the log variances' moments."""
    log_variances = np.log(variances) - digamma(residual_df / 2) + np.log(residual_df / 2)
    excess_variance = (
        log_variances.var(ddof=1) - polygamma(1, residual_df / 2) if len(log_variances) > 1 else 0
    )
    if excess_variance <= 0:
        return float(variances.mean()), np.inf
    # Solve trigamma(half_df) = excess_variance by Newton's method on the nearly linear reciprocal.
    half_df = 0.5 + 1 / excess_variance
    for _ in range(_MAX_NEWTON_STEPS):
        trigamma = polygamma(1, half_df)
        step = trigamma * (1 - trigamma / excess_variance) / polygamma(2, half_df)
        half_df += step
        if abs(step) < 1e-12 * half_df:
            break
    prior_variance = np.exp(log_variances.mean() + digamma(half_df) - np.log(half_df))
    return float(prior_variance), float(2 * half_df)
