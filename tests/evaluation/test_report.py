"""The report's verdicts, performance figures and comparisons of signatures."""

import re

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr

from tests.support.paths import EXAMPLES_DIRECTORY
from tests.support.report_pages import ReportPage, capture_figures
from tests.support.simulated_cohorts import load_expression_arrays, make_expression_data


@pytest.fixture(autouse=True)
def figures(monkeypatch):
    return capture_figures(monkeypatch)


@pytest.mark.slow
def test_report_verdict_follows_the_state_of_the_evaluations(workspace):
    X, y = make_expression_data(0, n_features=12)
    load_expression_arrays(workspace, "d", X, y)
    workspace.select("ttest", "d", name="a b", size=2)

    def render_page():
        return ReportPage(workspace.report("a b"))

    assert render_page().verdict.startswith("Not evaluated.")
    assert "annot evaluate 'a b'" in render_page().verdict
    workspace.evaluate("a b", protocol="paper")
    assert render_page().verdict.startswith("No unbiased estimate yet.")
    workspace.evaluate("a b", protocol="holdout")
    assert "AUC" in render_page().verdict.partition("Optimistic")[0]
    workspace.select("ttest", "d", name="a b", size=3)
    recomputed_page = render_page()
    assert recomputed_page.verdict.startswith("Not evaluated.")
    assert "recomputed" in recomputed_page.verdict
    assert list(recomputed_page.item_ids) == ["Expression", "The top of the ranking"]
    assert ReportPage(workspace.report("a b:holdout")).verdict.startswith("Stale.")
    load_expression_arrays(workspace, "d", X[::-1], y)
    stale_page = render_page()
    assert stale_page.verdict.startswith("Stale.")
    assert list(stale_page.item_ids) == ["The top of the ranking"]


@pytest.mark.parametrize(("effect_size", "is_caution"), [(0, True), (3, False)])
@pytest.mark.slow
def test_report_highlights_a_verdict_of_no_better_than_chance(workspace, effect_size, is_caution):
    load_expression_arrays(workspace, "d", *make_expression_data(0, effect_size=effect_size))
    workspace.select("ttest", "d", name="s", size=4)
    workspace.evaluate("s", name="e", repeats=1)
    page = ReportPage(workspace.report("e"))
    assert page.verdict.startswith("No better than chance.") == is_caution
    assert ('<p class="caution">' in page.html) == is_caution


@pytest.mark.slow
def test_report_shows_a_selected_gene_that_no_fold_selected(workspace):
    X, y = make_expression_data(0, n_samples=20, n_features=300, effect_size=0)
    load_expression_arrays(workspace, "d", X, y)
    selected_genes = workspace.select("fisher", "d", name="s").filter("selected")["feature"]
    workspace.evaluate("s", repeats=1, folds=2)
    page = ReportPage(workspace.report("s"))
    frequencies = page.run_query(workspace, "Selection frequency").filter("selected")
    assert set(frequencies["feature"]) == set(selected_genes)
    assert frequencies["frequency"].min() == 0


def test_report_draws_only_the_histogram_if_every_fold_selects_the_top_features(workspace, figures):
    X, y = make_expression_data(0, n_features=40, effect_size=0)
    X[:, :26] += 20 * y[:, None]
    load_expression_arrays(workspace, "d", X, y)
    workspace.select("ttest", "d", name="s", size=26)
    workspace.evaluate("s", repeats=1, folds=2, name="e")
    caption = " ".join(ReportPage(workspace.report("e")).get_texts("Selection frequency"))
    assert "Every fold selected each of the 15 best." in caption
    assert [axes.get_title("left") for axes in figures[-1].axes] == ["All 26 in the signature"]


@pytest.mark.slow
def test_report_treats_the_five_by_two_protocol_as_unbiased(workspace_with_signature, figures):
    workspace = workspace_with_signature
    estimates = workspace.evaluate("sig", protocol="paper").filter(subject="signature", metric="f1")
    page = ReportPage(workspace.report("sig"))
    assert "No unbiased estimate" not in page.verdict
    assert "Elimination curves" in page.item_ids
    (f1_axes,) = (axes for axes in figures[3].axes if axes.get_title("left") == "F1")
    assert f1_axes.xaxis_inverted()
    selected_count = workspace.sql("select count(*) from signatures where selected").item()
    # The folds selected different sizes, so the signature's point is drawn at their mean.
    mean_size = float(re.search(r"folds selected ([\d.]+),", page.verdict)[1])
    assert mean_size != selected_count
    sizes = pl.col("n_features").cast(pl.Float64).replace(selected_count, mean_size)
    expected = estimates.select(sizes, "value").sort("n_features")
    np.testing.assert_allclose(f1_axes.lines[0].get_xydata(), expected.to_numpy())
    assert str(mean_size) in page.get_texts("Estimates")
    assert page.run_query(workspace, "Selection frequency", 1)["n"].sum() == selected_count
    workspace.evaluate("sig", name="other", protocol="holdout")
    assert "classifier (other)." in ReportPage(workspace.report("sig")).verdict


@pytest.mark.slow
def test_report_names_and_defines_the_baselines_of_an_oligo_signature(workspace):
    path = EXAMPLES_DIRECTORY / "promoters.tsv"
    workspace.load_sequences("p", path, label="label", positive_label="promoter")
    workspace.select("oligo", "p", name="o", k="2")
    aucs = workspace.evaluate("o", protocol="holdout").filter(metric="auc")
    markov_aucs = aucs.filter(pl.col("subject").str.starts_with("markov"))
    best_baseline = markov_aucs.sort("value").row(-1, named=True)
    page = ReportPage(workspace.report("o:holdout"))
    assert f"baseline, {best_baseline['subject']} (a model" in page.verdict
    assert f"has an AUC of {best_baseline['value']:.3f}" in page.verdict
    assert "markov0 is a model of" in " ".join(page.get_texts("Estimates"))


def test_report_describes_a_tiny_expected_overlap_in_words(workspace):
    load_expression_arrays(workspace, "d", *make_expression_data(0, n_features=30))
    for name in "ab":
        workspace.select("ttest", "d", name=name, size=1)
    verdict = ReportPage(workspace.report("a", "b")).verdict
    assert "random subsets of those sizes would rarely overlap." in verdict


def test_report_compares_the_overlap_and_the_ranks_of_two_signatures(workspace):
    for name in "de":
        X, y = make_expression_data(ord(name), n_features=30, effect_size=1)
        load_expression_arrays(workspace, name, X, y)
    first, second = (workspace.select("ttest", name, name=f"on {name}", size=8) for name in "de")
    page = ReportPage(workspace.report("on d", "on e"))
    joined = first.join(second, on="feature")
    shared_count = joined.filter("selected", "selected_right").height
    correlation = spearmanr(joined["rank"], joined["rank_right"]).statistic
    assert f"share {shared_count} selected genes" in page.verdict
    assert f"would share 2.1 on average. Their ranks correlate at {correlation:.2f}" in page.verdict
    top_overlaps = page.run_query(workspace, "Agreement at the top")
    assert top_overlaps.height > 10
    for size, overlap in top_overlaps.select("size", "shared").iter_rows():
        assert overlap == len(set(first["feature"][:size]) & set(second["feature"][:size])) / size
