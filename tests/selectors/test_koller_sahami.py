"""The Koller-Sahami filter, against a reference loop."""

import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from annot import UsageError
from annot.parallel.seeds import create_rng
from annot.selectors import KollerSahamiSelector
from annot.selectors.fitness import TIE_STREAM
from tests.support.synthetic_features import make_binary_data, make_continuous_data, make_site_data


def compute_mutual_information(X, y, features):
    """Return the mutual information in nats between the class and up to three joint features."""
    patterns = X[:, features] @ 2 ** np.arange(len(features))
    joint = np.bincount(2 * patterns + y, minlength=16).reshape(-1, 2) / len(y)
    independent = joint.sum(axis=1, keepdims=True) * joint.sum(axis=0)
    return (joint[joint > 0] * np.log(joint[joint > 0] / independent[joint > 0])).sum()


def compute_conditional_information(X, y, feature, blanket):
    """Return I(class; feature | blanket), rounded so that equal values tie."""
    joint_information = compute_mutual_information(X, y, [feature, *blanket])
    return round(joint_information - compute_mutual_information(X, y, blanket), 10)


@pytest.mark.parametrize("k", [0, 1, 2])
@pytest.mark.parametrize("X_y", [make_binary_data(0, 333, 14), make_site_data(1, 150)])
def test_koller_sahami_matches_reference_loop(k, X_y):
    X, y = X_y
    # More features than a shortlist holds, including a duplicate and a constant one.
    X = np.column_stack([X[:, -90:], X[:, -1], np.zeros(len(y), bool)])
    assert compute_mutual_information(X, y, [0]) == pytest.approx(mutual_info_score(X[:, 0], y))
    tables = KollerSahamiSelector(k=k).fit(X, y).tables_
    steps, blankets = tables["koller_sahami_steps"], tables["markov_blankets"]
    remaining = list(range(X.shape[1]))
    marginal = [compute_conditional_information(X, y, feature, []) for feature in remaining]
    pairwise = np.array(
        [
            [compute_conditional_information(X, y, feature, [member]) for member in remaining]
            for feature in remaining
        ]
    )
    tie_breakers = create_rng(0, TIE_STREAM).permutation(len(remaining))
    remaining.sort(key=lambda feature: (-marginal[feature], tie_breakers[feature]))

    def find_blanket(feature):
        candidates = np.array(remaining)[pairwise[feature, remaining].argsort(kind="stable")]
        return candidates[candidates != feature][:k].tolist()

    def score_feature(feature):
        return compute_conditional_information(X, y, feature, find_blanket(feature))

    for feature, information_bits in zip(steps["feature"], steps["information"], strict=True):
        assert feature == min(reversed(remaining), key=score_feature)
        blanket = blankets["blanket_feature"][blankets["feature"] == feature]
        assert blanket.tolist() == find_blanket(feature)
        assert information_bits * np.log(2) == pytest.approx(score_feature(feature), abs=1e-9)
        remaining.remove(feature)


def test_koller_sahami_drops_duplicate_feature_only_with_blankets():
    X, y = make_binary_data(0)
    X = np.column_stack([X, X[:, 0]])
    assert set(np.argsort(KollerSahamiSelector(k=0).fit(X, y).ranking_)[:4]) == {0, 1, 2, 60}
    better_rank, worse_rank = sorted(KollerSahamiSelector(k=1).fit(X, y).ranking_[[0, 60]])
    assert better_rank <= 3
    assert worse_rank > 55


def test_koller_sahami_thresholds_real_values_at_median():
    X, y = make_continuous_data(4, 41, 30)
    expected = KollerSahamiSelector().fit(np.median(X, axis=0) < X, y).ranking_
    np.testing.assert_array_equal(KollerSahamiSelector().fit(X, y).ranking_, expected)


@pytest.mark.parametrize("options", [{"k": 3}, {"learner": "svm"}])
def test_select_koller_sahami_rejects_invalid_option(workspace, options):
    with pytest.raises(UsageError, match=next(iter(options))):
        workspace.select("koller-sahami", "sites", name="other", **options)


def test_select_koller_sahami_stores_steps_and_blankets(workspace_with_genome):
    workspace = workspace_with_genome
    workspace.sites("sites", genome="toy", kind="acceptor", flank=6)
    ranking = workspace.select("koller-sahami", "sites", name="ks", features="nucleotides")
    steps = workspace.sql("select feature from koller_sahami_steps order by step desc")
    assert steps["feature"].equals(ranking["feature"])
    assert workspace.sql("from markov_blankets").height == 47
