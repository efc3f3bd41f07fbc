"""The cross-validated fitness of feature subsets, against scikit-learn."""

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

from annot.classifiers.naive_bayes import bernoulli
from annot.classifiers.naive_bayes.gaussian import GaussianFolds
from annot.datasets.folds import assign_stratified_group_folds
from annot.datasets.value_matrix import ValueMatrix
from annot.parallel.seeds import create_rng
from annot.selectors.fitness import FOLD_STREAM, compute_subset_fitness
from tests.support.fitness import compute_sklearn_fitness, train_naive_bayes_folds
from tests.support.synthetic_features import make_binary_data, make_continuous_data, make_site_data


@pytest.mark.parametrize(
    ("make_data", "quantized_sum_bits"),
    [
        (lambda: make_binary_data(0), 30),
        (lambda: make_binary_data(1, 130, 700), 30),
        pytest.param(lambda: make_site_data(2, 9000), 30, marks=pytest.mark.slow),
        # The weights are quantized so coarsely that many examples need the exact sum.
        (lambda: make_site_data(3, 1000), 11),
    ],
)
def test_bernoulli_fitness_matches_scikit_learn(monkeypatch, make_data, quantized_sum_bits):
    monkeypatch.setattr(bernoulli, "_QUANTIZED_SUM_BITS", quantized_sum_bits)
    X, y = make_data()
    X = np.column_stack([X, X[:, 0], np.zeros(len(y), bool), np.ones(len(y), bool)])
    model, folds = train_naive_bayes_folds(X, y)
    rng = np.random.default_rng(0)
    subsets = rng.random((35, X.shape[1])) < rng.uniform(0.1, 1, (35, 1))
    expected = [compute_sklearn_fitness(X, y, folds, subset) for subset in subsets]
    assert len(set(expected)) > 10
    np.testing.assert_allclose(compute_subset_fitness(model, subsets), expected, rtol=1e-12)


def test_gaussian_fitness_matches_scikit_learn():
    X, y = make_continuous_data(3, 70, 900)
    folds = assign_stratified_group_folds(y.astype(int), None, 3, create_rng(0, FOLD_STREAM))
    model = GaussianFolds.from_matrix(ValueMatrix(X.T.copy()).standardize(), y, folds)
    subsets = np.random.default_rng(0).random((8, 900)) < 0.1
    expected = [compute_sklearn_fitness(X, y, folds, subset, GaussianNB()) for subset in subsets]
    np.testing.assert_allclose(compute_subset_fitness(model, subsets), expected)
