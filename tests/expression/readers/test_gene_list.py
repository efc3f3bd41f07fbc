"""Published gene lists, through `load signature`."""

import pytest

from tests.support.expression_files import MATRIX, load_matrix


@pytest.mark.parametrize("content", ['"","x"\n"1",4609\n"2",7157\n', '"x"\n"1" 4609\n"2" 7157\n'])
def test_read_gene_list_ignores_row_numbers(workspace, write_file, content):
    load_matrix(workspace, MATRIX + "A1BG\t1\t2\t3\nA2M\t1\t2\t4\n")
    signature = workspace.load_signature("s", write_file("list", content), dataset="d")
    assert signature["feature"].to_list() == ["MYC", "TP53"]


@pytest.mark.parametrize(
    "first_lines", ["MYC,\n", "MYC\n", "Table S1,\nMYC,\n", "Markers,\nsymbol,note\nMYC,\n"]
)
@pytest.mark.slow
def test_read_gene_list_keeps_first_gene_without_other_cells(
    workspace, write_file, caplog, first_lines
):
    load_matrix(workspace)
    signature = workspace.load_signature(
        "s", write_file("list", first_lines + "TP53,down\nEGFR,up\n"), dataset="d"
    )
    assert signature["feature"].to_list() == ["MYC", "TP53", "EGFR"]
    assert "not in 'd'" not in caplog.text
