"""EDA-R, as an estimator and as `select eda`."""

import numpy as np
import pytest

from annot import UsageError
from annot.selectors import EDASelector
from tests.support.synthetic_features import (
    compute_site_features,
    make_binary_data,
    make_continuous_data,
)


@pytest.mark.parametrize("seed", range(3))
def test_eda_ranks_informative_features_first_and_breaks_ties_by_history(seed):
    X, y = make_binary_data(seed)
    selector = EDASelector(population=200, iterations=10, random_state=seed).fit(X, y)
    assert set(selector.ranking_[:3]) == {1, 2, 3}
    history = selector.tables_["eda_probabilities"]["probability"].reshape(11, -1)
    sort_keys = np.column_stack([history[-1], history.mean(axis=0).round(12)])
    keys_by_rank = sort_keys[np.argsort(selector.ranking_)].tolist()
    assert keys_by_rank == sorted(keys_by_rank, reverse=True)
    mean_fitness = selector.tables_["eda_generations"]["mean_fitness"]
    assert mean_fitness[-1] > mean_fitness[0] + 0.1


def test_eda_does_not_break_ties_by_column_order():
    X, y = make_binary_data(0)
    selector = EDASelector(population=2, iterations=0).fit(X, y)
    tied_ranks = selector.ranking_[selector.scores_ == 1]
    assert list(tied_ranks) not in (sorted(tied_ranks), sorted(tied_ranks, reverse=True))


@pytest.mark.parametrize("learner", ["naive-bayes", "svm"])
def test_eda_initial_subset_size_equals_sample_count_for_expression(learner):
    X, y = make_continuous_data(0, 60, 400)
    X[:, 9] = 1
    selector = EDASelector(learner=learner, population=200, iterations=6).fit(X, y)
    assert selector.tables_["eda_generations"]["mean_size"][0] == pytest.approx(60, abs=2)
    assert selector.ranking_[:3].max() <= 6
    assert selector.ranking_[9] == 400


@pytest.mark.parametrize("model", ["bmda", "ebna"])
def test_eda_learns_dependency_between_duplicate_features(model):
    rng = np.random.default_rng(0)
    y = rng.random(600) < 0.4
    X = rng.random((600, 14)) < 0.5
    X[:, 3] = X[:, 11] = y ^ (rng.random(600) < 0.05)
    selector = EDASelector(model=model, population=1000, iterations=0, start_probability=0.3)
    arcs = selector.fit(X, y).tables_["eda_dependences"]
    assert {3, 11} in map(set, zip(arcs["feature"], arcs["parent_feature"], strict=True))
    assert set(selector.ranking_[[3, 11]]) == {1, 2}


def test_select_eda_matches_estimator(workspace_with_signature):
    workspace = workspace_with_signature
    examples = workspace.sql("select * from examples")
    matrix = compute_site_features(examples["sequence"], "dimers")
    selector = EDASelector(population=20, iterations=2)
    selector.fit(matrix.bits.to_dense(), examples["positive"], examples["group_id"])
    ranking = workspace.sql("select * from signatures order by rank")
    assert ranking["feature"].equals(matrix.features["feature"][np.argsort(selector.ranking_)])
    assert ranking["selected"].sum() == selector.n_selected_
    final_generation = workspace.sql(
        "select * from eda_probabilities join signatures using (signature, feature) "
        "where generation = 2"
    )
    assert final_generation.height == ranking.height
    assert (final_generation["probability"] == final_generation["score"]).all()
    generations = workspace.sql("select generation from eda_generations")["generation"]
    assert generations.to_list() == [0, 1, 2]


def test_select_eda_uses_requested_feature_set(workspace_with_signature):
    ranking = workspace_with_signature.select(
        "eda", "sites", name="small", features="nucleotides", iterations=3
    )
    assert ranking.height == 48
    assert "C@-1" in ranking["feature"][:4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"population": 1}, "population"),
        ({"folds": 1}, "folds"),
        ({"start_probability": 1.0}, "start probability"),
        ({"sigma": 3}, "sigma"),
        ({"parents": 2}, "parents"),
        ({"model": "x"}, "model"),
        ({"features": "x"}, "features"),
    ],
)
@pytest.mark.slow
def test_select_eda_rejects_invalid_option(workspace_with_signature, options, message):
    with pytest.raises(UsageError, match=message):
        workspace_with_signature.select("eda", "sites", name="other", **options)
