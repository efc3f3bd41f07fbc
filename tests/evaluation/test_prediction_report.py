"""`annot report` on a prediction."""

import pytest

from tests.support.report_pages import ReportPage
from tests.support.simulated_cohorts import load_expression_arrays, make_expression_data


@pytest.mark.slow
def test_prediction_report_includes_the_signatures_verdict(workspace):
    X, y = make_expression_data(0, n_samples=54, n_features=12, n_classes=9)
    load_expression_arrays(workspace, "d", X, y)
    workspace.select("ttest", "d", name="s", size=4)
    predictions = workspace.predict("s", "d", name="p")
    page = ReportPage(workspace.report("p"))
    assert f"0.9 or more for {(predictions['probability'] >= 0.9).sum()} of them" in page.verdict
    assert "The signature: not evaluated." in page.verdict
    assert "rarer classes" in page.get_texts("Probabilities of the predictions")
