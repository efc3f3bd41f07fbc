"""Filtering, gene matching and cliques in stored graphs."""

import numpy as np
import pytest

from annot import InputError, UsageError
from tests.support.simulated_cohorts import load_expression_arrays, make_expression_data


@pytest.mark.parametrize("cell", ["7157.0", '"7,157"', "7.157e+03"])
def test_load_pathways_restores_formatted_entrez_ids(workspace, write_file, cell):
    workspace.load_pathways("g", write_file("g.csv", f"source,target\n207,{cell}\n"))
    assert list(workspace.graph("g").edges) == [("207", "7157")]


def test_load_pathways_applies_where_to_edge_tables_only(workspace, write_file):
    table = write_file("g.csv", "TF,target,level\nA,B,high\nB,C,low\nC,D,High\nD,E,medium\n")
    workspace.load_pathways("g", table, where=["level=high", "level=medium"])
    assert list(workspace.graph("g").edges) == [("A", "B"), ("C", "D"), ("D", "E")]
    with pytest.raises(UsageError, match="only to edge tables"):
        workspace.load_pathways("g", write_file("g.sif", "A pp B\n"), where="level=high")


def test_graph_matches_entrez_ids_to_symbols_and_must_overlap_dataset(
    workspace, write_file, caplog
):
    caplog.set_level("INFO")
    load_expression_arrays(
        workspace,
        "d",
        *make_expression_data(0, n_features=4),
        genes=["TP53", "EGFR", "BRCA1", "other"],
    )
    workspace.load_pathways("g", write_file("g.sif", "7157 pp 1956 BRCA1\n"))
    assert "resolves 3 of the 4 features" in caplog.text
    workspace.load_pathways("yeast", write_file("g.sif", "YAL001C pp YAL002W\n"))
    with pytest.raises(InputError, match="no feature has a gene in the graph"):
        workspace.select("bpfs", "d", name="s", pathways="yeast")


@pytest.mark.slow
def test_read_graph_treats_gene_sets_as_their_explicit_edges(workspace, write_file):
    load_expression_arrays(workspace, "d", *make_expression_data(0))
    sets = np.random.default_rng(0).choice(50, (12, 5))
    lines = [
        f"s{index}\t\t" + "\t".join(f"G{gene}" for gene in row) for index, row in enumerate(sets)
    ]
    workspace.load_pathways("sets", write_file("g.gmt", "\n".join(lines)))
    workspace.write_sql("select source, target from pathway_edges", "edges.csv")
    workspace.load_pathways("edges", "edges.csv")
    with_sets, with_edges, without_graph = (
        workspace.select("bpfs", "d", name="s", size=10, pathways=graph)["feature"]
        for graph in ("sets", "edges", None)
    )
    assert with_sets.equals(with_edges)
    assert not with_sets.equals(without_graph)


@pytest.mark.slow
def test_read_graph_as_cliques_treats_pathway_as_gene_set(workspace, write_file):
    load_expression_arrays(workspace, "d", *make_expression_data(0))
    chain = "".join(f"G{index},G{index + 1},p\n" for index in range(20))
    workspace.load_pathways("chain", write_file("g.csv", "source,target,pathway\n" + chain))
    workspace.load_pathways(
        "set", write_file("g.gmt", "p\t\t" + "\t".join(f"G{index}" for index in range(21)))
    )
    as_clique, as_set, as_chain = (
        workspace.select("bpfs", "d", name="s", size=10, pathways=graph, cliques=cliques)["feature"]
        for graph, cliques in (("chain", True), ("set", False), ("chain", False))
    )
    assert as_clique.equals(as_set)
    assert not as_clique.equals(as_chain)
    workspace.load_pathways("unnamed", write_file("g.sif", "G0 pp G1\n"))
    with pytest.raises(InputError, match="needs named pathways"):
        workspace.select("bpfs", "d", name="s", pathways="unnamed", cliques=True)
