"""I-RELIEF, against a NumPy reference."""

import pytest

from annot.selectors import IReliefSelector
from tests.support.reference_selectors import compute_irelief_weights
from tests.support.simulated_cohorts import make_expression_data


@pytest.mark.parametrize(("n_features", "n_classes"), [(7, 2), (700, 2), (90, 4)])
def test_irelief_weights_match_reference(n_features, n_classes):
    X, y = make_expression_data(seed=n_features, n_features=n_features, n_classes=n_classes)
    weights = IReliefSelector().fit(X, y).scores_
    assert weights == pytest.approx(compute_irelief_weights(X, y), abs=1e-4)
