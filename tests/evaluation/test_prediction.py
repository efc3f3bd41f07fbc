"""`annot predict`: calibration, and no leakage from training examples."""

import pytest

from tests.support.simulated_cohorts import load_expression_arrays, make_expression_data


@pytest.mark.parametrize("n_classes", [2, 3])
def test_predict_gives_calibrated_probabilities(workspace, n_classes):
    X, y = make_expression_data(0, 1500, 50, n_classes, effect_size=0.6)
    load_expression_arrays(workspace, "d", X[:300], y[:300])
    load_expression_arrays(workspace, "new", X[300:], y[300:], samples=None, label=None)
    workspace.select("ttest", "d", name="s", size=20)
    predictions = workspace.predict("s", "new")
    accuracy = (predictions["predicted"].cast(int).to_numpy() == y[300:]).mean()
    assert accuracy > 0.6
    assert predictions["probability"].mean() == pytest.approx(accuracy, abs=0.06)


def test_predict_classifies_training_samples_with_the_folds_that_held_them_out(workspace):
    X, y = make_expression_data(0, 40, 1000, effect_size=0)
    load_expression_arrays(workspace, "d", X, y)
    workspace.select("ttest", "d", name="s")
    predictions = workspace.predict("s", "d")
    assert (predictions["predicted"].cast(int).to_numpy() == y).mean() < 0.75
    assert predictions["training_example"].equals(predictions["example"])
