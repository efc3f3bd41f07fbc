"""Labels, groups and `--where` conditions, through `load expression`."""

import pytest

from annot import UsageError
from tests.support.expression_files import EXPECTED_LABELS, load_matrix


def test_where_ignores_case_of_column_names(workspace):
    assert load_matrix(workspace, where=["class=case", "Class=control"]) == EXPECTED_LABELS


@pytest.mark.parametrize("where", ["class!=case", "class >= case", "class<=case", "!class=case"])
def test_where_rejects_comparison_operators(workspace, where):
    with pytest.raises(UsageError, match="supports only equality"):
        load_matrix(workspace, where=where)


def test_load_expression_applies_where_group_and_positive_label(workspace):
    sheet = "sample,class,patient,site\nA,x,007,u\nB,y,007,u\nC,x,8,v\n"
    rows = load_matrix(workspace, sheet=sheet, where="site=u", group="patient", positive_label="x")
    assert rows == [("A", "x", True), ("B", "y", False)]
    assert workspace.sql("select group_id from examples").to_series().to_list() == ["007", "007"]


def test_label_examples_unifies_spellings_and_reads_na_as_missing(workspace):
    rows = load_matrix(workspace, sheet="sample,class\nA,Case\nB,NA\nC,case\n")
    assert [label for _, label, _ in rows] == ["Case", None, "Case"]


def test_label_examples_unifies_unicode_forms(workspace):
    rows = load_matrix(
        workspace, sheet="sample,class\nA,l\u00e9s\u00e9\nB,sain\nC,le\u0301se\u0301.\u200b\n"
    )
    assert rows[0][1] == rows[2][1]


def test_label_examples_reads_plus_as_positive_and_placeholder_as_missing(workspace):
    rows = load_matrix(workspace, sheet="sample,class\nA,+\nB,-\nC,[Not Available]\n")
    assert rows == [("A", "+", True), ("B", "-", False), ("C", None, None)]
