"""`annot evaluate` and `annot predict`: their options, kinds of signature and stored objects."""

import pytest

from annot import InputError, UsageError
from annot.evaluation.declarations import EvaluationSummary
from tests.support.evaluations import get_signature_estimate, read_verdict


@pytest.mark.parametrize(
    "content", ["G2\nG0\nabsent\n", "symbol\nG2\nG0\n", "rank,gene,p\n1,G2,0.1\n2,G0,0.2\n"]
)
@pytest.mark.slow
def test_evaluate_warns_that_an_imported_list_may_be_biased(
    workspace_with_ttest, write_file, content
):
    workspace = workspace_with_ttest
    signature = workspace.load_signature("list", write_file("list.txt", content), dataset="d")
    assert signature["feature"].to_list() == ["G2", "G0"]
    assert get_signature_estimate(workspace.evaluate("list"), 2).value > 0.8
    assert "optimistic" in read_verdict(workspace)


@pytest.mark.slow
def test_evaluate_accepts_a_signature_of_sites(workspace_with_signature):
    estimates = workspace_with_signature.evaluate("sig", protocol="holdout")
    assert set(estimates["classifier"]) == {"naive-bayes"}
    assert estimates.filter(subject="signature", metric="auc")["low"].max() > 0.5


def test_predict_rejects_another_kind_of_site(workspace_with_signature):
    workspace_with_signature.sites("donors", genome="toy", kind="donor", flank=6)
    with pytest.raises(InputError, match="is for acceptor sites"):
        workspace_with_signature.predict("sig", "donors")


def test_drop_removes_the_evaluations_and_predictions_of_a_signature(workspace_with_ttest):
    workspace = workspace_with_ttest
    workspace.evaluate("s", protocol="holdout")
    workspace.predict("s", "d")
    assert workspace.drop("s")["name"].to_list() == ["d"]
    assert workspace.sql("from evaluations").is_empty()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"on": "d"}, "omit --on"),
        ({"on": "e", "folds": 3}, "--folds has no effect"),
        ({"classifier": "oligo"}, "oligo"),
        ({"protocol": "best"}, "protocol must be one of"),
    ],
)
@pytest.mark.slow
def test_evaluate_rejects_invalid_options(workspace_with_ttest, options, message):
    with pytest.raises(UsageError, match=message):
        workspace_with_ttest.evaluate("s", **options)


@pytest.mark.parametrize(
    "protocol_fields",
    [
        {"protocol": "nested_cv", "classifier": "lda", "examples": 9, "folds": 3, "repeats": 1},
        {"protocol": "holdout", "classifier": "lda", "examples": 9, "mean_size": 2.0},
        {
            "protocol": "external",
            "classifier": "naive-bayes",
            "examples": 9,
            "matched_features": 5,
            "matched_by": "name",
            "scaled_by": None,
            "shared_examples": 0,
        },
    ],
)
def test_evaluation_summary_keeps_the_stored_keys_and_their_order(protocol_fields):
    stored = {**protocol_fields, "verdict": "no better than chance."}
    rewritten = EvaluationSummary.from_json_object(stored).to_json_object()
    assert list(rewritten.items()) == list(stored.items())
