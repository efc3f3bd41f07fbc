"""Sequential backward elimination, against reference loops over scikit-learn classifiers."""

import numpy as np
import pytest
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.svm import LinearSVC

from annot import InputError, UsageError
from annot.datasets.folds import assign_stratified_group_folds
from annot.parallel.seeds import create_rng
from annot.selectors import SBESelector
from annot.selectors.fitness import FOLD_STREAM
from annot.selectors.sbe import algorithm
from tests.support.fitness import compute_sklearn_fitness
from tests.support.synthetic_features import make_binary_data, make_continuous_data


def compute_reference_fitness(classifier, X, y, subset):
    """Return the fitness of `subset` on the three folds that the selector uses with seed 0."""
    folds = assign_stratified_group_folds(y.astype(int), None, 3, create_rng(0, FOLD_STREAM))
    return compute_sklearn_fitness(X, y, folds, subset, classifier)


def score_single_removals(classifier, X, y, remaining):
    """Return the fitness without each of the `remaining` features, by feature."""
    return {
        feature: compute_reference_fitness(classifier, X, y, np.setdiff1d(remaining, feature))
        for feature in remaining
    }


@pytest.mark.parametrize(
    ("classifier", "X_y", "share"),
    [
        (BernoulliNB(), make_binary_data(0, 200, 11), 0),
        (BernoulliNB(), make_binary_data(1, 90, 20), 0.3),
        (GaussianNB(), make_continuous_data(2, 50, 11), 0),
    ],
)
def test_sbe_with_naive_bayes_matches_reference_loop(monkeypatch, classifier, X_y, share):
    monkeypatch.setattr(algorithm, "_STEPS_PER_PARTITION", 3)
    X, y = X_y
    selector = SBESelector(folds=3, share=share).fit(X, y)
    correlations = np.nan_to_num([abs(np.corrcoef(column, y)[0, 1]) for column in X.T])
    remaining, dropped, expected_fitness = list(range(X.shape[1])), [], []
    while len(remaining) > 1:
        fitness = score_single_removals(classifier, X, y, remaining)
        remaining.sort(key=lambda feature: (-round(fitness[feature], 8), correlations[feature]))
        drop_counts = range(1, max(1, int(share * len(remaining))) + 1)
        losses = -np.diff(
            [
                compute_reference_fitness(classifier, X, y, remaining[count:])
                for count in drop_counts
            ]
        )
        median_fitness = fitness[remaining[len(remaining) // 2]]
        max_loss = median_fitness - fitness[remaining[len(remaining) * 9 // 10]]
        step_features = [
            feature
            for feature, loss in zip(remaining, [0, *losses], strict=False)
            if loss <= max_loss + 1e-9
        ]
        dropped += step_features
        remaining = [feature for feature in remaining if feature not in step_features]
        expected_fitness += [fitness[feature] for feature in step_features]
    steps = selector.tables_["sbe_steps"]
    assert steps["feature"].tolist() == dropped + remaining
    np.testing.assert_allclose(steps["fitness"][:-1], expected_fitness, atol=1e-7)
    assert np.argsort(-selector.ranking_).tolist() == dropped + remaining


def test_sbe_with_svm_drops_the_feature_that_liblinear_needs_least(monkeypatch):
    monkeypatch.setattr(algorithm, "_SUBSETS_PER_PARTITION", 4)
    X, y = make_binary_data(5, 300, 9)
    steps = SBESelector(learner="svm", cost=0.043, folds=3).fit(X, y).tables_["sbe_steps"]
    classifier = LinearSVC(loss="hinge", C=0.043, tol=1e-6, max_iter=10**6)
    remaining = list(range(9))
    for feature, fitness in zip(steps["feature"][:-2], steps["fitness"], strict=False):
        expected = score_single_removals(classifier, X, y, remaining)
        assert fitness == pytest.approx(expected[feature], abs=0.006)
        assert fitness == pytest.approx(max(expected.values()), abs=0.006)
        remaining.remove(feature)


def test_drop_features_retains_one_of_two_redundant_features():
    fitness = np.array([9, 9, 8, 8, 8, 8, 8, 7, 7, 7])
    _, step = algorithm._drop_features(np.arange(10), fitness, 0.3, lambda _: np.array([9, 2, 2]))
    assert step.dropped.tolist() == [0, 2]


def test_sbe_rejects_too_many_subsets_before_searching():
    X, y = make_binary_data(0, 20, 5000)
    with pytest.raises(InputError, match=r"12,502,500 subsets.*larger share"):
        SBESelector(learner="svm", share=0).fit(X, y)


@pytest.mark.parametrize("options", [{"share": 1}, {"cost": 1}, {"learner": "forest"}])
def test_select_sbe_rejects_invalid_option(workspace, options):
    with pytest.raises(UsageError, match=next(iter(options))):
        workspace.select("sbe", "sites", name="other", **options)


@pytest.mark.slow
def test_select_sbe_stores_steps_and_paper_curve_reaches_all_features(workspace_with_genome):
    workspace = workspace_with_genome
    workspace.sites("sites", genome="toy", kind="acceptor", flank=6)
    ranking = workspace.select(
        "sbe", "sites", name="sbe", features="nucleotides", learner="svm", share=0.5
    )
    assert workspace.sql("select max(step) from sbe_steps").item() in range(7, 20)
    assert ranking["feature"][0].endswith("@-1")
    assert ranking["score"].is_sorted(descending=True)
    estimates = workspace.evaluate("sbe", protocol="paper").filter(subject="signature")
    assert set(estimates["classifier"]) == {"svm"}
    for metric in ("f1", "average_precision"):
        assert {1, 24, 48} <= set(estimates.filter(metric=metric)["n_features"])
    split_count, folds_per_group = workspace.sql(
        "select count(distinct (repeat, fold)), count(distinct (repeat, fold, group_id)) "
        "/ count(distinct group_id) from held_out_scores join examples using (example)"
    ).row(0)
    assert (split_count, folds_per_group) == (10, 5)
