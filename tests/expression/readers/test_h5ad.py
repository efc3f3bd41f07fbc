"""AnnData's h5ad files."""

import numpy as np
import pytest
from scipy import sparse

from tests.support.expression_files import ENSEMBL_IDS, query_genes, query_values


def test_read_h5ad_reads_sparse_matrix_and_labels(workspace, tmp_path):
    anndata = pytest.importorskip("anndata")
    adata = anndata.AnnData(sparse.csr_matrix([[0.5, 0], [0, 2.5]]), obs={"kind": ["t", "b"]})
    adata.var_names = ["CD3E", "CD19"]
    adata.write_h5ad(tmp_path / "cells.h5ad")
    examples = workspace.load_expression("d", "cells.h5ad", label="kind")
    assert examples["label"].to_list() == ["t", "b"]
    assert query_values(workspace) == {"CD3E": [0.5, 0], "CD19": [0, 2.5]}


@pytest.mark.parametrize(
    ("ids", "column", "column_values"),
    [(["TP53", "MYC"], "gene_ids", ENSEMBL_IDS), (ENSEMBL_IDS, "feature_name", ["TP53", "MYC"])],
)
def test_read_h5ad_reads_10x_and_cellxgene_counts(workspace, ids, column, column_values):
    anndata = pytest.importorskip("anndata")
    adata = anndata.AnnData(np.array([[1, 3], [2, np.nan]]), var={column: column_values})
    adata.var_names = ids
    adata.write_h5ad("cells.h5ad")
    workspace.load_expression("d", "cells.h5ad")
    assert query_genes(workspace) == dict(zip(ids, ["TP53", "MYC"], strict=True))
    assert query_values(workspace)[ids[0]] == pytest.approx(np.log2([250_001, 1_000_001]))
