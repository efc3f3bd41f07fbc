"""GEO series matrix, DataSet and platform files."""

import pytest

from annot import InputError
from tests.support.expression_files import (
    EXPECTED_LABELS,
    EXPECTED_VALUES,
    GEO_PLATFORM,
    MATRIX_BODY,
    load_matrix,
    query_genes,
    query_values,
)


def test_read_geo_matrix_assigns_characteristics_by_tag(workspace):
    series = (
        '!Series_title\t"x"\n!Sample_geo_accession\t"GSM1"\t"GSM2"\t"GSM3"\n'
        '!Sample_characteristics_ch1\t"age: 3"\t"state: control"\t"age: 5"\n'
        '!Sample_characteristics_ch1\t"state: case"\t""\t"state: case"\n'
        '!series_matrix_table_begin\n"ID_REF"\t"GSM1"\t"GSM2"\t"GSM3"\n' + MATRIX_BODY
    )
    with pytest.raises(InputError, match="ends before its table"):
        load_matrix(workspace, series, None, label="state")
    rows = load_matrix(workspace, series + "!series_matrix_table_end\n", None, label="state")
    assert [row[1:] for row in rows] == [row[1:] for row in EXPECTED_LABELS]
    assert query_values(workspace) == EXPECTED_VALUES


def test_a_geo_dataset_has_subsets_and_query_genes(workspace):
    subsets = [("state", "ill", "GSM3,GSM1"), ("state", "well", "GSM2"), ("sex", "f", "GSM2,GSM3")]
    soft = "^DATASET = GDS1\n" + "".join(
        f"^SUBSET = GDS1_{index}\n!subset_description = {value}\n!subset_sample_id = {samples}\n"
        f"!subset_type = {subset_type}\n"
        for index, (subset_type, value, samples) in enumerate(subsets)
    )
    soft += "!dataset_table_begin\nID_REF\tIDENTIFIER\tGSM1\tGSM2\tGSM3\n"
    soft += "p1\tTP53\t1.5\tnull\t3\nMYC\t--Control\t4\t5\t6\n!dataset_table_end\n"
    assert [row[1] for row in load_matrix(workspace, soft, None, label="state")] == [
        "ill",
        "well",
        "ill",
    ]
    assert query_values(workspace)["p1"] == [1.5, None, 3]
    assert query_genes(workspace) == {"p1": "TP53", "MYC": None}
    rows = load_matrix(
        workspace,
        "gene,GSM3,GSM1,GSM2\nMYC,1.5,2,3\n",
        soft,
        GEO_PLATFORM,
        label="state",
        where="sex=f",
    )
    assert [row[:2] for row in rows] == [("GSM3", "ill"), ("GSM2", "well")]
    assert query_genes(workspace) == {"MYC": "C1"}
