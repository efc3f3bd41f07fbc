"""Logistic regression and average precision with sample weights, against scikit-learn."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from annot.classifiers.logistic import fit_logistic_regression
from annot.classifiers.metrics import compute_average_precision


def make_weighted_data():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(300, 2)), rng.random(300)
    return X, X[:, 0] + rng.logistic(size=300) > 0, weights


def test_fit_logistic_regression_equals_scikit_learn():
    X, y, weights = make_weighted_data()
    expected = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-8).fit(X, y, weights).coef_[0]
    coefficients = fit_logistic_regression(X, y * 1.0, weights, np.zeros(2), 2)
    assert coefficients == pytest.approx(expected, abs=1e-4)


def test_compute_average_precision_equals_scikit_learn_with_ties():
    X, y, weights = make_weighted_data()
    scores = X[:, 0].round(1)
    expected = average_precision_score(y, scores, sample_weight=weights)
    assert compute_average_precision(y, scores, weights) == pytest.approx(expected)
