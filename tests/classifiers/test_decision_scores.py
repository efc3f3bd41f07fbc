"""`compute_decision_scores` against scikit-learn and a reference implementation of LDA."""

import numpy as np
import pytest
from sklearn.naive_bayes import BernoulliNB
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from annot.classifiers.scoring import TrainTestData, compute_decision_scores, predict_classes
from annot.datasets.bit_matrix import BitMatrix, pack_bits
from annot.datasets.value_matrix import ValueMatrix
from tests.support.simulated_cohorts import make_expression_data


def predict_with_lda(X, y, X_test):
    """Return the class at the least Mahalanobis distance, with the covariance shrunk by half."""
    means = np.stack([X[y == class_index].mean(axis=0) for class_index in np.unique(y)])
    residuals = X - means[y]
    covariance = residuals.T @ residuals / (len(y) - len(means))
    precision = np.linalg.inv((covariance + np.eye(X.shape[1])) / 2)
    differences = X_test[:, None] - means
    return np.einsum("nci,ij,ncj->nc", differences, precision, differences).argmin(axis=1)


def predict_with_centroids(X, y, X_test):
    return NearestCentroid().fit(X, y).predict(X_test)


def predict_with_svm(X, y, X_test):
    return SVC(kernel="linear", tol=1e-9, break_ties=True).fit(X, y).predict(X_test)


ORACLES = {"lda": predict_with_lda, "centroid": predict_with_centroids, "svm": predict_with_svm}


@pytest.mark.parametrize("classifier", ORACLES)
@pytest.mark.parametrize(("n_features", "n_classes"), [(6, 2), (80, 2), (6, 3), (80, 4)])
def test_compute_decision_scores_predicts_the_oracles_classes(classifier, n_features, n_classes):
    X, y = make_expression_data(0, 200, n_features, n_classes, effect_size=0.7)
    training = ValueMatrix(X[:37].T).standardize()
    data = TrainTestData(training, y[:37], ValueMatrix(X[37:].T).standardize(training.scaling))
    scores = compute_decision_scores(classifier, data, np.arange(n_features)[None])
    (predicted,) = predict_classes(scores)
    X = StandardScaler().fit(X[:37]).transform(X)
    assert np.array_equal(predicted, ORACLES[classifier](X[:37], y[:37], X[37:]))


def test_compute_decision_scores_gives_bernoulli_naive_bayes_log_odds():
    X, y = make_expression_data(0, 150)
    X, subset = X > 9, np.arange(0, 60, 3)
    training, test = (BitMatrix(pack_bits(part.T.copy()), len(part)) for part in (X[:71], X[71:]))
    scores = compute_decision_scores(
        "naive-bayes", TrainTestData(training, y[:71], test), subset[None]
    )
    log_probabilities = BernoulliNB().fit(X[:71, subset], y[:71]).predict_log_proba(X[71:, subset])
    assert scores[0, 0] == pytest.approx(
        log_probabilities[:, 1] - log_probabilities[:, 0], abs=1e-6
    )
