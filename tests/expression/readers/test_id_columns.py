"""Detection of the id column of a plain table."""

import pytest

from annot import InputError
from tests.support.expression_files import EXPECTED_LABELS, load_matrix, query_values


@pytest.mark.slow
def test_load_expression_reads_integer_first_column_as_ids_only_with_evidence(workspace):
    body, options = "17,5,0,x\n30,1,2,y\n4,8,8,x\n", {"label": "class", "scale": "log"}
    with pytest.raises(InputError, match="under 'KRAS' may be values or the ids of samples"):
        load_matrix(workspace, "KRAS,MYC,EGFR,class\n" + body, None, **options)
    for gene, rows, first_value in (("TP53", body, 17), ("KRAS", body.replace("17", "4"), 4)):
        load_matrix(workspace, f"{gene},MYC,EGFR,class\n{rows}", None, **options)
        assert query_values(workspace)[gene] == [first_value, 30, 4]
    for first_header_cell in ("sample", "Case ID", ""):
        rows = load_matrix(
            workspace, f"{first_header_cell},MYC,EGFR,class\n{body}", None, **options
        )
        assert [row[0] for row in rows] == ["17", "30", "4"]
    body = "7157,5,0\n672,1,2\n207,8,8\n"
    for ambiguous_body in (body, "0,5.5,0\n1.5,1,2\n0,8.5,8\n"):
        with pytest.raises(InputError, match="under 's1' may be values or the ids of genes"):
            load_matrix(workspace, "s1,s2,s3\n" + ambiguous_body, None, scale="log")
    load_matrix(workspace, "s1,s2,symbol\n5,0,TP53\n1,2,MYC\n8,8,EGFR\n", None, scale="log")
    assert query_values(workspace)["MYC"] == [1, 2]
    load_matrix(workspace, "V1,V2,V3\n" + body.replace("5,0", "5.5,0"), None)
    assert query_values(workspace)["7157"] == [5.5, 0]
    load_matrix(workspace, "LocusLink,s2,s3\n" + body, None, scale="log")
    assert query_values(workspace)["672"] == [1, 2]


@pytest.mark.parametrize("name", ["Sample", "sample_id", "PatientID", "ID"])
@pytest.mark.slow
def test_find_id_column_accepts_later_numeric_column(workspace, name):
    rows = load_matrix(
        workspace, f"class,{name},MYC,P\nx,17,5,0\ny,30,1,1\n", None, label="class", scale="log"
    )
    assert [row[:2] for row in rows] == [("17", "x"), ("30", "y")]
    assert query_values(workspace) == {"MYC": [5, 1], "P": [0, 1]}
    # R's row numbers match the sheet too, in the opposite order.
    matrix = f",{name},MYC,P\n1,2,5,0\n2,1,1,1\n"
    rows = load_matrix(workspace, matrix, "sample,class\n1,x\n2,y\n", scale="log")
    assert [row[:2] for row in rows] == [("2", "y"), ("1", "x")]


def test_find_id_column_ignores_excluded_column(workspace):
    matrix = ",class,chip,MYC,P\n1,x,207,5,0\n2,y,311,1,1\n"
    load_matrix(workspace, matrix, None, label="class", scale="log", exclude="chip")
    assert query_values(workspace) == {"MYC": [5, 1], "P": [0, 1]}


def test_find_id_column_keeps_first_sample_if_ids_are_last(workspace):
    matrix = "A,B,C,gene\n5,6,7,TP53\n1,2,3,MYC\n"
    assert load_matrix(workspace, matrix, scale="log") == EXPECTED_LABELS
    assert query_values(workspace) == {"TP53": [5, 6, 7], "MYC": [1, 2, 3]}


def test_load_expression_rejects_two_sample_numberings(workspace):
    matrix = ",chip,MYC,P,Q\n1,3,5.5,0,1\n2,1,1.5,1,1\n3,2,7.5,1,0\n"
    sheet = "sample,class\n1,x\n2,y\n3,z\n"
    with pytest.raises(InputError, match="the row numbers or 'chip'"):
        load_matrix(workspace, matrix, sheet, samples_in="rows")
    rows = load_matrix(workspace, matrix.replace("chip", "sample_id"), sheet)
    assert [row[1] for row in rows] == [*"zxy"]
