"""The last stage of training: calibrating and evaluating the model on the held-out sites."""

from typing import NamedTuple

import numpy as np
import polars as pl

from annot.classifiers.logistic import fit_logistic_regression
from annot.classifiers.metrics import compute_average_precision
from annot.numeric.arrays import Float64Array
from annot.sequences.site_sampling import SPLICE_SITE_KINDS
from annot.splicing.model import (
    CandidateSites,
    SpliceModel,
    compute_probabilities,
    compute_spline_basis,
)
from annot.splicing.training.state import SiteLabels

# A prior with a standard deviation of 0.1 around the identity, because the networks are nearly
# calibrated already and the held-out sites are few.
_L2_PENALTY = 100.0
# Keeps the calibration strictly increasing.
_MIN_SLOPE = 0.1
_SCORE_BIN_COUNT = 1000


class HeldOutMetrics(NamedTuple):
    """The accuracy on the held-out candidates of one kind.

    Attributes:
        true_count: The number of annotated sites.
        average_precision: Rounded to four decimals.
        true_rate: The weighted share of the candidates that are annotated.
    """

    true_count: int
    average_precision: float
    true_rate: float


def calibrate_model(
    model: SpliceModel, held_out_chunks: list[list[tuple[CandidateSites, SiteLabels]]]
) -> tuple[SpliceModel, list[HeldOutMetrics], pl.DataFrame]:
    """Fit each kind's calibration spline, and evaluate the calibrated probabilities.

    Args:
        model: The model with all its networks. It is not modified.
        held_out_chunks: The scored sites, indexed [chunk][2 * strand + kind]. Their labels list the
            sites that passed the prefilter first, and then the rejected ones.

    Returns:
        The calibrated model, the metrics of each kind, and the rows of `model_scores`.
    """
    model = model._replace(calibration_weights=model.calibration_weights.copy())
    metrics, score_bins = [], []
    for kind, kind_name in enumerate(SPLICE_SITE_KINDS):
        groups = [group for chunk_groups in held_out_chunks for group in chunk_groups[kind::2]]
        log_odds = np.concatenate([sites.log_odds for sites, _ in groups])
        is_true, _, weights, _ = np.hstack(
            [np.stack(labels)[:, : len(sites.log_odds)] for sites, labels in groups]
        )
        basis, prior_mean = compute_spline_basis(log_odds), model.calibration_weights[kind]
        coefficients = fit_logistic_regression(basis, is_true, weights, prior_mean, _L2_PENALTY)
        model.calibration_weights[kind] = np.append(
            coefficients[0], np.maximum(coefficients[1:], _MIN_SLOPE)
        )
        probabilities = np.concatenate(
            [compute_probabilities(model, sites)[1] for sites, _ in groups]
        )
        is_true, _, weights, _ = np.hstack([np.stack(labels) for _, labels in groups])
        average_precision = round(compute_average_precision(is_true, probabilities, weights), 4)
        true_rate = float(np.average(is_true, weights=weights))
        metrics.append(HeldOutMetrics(int(is_true.sum()), average_precision, true_rate))
        score_bins.append(_bin_probabilities(kind_name, probabilities, is_true, weights))
    return model, metrics, pl.concat(score_bins)


def _bin_probabilities(
    kind_name: str, probabilities: Float64Array, is_true: Float64Array, weights: Float64Array
) -> pl.DataFrame:
    """Return the mean probability and the weighted class counts of each non-empty bin."""
    bins = np.minimum((probabilities * _SCORE_BIN_COUNT).astype(np.intp), _SCORE_BIN_COUNT - 1)
    probability_sums, true_counts, false_counts = (
        np.bincount(bins, weights * values) for values in (probabilities, is_true, 1 - is_true)
    )
    nonempty_bins = np.flatnonzero(true_counts + false_counts)
    site_counts = (true_counts + false_counts)[nonempty_bins]
    return pl.DataFrame(
        {
            "kind": kind_name,
            "threshold": nonempty_bins / _SCORE_BIN_COUNT,
            "probability": probability_sums[nonempty_bins] / site_counts,
            "n_true": true_counts[nonempty_bins],
            "n_false": false_counts[nonempty_bins],
        }
    )
