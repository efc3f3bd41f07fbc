"""The implementation of `annot load pathways`, and the readers of a stored graph."""

import logging
from itertools import chain
from typing import TYPE_CHECKING

import polars as pl

from annot.commands import CommandContext
from annot.commands.sources import create_run
from annot.errors import InputError, format_count, format_names
from annot.expression.commands import read_feature_genes
from annot.pathways.declarations import GRAPH, GraphSummary, LoadPathways
from annot.pathways.edges import count_clique_edges, iter_clique_edges, merge_pathway_files
from annot.pathways.graph import GeneGraph
from annot.pathways.readers import list_kgml_files
from annot.store.layout import StoreLayout
from annot.store.parts import add_missing_columns, read_parts, read_rows
from annot.store.snapshot import Snapshot
from annot.store.staging import open_staging
from annot.store.transactions import read_store

if TYPE_CHECKING:
    import networkx as nx

logger = logging.getLogger(__name__)

MAX_EDGES = 500_000_000

_MAX_LOGGED_DATASETS = 10


def load_pathways(command: LoadPathways, context: CommandContext) -> pl.DataFrame:
    """Store the graph of `command` in the store of `context`, and return its `pathway_genes`."""
    files = [
        file
        for path in command.files
        for file in (list_kgml_files(path) if path.is_dir() else [path])
    ]
    with open_staging(context.layout, create_run(command, files), GRAPH) as staging:
        edges, members = merge_pathway_files(files, command.where)
        clique_members = members.filter("clique")
        clique_edge_count = count_clique_edges(clique_members)
        edge_count = edges.height + clique_edge_count
        if not edge_count:
            raise InputError(
                f"there is no edge between two genes in {format_names(map(str, command.files))}"
            )
        if edge_count > MAX_EDGES:
            raise InputError(f"{edge_count:,} edges exceed the limit of {MAX_EDGES:,}")
        # `read_graph` relies on the explicit edges being the first part.
        for part in chain([edges], iter_clique_edges(clique_members)):
            staging.write("pathway_edges", part)
        staging.write("pathway_genes", members)
        summary = GraphSummary(
            genes=members["gene"].n_unique(),
            edges=edge_count,
            edges_within_sets=clique_edge_count,
            pathways=members["pathway"].drop_nulls().n_unique(),
        )
        staging.commit(summary)
    logger.info(
        "graph %r: %s, %s",
        command.name,
        format_count(summary.genes, "gene"),
        format_count(summary.edges, "edge"),
    )
    _log_dataset_coverage(context.layout, GeneGraph.from_frames(edges.clear(), members))
    return add_missing_columns("pathway_genes", members, graph=command.name)


def _log_dataset_coverage(layout: StoreLayout, graph: GeneGraph) -> None:
    """Log how many features of each recent expression dataset have a gene in `graph`."""
    with read_store(layout) as snapshot:
        for dataset_name in snapshot.fetch_column(
            "SELECT name FROM parts WHERE live AND table_name = 'feature_genes' "
            f"ORDER BY run DESC LIMIT {_MAX_LOGGED_DATASETS}"
        ):
            features = read_rows(snapshot, "features", dataset_name, "feature")["feature"]
            genes = read_feature_genes(snapshot, dataset_name, features)
            resolved_count = graph.find_feature_nodes(genes)["row"].n_unique()
            logger.info(
                "the graph resolves %s of the %s of %r (%.0f%%)",
                f"{resolved_count:,}",
                format_count(len(features), "feature"),
                dataset_name,
                100 * resolved_count / len(features),
            )


def read_graph(snapshot: Snapshot, name: str, *, as_cliques: bool) -> GeneGraph:
    """Read a stored graph as arrays.

    The edges within gene sets are not read: they are numerous, and the sets' members imply them.

    Args:
        snapshot: The store.
        name: The name of the graph.
        as_cliques: Whether to also connect all genes of each named pathway to each other.

    Returns:
        The graph.

    Raises:
        InputError: If `as_cliques` is set and the graph has no named pathways.
    """
    summary = GRAPH.get_summary(snapshot.get_object(name, GRAPH))
    members = read_rows(snapshot, "pathway_genes", name)
    has_explicit_edges = summary.edges > summary.edges_within_sets
    part_files = snapshot.list_parts("pathway_edges", name)[:1] if has_explicit_edges else []
    edges = read_parts("pathway_edges", part_files, ["source", "target"])
    if as_cliques:
        if not summary.pathways:
            raise InputError(f"--cliques needs named pathways, and the files of {name!r} have none")
        members = members.with_columns(clique=pl.col("pathway").is_not_null())
    return GeneGraph.from_frames(edges, members)


def read_networkx_graph(layout: StoreLayout, name: str) -> "nx.Graph":
    """Read the graph `name` from the store at `layout` as an undirected NetworkX graph."""
    import networkx as nx

    graph = nx.Graph(name=name)
    with read_store(layout) as snapshot:
        snapshot.get_object(name, GRAPH)
        graph.add_nodes_from(read_rows(snapshot, "pathway_genes", name, "gene")["gene"])
        for part_file in snapshot.list_parts("pathway_edges", name):
            edges = read_parts("pathway_edges", [part_file], ["source", "target"])
            graph.add_edges_from(edges.unique(maintain_order=True).iter_rows())
    return graph
