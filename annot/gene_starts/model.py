"""The probability of each candidate start, learned by EM from a partly wrong annotation.

A conditional logit over the signals is fitted to soft labels, which are then revised. A curated
start is treated as a noisy label with two kinds of error: it is a candidate adjacent to the true
start, or it is any other candidate. A gene is always scored by weights fitted to other folds.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from annot.gene_starts.candidates import FOLD_COUNT, StartCandidates
from annot.gene_starts.conditional_logit import compute_grouped_softmax, fit_conditional_logit
from annot.gene_starts.signals import LEARNED_SIGNALS, compute_fixed_signals
from annot.numeric.arrays import Float64Array, Int64Array
from annot.parallel import Executor, ProgressCallback

# The origins of an annotated start.
PREDICTED, CURATED, VERIFIED = range(3)
# A start moves only to a candidate that is this many times as probable.
MIN_CORRECTION_ODDS = 1.5

# The learned signals are refitted once per round.
_ROUND_COUNT = 3
# Wrong labels shrink the weights, and EM undoes that slowly. So each round revises the labels
# several times, and each revision multiplies the weights by the best-fitting scale factor.
_REVISIONS_BY_ROUND, _SCALE_FACTORS = (3, 2, 2), (1.0, 1.2, 1.5, 2.0)
# Small weights and a high error rate can explain the same labels. The largest scale within this
# log likelihood of the best is chosen, except in the last round, whose probabilities are reported.
_LOG_LIKELIHOOD_TOLERANCE = 5.0
# The rates of the two kinds of error in curated starts: adjacent, and any other.
_MIN_ERROR_RATES, _MAX_ERROR_RATE = np.array([0.05, 0.02]), 0.45
_INITIAL_ERROR_RATES = np.array([0.05, 0.1])
_EM_ITERATIONS = 10
# A gene finder's start adds no evidence to the sequence. These odds in its favour only stabilise
# the training labels.
_PREDICTED_LABEL_ODDS = np.e
# Weights fitted to a gene finder's starts are about 4/3 of those fitted to curated starts.
_PREDICTED_SCORE_SCALE = 0.75


@dataclass(frozen=True)
class StartScores:
    """The result of `score_starts`.

    Attributes:
        sequence_probabilities: By candidate, its probability from the sequence alone.
        probabilities: By candidate, its probability given a curated or verified start too.
        chosen_indices: By gene, the index of its chosen candidate.
        weights: By signal, its coefficient averaged over the folds.
        error_rate: The estimated share of wrong curated starts; None if no start is curated.
    """

    sequence_probabilities: Float64Array
    probabilities: Float64Array
    chosen_indices: Int64Array
    weights: dict[str, float]
    error_rate: float | None


def score_starts(
    candidates: StartCandidates,
    gene_origins: Int64Array,
    executor: Executor,
    progress: ProgressCallback,
) -> StartScores:
    """Fit the start model, and choose one candidate for each gene.

    Args:
        candidates: The candidate starts of the genes.
        gene_origins: By gene, `PREDICTED`, `CURATED` or `VERIFIED`.
        executor: Computes the signals and fits the folds.
        progress: Called with the numbers of completed and of total rounds.
    """
    bounds, is_annotated = candidates.gene_bounds, candidates.is_annotated
    signals, labels = compute_fixed_signals(candidates), is_annotated.astype(np.float64)
    weights = np.zeros((FOLD_COUNT, len(signals) + len(LEARNED_SIGNALS)))
    origins, is_curated = gene_origins[candidates.gene_indices], gene_origins == CURATED
    error_likelihoods, error_rates = _compute_error_likelihoods(candidates), _INITIAL_ERROR_RATES
    for round_index in range(_ROUND_COUNT):
        progress(round_index, _ROUND_COUNT)
        learned = executor.map(_compute_learned_signal, (candidates, labels), LEARNED_SIGNALS)
        signals |= zip(LEARNED_SIGNALS, learned, strict=True)
        features = np.stack(list(signals.values()), axis=1)
        for _ in range(_REVISIONS_BY_ROUND[round_index] if is_curated.any() else 1):
            shared = features, labels, bounds, candidates.gene_folds
            weights = np.stack(list(executor.map(_fit_fold, shared, enumerate(weights))))
            scores = (features * weights[candidates.folds]).sum(axis=1)
            if is_curated.any():
                fits = [
                    _fit_error_rates(
                        candidates, scale * scores, error_likelihoods, is_curated, error_rates
                    )
                    for scale in _SCALE_FACTORS
                ]
                log_likelihoods = np.array([log_likelihood for log_likelihood, _ in fits])
                tolerance = _LOG_LIKELIHOOD_TOLERANCE * (round_index < _ROUND_COUNT - 1)
                best = np.flatnonzero(log_likelihoods >= log_likelihoods.max() - tolerance)[-1]
                weights, scores = _SCALE_FACTORS[best] * weights, _SCALE_FACTORS[best] * scores
                _, error_rates = fits[best]
            # By origin, the likelihood of the annotated start if each candidate were the true one.
            annotation_likelihoods = [
                np.where(is_annotated, _PREDICTED_LABEL_ODDS, 1),
                np.where(is_annotated, 1 - error_rates.sum(), error_rates @ error_likelihoods),
                is_annotated + 1e-300,
            ]
            labels = compute_grouped_softmax(
                scores + np.log(np.choose(origins, annotation_likelihoods)), bounds
            )
    progress(1, 1)
    predicted_share = (gene_origins == PREDICTED).mean()
    sequence_probabilities = compute_grouped_softmax(
        scores * (1 - (1 - _PREDICTED_SCORE_SCALE) * predicted_share), bounds
    )
    probabilities = np.where(origins == PREDICTED, sequence_probabilities, labels)
    decision_scores = probabilities * np.where(is_annotated, MIN_CORRECTION_ODDS, 1)
    chosen_indices = np.lexsort((-decision_scores, candidates.gene_indices))[bounds[:-1]]
    mean_weights = dict(zip(signals, weights.mean(axis=0).round(2).tolist(), strict=True))
    error_rate = round(float(error_rates.sum()), 3) if is_curated.any() else None
    return StartScores(
        sequence_probabilities, probabilities, chosen_indices, mean_weights, error_rate
    )


def _compute_learned_signal(
    shared: tuple[StartCandidates, Float64Array], signal_name: str
) -> Float64Array:
    return LEARNED_SIGNALS[signal_name](*shared)


def _fit_fold(
    shared: tuple[Float64Array, Float64Array, Int64Array, Int64Array],
    partition: tuple[int, Float64Array],
) -> Float64Array:
    """Fit the weights that score one fold, on the genes of all other folds."""
    (features, labels, gene_bounds, gene_folds), (fold, initial_weights) = shared, partition
    return fit_conditional_logit(features, labels, gene_bounds, gene_folds != fold, initial_weights)


def _compute_error_likelihoods(candidates: StartCandidates) -> Float64Array:
    """Return the probability that an error yields the annotated start, if a candidate is true.

    Row 0 is for an error that picks an adjacent candidate, and row 1 for one that picks any other.
    """
    bounds, genes = candidates.gene_bounds, candidates.gene_indices
    indices = np.arange(len(genes))
    adjacent_counts = (indices > bounds[genes]).astype(int) + (indices + 1 < bounds[genes + 1])
    is_adjacent = np.abs(indices - np.flatnonzero(candidates.is_annotated)[genes]) == 1
    other_counts = np.maximum(np.diff(bounds)[genes] - 1, 1)
    return np.stack(
        [is_adjacent / np.maximum(adjacent_counts, 1), ~candidates.is_annotated / other_counts]
    )


def _fit_error_rates(
    candidates: StartCandidates,
    scores: Float64Array,
    error_likelihoods: Float64Array,
    is_curated: NDArray[np.bool_],
    error_rates: Float64Array,
) -> tuple[float, Float64Array]:
    """Refine `error_rates` by EM; return the curated starts' log likelihood and the new rates."""
    probabilities = compute_grouped_softmax(scores, candidates.gene_bounds)
    likelihoods_if_wrong = np.add.reduceat(
        probabilities * error_likelihoods, candidates.gene_bounds[:-1], axis=1
    )[:, is_curated]
    likelihoods_if_correct = probabilities[candidates.is_annotated][is_curated]
    for _ in range(_EM_ITERATIONS):
        error_terms = error_rates[:, None] * likelihoods_if_wrong
        likelihoods = error_terms.sum(axis=0) + (1 - error_rates.sum()) * likelihoods_if_correct
        error_rates = (
            (error_terms / likelihoods).mean(axis=1).clip(_MIN_ERROR_RATES, _MAX_ERROR_RATE)
        )
    return float(np.log(likelihoods).sum()), error_rates
