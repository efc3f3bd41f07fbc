"""BMDA's forests and EBNA's networks, against enumeration and reference searches."""

from itertools import product

import networkx as nx
import numpy as np
import pytest
from scipy.special import xlogy

from annot.selectors.eda.structure_learning import learn_bic_network, learn_chi_square_forest
from annot.selectors.eda.subset_model import SubsetModel

STREAM = np.uint64(1)


def make_dependent_subsets(seed, n_features=12, subset_count=250):
    """Draw subsets in which each feature has two parents, so the network is not a polytree."""
    rng = np.random.default_rng(seed)
    membership = rng.random((n_features, subset_count)) < 0.5
    for feature in range(2, n_features):
        first, second = membership[rng.choice(feature, 2, replace=False)]
        membership[feature] = rng.random(subset_count) < rng.random(4)[first + 2 * second]
    return membership[rng.permutation(n_features)]


def enumerate_joint_distribution(model):
    """Return every possible subset, and its probability under `model`."""
    subsets = np.array(list(product([0, 1], repeat=len(model.order))))
    parent_bits = subsets[:, model.parents] * (model.parents >= 0)
    configurations = parent_bits @ 2 ** np.arange(model.parents.shape[1])
    conditionals = model.probabilities[np.arange(len(model.order)), configurations]
    return subsets, np.where(subsets, conditionals, 1 - conditionals).prod(axis=1)


def list_arcs(parents):
    return [
        (parent, child)
        for child, row in enumerate(parents.tolist())
        for parent in row
        if parent >= 0
    ]


def compute_bic(membership, child, parents):
    """Return the term of the Bayesian information criterion for `child` given `parents`."""
    configurations = 2 ** np.arange(len(parents)) @ membership[list(parents)]
    counts = np.bincount(2 * configurations + membership[child], minlength=2 << len(parents))
    counts = counts.reshape(-1, 2)
    totals = counts.sum(axis=1)
    log_likelihood = xlogy(counts, counts).sum() - xlogy(totals, totals).sum()
    return log_likelihood - len(counts) * np.log(membership.shape[1]) / 2


@pytest.mark.parametrize("seed", range(3))
def test_subset_model_marginals_and_samples_match_enumeration(seed):
    membership = make_dependent_subsets(seed)
    forest = SubsetModel.fit(membership, learn_chi_square_forest(membership))
    network = SubsetModel.fit(membership, learn_bic_network(membership, 3))
    assert not nx.is_forest(nx.Graph(list_arcs(network.parents)))
    for model, tolerance in ((forest, 1e-12), (network, 0.004)):
        subsets, probabilities = enumerate_joint_distribution(model)
        np.testing.assert_allclose(
            model.compute_marginals(STREAM, 100_000), probabilities @ subsets, atol=tolerance
        )
        samples = model.sample(STREAM, 100_000).astype(float)
        np.testing.assert_allclose(
            samples @ samples.T / 100_000, subsets.T * probabilities @ subsets, atol=0.007
        )
    np.testing.assert_allclose(forest.compute_marginals(STREAM, 1), membership.mean(axis=1))


@pytest.mark.parametrize(("seed", "n_features"), [(0, 12), (1, 70)])
def test_learn_chi_square_forest_matches_maximum_spanning_tree(seed, n_features):
    membership = make_dependent_subsets(seed, n_features)
    chi_square = np.corrcoef(membership) ** 2 * membership.shape[1] * (1 - np.eye(n_features))
    expected = nx.maximum_spanning_tree(nx.Graph(chi_square * (chi_square >= 3.84)))
    constant_feature = np.ones((1, membership.shape[1]), bool)
    arcs = list_arcs(learn_chi_square_forest(np.vstack([membership, constant_feature])))
    assert set(map(frozenset, arcs)) == set(map(frozenset, expected.edges))


@pytest.mark.parametrize(
    ("seed", "n_features", "max_parents"), [(0, 12, 3), (1, 12, 1), (2, 35, 2)]
)
def test_learn_bic_network_matches_reference_greedy_search(seed, n_features, max_parents):
    membership = make_dependent_subsets(seed, n_features)
    graph = nx.empty_graph(n_features, nx.DiGraph)

    def score_new_arcs(child):
        """Return (-gain, child, parent) for each parent that `child` could add."""
        parents = list(graph.pred[child])
        candidates = set(graph) - {child, *parents} if len(parents) < max_parents else ()
        bic = compute_bic(membership, child, parents)
        return [
            (round(bic - compute_bic(membership, child, [*parents, parent]), 6), child, parent)
            for parent in candidates
        ]

    arcs_by_child = {child: score_new_arcs(child) for child in graph}
    while acyclic_improvements := [
        (loss, child, parent)
        for arcs in arcs_by_child.values()
        for loss, child, parent in arcs
        if loss < 0 and not nx.has_path(graph, child, parent)
    ]:
        _, child, parent = min(acyclic_improvements)
        graph.add_edge(parent, child)
        arcs_by_child[child] = score_new_arcs(child)
    assert set(list_arcs(learn_bic_network(membership, max_parents))) == set(graph.edges)
