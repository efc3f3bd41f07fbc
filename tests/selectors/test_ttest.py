"""The moderated t-test and F-test, against their formulas evaluated with SciPy."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from annot.selectors import TTestSelector
from tests.support.simulated_cohorts import make_expression_data


@pytest.mark.parametrize("n_classes", [2, 3])
def test_ttest_scores_match_moderated_statistic(n_classes):
    X, y = make_expression_data(0, n_samples=12, n_features=300, n_classes=n_classes)
    groups, residual_df = [X[y == label] for label in range(n_classes)], len(y) - n_classes
    variances = sum(group.var(axis=0) * len(group) for group in groups) / residual_df
    log_variances = np.log(variances) - special.digamma(residual_df / 2) + np.log(residual_df / 2)
    excess_variance = log_variances.var(ddof=1) - special.polygamma(1, residual_df / 2)
    half_df = optimize.brentq(lambda x: special.polygamma(1, x) - excess_variance, 1e-3, 1e6)
    prior_variance = np.exp(log_variances.mean() + special.digamma(half_df) - np.log(half_df))
    prior_df = 2 * half_df
    moderated = (prior_df * prior_variance + residual_df * variances) / (prior_df + residual_df)
    expected = stats.f_oneway(*groups).statistic * variances / moderated
    scores = TTestSelector().fit(X, y).scores_
    assert scores == pytest.approx(np.sqrt(expected) if n_classes == 2 else expected)
