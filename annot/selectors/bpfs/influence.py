"""The influence of genes on each other in a pathway graph (Bandyopadhyay et al. 2009).

Two genes at distance d have the influence 2^(1 - d), or 0 if no path connects them. A feature is
resolved if it has a gene in the graph.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annot.numeric.arrays import Int32Array, Int64Array
from annot.numeric.jit import jit_helper
from annot.pathways.distances import NO_PATH, FeatureDistances
from annot.pathways.graph import GeneGraph

# The number of human genes that the paper assumes.
_HUMAN_GENE_COUNT = 20_500
_INFLUENCE_BY_DISTANCE = np.append(2.0 ** (1 - np.arange(NO_PATH)), 0)


class InfluenceModel(NamedTuple):
    """The data from which the influence between any two features follows.

    Attributes:
        node_set_by_feature: Each feature's row in `path_lengths`, or -1 if it is unresolved.
        path_lengths: The distances between those sets of graph nodes.
        unresolved_influence: The influence between two features of which either is unresolved.
    """

    node_set_by_feature: Int32Array
    path_lengths: NDArray[np.uint8]
    unresolved_influence: float

    @classmethod
    def create_empty(cls, n_features: int) -> "InfluenceModel":
        """Return the model in which none of `n_features` features influences another."""
        return cls(np.full(n_features, -1, np.int32), np.zeros((0, 0), np.uint8), 0.0)


@jit_helper
def compute_total_influence(model: InfluenceModel, feature: int, selected: Int64Array) -> float:
    """Return the summed influence of the `selected` features on `feature` under `model`."""
    node_set, total, unresolved_count = model.node_set_by_feature[feature], 0.0, 0
    if node_set < 0:
        return model.unresolved_influence * len(selected)
    for selected_feature in selected:
        selected_node_set = model.node_set_by_feature[selected_feature]
        if selected_node_set < 0:
            unresolved_count += 1
        else:
            total += _INFLUENCE_BY_DISTANCE[model.path_lengths[node_set, selected_node_set]]
    return total + model.unresolved_influence * unresolved_count


def compute_mean_influence(distances: FeatureDistances) -> float:
    """Return the mean influence over the pairs of resolved features in `distances`."""
    pair_counts = distances.pair_counts
    return float((pair_counts * _INFLUENCE_BY_DISTANCE).sum() / max(pair_counts.sum(), 1))


def estimate_unresolved_influence(graph: GeneGraph, rng: np.random.Generator) -> float:
    """Return the paper's estimate: the fraction of all genes that a gene would be connected to.

    The mean number of reachable genes is measured with random fractions s of the edges, and
    extrapolated to a fully known graph as the asymptote a of a * (1 - exp(-b * s)).

    Args:
        graph: The pathway graph.
        rng: Chooses the edges of each fraction.
    """
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    gene_count = len(graph.gene_names)

    def to_sparse_matrix(index_pairs: NDArray, row_count: int = gene_count) -> sparse.csr_array:
        values = np.ones(len(index_pairs[0]), np.bool_)
        return sparse.csr_array((values, tuple(index_pairs)), (row_count, gene_count))

    adjacency = to_sparse_matrix(graph.edges)
    cliques = to_sparse_matrix(graph.cliques, graph.cliques[0].max(initial=0) + 1)
    edges = np.stack(sparse.triu(adjacency + adjacency.T + cliques.T @ cliques, 1).nonzero())
    edge_draws, fractions = rng.random(edges.shape[1]), np.linspace(0.1, 1, 10)
    reachable_counts = np.empty(len(fractions))
    for index, fraction in enumerate(fractions):
        subgraph = to_sparse_matrix(edges[:, edge_draws < fraction])
        _, components = connected_components(subgraph, directed=False)
        reachable_counts[index] = np.bincount(components)[components].mean() - 1
    # Least squares: a grid search over b, with the closed-form a for each.
    curves = 1 - np.exp(-np.geomspace(1e-3, 1e3, 1000)[:, None] * fractions)
    asymptotes = (curves * reachable_counts).sum(axis=1) / np.square(curves).sum(axis=1)
    squared_errors = np.square(asymptotes[:, None] * curves - reachable_counts).sum(axis=1)
    asymptote = asymptotes[squared_errors.argmin()]
    return float(min(asymptote, gene_count - 1) / max(_HUMAN_GENE_COUNT, gene_count))
