"""Boruta: its binomial tests, its agreement with the R package, and its motifs."""

import random
from itertools import combinations, product
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

from annot import InputError
from annot.selectors import BorutaSelector
from tests.support.simulated_cohorts import (
    load_expression_arrays,
    make_expression_data,
    make_graded_effect_data,
)

# Eight runs of Boruta 9.0.0, from benchmarks/boruta_agreement.py --save: one line per run, with
# the initial letter of each feature's decision.
R_DECISIONS_PATH = Path(__file__).with_name("r_boruta_decisions.txt")


@pytest.fixture
def workspace_with_motif(workspace, write_file):
    """Load the sequence dataset `d`, in which 80% of the positives contain CACGTGAC."""
    rng = random.Random(0)
    rows = ["id,label,sequence"]
    for index in range(200):
        sequence = "".join(rng.choices("ACGT", k=rng.randint(30, 60)))
        if index % 2 and index % 10 != 1:
            sequence = sequence[:12] + "CACGTGAC" + sequence[20:]
        rows.append(f"s{index},{index % 2},{sequence}")
    workspace.load_sequences("d", write_file("peaks.csv", "\n".join(rows)), label="label")
    return workspace


def compute_mean_hamming_distance(pairs):
    return np.mean([(first != second).sum() for first, second in pairs])


@pytest.mark.slow
def test_boruta_decisions_differ_from_r_no_more_than_r_runs_differ():
    r_runs = [np.array(list(line)) for line in R_DECISIONS_PATH.read_text().split()]
    X, y = make_graded_effect_data()
    annot_runs = [
        BorutaSelector(random_state=seed).fit(X, y).decisions_.astype("U1") for seed in range(6)
    ]
    distance_within_r = compute_mean_hamming_distance(combinations(r_runs, 2))
    assert compute_mean_hamming_distance(product(annot_runs, r_runs)) < distance_within_r + 1
    # The strong features, and their redundant copies.
    assert all((run[[*range(5), *range(20, 25)]] == "c").all() for run in annot_runs)


@pytest.mark.parametrize("rough_fix", [False, True])
def test_boruta_decisions_match_binomial_tests_on_history(rough_fix):
    X, y = make_graded_effect_data()
    selector = BorutaSelector(trees=60, rounds=40, rough_fix=rough_fix).fit(X, y)
    history = pl.DataFrame(selector.tables_["boruta_importances"])
    shadow_maxima = selector.tables_["boruta_rounds"]["shadow_max"]
    decisions, hits = np.full(100, "tentative"), np.zeros(100, int)
    for round_number, rows in enumerate(history.partition_by("round"), 1):
        assert set(rows["feature"]) == set(np.flatnonzero(decisions != "rejected"))
        hits[rows.filter(pl.col("importance") > shadow_maxima[round_number - 1])["feature"]] += 1
        is_tentative = decisions == "tentative"
        decisions[is_tentative & (100 * binom.sf(hits - 1, round_number, 0.5) < 0.01)] = "confirmed"
        decisions[is_tentative & (100 * binom.cdf(hits, round_number, 0.5) < 0.01)] = "rejected"
    assert set(decisions) == {"confirmed", "tentative", "rejected"}
    medians = history.group_by("feature").median().sort("feature")["importance"].to_numpy()
    if rough_fix:
        rough_decisions = np.where(medians > np.median(shadow_maxima), "confirmed", "rejected")
        decisions = np.where(decisions == "tentative", rough_decisions, decisions)
    assert np.array_equal(selector.decisions_, decisions)
    assert np.array_equal(selector.get_support(), decisions == "confirmed")
    assert selector.scores_ == pytest.approx(medians)
    decision_table = pl.DataFrame(selector.tables_["boruta_decisions"]).sort("feature")
    assert np.array_equal(decision_table["hits"], hits)
    assert np.array_equal(decision_table["rounds"], np.bincount(history["feature"]))


@pytest.mark.parametrize("is_binary", [False, True])
def test_boruta_is_independent_of_column_order_and_thread_count(is_binary):
    X, y = make_expression_data(0, 90, 40, n_classes=3)
    X, permutation = X > 8.5 if is_binary else X, np.random.default_rng(0).permutation(40)
    original = BorutaSelector(trees=150, rounds=30, n_jobs=1).fit(X, y)
    permuted = BorutaSelector(trees=150, rounds=30, n_jobs=3).fit(X[:, permutation], y)
    assert np.array_equal(original.scores_[permutation], permuted.scores_)
    assert np.array_equal(original.ranking_[permutation], permuted.ranking_)
    assert original.get_support()[:4].all()


def test_boruta_orders_identical_columns_by_name():
    X, y = make_expression_data(0, 40, 6)
    frame = pl.DataFrame(np.hstack([X, X]), orient="row")
    scores = BorutaSelector(trees=20).fit(frame, y).scores_
    reversed_scores = BorutaSelector(trees=20).fit(frame[:, ::-1], y).scores_
    assert np.array_equal(scores, reversed_scores[::-1])


def test_select_boruta_stores_empty_selection_for_noise(workspace, caplog):
    load_expression_arrays(workspace, "d", *make_expression_data(0, 40, 20, effect_size=0))
    assert not workspace.select("boruta", "d", name="s", trees=50)["selected"].any()
    assert "no feature did reliably better" in caplog.text
    workspace.evaluate("s", repeats=1)
    verdict = workspace.sql("select verdict from verdicts").item()
    assert verdict.startswith("no feature was selected")
    estimates = workspace.evaluate("s", protocol="paper")
    assert estimates.filter(subject="signature", metric="accepted")["value"].item() == 0
    with pytest.raises(InputError, match="selected no feature"):
        workspace.predict("s", "d")


@pytest.mark.parametrize("features", ["kmers:3-5", "kmers:4-5:rc"])
@pytest.mark.slow
def test_select_boruta_merges_kmers_into_inserted_motif(workspace_with_motif, features):
    workspace_with_motif.select("boruta", "d", name="s", features=features)
    motifs = workspace_with_motif.sql("select motif, label, share_in_class from motifs")
    motif, label, share_in_class = motifs.row(0)
    assert motif in ("CACGTGAC", "GTCACGTG")
    assert (label, share_in_class) == ("1", 0.8)


@pytest.mark.slow
def test_evaluate_boruta_stores_both_paper_and_holdout_estimates(workspace_with_motif):
    workspace = workspace_with_motif
    size = workspace.select("boruta", "d", name="s", trees=100)["selected"].sum()
    workspace.evaluate("s", protocol="paper")
    workspace.evaluate("s", protocol="holdout", classifier="forest")
    query = """select protocol || ' ' || metric, value from evaluations
        where subject = 'signature' and n_features = ? and classifier = 'forest'"""
    estimates = dict(workspace.sql(query, [size]).rows())
    assert estimates["paper accepted"] == 1
    assert 0.05 < estimates["paper error"] < 0.15
    assert estimates["holdout auc"] > 0.8


def test_select_boruta_writes_no_motifs_for_positional_features(workspace_with_signature):
    ranking = workspace_with_signature.select(
        "boruta", "sites", name="b", features="nucleotides", trees=50
    )
    assert ranking["selected"][0]
    assert workspace_with_signature.sql("from motifs").is_empty()


@pytest.mark.slow
def test_select_boruta_finds_motif_in_nfe2_peaks(workspace, data_directory):
    positive_path, negative_path = (
        data_directory / "sequences" / f"nfe2_chipseq_{label}_train.fa" for label in ("pos", "neg")
    )
    workspace.load_sequences("d", positive=positive_path, negative=negative_path)
    workspace.select("boruta", "d", name="s")
    assert "CACGTG" in workspace.sql("select motif from motifs where rank = 1").item()
