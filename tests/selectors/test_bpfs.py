"""BPFS, against a reference built on scikit-learn and networkx."""

import networkx as nx
import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler

from annot.selectors import BPFSSelector
from annot.selectors.bpfs.algorithm import draw_subsamples, sum_rank_weights
from tests.support.reference_selectors import (
    STRICT_SVM_TOLERANCE,
    compute_binned_mutual_information,
    compute_influence,
    select_bpfs_features,
)
from tests.support.simulated_cohorts import make_expression_data


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("has_graph", [False, True])
def test_bpfs_matches_reference(seed, has_graph):
    X, y = make_expression_data(seed, n_samples=41, n_features=80, effect_size=0.8)
    graph = nx.relabel_nodes(nx.gnm_random_graph(50, 70, seed), "G{}".format)
    genes = [f"G{index % 70}" for index in range(80)]

    def compute_total_influence(candidate, selected):
        return sum(
            compute_influence(graph, genes[candidate], genes[feature], 0.125)
            for feature in selected
        )

    options = {"pathways": graph, "genes": genes, "unresolved": 0.125} if has_graph else {}
    selector = BPFSSelector(size=15, subsamples=4, random_state=seed, **options).fit(X, y)
    selections = selector.tables_["bpfs_picks"]["feature"].reshape(4, 15).tolist()
    X = StandardScaler().fit_transform(X)
    influence_function = compute_total_influence if has_graph else None
    for mask, selected in zip(draw_subsamples(y, 4, seed), selections, strict=True):
        assert mask.sum() == 33
        information = [compute_binned_mutual_information(column, y[mask]) for column in X[mask].T]
        assert information[selected[0]] == pytest.approx(max(information))
        assert selected == select_bpfs_features(
            X[mask], y[mask], selected[0], 15, influence_function, STRICT_SVM_TOLERANCE
        )


def test_sum_rank_weights_reproduces_published_example():
    selections = np.tile(np.arange(1, 151), (50, 1))
    for subsample_number, rank in [(5, 3), (17, 14), (29, 10)]:
        selections[subsample_number - 1, rank - 1] = 0
    assert sum_rank_weights(selections, 151)[0] == 423
