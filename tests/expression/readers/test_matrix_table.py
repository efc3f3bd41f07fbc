"""The orientation, the headers and the metadata of a plain table."""

import numpy as np
import polars as pl
import pytest

from tests.support.expression_files import (
    EXPECTED_LABELS,
    EXPECTED_VALUES,
    MATRIX,
    load_matrix,
    query_genes,
    query_values,
)


@pytest.mark.parametrize(
    ("first_header_cell", "samples_in", "expected_samples", "expects_warning"),
    [
        ("sample", None, ["A", "B"], False),
        ("", None, ["A", "B"], True),
        ("", "columns", ["x", "y", "z"], False),
        ("gene", None, ["x", "y", "z"], False),
        ("gene", "rows", ["A", "B"], False),
    ],
)
def test_read_matrix_table_infers_orientation(
    workspace, caplog, first_header_cell, samples_in, expected_samples, expects_warning
):
    rows = load_matrix(
        workspace, f"{first_header_cell},x,y,z\nA,1.5,2,3\nB,4,5,6\n", None, samples_in=samples_in
    )
    assert [row[0] for row in rows] == expected_samples
    assert ("as there are fewer" in caplog.text) == expects_warning


def test_read_matrix_table_reads_label_row(workspace):
    matrix = MATRIX + "class\tcase\tcontrol\tcase\n"
    assert load_matrix(workspace, matrix, None, label="class") == EXPECTED_LABELS
    assert query_values(workspace) == EXPECTED_VALUES


def test_read_matrix_table_reads_pandas_multilevel_header(workspace):
    matrix = "class,a,a,b,b\nsample,A,B,C,D\ngene,,,,\nTP53,1.5,2,3,4\nMYC,5,6,7,8\n"
    rows = load_matrix(workspace, matrix, None, label="class")
    assert [row[:2] for row in rows] == [*zip("ABCD", "aabb", strict=True)]
    assert query_values(workspace) == {"TP53": [1.5, 2, 3, 4], "MYC": [5, 6, 7, 8]}


def test_read_matrix_table_detects_featurecounts_scale(workspace, caplog):
    caplog.set_level("INFO")
    header = "# Program:featureCounts\nGeneid\tChr\tStart\tEnd\tStrand\tLength\t"
    header += "x/A.bam\tx/B.bam\tx/C.bam\n"
    rows = load_matrix(
        workspace, header + "g1\t1\t5\t9\t+\t5\t1\t1\t1\ng2\t1\t15\t19\t-\t5\t1\t3\t0\n"
    )
    assert [row[1] for row in rows] == ["case", "control", "case"]
    assert query_values(workspace)["g1"] == pytest.approx(np.log2(1 + np.array([5e5, 2.5e5, 1e6])))
    assert "counts per million" in caplog.text


def test_read_matrix_table_moves_clinical_variables_to_metadata(workspace):
    values = np.random.default_rng(0).normal(size=(12, 30))
    table = pl.DataFrame(values, [f"G{index}" for index in range(30)], orient="row")
    row_index = pl.int_range(pl.len())
    table.select(
        pl.format("s{}", row_index).alias("sample"),
        pl.all(),
        label=row_index % 2,
        OS_months=row_index * 1.5,
        died=row_index % 2,
    ).write_csv("wide.csv")
    workspace.load_expression("d", "wide.csv", label="label")
    assert list(query_genes(workspace)) == table.columns
    attributes = workspace.sql(
        "select attribute, value from example_attributes where example = 's3'"
    ).rows()
    assert dict(attributes) == {"label": "1", "OS_months": "4.5", "died": "1"}


def test_read_matrix_table_excludes_outcome_columns_from_counts(workspace):
    names = ["y", "HAS2", "ISG15", "TP53"]
    table = pl.DataFrame(np.random.default_rng(0).poisson(9, (12, 4)), names, orient="row")
    row_index = pl.int_range(pl.len())
    outcomes = dict.fromkeys(["label", "target", "Diagnosis", "is_tumor"], row_index % 2)
    table.select(pl.format("s{}", row_index).alias("sample"), pl.all(), **outcomes).write_csv(
        "w.csv"
    )
    workspace.load_expression("d", "w.csv", label="label", scale="counts")
    assert sorted(query_genes(workspace)) == sorted(names)
