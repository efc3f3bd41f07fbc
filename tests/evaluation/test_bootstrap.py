"""The bootstrap's metrics against scikit-learn, and its intervals."""

import numpy as np
import pytest
from sklearn import metrics

from annot.classifiers.scoring import predict_classes
from annot.evaluation.bootstrap import BootstrapScorer


@pytest.mark.parametrize("n_classes", [2, 3])
def test_compute_replicates_matches_weighted_scikit_learn_metrics_with_ties(n_classes):
    rng = np.random.default_rng(0)
    y, groups = np.arange(60) % n_classes, np.arange(60) // 2
    one_hot = y == np.arange(n_classes)[:, None]
    one_hot = one_hot[1:] if n_classes == 2 else one_hot
    scores = (rng.normal(size=one_hot.shape) + one_hot - 0.5).round(1)
    scorer = BootstrapScorer.from_labels(y, groups, rng, is_cross_validation=False)
    predicted, replicates = predict_classes(scores), scorer.compute_replicates(scores[None])
    average = "binary" if n_classes == 2 else "macro"
    for replicate in (0, 1, 500):
        weights = {"sample_weight": scorer.weights[groups, replicate]}
        expected = [
            metrics.roc_auc_score(one_hot.T, scores.T, **weights),
            metrics.average_precision_score(one_hot.T, scores.T, **weights),
            metrics.f1_score(y, predicted, average=average, **weights),
            metrics.balanced_accuracy_score(y, predicted, **weights),
            1 - metrics.accuracy_score(y, predicted, **weights),
        ]
        assert replicates[:, replicate] == pytest.approx(expected, abs=1e-6)


def test_compute_interval_is_wide_for_a_perfect_score_on_few_samples():
    y, rng = np.arange(10) % 2, np.random.default_rng(0)
    scorer = BootstrapScorer.from_labels(y, np.arange(10), rng, is_cross_validation=False)
    auc_replicates = scorer.compute_replicates((y - 0.5)[None, None])[0]
    assert scorer.compute_interval(auc_replicates) == pytest.approx((0.722, 1), abs=1e-3)
