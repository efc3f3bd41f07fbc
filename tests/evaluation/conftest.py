"""Fixtures of the evaluation tests."""

import pytest

from tests.support.simulated_cohorts import load_expression_arrays, make_expression_data


@pytest.fixture
def workspace_with_ttest(workspace):
    """Return a workspace with the dataset `d` of 60 samples, and its 4-gene signature `s`."""
    load_expression_arrays(workspace, "d", *make_expression_data(0, 60, 300))
    workspace.select("ttest", "d", name="s", size=4)
    return workspace
