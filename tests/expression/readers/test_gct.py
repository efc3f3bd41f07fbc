"""GCT matrices and CLS class files."""

import pytest

from tests.support.expression_files import (
    EXPECTED_LABELS,
    EXPECTED_VALUES,
    GCT_MATRIX,
    MATRIX,
    MATRIX_BODY,
    load_matrix,
    query_values,
)


def test_read_gct_reads_numeric_and_missing_metadata(workspace):
    gct = "#1.3\n3\t3\t0\t1\nid\tA\tB\tC\ndose\t1\t10\t-666\n" + MATRIX_BODY
    assert [row[1] for row in load_matrix(workspace, gct, None, label="dose")] == ["1", "10", None]
    assert query_values(workspace) == EXPECTED_VALUES


@pytest.mark.parametrize("matrix", [MATRIX, GCT_MATRIX], ids=["TSV", "GCT"])
def test_load_expression_excludes_sample_labelled_by_cls_file(workspace, matrix):
    assert (
        load_matrix(workspace, matrix, "3 2 1\n# case control\n0 1 0\n", exclude=["A"])
        == EXPECTED_LABELS[1:]
    )
