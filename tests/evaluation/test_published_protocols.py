"""`annot evaluate --protocol paper`: which of its estimates are optimistically biased."""

import pytest

from tests.support.evaluations import get_signature_estimate, read_verdict
from tests.support.simulated_cohorts import load_expression_arrays, make_expression_data


def test_evaluate_on_noise_is_biased_by_the_paper_protocol_but_not_by_the_default(workspace):
    load_expression_arrays(workspace, "d", *make_expression_data(0, 40, 1000, effect_size=0))
    size = workspace.select("fisher", "d", name="s")["selected"].sum()
    workspace.evaluate("s")
    assert read_verdict(workspace).startswith("no better than chance")
    estimates = workspace.evaluate("s", protocol="paper")
    assert get_signature_estimate(estimates, size, "accuracy").value > 0.9
    assert set(estimates["protocol"]) == {"paper"}


@pytest.mark.slow
@pytest.mark.parametrize("method", ["bpfs", "irelief"])
def test_evaluate_repeats_the_selection_in_the_papers_random_splits(workspace, method):
    accuracies = []
    for effect_size in (0, 3):
        X, y = make_expression_data(0, 40, 300, effect_size=effect_size)
        load_expression_arrays(workspace, "d", X, y)
        workspace.select(method, "d", name="s", size=10)
        estimates = workspace.evaluate("s", protocol="paper")
        accuracies.append(get_signature_estimate(estimates, 10, "split_accuracy").value)
    assert accuracies[0] < 0.7 < 0.9 < accuracies[1]
