"""The Fisher method and its baselines, against a reference built on scikit-learn."""

import pytest

from annot.selectors import FisherSelector
from tests.support.reference_selectors import (
    STRICT_SVM_TOLERANCE,
    find_fisher_candidates,
    run_forward_search,
)
from tests.support.simulated_cohorts import make_expression_data


@pytest.mark.parametrize(("seed", "n_classes"), [(0, 2), (1, 2), (2, 2), (3, 3)])
def test_fisher_matches_reference(seed, n_classes):
    X, y = make_expression_data(
        seed, n_samples=31, n_features=40, n_classes=n_classes, effect_size=0.8
    )
    X[:, 30:] = X[:, :10] - 0.3 * X[:, 20:30]
    candidates = find_fisher_candidates(X, y)
    selector = FisherSelector().fit(X, y)
    redundant = selector.tables_["redundant_features"]["feature"]
    assert set(redundant) == set(range(40)) - set(candidates) != set()
    expected = run_forward_search(X, y, candidates, STRICT_SVM_TOLERANCE)
    assert selector.tables_["fisher_steps"]["feature"].tolist() == expected
    assert selector.get_support(indices=True).tolist() == sorted(expected)


def test_fisher_baseline_variants_match_reference():
    X, y = make_expression_data(4, n_samples=31, n_features=20, effect_size=0.8)
    selected = FisherSelector(variant="wrapper").fit(X, y).get_support(indices=True)
    assert selected.tolist() == run_forward_search(X, y, range(20), STRICT_SVM_TOLERANCE)
    assert FisherSelector(variant="all-genes").fit(X, y).get_support().all()
