"""`annot report` on splice models, scans and audits."""

import numpy as np
import polars as pl
import pytest

import annot
from tests.support.report_pages import ReportPage
from tests.support.splice_models import CONTIG, FASTA_PATH, GFF_PATH

TRAINING_END = 800_000
CURVES_TITLE = "Precision, recall and calibration"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def training_run(tmp_path_factory):
    """Return a workspace with the genome `ath` and the model `m`, and the model's accuracy."""
    workspace = annot.open(tmp_path_factory.mktemp("splice_report") / "store")
    workspace.load_genome("ath", FASTA_PATH, GFF_PATH)
    return workspace, workspace.train("m", genome="ath", region=f"{CONTIG}:1-{TRAINING_END}")


def test_model_report_curve_matches_average_precision_after_export(training_run, workspace):
    training_workspace, accuracy = training_run
    training_workspace.export("m", "m.parquet")
    workspace.load_model("m", "m.parquet")
    curves = ReportPage(workspace.report("m")).run_query(workspace, CURVES_TITLE)
    original_page = ReportPage(training_workspace.report("m"))
    assert curves.equals(original_page.run_query(training_workspace, CURVES_TITLE))
    for kind, site_count, rate, average_precision in accuracy.iter_rows():
        curve = curves.filter(kind=kind)
        assert curve["n_true"].sum() == site_count
        assert curve["precision"][-1] == pytest.approx(rate)
        area = (np.diff(curve["recall"], prepend=0) * curve["precision"].to_numpy()).sum()
        assert area == pytest.approx(average_precision, abs=0.01)


@pytest.mark.parametrize("min_probability", [0, 0.123, 0.7])
def test_scan_report_measures_accuracy_outside_the_training_regions(training_run, min_probability):
    workspace, _ = training_run
    region = f"{CONTIG}:700001-1000000"
    workspace.scan("s", model="m", genome="ath", region=region, min_probability=min_probability)
    page = ReportPage(workspace.report("s"))
    curves, sites = page.run_query(workspace, CURVES_TITLE), workspace.sql("from site_scores")
    assert curves["trained_on"].n_unique() == 2
    for point in curves.iter_rows(named=True):
        curve_sites = sites.filter(
            (pl.col("position") <= TRAINING_END) == point["trained_on"], kind=point["kind"]
        )
        is_correct = curve_sites.filter(pl.col("probability") >= point["threshold"])["annotated"]
        expected = is_correct.mean(), is_correct.sum() / curve_sites["annotated"].sum()
        assert (point["precision"], point["recall"]) == pytest.approx(expected)
    donors = sites.filter(pl.col("position") > TRAINING_END, "annotated", kind="donor")
    recall = (donors["probability"] >= max(min_probability, 0.5)).mean()
    assert f"{recall:.0%} of the annotated donors" in page.verdict
    windows = page.run_query(workspace, "Likely sites along the genome")
    likely_count = (sites["probability"] >= 0.5).sum()
    assert (windows["annotated"] + windows["unannotated"]).sum() == likely_count


def test_scan_report_warns_when_accuracy_is_biased_or_unknown(training_run, write_file):
    workspace, _ = training_run
    workspace.scan("s", model="m", genome="ath", region=f"{CONTIG}:1-50000")
    page = ReportPage(workspace.report("s"))
    assert "The model was trained on the annotated sites here." in page.verdict
    for bases in (workspace.sql(f"select bases('ath', '{CONTIG}', 1, 9000, '+')").item(), "A" * 99):
        workspace.load_genome("unannotated", write_file("unannotated.fa", f">c\n{bases}\n"))
        workspace.scan("s", model="m", genome="unannotated")
        page = ReportPage(workspace.report("s"))
        assert "the accuracy cannot be measured" in page.verdict
        assert CURVES_TITLE not in page.item_ids


def test_audit_report_lists_the_most_doubtful_introns_with_their_genes(training_run):
    workspace, _ = training_run
    introns = workspace.audit("a", model="m", genome="ath", region=f"{CONTIG}:1000001-1300000")
    page = ReportPage(workspace.report("a"))
    assert f"{(introns['doubt'] >= 0.5).sum()} of {introns.height} introns" in page.verdict
    cells = set(page.get_texts("Positions of the doubtful introns"))
    assert {"Gene", "From", "Doubtful end", "Keeps frame"} < cells
    query = "select gene from transcripts where list_contains(intron_starts, ?)"
    gene = workspace.sql(query, [introns["start_pos"][0]])["gene"][0]
    assert {gene, f"{introns['start_pos'][0]:,}"} < cells
    assert f"{gene} {introns['doubtful_end'][0]} (1)" in page.get_texts("The most doubtful introns")
