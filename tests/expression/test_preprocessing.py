"""The scale of expression values, and `--exclude`."""

import numpy as np
import pytest

from annot import InputError
from tests.support.expression_files import EXPECTED_LABELS, MATRIX, load_matrix, query_values


@pytest.mark.slow
def test_load_expression_requires_scale_for_integers(workspace):
    counts = "gene,A,B,C\nTP53,1,0,30\nMYC,3,7,10\n__no_feature,900,900,900\n"
    with pytest.raises(InputError, match="--scale counts for read counts"):
        load_matrix(workspace, counts)
    for scale, expected in [
        ("counts", np.log2(1 + np.array([250_000, 0, 750_000]))),
        ("linear", np.log2([2, 1, 31])),
        ("log", [1, 0, 30]),
    ]:
        load_matrix(workspace, counts, scale=scale)
        assert query_values(workspace)["TP53"] == pytest.approx(expected)


def test_choose_scale_warns_if_values_seem_to_be_logarithms(workspace, caplog):
    load_matrix(workspace, scale="linear")
    assert "logarithms already" not in caplog.text
    load_matrix(workspace, MATRIX.replace("1234", "12"), scale="linear")
    assert "logarithms already" in caplog.text


def test_load_expression_excludes_names_and_clips_negative_intensities(workspace):
    assert load_matrix(workspace, exclude=["C", "MYC"], scale="linear") == EXPECTED_LABELS[:2]
    assert query_values(workspace) == {"TP53": [np.log2(2.5), 0], "EGFR": [np.log2(5), None]}
