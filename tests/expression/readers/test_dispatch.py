"""Equivalent matrices and sample sheets in every supported format and layout."""

import gzip

import pytest

from tests.support.expression_files import (
    EXPECTED_LABELS,
    EXPECTED_VALUES,
    GCT_MATRIX,
    MATRIX,
    MATRIX_BODY,
    MATRIX_ROWS,
    format_tsv,
    load_matrix,
    query_values,
)

TRANSPOSED_MATRIX = format_tsv(zip(*MATRIX_ROWS, strict=True))


EQUIVALENT_MATRICES = {
    "tabs": MATRIX,
    "commas": MATRIX.replace("\t", ","),
    "decimal commas": MATRIX.replace("\t", ";").replace(".", ","),
    "comma thousands separator": MATRIX.replace("1234.5", '"1,234.5"').replace("\t", ","),
    "title": "Table S1\n\n" + MATRIX,
    "R header": MATRIX.removeprefix("gene\t"),
    "row numbers": format_tsv(
        [str(index) if index else "", *row] for index, row in enumerate(MATRIX_ROWS)
    ),
    "samples in rows": TRANSPOSED_MATRIX,
    "total row": MATRIX + "Total\t13\t5.75\t1237.5\n",
    "total of samples in rows": TRANSPOSED_MATRIX + "Total\t2.25\t4\t1250\n",
    "description": format_tsv(
        [row[0], "a gene" if index else "note", *row[1:]] for index, row in enumerate(MATRIX_ROWS)
    ),
    "ids last": format_tsv([*row[1:], row[0]] for row in MATRIX_ROWS),
    "empty columns first": format_tsv(["", "", *row] for row in MATRIX_ROWS),
    "statistics": format_tsv(
        [*row, "0.05" if index else "padj"] for index, row in enumerate(MATRIX_ROWS)
    ),
    "groups above": "\t\tlater\t\n" + MATRIX,
    "summaries": format_tsv(
        [*row, "0.5" if index else "SD"] for index, row in enumerate(MATRIX_ROWS)
    )
    + "Average\t1\t2\t3\t4\n",
    "NCBI ids": format_tsv(
        [row[0], str(index) if index else "NCBI", *row[1:]] for index, row in enumerate(MATRIX_ROWS)
    ),
    "repeated row": MATRIX + format_tsv(MATRIX_ROWS[1:2]),
    "UTF-16, CRLF, gzip": gzip.compress(MATRIX.replace("\n", "\r\n").encode("utf-16")),
    "GCT": GCT_MATRIX,
    "GCT from a spreadsheet": "#1.2\t\t\n3\t3\t\n"
    + format_tsv([row[0], "", *row[1:], ""] for row in MATRIX_ROWS),
    "STAR summary row": MATRIX.replace("TP53", "N_unmapped\t9\t9\t9\nTP53"),
    "minus signs": MATRIX.replace("-2", "\u22122"),
    "period thousands separator": MATRIX.replace("\t", ";")
    .replace(".", ",")
    .replace("1234", "1.234"),
    "space thousands separator": MATRIX.replace("1234", "1 234"),
    "GCT 1.3": "#1.3\n3\t3\t0\t1\nid\tA\tB\tC\nbatch\t1\t2\t2\n" + MATRIX_BODY,
}


@pytest.mark.parametrize("layout", EQUIVALENT_MATRICES)
@pytest.mark.slow
def test_read_expression_matrix_accepts_equivalent_layouts(workspace, layout):
    assert load_matrix(workspace, EQUIVALENT_MATRICES[layout]) == EXPECTED_LABELS
    assert query_values(workspace) == EXPECTED_VALUES


@pytest.mark.parametrize(
    "sheet",
    [
        "class,id\ncase,C\ncase,A\ncontrol,B\n",
        "Samples of the study\n\nsample;Class\nA; case\nB;control\nC;case \nD;case\n",
        "file\tclass\nraw/A.CEL.gz\tcase\nraw/B.CEL.gz\tcontrol\nraw/C.CEL.gz\tcase\n",
        "sample\tclass\nA\tcase\t\nB\tcontrol\t\nC\tcase\t\n",
        "class\tnote\nA\tcase\t\nB\tcontrol\tlate\nC\tcase\t\n",
        "3 2 1\n# case control\n0 1 0\n",
        "3 2 1\n# control case\ncase control case\n",
        "3 2 1\n# control case\nCASE CONTROL CASE\n",
        '!Sample_title\t"B"\t"A"\t"C"\n!Sample_geo_accession\t"GSM1"\t"GSM2"\t"GSM3"\n'
        '!Sample_characteristics_ch1\t"class: control"\t"class: case"\t"class: case"\n'
        '!series_matrix_table_begin\n"ID_REF"\t"GSM1"\t"GSM2"\t"GSM3"\n!series_matrix_table_end\n',
    ],
)
@pytest.mark.slow
def test_read_sample_sheet_accepts_equivalent_layouts(workspace, sheet):
    assert load_matrix(workspace, sheet=sheet) == EXPECTED_LABELS


@pytest.mark.parametrize(
    ("label", "encoding"),
    [("TGF\u03b2", "utf-8"), ("\xc4\xd6", "utf-8"), ("\xc4\xd6", "cp1252")],
)
def test_read_sample_sheet_detects_encoding_of_short_file(workspace, label, encoding):
    assert (
        load_matrix(workspace, sheet=f"sample\tclass\nA\t{label}\nB\tb\n".encode(encoding))[0][1]
        == label
    )
