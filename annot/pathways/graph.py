"""A gene graph as arrays, and the mapping from a dataset's features to its nodes."""

from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from annot.errors import InputError, format_names
from annot.expression.gene_ids import match_genes, normalize_gene_names
from annot.numeric.arrays import Int32Array

if TYPE_CHECKING:
    import networkx as nx

# Shape (2, pairs).
IndexPairs = Int32Array


@dataclass(frozen=True)
class GeneGraph:
    """An undirected graph of genes.

    Attributes:
        gene_names: The sorted, normalized names. A node is an index into them.
        edges: The two nodes of each explicit edge.
        cliques: A clique index and a node for each membership. All nodes of a clique are adjacent.
    """

    gene_names: pl.Series
    edges: IndexPairs
    cliques: IndexPairs

    @classmethod
    def from_frames(cls, edges: pl.DataFrame, members: pl.DataFrame) -> "GeneGraph":
        """Build a graph from the rows of its tables.

        Args:
            edges: The rows of `pathway_edges`, without those that cliques imply.
            members: The rows of `pathway_genes`.

        Returns:
            The graph, in which an Entrez id and its symbol are the same node.
        """
        names = members["gene"].unique(maintain_order=True)
        gene_names, node_by_name = _assign_nodes(names)
        name_enum = pl.Enum(names)

        def get_nodes(genes: pl.Series) -> Int32Array:
            return node_by_name[genes.cast(name_enum).to_physical().to_numpy()]

        clique_members = members.filter("clique")
        clique_indices = (clique_members["pathway"].rank("dense").to_numpy() - 1).astype(np.int32)
        return cls(
            gene_names,
            np.stack([get_nodes(edges["source"]), get_nodes(edges["target"])]),
            np.stack([clique_indices, get_nodes(clique_members["gene"])]),
        )

    @classmethod
    def from_networkx(cls, graph: "nx.Graph") -> "GeneGraph":
        """Convert a NetworkX `graph` of symbols or Entrez ids, ignoring any edge directions."""
        gene_names, node_by_name = _assign_nodes(pl.Series(map(str, graph), dtype=pl.String))
        index_by_name = {name: index for index, name in enumerate(graph)}
        adjacency = [neighbors for _, neighbors in graph.adjacency()]
        sources = np.repeat(node_by_name, list(map(len, adjacency)))
        target_indices = np.fromiter(
            map(index_by_name.__getitem__, chain.from_iterable(adjacency)), np.int32
        )
        edges = np.stack([sources, node_by_name[target_indices]])
        # An undirected graph lists each edge from both ends.
        edge_mask = (edges[0] < edges[1]) | graph.is_directed()
        return cls(gene_names, edges.compress(edge_mask, axis=1), np.zeros((2, 0), np.int32))

    def find_feature_nodes(self, genes: pl.DataFrame) -> pl.DataFrame:
        """Return the sorted `row` and `node` of each of `genes` (`GENE_SCHEMA`) in the graph."""
        nodes = self.gene_names.to_frame("key").with_columns(
            node=pl.int_range(pl.len(), dtype=pl.Int32)
        )
        return match_genes(genes, nodes).select("row", "node").unique().sort("row", "node")


def _assign_nodes(names: pl.Series) -> tuple[pl.Series, Int32Array]:
    """Return the sorted distinct normalized names, and the index of each of `names` among them."""
    keys = normalize_gene_names(names)
    return keys.unique().sort(), (keys.rank("dense").to_numpy() - 1).astype(np.int32)


@dataclass(frozen=True)
class FeatureNodeMapping:
    """The graph nodes of each feature of a dataset.

    A feature may measure several genes, so it maps to a *node set*. Features with the same nodes
    share one node set, whose distances are computed once.

    Attributes:
        graph: The graph.
        node_set_by_feature: The index of each feature's node set, or -1 if the feature is
            unresolved, meaning that the graph has none of its genes.
        node_set_members: A node set index and a node for each membership, sorted by the former.
    """

    graph: GeneGraph
    node_set_by_feature: Int32Array
    node_set_members: IndexPairs

    @classmethod
    def from_genes(
        cls, graph: GeneGraph, genes: pl.DataFrame, n_features: int
    ) -> "FeatureNodeMapping":
        """Look up the genes of a dataset's features in a graph.

        Args:
            graph: The graph.
            genes: The genes of each feature, as a frame of `GENE_SCHEMA`.
            n_features: The number of features, including those without a gene.

        Returns:
            The mapping.

        Raises:
            InputError: If no feature has a gene in the graph.
        """
        features = graph.find_feature_nodes(genes).group_by("row", maintain_order=True).agg("node")
        if features.is_empty():
            names = genes["symbol"].fill_null(genes["entrez"])
            dataset_genes = (
                f"the features' genes are {format_names(names)}"
                if len(names)
                else "no feature has a known gene"
            )
            raise InputError(
                "no feature has a gene in the graph: its genes are "
                f"{format_names(graph.gene_names)}, and {dataset_genes}. Load the dataset with "
                "--probes and a table of Entrez ids and symbols, or use a graph for this species"
            )
        node_sets = features.select("node").unique(maintain_order=True).with_row_index("node_set")
        features = features.join(node_sets, on="node")
        node_set_by_feature = np.full(n_features, -1, np.int32)
        node_set_by_feature[features["row"].to_numpy()] = features["node_set"].to_numpy()
        members = node_sets.explode("node").cast(pl.Int32).to_numpy().T
        return cls(graph, node_set_by_feature, np.ascontiguousarray(members))
