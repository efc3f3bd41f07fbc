"""The unbiased protocols: nested cross-validation, a holdout set, and an external dataset."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from annot.classifiers.metrics import compute_stability_index
from annot.classifiers.scoring import TrainTestData
from annot.evaluation.alignment import Alignment
from annot.evaluation.baselines import BaselineComparison, ScoresBySubject
from annot.evaluation.bootstrap import BootstrapScorer
from annot.evaluation.estimates import (
    Estimate,
    EvaluationResult,
    PooledScores,
    build_held_out_columns,
    compute_estimates,
)
from annot.evaluation.setup import BOOTSTRAP_STREAM, EvaluationSetup, FeatureSelection
from annot.evaluation.splits import Split, map_splits
from annot.numeric.arrays import Int64Array
from annot.parallel import Executor, ProgressCallback
from annot.parallel.seeds import create_rng
from annot.selectors.fixed_list import FixedFeatureList


def cross_validate(
    setup: EvaluationSetup,
    splits: list[Split],
    executor: Executor,
    progress: ProgressCallback,
    extra_sizes: Iterable[int] = (),
) -> EvaluationResult:
    """Repeat the selection in each split, and evaluate the pooled predictions of each repeat.

    Args:
        setup: The signature, its cohort and its method.
        splits: The splits, ordered by repeat. A single split is a holdout evaluation.
        executor: Runs the splits.
        progress: Called with the completed and the total number of splits.
        extra_sizes: Signature sizes to test besides the standard ones.
    """
    cohort, comparison = setup.cohort, BaselineComparison.from_setup(setup, None, extra_sizes)
    test_indices = np.unique(np.concatenate([split.test for split in splits]))
    folds = np.empty((splits[-1].repeat + 1, len(test_indices)), np.int64)
    pooled_scores: PooledScores = {}
    selection_counts = np.zeros(cohort.matrix.n_features, np.int64)
    score_split = partial(_score_split, comparison, setup.classifier)
    results = map_splits(setup, splits, score_split, executor, progress)
    for split, (scores_by_key, selected) in zip(splits, results, strict=True):
        columns = np.searchsorted(test_indices, split.test)
        folds[split.repeat, columns] = split.fold
        selection_counts[selected] += 1
        for key, scores in scores_by_key.items():
            if key not in pooled_scores:
                shape = len(scores), len(folds), scores.shape[1], len(test_indices)
                pooled_scores[key] = np.empty(shape, np.float32)
            pooled_scores[key][:, split.repeat][..., columns] = scores

    size, is_cross_validation = comparison.signature_size, len(splits) > 1
    scorer = BootstrapScorer.from_labels(
        cohort.classes[test_indices],
        cohort.groups[test_indices],
        create_rng(setup.seed, BOOTSTRAP_STREAM),
        is_cross_validation=is_cross_validation,
    )
    estimates, verdict = compute_estimates(setup, pooled_scores, size, scorer)
    mean_size = None
    if selection_counts.sum() != size * len(splits):
        mean_size = round(float(selection_counts.sum()) / len(splits), 1)
        opening = "On average the folds" if is_cross_validation else "The training part"
        mean_size_text = f"{mean_size:,}".removesuffix(".0")
        verdict += f" {opening} selected {mean_size_text}, and the baselines had as many."
    held_out = build_held_out_columns(pooled_scores["signature", size][0], test_indices, folds)
    frequencies = None
    if isinstance(setup.method, FixedFeatureList):
        verdict += " If the list was derived from these samples, that is optimistic."
    elif is_cross_validation:
        frequencies = selection_counts / len(splits)
        if (stability := compute_stability_index(selection_counts, len(splits))) is not None:
            estimates.append(Estimate("signature", size, "stability", stability))
    return EvaluationResult(estimates, size, verdict, held_out, frequencies, mean_size)


def validate_externally(
    setup: EvaluationSetup, alignment: Alignment, test_classes: Int64Array, test_groups: Int64Array
) -> EvaluationResult:
    """Train on the whole cohort, and evaluate the predictions for another dataset.

    Args:
        setup: The signature and its cohort.
        alignment: The training and test matrices, with matching features.
        test_classes: The class of each test example, indexed as in the cohort.
        test_groups: The group of each test example, for the bootstrap.
    """
    measured_size = int(alignment.is_measured[setup.selection.selected].sum())
    comparison = BaselineComparison.from_setup(setup, alignment.is_measured, [measured_size])
    data = TrainTestData(alignment.training, setup.cohort.classes, alignment.test)
    scores_by_key = comparison.score_subjects(setup.classifier, data, setup.selection)
    # There is one repeat, with one fold.
    pooled_scores = {key: scores[:, None] for key, scores in scores_by_key.items()}
    size, rng = comparison.signature_size, create_rng(setup.seed, BOOTSTRAP_STREAM)
    scorer = BootstrapScorer.from_labels(test_classes, test_groups, rng, is_cross_validation=False)
    estimates, verdict = compute_estimates(setup, pooled_scores, size, scorer)
    if note := alignment.describe_missing_features(setup.selection):
        verdict += f" {note[0].upper()}{note[1:]}."
    test_indices = np.arange(len(test_classes))
    held_out = build_held_out_columns(
        pooled_scores["signature", size][0], test_indices, np.zeros_like(test_indices)
    )
    return EvaluationResult(estimates, size, verdict, held_out)


def _score_split(
    comparison: BaselineComparison,
    classifier: str,
    data: TrainTestData,
    selection: FeatureSelection,
) -> tuple[ScoresBySubject, Int64Array]:
    """Return one split's decision scores for every subject, and its selected features."""
    return comparison.score_subjects(classifier, data, selection), selection.selected
