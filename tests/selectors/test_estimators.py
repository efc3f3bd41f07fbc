"""The scikit-learn interface that the estimators share."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from annot.selectors import (
    BorutaSelector,
    BPFSSelector,
    EDASelector,
    FisherSelector,
    IReliefSelector,
    KollerSahamiSelector,
    SBESelector,
    TTestSelector,
)
from tests.support.synthetic_features import make_binary_data


@parametrize_with_checks(
    [
        EDASelector(population=8, iterations=1, learner="svm"),
        EDASelector(population=8, iterations=1, model="ebna"),
        SBESelector(),
        KollerSahamiSelector(),
        TTestSelector(),
        FisherSelector(),
        IReliefSelector(),
        BPFSSelector(subsamples=3),
        BorutaSelector(trees=10, rounds=12),
    ]
)
@pytest.mark.filterwarnings("ignore:No features were selected")
def test_estimator_passes_scikit_learn_checks(estimator, check):
    check(estimator)


def test_fit_depends_on_seed_but_not_on_input_type_or_thread_count():
    X, y = make_binary_data(5)
    options = {"population": 150, "iterations": 3}
    expected = EDASelector(n_jobs=1, **options).fit(X, y).ranking_
    for selector, matrix, labels in [
        (EDASelector(n_jobs=3, **options), sparse.csr_array(X.astype(float)), y.astype(int)),
        (EDASelector(pos_label="a", **options), pl.DataFrame(X), np.where(y, "a", "b")),
        (EDASelector(binarize=5, **options), X * 7 + 1, y),
    ]:
        np.testing.assert_array_equal(selector.fit(matrix, labels).ranking_, expected)
    assert (EDASelector(random_state=1, **options).fit(X, y).ranking_ != expected).any()


def test_estimator_works_in_cross_validated_pipeline():
    pipeline = make_pipeline(EDASelector(population=60, iterations=5), BernoulliNB())
    assert cross_val_score(pipeline, *make_binary_data(6), cv=3).mean() > 0.88
