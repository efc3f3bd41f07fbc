"""Duplicate samples must never be in both the training and the test set."""

import numpy as np
import pytest

from tests.support.evaluations import get_signature_estimate, read_verdict
from tests.support.simulated_cohorts import load_expression_arrays, make_expression_data


@pytest.mark.parametrize("replicate_count", [2, 3, 5])
def test_evaluate_keeps_undeclared_replicates_in_one_fold(workspace, replicate_count):
    X, y = make_expression_data(0, 20, 300, effect_size=0)
    noise = np.random.default_rng(1).normal(0, 0.3, (replicate_count, *X.shape))
    load_expression_arrays(workspace, "d", np.vstack(X + noise), np.tile(y, replicate_count))
    workspace.select("ttest", "d", name="s")
    workspace.evaluate("s")
    assert read_verdict(workspace).startswith("no better than chance")
    load_expression_arrays(workspace, "originals", X, y)
    assert workspace.predict("s", "originals")["training_example"].count() == 20


def test_evaluate_excludes_shared_samples_measured_on_another_platform(
    workspace_with_ttest, write_file
):
    workspace = workspace_with_ttest
    (X, y), (X_test, y_test) = make_expression_data(0, 60, 300), make_expression_data(1, 40, 300)
    remeasured = X[:6] + np.random.default_rng(2).normal(0, 0.4, (6, 300))
    probe_lines = (f"p{gene},G{gene}\n" for gene in range(300))
    probe_file = write_file("p.csv", "probe,symbol\n" + "".join(probe_lines))
    # The other platform has other probe names, in reverse order, and other units.
    probes = [f"p{gene}" for gene in reversed(range(300))]
    values = 10 * np.vstack([remeasured, X_test])[:, ::-1]
    load_expression_arrays(
        workspace, "e", values, [*y[:6], *y_test], genes=probes, probes=probe_file
    )
    estimates = workspace.evaluate("s", on="e")
    shared_examples = workspace.sql("select example, training_example from shared_examples").rows()
    assert shared_examples == [(f"e{index}", f"d{index}") for index in range(6)]
    assert workspace.sql("from held_out_scores").height == 40
    assert get_signature_estimate(estimates, 4).low > 0.75
    assert set(estimates["protocol"]) == {"external"}
