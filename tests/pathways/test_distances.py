"""Shortest-path distances between features, against NetworkX."""

import networkx as nx
import numpy as np
import pytest

from annot.pathways.distances import NO_PATH
from tests.support.gene_graphs import compute_gene_distances


@pytest.mark.parametrize(("seed", "gene_count"), [(0, 30), (1, 1100)])
def test_compute_feature_distances_matches_networkx(seed, gene_count):
    graph = nx.relabel_nodes(nx.gnm_random_graph(gene_count, gene_count, seed), "G{}".format)
    distances = compute_gene_distances(graph, list(graph))
    node_sets = distances.mapping.node_set_by_feature
    lengths = dict(nx.shortest_path_length(graph))
    expected = [[lengths[source].get(target, NO_PATH) for target in graph] for source in graph]
    assert np.array_equal(distances.path_lengths[np.ix_(node_sets, node_sets)], expected)
