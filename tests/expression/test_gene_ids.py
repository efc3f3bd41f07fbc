"""The genes of features, from a probe table or from the matrix's metadata."""

import pytest

from tests.support.expression_files import (
    ENSEMBL_IDS,
    EXPECTED_VALUES,
    MATRIX,
    format_tsv,
    load_matrix,
    query_genes,
)


def test_map_probes_to_genes_is_many_to_many(workspace, caplog):
    matrix = MATRIX.replace("TP53", "p1").replace("EGFR", "p1").replace("MYC", "p2")
    load_matrix(workspace, matrix, probes="probe\tsymbol\np1\tA /// B\np2\tB\np2\tC\np2\t1-Mar\n")
    assert query_genes(workspace) == {"p1": "A /// B", "p1#2": "A /// B", "p2": "B /// C"}
    assert "'1-Mar'" in caplog.text


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["7,157", "672", "100,000"], ["7157", "672", "100000"]),
        (["7157.0", "672.0", "1e+05"], ["7157", "672", "100000"]),
        (["7157", "1,672", "9"], ["7157", "1 /// 672", "9"]),
    ],
)
@pytest.mark.slow
def test_map_probes_to_genes_restores_formatted_entrez_ids(workspace, cells, expected):
    load_matrix(
        workspace, probes="probe\tentrez\n" + format_tsv(zip(EXPECTED_VALUES, cells, strict=True))
    )
    assert query_genes(workspace) == dict(zip(EXPECTED_VALUES, expected, strict=True))


@pytest.mark.parametrize(
    "probes",
    [
        "TP53,A1\nEGFR,B1\nMYC,C1\n",
        "ID,title,gene_assignment\nTP53,x,N // A1 // a; b // 1p // 5 /// M // A1 // a // 1p // 5\n"
        "EGFR,y,N // B1 // b // --- // ---\nMYC,z,N // C1\n",
    ],
)
def test_map_probes_to_genes_reads_headerless_and_affymetrix_tables(workspace, probes):
    load_matrix(workspace, probes=probes)
    assert query_genes(workspace) == {"TP53": "A1", "EGFR": "B1", "MYC": "C1"}


@pytest.mark.parametrize(
    ("header", "ids", "second_column"),
    [
        ("#1.2\n2\t1\nName\tDescription", ENSEMBL_IDS, ["TP53", "MYC"]),
        ("#1.2\n2\t1\nNAME\tDESCRIPTION", ["201746_at", "202431_s_at"], ["TP53", "MYC"]),
        ("#1.2\n2\t1\nName\tDescription", ["TP53", "MYC"], ENSEMBL_IDS),
        ("#1.2\n2\t1\nName\tDescription", ["TP53", "MYC"], ["protein_coding", "---"]),
        ("#1.3\n2\t1\t1\t0\nid\tpr_gene_symbol", ["p1", "p2"], ["TP53", "MYC"]),
        ("symbol\tgene_id", ["TP53", "MYC"], ENSEMBL_IDS),
    ],
)
@pytest.mark.slow
def test_infer_feature_genes_finds_symbol_column(workspace, header, ids, second_column):
    load_matrix(
        workspace,
        f"{header}\tA\n" + format_tsv(zip(ids, second_column, ["1.5", "2"], strict=True)),
        None,
    )
    assert query_genes(workspace) == dict(zip(ids, ["TP53", "MYC"], strict=True))
