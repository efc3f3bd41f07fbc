"""The choice of a column in `annot load signature`."""

import pytest

from annot import InputError
from tests.support.simulated_cohorts import load_expression_arrays, make_expression_data


def test_load_signature_needs_a_column_if_the_file_has_two_lists(workspace, write_file):
    load_expression_arrays(workspace, "d", *make_expression_data(0, 60, 300))
    path = write_file("list.csv", "up,down\nG1,G0\nG3,G2\n")
    with pytest.raises(InputError, match="--column"):
        workspace.load_signature("list", path, dataset="d")
    signature = workspace.load_signature("list", path, dataset="d", column="down")
    assert signature["feature"].to_list() == ["G0", "G2"]
