"""The errors of `load expression`."""

import pytest

from annot import InputError, UsageError
from tests.support.expression_files import (
    EXPECTED_VALUES,
    GCT_MATRIX,
    GEO_PLATFORM,
    MATRIX,
    MATRIX_BODY,
    SHEET,
    load_matrix,
    query_values,
)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"matrix": MATRIX.replace("\t8\t", "\t8x\t")}, "line 4: '8x' under 'B'"),
        ({"matrix": MATRIX.replace("\t8\t", "\tinf\t")}, "line 4: 'inf'"),
        ({"matrix": MATRIX.replace("\t8\t", "\t")}, "line 4: 3 fields"),
        ({"matrix": "gene\tA\tB\tC\nx\t1,234\t5\t6\n"}, "decimal mark or a thousands"),
        ({"matrix": "gene\tA\tB\tC\nx\t1.885\t242\t0\n"}, "decimal mark or a thousands"),
        ({"matrix": MATRIX.replace("\tC\n", "\tA\n")}, "two samples named 'A'"),
        ({"matrix": MATRIX_BODY.replace("\t3\n", "\t3.5\n")}, "add a row of names"),
        ({"matrix": GCT_MATRIX.replace("3\t3", "4\t3")}, "truncated"),
        ({"matrix": "gene,sample,value\nx,A,1.5\nx,B,2\ny,A,3\ny,B,4\n"}, "pivot"),
        ({"matrix": ""}, "empty"),
        ({"sheet": SHEET + "A\tcontrol\n"}, "differing rows for 'A'"),
        ({"sheet": "sample,class\nX,u\nY,v\n"}, "names the matrix's samples"),
        ({"sheet": "3 2 1\n# case control\n1 0 1\n"}, "programs disagree"),
        ({"label": "kind"}, "no column 'kind'"),
        ({"where": "class=other"}, "no row has class=other"),
        ({"scale": "counts"}, "negative values"),
        ({"probes": "probe\tsymbol\nq\tA\n"}, "another platform"),
        ({"probes": "probe\tentrez\nMYC\t1.01E+08\n"}, "scientific notation"),
    ],
)
@pytest.mark.slow
def test_load_expression_rejects_invalid_input_and_keeps_stored_dataset(
    workspace, options, message
):
    load_matrix(workspace)
    with pytest.raises(InputError, match=message):
        load_matrix(workspace, **options)
    assert query_values(workspace) == EXPECTED_VALUES


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"matrix": "TP53\t5\t6\nMYC\t1\t2\n", "sheet": None}, "add a row of names"),
        ({"matrix": "%%MatrixMarket matrix coordinate\n2 2 1\n1 1 3\n"}, "save it as h5ad"),
        (
            {"sheet": 'sample\tclass\tsize\nA\tcase\t"\nB\tcontrol\t"\nC\tcase\t1\n'},
            "line 2: a quote",
        ),
        (
            {"matrix": "A\tB\tC\nTP53\t1.5\t2\t\nMYC\t3\t4\t\n"},
            "'A' is the header of the id column",
        ),
        (
            {"sheet": "sex\tclass\tnote\nA\tf\tcase\t\nB\tm\tcontrol\t\nC\tm\tcase\t\n"},
            "line 1: the header is a field shorter",
        ),
        ({"probes": "ID,title\nTP53,tumor protein\n"}, "no column named symbol"),
        ({"matrix": GEO_PLATFORM}, "which --probes takes"),
        ({"sheet": GEO_PLATFORM}, "give the series matrix"),
        ({"sheet": "^SERIES = GSE1\n^SAMPLE = GSM1\n"}, "give the series matrix"),
        ({"matrix": "#1.2\nName\tDescription\tA\n"}, "its size on line 2"),
        ({"sheet": "#numeric\n#dose\n1 2 3\n"}, "numeric phenotype"),
        ({"sheet": "3 2 1\n# a b\n0 1\n"}, "declares 3 samples"),
        ({"sheet": "2 2 1\n# a b\n0 1\n"}, "2 labels for 3 samples"),
        ({"sheet": "3 2 1\n# a b\n0 0 0\n"}, "uses only the labels"),
        ({"matrix": "id,A,B\nA,1.5,2\nB,3,4\n"}, "both the rows and the columns"),
        ({"matrix": "gene,A,B,C\nx,1.5,2,low\ny,3,4,high\n"}, "lists 'C', which contains text"),
        ({"matrix": "gene,A,B,\nx,1.5,2,\n", "exclude": "Z"}, "no row or column 'Z'"),
        ({"matrix": "gene,A,B,C\nx,1,0,2\n", "scale": "counts"}, "'B' has no reads"),
        ({"sheet": None, "label": "class"}, "give a sample sheet"),
        (
            {"matrix": "gene,x,y,class\nA,1.5,2,u\nB,3,4,v\n", "sheet": None, "label": "class"},
            "if those are samples, give --samples-in",
        ),
        ({"sheet": "sample,class,class\nA,u,v\n"}, "more than one column"),
        ({"where": ["class=case", "sample=B"]}, "no row satisfies all"),
        ({"positive_label": "ill"}, "no sample has the label"),
    ],
)
def test_load_expression_rejects_ambiguous_or_inconsistent_input(workspace, options, message):
    with pytest.raises(InputError, match=message):
        load_matrix(workspace, **options)


def test_load_expression_requires_label_with_sample_sheet(workspace):
    with pytest.raises(UsageError, match="--label"):
        load_matrix(workspace, label=None)
