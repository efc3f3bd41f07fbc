"""The coordinate descent SVMs and the classifier svm, with liblinear and libsvm as oracles."""

import numpy as np
import pytest
from sklearn.metrics import f1_score
from sklearn.svm import SVC, LinearSVC

from annot.classifiers.scoring import TrainTestData, compute_decision_scores
from annot.classifiers.svm.coordinate_descent import SvmFolds, SvmProblem, train_svm_batches
from annot.datasets.bit_matrix import BitMatrix, pack_bits
from annot.datasets.value_matrix import ValueMatrix
from annot.selectors.fitness import compute_subset_fitness
from tests.support.synthetic_features import make_binary_data, make_continuous_data, make_site_data


def fit_liblinear(X, y, cost, **options):
    return LinearSVC(loss="hinge", C=cost, tol=1e-5, max_iter=10**6, **options).fit(X, y)


def to_bit_matrix(X):
    return BitMatrix(pack_bits(X.T), len(X))


@pytest.mark.parametrize(
    ("make_data", "cost"),
    [
        (lambda: make_binary_data(0), 0.05),
        (lambda: make_binary_data(1, 130, 700), 1),
        (lambda: make_site_data(2, 2000), 0.05),
    ],
)
def test_train_svm_batches_matches_liblinear_on_binary_features(make_data, cost):
    X, y = make_data()
    rng, folds = np.random.default_rng(0), np.arange(len(y)) % 3
    subsets = rng.random((35, X.shape[1])) < rng.uniform(0.3, 1, (35, 1))
    subsets[:, [0, *np.argsort(X[y].mean(axis=0) - X[~y].mean(axis=0))[-2:]]] = True
    subsets[1] = True
    svm_folds = SvmFolds.from_matrix(to_bit_matrix(X), y, folds, cost)
    weights = np.vstack(
        [
            batch.examples.state.T[: batch.subset_count].copy()
            for _, batch in train_svm_batches(to_bit_matrix(X), subsets, svm_folds.problems[:1])
        ]
    )
    assert not weights[:, :-1][~subsets].any()
    fitness, errors = compute_subset_fitness(svm_folds, subsets), []
    for index in (0, 1, 31, 34):
        selected = X[:, subsets[index]]
        oracles = [
            fit_liblinear(selected[folds != fold], y[folds != fold], cost) for fold in range(3)
        ]
        assert np.corrcoef(weights[index, :-1][subsets[index]], oracles[0].coef_[0])[0, 1] > 0.995
        scores = [
            f1_score(y[folds == fold], oracle.predict(selected[folds == fold]))
            for fold, oracle in enumerate(oracles)
        ]
        errors.append(abs(fitness[index] - np.mean(scores)))
    assert np.mean(errors) < 0.01


@pytest.mark.parametrize("selected_fraction", [0.05, 0.9])
def test_train_svm_batches_matches_liblinear_on_real_values(selected_fraction):
    X, y = make_continuous_data(0, 60, 200)
    matrix, problem = (
        ValueMatrix(X.T.copy()).standardize(),
        SvmProblem.from_labels(y, np.arange(45), 1),
    )
    subsets = np.random.default_rng(0).random((5, 200)) < selected_fraction
    subsets[:, 0] = True
    ((_, batch),) = train_svm_batches(matrix, subsets, [problem])
    decision_values = batch.compute_decision_values(np.arange(45, 60))
    for subset, actual in zip(subsets, decision_values, strict=True):
        selected = matrix.values[subset].T
        oracle = fit_liblinear(selected[:45], y[:45], 1, intercept_scaling=subset.sum() ** 0.5)
        expected = oracle.decision_function(selected[45:])
        np.testing.assert_allclose(actual, expected, atol=0.05 * expected.std())


def test_create_warm_start_problem_converges_to_the_same_solution():
    X, y = make_binary_data(3)
    svm_folds = SvmFolds.from_matrix(to_bit_matrix(X), y, np.arange(len(y)) % 2, 0.05)
    problem = svm_folds.create_warm_start_problem(np.ones(X.shape[1], bool), 0)
    assert problem.initial_multipliers[1::2].any()
    assert not problem.initial_multipliers[::2].any()
    subset = np.arange(X.shape[1]) != 0
    ((_, batch),) = train_svm_batches(to_bit_matrix(X), subset[None], [problem])
    (actual,) = batch.compute_decision_values(np.arange(0, len(y), 2))
    expected = fit_liblinear(X[1::2, 1:], y[1::2], 0.05).decision_function(X[::2, 1:])
    np.testing.assert_allclose(actual, expected, atol=0.02)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_compute_decision_scores_matches_liblinear_on_binary_features(n_classes):
    X, y = make_binary_data(4)
    classes = y * (1 + (X[:, 5] & (n_classes == 3)))
    data = TrainTestData(to_bit_matrix(X[:400]), classes[:400], to_bit_matrix(X[400:]))
    (scores,) = compute_decision_scores("svm", data, np.arange(60)[None, ::-1], 0.1)
    oracle = fit_liblinear(X[:400], classes[:400], 0.1)
    expected = oracle.decision_function(X[400:]).reshape(201, -1).T
    if n_classes == 3:
        expected = np.array([expected[i] - np.delete(expected, i, 0).max(axis=0) for i in range(3)])
    np.testing.assert_allclose(scores, expected, atol=0.06)


def test_compute_decision_scores_applies_the_cost_to_real_values():
    X, y = make_continuous_data(1, 60, 8)
    training = ValueMatrix(X[:40].T.copy()).standardize()
    test = ValueMatrix(X[40:].T.copy()).standardize(training.scaling)
    data = TrainTestData(training, y[:40].astype(int), test)
    oracle = SVC(kernel="linear", C=0.1, tol=1e-9).fit(training.values.T, y[:40])
    scores = compute_decision_scores("svm", data, np.arange(8)[None], 0.1)
    np.testing.assert_allclose(scores[0, 0], oracle.decision_function(test.values.T), atol=1e-4)
