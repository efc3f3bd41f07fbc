"""The one-vs-one SVM and its leave-one-out errors, against scikit-learn."""

import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from annot.classifiers.svm.one_vs_one import OneVsOneSvm
from tests.support.reference_selectors import STRICT_SVM_TOLERANCE, count_leave_one_out_errors
from tests.support.simulated_cohorts import make_expression_data


@pytest.mark.parametrize("seed", range(12))
def test_one_vs_one_svm_matches_scikit_learn_decisions_and_errors(seed):
    n_classes = 2 + seed % 2
    X, y = make_expression_data(
        seed, n_samples=31, n_features=4 + 3 * seed, n_classes=n_classes, effect_size=0.8
    )
    X = StandardScaler().fit_transform(X)
    svm = OneVsOneSvm.fit(np.ascontiguousarray(X.T), y)
    oracle = SVC(kernel="linear", tol=STRICT_SVM_TOLERANCE, decision_function_shape="ovo").fit(X, y)
    # scikit-learn uses the opposite sign for more than two classes.
    expected_decisions = oracle.decision_function(X).T * (1 if n_classes == 2 else -1)
    assert np.allclose(svm.compute_decision_values(X.T), expected_decisions, atol=1e-3)
    expected_errors = count_leave_one_out_errors(X @ X.T, y, len(y), STRICT_SVM_TOLERANCE)
    assert svm.count_leave_one_out_errors() == expected_errors
