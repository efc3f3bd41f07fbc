"""Cross-validated fitness by scikit-learn, as the oracle for annot's kernels."""

import numpy as np
from sklearn.metrics import f1_score
from sklearn.naive_bayes import BernoulliNB

from annot.classifiers.naive_bayes.bernoulli import train_bernoulli_folds
from annot.datasets.bit_matrix import BitMatrix, pack_bits
from annot.datasets.folds import assign_stratified_group_folds


def compute_sklearn_fitness(X, y, folds, subset, classifier=None):
    """Return the mean held-out F-measure of `classifier`, by default BernoulliNB, on `subset`."""
    X, classifier, f_measures = X[:, subset], classifier or BernoulliNB(), []
    for fold in range(folds.max() + 1):
        is_test = folds == fold
        predicted = classifier.fit(X[~is_test], y[~is_test]).predict(X[is_test])
        f_measures.append(f1_score(y[is_test], predicted, zero_division=0))
    return np.mean(f_measures)


def train_naive_bayes_folds(X, y, fold_count=5):
    """Return annot's cross-validated Bernoulli naive Bayes, and the fold of each example."""
    folds = assign_stratified_group_folds(y.astype(int), None, fold_count, np.random.default_rng(0))
    return train_bernoulli_folds(BitMatrix(pack_bits(X.T), len(X)), y, folds), folds
