"""Standardising test samples so that they are on the scale of the training data.

The spread of a sample is its standard deviation across features. The mean shift of a test dataset
is the median, over features, of the distance from the training mean in training standard
deviations.
"""

import logging
import warnings

import numpy as np
from numpy.typing import NDArray

from annot.datasets.dataset import Dataset
from annot.datasets.value_matrix import Scaling, ValueMatrix
from annot.errors import InputError, format_count, format_names
from annot.numeric.arrays import Float64Array

logger = logging.getLogger(__name__)

# The number of samples needed to standardise a dataset by its own means and deviations.
MIN_SAMPLES_TO_STANDARDIZE = 10
# With fewer features, a sample's spread is too noisy to use.
_MIN_FEATURES_FOR_SPREAD = 100
# The spread is estimated from about this many evenly spaced features.
_SPREAD_SUBSAMPLE_SIZE = 2_000
# A larger ratio between the median test and training spreads indicates another scale. The limit
# depends on whether the test spread lies within the range of the training samples' spreads.
_MAX_SPREAD_RATIO_OUTSIDE_RANGE = 1.2
_MAX_SPREAD_RATIO_WITHIN_RANGE = 2.0
# A sample whose spread differs from the median by a larger factor is an outlier.
_OUTLIER_SPREAD_RATIO = 4.0
# A larger mean shift indicates another scale. The means of a few samples vary more by chance.
_MAX_MEAN_SHIFT = 1.0
_MAX_MEAN_SHIFT_OF_FEW_SAMPLES = 3.0


def standardize_test_values(
    training: ValueMatrix,
    test: ValueMatrix,
    training_name: str,
    test_dataset: Dataset,
    *,
    has_same_probes: bool,
) -> tuple[Float64Array, str]:
    """Compute the z-scores of test samples, with the training scaling if it fits them.

    Args:
        training: The raw training values.
        test: The raw test values, whose rows correspond to those of `training`.
        training_name: The name of the training dataset, for messages.
        test_dataset: Gives the names of the test dataset and its samples, for messages.
        has_same_probes: Whether corresponding rows are the same probe, not only the same gene.

    Returns:
        The z-scores by feature and sample, and the scaling used: `training`; `rescaled`, the
        training scaling after one affine map of all values; or `own`, that of the test samples.

    Raises:
        InputError: The test samples need their own scaling, and are too few to estimate it.
    """
    training_scaling = training.standardize().scaling
    z_scores = test.standardize(training_scaling).values
    if not len(z_scores):
        return z_scores, "training"
    is_inlier, has_different_spread = np.ones(test.n_examples, np.bool_), False
    if training.n_features >= _MIN_FEATURES_FOR_SPREAD:
        training_means, training_spreads = _compute_sample_means_and_spreads(training)
        test_means, test_spreads = _compute_sample_means_and_spreads(test)
        is_inlier = _flag_inlier_samples(test_spreads, test_dataset)
        test_spread, training_spread = (
            np.median(test_spreads[is_inlier]),
            np.median(training_spreads),
        )
        ratio = test_spread / training_spread if training_spread else 1.0
        is_in_range = training_spreads.min() <= test_spread <= training_spreads.max()
        max_ratio = (
            _MAX_SPREAD_RATIO_WITHIN_RANGE if is_in_range else _MAX_SPREAD_RATIO_OUTSIDE_RANGE
        )
        has_different_spread = not 1 / max_ratio < ratio < max_ratio
        if has_same_probes and has_different_spread and ratio:
            # An affine map corrects for other units, or for logarithms to another base.
            offset = np.median(test_means[is_inlier]) - ratio * np.median(training_means)
            mapped_scaling = Scaling(
                ratio * training_scaling.means + offset,
                ratio * training_scaling.standard_deviations,
            )
            rescaled_z_scores = test.standardize(mapped_scaling).values
            if _compute_mean_shift(rescaled_z_scores, is_inlier) <= _MAX_MEAN_SHIFT:
                logger.warning(
                    "the spread of the values of %r is %.2f times that of %r, so they were all "
                    "rescaled by the same factor",
                    test_dataset.name,
                    ratio,
                    training_name,
                )
                return rescaled_z_scores, "rescaled"

    has_few_samples = is_inlier.sum() < MIN_SAMPLES_TO_STANDARDIZE
    max_shift = _MAX_MEAN_SHIFT_OF_FEW_SAMPLES if has_few_samples else _MAX_MEAN_SHIFT
    is_shifted = _compute_mean_shift(z_scores, is_inlier) > max_shift
    if has_same_probes and not (has_different_spread or is_shifted):
        return z_scores, "training"
    cause = f"{test_dataset.name!r} is on another scale or platform than {training_name!r}"
    if has_few_samples:
        raise InputError(
            f"{cause}, and has {format_count(int(is_inlier.sum()), 'sample')}, too few to "
            "standardise separately; load both with the same --scale, or load at least "
            f"{MIN_SAMPLES_TO_STANDARDIZE} samples"
        )
    logger.warning(
        "%s, so each is standardised separately; this assumes similar class proportions", cause
    )
    test_scaling = test.take_examples(np.flatnonzero(is_inlier)).standardize().scaling
    return test.standardize(test_scaling).values, "own"


def _compute_sample_means_and_spreads(matrix: ValueMatrix) -> tuple[Float64Array, Float64Array]:
    """Return each sample's mean and standard deviation over a subsample of the features."""
    values = matrix.values[:: max(1, matrix.n_features // _SPREAD_SUBSAMPLE_SIZE)]
    with warnings.catch_warnings(action="ignore"):  # All of a sample's values may be missing.
        return np.nan_to_num(np.nanmean(values, axis=0)), np.nan_to_num(np.nanstd(values, axis=0))


def _flag_inlier_samples(spreads: Float64Array, dataset: Dataset) -> NDArray[np.bool_]:
    """Return whether each sample's spread is close to the median, and warn about the others."""
    median = np.quantile(spreads, 0.5, method="lower")
    is_inlier = (spreads <= _OUTLIER_SPREAD_RATIO * median) & (
        median <= _OUTLIER_SPREAD_RATIO * spreads
    )
    if not is_inlier.all():
        logger.warning(
            "in %r, the values of %s are on another scale than the rest, so their results are "
            "unreliable; fix them, or load with --exclude",
            dataset.name,
            format_names(dataset.examples["example"].filter(~is_inlier)),
        )
    return is_inlier


def _compute_mean_shift(z_scores: Float64Array, is_inlier: NDArray[np.bool_]) -> float:
    """Return the median absolute mean z-score of the inliers, ignoring all-zero features."""
    feature_means = z_scores.mean(axis=1, where=is_inlier)[z_scores.any(axis=1)]
    return float(np.median(np.abs(feature_means))) if len(feature_means) else 0.0
