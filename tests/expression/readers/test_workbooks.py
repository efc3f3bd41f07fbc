"""Matrices and sample sheets in spreadsheet workbooks."""

import polars as pl
import pytest
import xlsxwriter

from annot import InputError
from tests.support.expression_files import (
    EXPECTED_LABELS,
    EXPECTED_VALUES,
    MATRIX,
    SHEET,
    load_matrix,
    query_values,
)
from tests.support.paths import REPOSITORY_ROOT
from tests.support.xlsx import make_xlsx_bytes


def test_load_expression_selects_worksheets_and_keeps_small_numbers(workspace, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "b.xlsx") as workbook:
        for name, content in (("values", MATRIX), ("samples", SHEET)):
            table = pl.read_csv(content.encode(), separator="\t", null_values="NA")
            table.write_excel(workbook, name, position="B3")
    with pytest.raises(InputError, match="has the sheets 'values', 'samples'"):
        workspace.load_expression("d", "b.xlsx")
    workspace.load_expression("d", "b.xlsx#values", samples="b.xlsx#samples", label="class")
    assert query_values(workspace) == EXPECTED_VALUES


@pytest.mark.parametrize(
    ("names", "samples"),
    [("ABCD", "ABCD"), ("1212", ["case 1", "case 2", "control 1", "control 2"])],
)
def test_load_expression_reads_merged_header_cells_as_groups(workspace, names, samples):
    rows = [[], ["", *names], ["TP53", "1.5", "2", "3", "4"], [], ["* log2 of the signal"]]
    workbook = make_xlsx_bytes(rows, ("A1:A2", "gene"), ("B1:C1", "case"), ("D1:E1", "control"))
    labels = ["case", "case", "control", "control"]
    rows = load_matrix(workspace, workbook, None, label="group")
    assert [row[:2] for row in rows] == [*zip(samples, labels, strict=True)]
    assert query_values(workspace) == {"TP53": [1.5, 2, 3, 4]}


def test_read_sample_sheet_applies_merged_label_to_each_row(workspace):
    rows = [
        [],
        ["", "", "age", "sex"],
        ["A", "", "50", "f"],
        ["C", "", "60", "m"],
        ["B", "control"],
    ]
    merged_ranges = ("A1:A2", "sample"), ("B1:B2", "class"), ("C1:D1", "Patient"), ("B3:B4", "case")
    assert load_matrix(workspace, sheet=make_xlsx_bytes(rows, *merged_ranges)) == EXPECTED_LABELS


@pytest.mark.parametrize("suffix", ["ods", "xls"])
def test_read_sample_sheet_reads_libreoffice_workbooks(workspace, suffix):
    # The first worksheet has notes. The second has a table at C4, with vertically merged cells.
    path = REPOSITORY_ROOT / "tests" / "data" / "workbooks" / f"samples.{suffix}"
    assert load_matrix(workspace, sheet=path.read_bytes()) == EXPECTED_LABELS
