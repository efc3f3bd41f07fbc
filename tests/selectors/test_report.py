"""The figures of a signature, checked against the stored data."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from scipy.stats import entropy

from annot.selectors.report import expression
from tests.support.paths import EXAMPLES_DIRECTORY
from tests.support.report_pages import ReportPage, capture_figures
from tests.support.simulated_cohorts import load_expression_arrays, make_expression_data


@pytest.fixture
def figures(monkeypatch):
    return capture_figures(monkeypatch)


def test_expression_heat_map_shows_z_scores(workspace, figures, monkeypatch):
    X, y = make_expression_data(1, n_samples=9, n_features=5, n_classes=3)
    X[0, 0], X[:, 4] = np.nan, 1
    load_expression_arrays(workspace, "d", X, y)
    workspace.select("ttest", "d", name="s", size=5)
    with np.errstate(invalid="ignore"):
        z_scores = (X - np.nanmean(X, axis=0)) / np.nanstd(X, axis=0)
    z_scores = z_scores[np.argsort(y, kind="stable")].T
    class_means = np.ma.masked_invalid(z_scores).reshape(5, 3, 3).mean(axis=2)
    for max_columns, expected in ((9, z_scores), (3, class_means)):
        monkeypatch.setattr(expression, "_MAX_COLUMNS", max_columns)
        workspace.report("s")
        axes = figures[-1].axes[0]
        genes = [int(label.get_text()[1:]) for label in axes.get_yticklabels()]
        image = axes.images[0].get_array().filled(np.nan)
        np.testing.assert_allclose(image, np.ma.filled(expected, np.nan)[genes], atol=1e-9)


def test_site_figures_draw_each_feature_at_its_position(workspace_with_signature, figures):
    workspace = workspace_with_signature
    page = ReportPage(workspace.report("sig"))
    heat_maps, _, profiles = figures
    examples = workspace.sql("select positive, sequence from examples")
    positives, negatives = (examples.filter(positive=value)["sequence"] for value in (True, False))
    shifts = [*range(-6, 0), 0, 0, *range(1, 7)]

    def compute_frequency(sequences, kmer, shift):
        return (sequences.str.slice(shifts.index(shift), len(kmer)) == kmer).mean()

    ranking = workspace.sql("select rank, kmer, shift from signatures")
    for rank, kmer, shift in ranking.drop_nulls().iter_rows():
        axes = heat_maps.axes[len(kmer) - 1]
        row = [label.get_text() for label in axes.get_yticklabels()].index(kmer)
        sign = np.sign(
            compute_frequency(positives, kmer, shift) - compute_frequency(negatives, kmer, shift)
        )
        expected = sign * (1 - np.log(rank) / np.log(ranking.height + 1))
        assert axes.images[0].get_array()[row, shift + 6] == pytest.approx(expected)
    assert heat_maps.axes[0].images[0].get_extent()[:2] == [-6.5, 6.5]

    stacks = page.run_query(workspace, "Sequence logo").group_by("position").agg(pl.sum("bits"))
    assert stacks.height == 14
    small_sample_correction = 2.164 / len(positives)
    for position, bits in stacks.iter_rows():
        base_counts = list(Counter(positives.str.slice(position - 1, 1)).values())
        expected = max(0, 2 - entropy(base_counts, base=2) - small_sample_correction)
        assert bits == pytest.approx(expected, abs=1e-4)

    for axes in profiles.axes:
        for line, sequences in zip(axes.lines, (positives, negatives), strict=False):
            first_frequency = compute_frequency(sequences, axes.get_title("left"), -6)
            assert line.get_xydata()[0] == pytest.approx([-6, first_frequency])


@pytest.mark.slow
def test_boruta_and_oligo_figures_show_the_stored_values(workspace, figures):
    path = EXAMPLES_DIRECTORY / "promoters.tsv"
    workspace.load_sequences("p", path, label="label", positive_label="promoter")
    workspace.select("boruta", "p", name="b", features="kmers:3", trees=50, rounds=30)
    workspace.select("oligo", "p", name="o", k="1-2")
    page = ReportPage(workspace.report("b", "o"))
    assert list(page.item_ids)[:3] == [
        "Importance against the shadows",
        "History by round",
        "Motifs",
    ]
    assert "Nothing in common." in page.verdict
    top_box = page.run_query(workspace, "Importance against the shadows").row(0, named=True)
    query = "select feature, score from signatures where signature = 'b' and rank = 1"
    assert (top_box["feature"], top_box["quartiles"][2]) == pytest.approx(
        workspace.sql(query).row(0)
    )
    query = "select weight from oligo_weights where length(feature) = 2 order by feature, shift"
    weights = workspace.sql(query).to_numpy().reshape(16, 56)
    image = figures[3].axes[0].images[0]
    np.testing.assert_allclose(image.get_array(), weights / np.abs(weights).max())
    assert image.get_extent()[:2] == [0.5, 56.5]
    assert {"Weight functions", "The best oligomers of each length"} <= set(page.item_ids)
