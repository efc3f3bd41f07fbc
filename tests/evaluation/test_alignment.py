"""Matching the features, the scale and the labels of a test dataset to the training dataset."""

import numpy as np
import pytest

from annot import InputError
from tests.support.evaluations import get_signature_estimate, read_verdict
from tests.support.simulated_cohorts import load_expression_arrays, make_expression_data


@pytest.mark.slow
def test_predict_handles_other_units_and_an_outlier_sample(workspace, caplog):
    X, y = make_expression_data(0, 90, 300, effect_size=3)
    X += np.linspace(0, 20, 300)
    load_expression_arrays(workspace, "d", X[:60], y[:60])
    workspace.select("ttest", "d", name="s", size=4)

    def predict_labels(values):
        load_expression_arrays(
            workspace, "new", values, [None] * len(values), samples=None, label=None
        )
        return workspace.predict("s", "new")["predicted"].to_list()

    positives = X[61::2]
    assert predict_labels(positives) == ["1"] * 15
    assert predict_labels(positives[:4] * np.log(2)) == ["1"] * 4
    assert predict_labels(np.vstack([positives, 2 ** positives[:1]]))[:15] == ["1"] * 15
    assert "'new15' are on another scale" in caplog.text
    with pytest.raises(InputError, match="too few to standardise"):
        predict_labels(2 ** positives[:4])


@pytest.mark.slow
def test_evaluate_replaces_unmeasured_genes_with_the_next_best(
    workspace_with_ttest, write_file, caplog
):
    workspace = workspace_with_ttest
    X, y = make_expression_data(1, 40, 300)
    load_expression_arrays(
        workspace, "e", X[:, 2:], y, genes=[f"G{gene}" for gene in range(2, 300)]
    )
    estimates = workspace.evaluate("s", on="e")
    assert "2 of the 4 selected features are measured there, so the next 2" in read_verdict(
        workspace
    )
    ranking = workspace.sql("select feature from signatures order by rank")["feature"]
    measured = [gene for gene in ranking if gene not in ("G0", "G1")]
    for size in (2, 4):
        workspace.load_signature(
            "list", write_file("list", "\n".join(measured[:size])), dataset="d"
        )
        expected = get_signature_estimate(workspace.evaluate("list", on="e"), size).value
        assert get_signature_estimate(estimates, size).value == expected
    workspace.predict("s", "e")
    assert "stood in" in caplog.text


@pytest.mark.slow
def test_evaluate_matches_by_gene_when_equal_probe_names_mean_other_genes(workspace, write_file):
    probes = [f"p{index}" for index in range(60)]
    for name, seed, step in (("d", 0, 1), ("e", 1, -1)):
        X, y = make_expression_data(seed)
        lines = (f"{probe},G{gene}\n" for gene, probe in enumerate(probes[::step]))
        probe_file = write_file(f"{name}-probes.csv", "probe,symbol\n" + "".join(lines))
        load_expression_arrays(workspace, name, X[:, ::step], y, genes=probes, probes=probe_file)
    workspace.select("ttest", "d", name="s", size=4)
    assert get_signature_estimate(workspace.evaluate("s", on="e"), 4).value > 0.9


@pytest.mark.slow
def test_evaluate_rejects_datasets_that_cannot_test_the_signature(workspace_with_ttest):
    X, y = make_expression_data(1, 40, 300)
    for values, labels, options, message in [
        (X, y, {"genes": [f"other{gene}" for gene in range(300)]}, "no feature or gene in common"),
        (X, y, {"samples": None, "label": None}, "has no labels"),
        (*make_expression_data(0, 60, 300), {}, "0 labelled examples that 'd' lacks"),
    ]:
        load_expression_arrays(workspace_with_ttest, "e", values, labels, **options)
        with pytest.raises(InputError, match=message):
            workspace_with_ttest.evaluate("s", on="e")


@pytest.mark.slow
def test_evaluate_needs_a_positive_label_to_match_other_labels(workspace_with_ttest):
    workspace = workspace_with_ttest
    X, y = make_expression_data(1, 40, 300)
    labels = np.array(["ill", "well"])[1 - y]
    load_expression_arrays(workspace, "e", X, labels)
    with pytest.raises(InputError, match="--positive-label"):
        workspace.evaluate("s", on="e")
    load_expression_arrays(workspace, "e", X, labels, positive_label="ill")
    assert get_signature_estimate(workspace.evaluate("s", on="e"), 4).value > 0.9
