"""The predictions of naive Bayes: for prefixes of a ranking, and against scikit-learn."""

import numpy as np
from sklearn.naive_bayes import GaussianNB

from annot.classifiers.naive_bayes.gaussian import GaussianFolds
from annot.classifiers.scoring import TrainTestData, compute_decision_scores
from annot.datasets.folds import assign_stratified_group_folds
from annot.datasets.value_matrix import ValueMatrix
from tests.support.fitness import train_naive_bayes_folds
from tests.support.synthetic_features import make_binary_data, make_continuous_data


def test_bernoulli_prefix_counts_equal_subset_counts():
    X, y = make_binary_data(4)
    model, _ = train_naive_bayes_folds(X, y)
    ranking = np.random.default_rng(0).permutation(X.shape[1])
    subsets = np.argsort(ranking) <= np.arange(len(ranking))[:, None]
    expected = model.count_predicted_positives(subsets)
    np.testing.assert_array_equal(model.count_predicted_positives_by_prefix(ranking)[1], expected)


def test_gaussian_prefix_counts_equal_subset_counts():
    X, y = make_continuous_data(3, 70, 900)
    rng = np.random.default_rng(0)
    folds = assign_stratified_group_folds(y.astype(int), None, 3, rng)
    model = GaussianFolds.from_matrix(ValueMatrix(X.T.copy()).standardize(), y, folds)
    ranking = rng.permutation(900)
    sizes, counts = model.count_predicted_positives_by_prefix(ranking)
    expected = model.count_predicted_positives(np.argsort(ranking) < sizes[:, None])
    np.testing.assert_array_equal(counts, expected)


def test_gaussian_decision_scores_match_scikit_learn():
    X, y = make_continuous_data(3, 70, 900)
    matrix = ValueMatrix(X.T.copy()).standardize()
    split = TrainTestData(
        matrix.take_examples(np.arange(50)), y[:50] * 1, matrix.take_examples(np.arange(50, 70))
    )
    log_joint = GaussianNB().fit(X[:50, :9], y[:50]).predict_joint_log_proba(X[50:, :9])
    scores = compute_decision_scores("naive-bayes", split, np.arange(9)[None])
    np.testing.assert_allclose(scores[0, 0], log_joint[:, 1] - log_joint[:, 0], atol=1e-5)
