"""`annot select` on expression data, and its printed output."""

import duckdb
import numpy as np
import pytest

from annot import InputError, UsageError
from annot.selectors import BPFSSelector, FisherSelector, IReliefSelector, TTestSelector
from annot.selectors.commands.select import _round_share
from tests.support.simulated_cohorts import load_expression_arrays, make_expression_data


@pytest.mark.parametrize(
    ("method", "estimator_class"),
    [
        ("ttest", TTestSelector),
        ("fisher", FisherSelector),
        ("bpfs", BPFSSelector),
        ("irelief", IReliefSelector),
    ],
)
@pytest.mark.slow
def test_select_matches_estimator_with_missing_values_and_unlabelled_samples(
    workspace, method, estimator_class
):
    X, y = make_expression_data(0)
    X[::7, 1] = X[:, 8] = np.nan
    X[:, 9] = 3
    load_expression_arrays(workspace, "d", np.vstack([X, X[:2] + 50]), [*y.tolist(), None, None])
    ranking = workspace.select(method, "d", name="s", size=5)
    order = np.argsort(estimator_class(size=5).fit(X, y).ranking_)
    assert ranking["feature"].to_list() == [f"G{index}" for index in order]
    assert order[0] < 4
    assert set(order[-2:]) == {8, 9}
    assert ranking["selected"].sum() == 5


@pytest.mark.parametrize(
    ("method", "options", "error_class", "message"),
    [
        ("bpfs", {}, InputError, "at most 2 classes"),
        ("eda", {}, InputError, "at most 2 classes"),
        ("ttest", {"size": 61}, InputError, "60 features"),
        ("ttest", {"features": "dimers"}, UsageError, "holds expression"),
        ("bpfs", {"cliques": True}, UsageError, "no effect"),
        ("fisher", {"variant": "all-genes", "size": 3}, UsageError, "no size"),
    ],
)
@pytest.mark.slow
def test_select_rejects_unsupported_data_or_options(
    workspace, method, options, error_class, message
):
    load_expression_arrays(workspace, "d", *make_expression_data(0, n_classes=3))
    with pytest.raises(error_class, match=message):
        workspace.select(method, "d", name="s", **options)


def test_round_share_matches_sql_round():
    shares = [count / 200 for count in range(201)]
    query = "select round(unnest(?::double[]), 2)"
    expected = [share for (share,) in duckdb.execute(query, [shares]).fetchall()]
    assert list(map(_round_share, shares)) == expected
