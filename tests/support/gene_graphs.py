"""Feature distances in small NetworkX graphs."""

import polars as pl

from annot.expression.gene_ids import parse_gene_columns
from annot.parallel import ThreadExecutor
from annot.pathways.distances import compute_feature_distances
from annot.pathways.graph import FeatureNodeMapping, GeneGraph


def compute_gene_distances(graph, gene_names):
    """Return the distances in the NetworkX `graph` between features that measure `gene_names`."""
    genes = parse_gene_columns([pl.Series(gene_names)])
    mapping = FeatureNodeMapping.from_genes(GeneGraph.from_networkx(graph), genes, len(gene_names))
    return compute_feature_distances(mapping, ThreadExecutor(2))
