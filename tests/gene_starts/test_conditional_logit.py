"""Conditional logistic regression, against SciPy's optimiser."""

import numpy as np
import pytest
from scipy import optimize, special

from annot.gene_starts.conditional_logit import fit_conditional_logit


def test_fit_conditional_logit_minimizes_the_reference_loss():
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(60, 4, 3)), rng.dirichlet([0.3] * 4, 60)
    features[:, :, 0] += 3 * targets
    is_training_group = np.arange(60) % 5 > 0

    def compute_loss(weights):
        log_likelihoods = targets * special.log_softmax(features @ weights, axis=1)
        return weights @ weights / 2 - log_likelihoods[is_training_group].sum()

    weights = fit_conditional_logit(
        features.reshape(-1, 3), targets.ravel(), np.arange(61) * 4, is_training_group, np.zeros(3)
    )
    assert weights == pytest.approx(optimize.minimize(compute_loss, np.zeros(3)).x, abs=1e-3)
