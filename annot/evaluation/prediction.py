"""Classifying new examples, with probabilities calibrated by cross-validation."""

from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from annot.classifiers.scoring import TrainTestData, predict_classes
from annot.datasets.dataset import standardize_like, standardize_matrix
from annot.datasets.value_matrix import StandardizedMatrix, ValueMatrix
from annot.evaluation.alignment import Alignment
from annot.evaluation.scoring import create_subset_scorer
from annot.evaluation.setup import EvaluationSetup, FeatureSelection
from annot.evaluation.splits import make_splits, map_splits
from annot.numeric.arrays import Float64Array, Int64Array
from annot.parallel import Executor, ProgressCallback

_BISECTION_STEPS = 40
# The search interval for the natural logarithm of the inverse temperature.
_LOG_INVERSE_TEMPERATURE_BOUNDS = -20.0, 20.0


def classify_examples(
    setup: EvaluationSetup,
    alignment: Alignment,
    duplicates: pl.DataFrame,
    executor: Executor,
    progress: ProgressCallback,
) -> tuple[Int64Array, Float64Array]:
    """Classify the test examples with a classifier trained on the whole cohort.

    The probabilities are a softmax whose temperature is fitted to cross-validated scores. A
    duplicate of a training example is instead classified by the fold that held that example out.

    Args:
        setup: The signature, its cohort and its method.
        alignment: The training and test matrices, with matching features.
        duplicates: The result of `find_duplicates_in_training`.
        executor: Runs the folds.
        progress: Called with the completed and the total number of folds.

    Returns:
        The predicted class of each test example, and its probability.
    """
    classes = setup.cohort.classes
    compute_scores = partial(_compute_scores, setup.classifier, alignment.is_measured)
    scores = compute_scores(
        TrainTestData(alignment.training, classes, alignment.test), setup.selection
    )
    splits = make_splits(setup.cohort, setup.seed, fold_count=None, repeat_count=1)
    held_out_scores = np.empty((len(scores), len(classes)))
    score_split = partial(_score_split, setup.classifier, alignment.is_measured)
    results = map_splits(setup, splits, score_split, executor, progress)
    training_indices = duplicates["training_index"].to_numpy()
    test_indices = duplicates["test_index"].to_numpy()
    for split, (fold_scores, fold_selection) in zip(splits, results, strict=True):
        held_out_scores[:, split.test] = fold_scores
        if len(fold_duplicates := test_indices[np.isin(training_indices, split.test)]):
            data = _prepare_fold_data(alignment, split.training, classes, fold_duplicates)
            scores[:, fold_duplicates] = compute_scores(data, fold_selection)
    inverse_temperature = _fit_inverse_temperature(_compute_logits(held_out_scores), classes)
    probabilities = _softmax(inverse_temperature * _compute_logits(scores))
    return predict_classes(scores), probabilities.max(axis=0)


def _prepare_fold_data(
    alignment: Alignment,
    training_indices: Int64Array,
    classes: Int64Array,
    test_indices: Int64Array,
) -> TrainTestData:
    """Take some aligned examples, and standardise them again by these training examples only."""
    training, test = (
        ValueMatrix(matrix.values) if isinstance(matrix, StandardizedMatrix) else matrix
        for matrix in (
            alignment.training.take_examples(training_indices),
            alignment.test.take_examples(test_indices),
        )
    )
    standardized = standardize_matrix(training)
    return TrainTestData(
        standardized, classes[training_indices], standardize_like(test, standardized)
    )


def _compute_scores(
    classifier: str,
    is_measured: NDArray[np.bool_],
    data: TrainTestData,
    selection: FeatureSelection,
) -> Float64Array:
    """Return decision scores by class and test example, from the best measured features."""
    score_subsets = create_subset_scorer(classifier, data, selection.settings)
    return score_subsets(selection.restrict_to(is_measured).selected[None])[0]


def _score_split(
    classifier: str,
    is_measured: NDArray[np.bool_],
    data: TrainTestData,
    selection: FeatureSelection,
) -> tuple[Float64Array, FeatureSelection]:
    """Return a fold's decision scores, and its selection for classifying duplicates."""
    return _compute_scores(classifier, is_measured, data, selection), selection


def _compute_logits(scores: Float64Array) -> Float64Array:
    """Return -log(1 + distance below the best class) by class and example.

    Without the logarithm, a few extreme scores would determine the temperature.
    """
    margins = np.vstack([-scores, scores]) if len(scores) == 1 else scores
    return -np.log1p(np.maximum(-margins, 0))


def _softmax(logits: Float64Array) -> Float64Array:
    """Normalise over axis 0. The logits are at most 0, so the exponential cannot overflow."""
    odds = np.exp(logits)
    return odds / odds.sum(axis=0)


def _fit_inverse_temperature(logits: Float64Array, classes: Int64Array) -> float:
    """Return the factor on `logits` that minimises cross-entropy, by bisection on the gradient.

    The targets are smoothed as in Platt scaling, so that few examples cannot give certainty.
    """
    n_classes, smoothing = len(logits), 1 / (np.bincount(classes)[classes] + 2)
    is_true_class = classes == np.arange(n_classes)[:, None]
    targets = np.where(is_true_class, 1 - smoothing, smoothing / (n_classes - 1))
    lower, upper = _LOG_INVERSE_TEMPERATURE_BOUNDS
    for _ in range(_BISECTION_STEPS):
        midpoint = (lower + upper) / 2
        gradient = ((_softmax(np.exp(midpoint) * logits) - targets) * logits).sum()
        lower, upper = (midpoint, upper) if gradient < 0 else (lower, midpoint)
    return float(np.exp(lower))
