"""Matching the rows of a sample sheet to the samples of a matrix."""

import pytest

from annot import InputError
from tests.support.expression_files import EXPECTED_LABELS, MATRIX, SHEET, format_tsv, load_matrix


@pytest.mark.parametrize("name", ["id", "patient", "sample", "Mouse"])
@pytest.mark.slow
def test_align_sample_sheet_prefers_id_column_to_row_numbers(workspace, name):
    matrix = MATRIX.replace("A\tB\tC", "1\t2\t3")
    for ids, expected in (("312", ["y", "z", "x"]), ("417", ["y", None, None])):
        rows = zip("123", ids, "xyz", strict=True)
        assert [
            row[1]
            for row in load_matrix(workspace, matrix, format_tsv([("", name, "class"), *rows]))
        ] == expected


def test_align_sample_sheet_rejects_conflicting_id_columns(workspace):
    matrix, body = MATRIX.replace("A\tB\tC", "1\t2\t3"), "1,3,x\n2,1,y\n3,2,z\n"
    with pytest.raises(InputError, match="both 'order' and 'chip' match"):
        load_matrix(workspace, matrix, "order,chip,class\n" + body)
    assert [
        row[1] for row in load_matrix(workspace, matrix, "sample,paired sample,class\n" + body)
    ] == [*"xyz"]


def test_align_sample_sheet_matches_names_changed_by_r(workspace):
    rows = load_matrix(workspace, "gene,X1.a,X2.a\nMYC,1.5,2\n", "sample,class\n2-A,u\n1-A,v\n")
    assert [row[:2] for row in rows] == [("X1.a", "v"), ("X2.a", "u")]


def test_load_expression_warns_of_gene_named_like_label_column(workspace, caplog):
    assert (
        load_matrix(workspace, sheet=SHEET.replace("class", "TP53"), label="TP53")
        == EXPECTED_LABELS
    )
    assert "ignored 'TP53' in the matrix" in caplog.text
