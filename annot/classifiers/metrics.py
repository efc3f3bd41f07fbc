"""Classification and stability metrics, and the one-standard-error rule."""

import numpy as np
from numpy.typing import NDArray

from annot.numeric.arrays import Float64Array

# With fewer held-out positive examples, estimates of precision and calibration are unreliable.
MIN_RELIABLE_POSITIVE_COUNT = 200


def compute_f_measure(
    true_positives: NDArray[np.integer],
    false_positives: NDArray[np.integer],
    positives: NDArray[np.integer],
) -> Float64Array:
    """Return the harmonic mean of precision and recall, element by element.

    Args:
        true_positives: The numbers of positive examples that were predicted positive.
        false_positives: The numbers of negative examples that were predicted positive.
        positives: The numbers of positive examples, which must be above 0.
    """
    return 2 * true_positives / (true_positives + false_positives + positives)


def compute_stability_index(counts: NDArray[np.integer], selection_count: int) -> float | None:
    """Return Nogueira's stability index of repeated feature selections.

    Args:
        counts: For each candidate feature, the number of selections that contain it.
        selection_count: The number of selections.

    Returns:
        The index, which is 1 for identical selections and 0 on average for random ones. None if
        there are fewer than two selections, or if all are empty or all contain every feature.
    """
    frequencies = counts / selection_count
    if selection_count < 2 or not 0 < frequencies.mean() < 1:
        return None
    variance = selection_count / (selection_count - 1) * (frequencies * (1 - frequencies)).mean()
    return float(1 - variance / (frequencies.mean() * (1 - frequencies.mean())))


def select_by_one_standard_error(scores: Float64Array) -> int:
    """Return the index of the first model whose mean is within one standard error of the best.

    Args:
        scores: An array of shape (model_count, fold_count), in which higher is better. The
            standard error is that of the best model's mean.
    """
    means = scores.mean(axis=1)
    best_scores = scores[means.argmax()]
    standard_error = best_scores.std(ddof=1) / np.sqrt(len(best_scores))
    return int(np.argmax(means >= means.max() - standard_error))


def compute_average_precision(labels: NDArray, scores: NDArray, weights: NDArray) -> float:
    """Return the weighted average precision, or 0 if there is no positive example.

    Args:
        labels: 1 for each positive example and 0 for each negative one.
        scores: Higher for examples that are more likely positive. Tied scores share a threshold.
        weights: The weight of each example.
    """
    _, ranks = np.unique(-scores, return_inverse=True)
    positive_weights = np.bincount(ranks, weights * labels)
    cumulative_weights = np.bincount(ranks, weights).cumsum()
    weighted_precisions = positive_weights * positive_weights.cumsum() / cumulative_weights
    return float(weighted_precisions.sum() / (positive_weights.sum() or 1))
