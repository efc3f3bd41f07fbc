"""The conclusion of an evaluation, and the stored text that states it."""

import pytest

from annot import StoreError
from annot.evaluation.verdicts import AucComparison, Conclusion, decide_conclusion, format_verdict
from tests.support.evaluations import read_verdict
from tests.support.simulated_cohorts import load_expression_arrays, make_expression_data

STRONG_COMPARISON = AucComparison(
    signature_size=4,
    auc=0.9,
    auc_interval=(0.8, 0.95),
    random_count=100,
    random_at_least_count=5,
    ttest_sign=1,
)


@pytest.mark.parametrize(
    ("changes", "conclusion", "expected_lead"),
    [
        ({"signature_size": 0}, Conclusion.NO_FEATURE_SELECTED, "no feature was selected"),
        ({"auc_interval": (0.5, 0.95)}, Conclusion.NO_BETTER_THAN_CHANCE, "no better than chance"),
        ({"random_count": 1}, Conclusion.BETTER_THAN_CHANCE, "better than chance"),
        (
            {"random_at_least_count": 6},
            Conclusion.NO_BETTER_THAN_RANDOM,
            "better than chance, but no better than random genes",
        ),
        ({"ttest_sign": None}, Conclusion.BETTER_THAN_RANDOM, "better than random genes"),
        (
            {"ttest_sign": -1},
            Conclusion.WORSE_THAN_TTEST,
            "better than random genes, but worse than a t-test",
        ),
        (
            {"ttest_sign": 0},
            Conclusion.NO_BETTER_THAN_TTEST,
            "better than random genes, but no better than a t-test",
        ),
        ({}, Conclusion.BETTER_THAN_TTEST, "better than random genes, and better than a t-test"),
    ],
)
def test_format_verdict_starts_with_the_conclusion(changes, conclusion, expected_lead):
    comparison = STRONG_COMPARISON._replace(**changes)
    assert decide_conclusion(comparison) is conclusion
    assert format_verdict(comparison, "gene").startswith(f"{expected_lead}. ")


def test_evaluate_compares_the_signature_with_random_genes(workspace_with_ttest):
    workspace = workspace_with_ttest
    workspace.evaluate("s")
    assert read_verdict(workspace).startswith("better than random genes.")
    X, y = make_expression_data(0, 60, 300, effect_size=0)
    # Every gene now separates the classes equally well.
    load_expression_arrays(workspace, "d", X + y[:, None] * X.std(axis=0), y)
    with pytest.raises(StoreError, match="stale"):
        workspace.evaluate("s")
    workspace.select("irelief", "d", name="s", size=10)
    workspace.evaluate("s")
    assert read_verdict(workspace).startswith("better than chance, but no better than random genes")
