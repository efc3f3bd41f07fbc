"""The limit on the number of values in a matrix."""

import pytest

from annot import InputError
from tests.support.expression_files import load_matrix


def test_load_expression_rejects_declared_size_over_limit(workspace):
    with pytest.raises(InputError, match="over the limit"):
        load_matrix(workspace, "#1.2\n1000000\t1001\nName\tDescription\tA\n")


def test_read_numeric_table_counts_lines_before_parsing_large_table(workspace, monkeypatch):
    monkeypatch.setattr("annot.io.tables._CELLS_PER_BATCH", 40)
    monkeypatch.setattr("annot.expression.readers.numeric_table._LINE_COUNT_THRESHOLD", 50)
    matrix = "gene A B C\n" + "".join(f"G{index} 1.5 2 3\n" for index in range(99)) + "bad 1 x 3\n"
    for limit, message in ((299, "over the limit"), (300, "line 101")):
        monkeypatch.setattr("annot.expression.readers.numeric_table.MAX_VALUES", limit)
        with pytest.raises(InputError, match=message):
            load_matrix(workspace, matrix)
