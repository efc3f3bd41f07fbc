"""The influence between features that BPFS derives from a gene graph."""

import networkx as nx
import numba
import numpy as np
import pytest

from annot.selectors.bpfs.influence import (
    InfluenceModel,
    compute_mean_influence,
    compute_total_influence,
)
from tests.support import reference_selectors
from tests.support.gene_graphs import compute_gene_distances


def test_compute_total_influence_matches_published_example():
    graph = nx.Graph([("AKT", "CASP9"), ("AKT", "IKK"), ("IKK", "NFKB"), ("FAR", "AWAY")])
    distances = compute_gene_distances(graph, ["AKT", "CASP9", "NFKB", "FAR", "AKT", "unknown"])
    model = InfluenceModel(distances.mapping.node_set_by_feature, distances.path_lengths, 0.25)
    sum_influence = numba.njit(lambda *arguments: compute_total_influence(*arguments))
    assert sum_influence(model, 0, np.array([1, 2])) == 1.5
    # No path, the same gene, and unresolved genes.
    assert [sum_influence(model, 0, np.array([other])) for other in (3, 4, 5)] == [0, 2, 0.25]
    assert sum_influence(model, 5, np.array([0, 1, 2])) == 0.75


def test_compute_mean_influence_averages_over_resolved_feature_pairs():
    graph = nx.relabel_nodes(nx.gnm_random_graph(20, 18, 0), "G{}".format)
    genes = [f"G{index % 15}" for index in range(20)]
    pairs = [(gene, other) for index, gene in enumerate(genes) for other in genes[:index]]
    expected = np.mean(
        [reference_selectors.compute_influence(graph, *pair, None) for pair in pairs]
    )
    assert compute_mean_influence(
        compute_gene_distances(graph, [*genes, "unknown"])
    ) == pytest.approx(expected)
