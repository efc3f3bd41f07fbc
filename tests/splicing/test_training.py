"""`annot train`, on the Arabidopsis example."""

import polars as pl
import pytest
from sklearn.metrics import average_precision_score

from annot import InputError
from annot.sequences.site_sampling import SPLICE_SITE_KINDS
from annot.splicing.training import tiles
from tests.support.splice_models import (
    CONTIG,
    FASTA_PATH,
    GFF_PATH,
    TEST_REGION,
    TRAINING_REGION,
    read_example_features,
)


def assert_accurate_and_calibrated(sites):
    labels, probabilities = sites["annotated", "probability"]
    assert average_precision_score(labels, probabilities) > 0.8
    assert probabilities.sum() == pytest.approx(labels.sum(), rel=0.15)


def test_train_is_accurate_and_calibrated_on_unseen_bases(workspace_with_model):
    workspace = workspace_with_model
    workspace.load_genome("ath", FASTA_PATH, GFF_PATH)
    workspace.scan("s", model="m", genome="ath", region=TEST_REGION, min_probability=0)
    sites = workspace.sql("from site_scores")
    for kind in SPLICE_SITE_KINDS:
        assert_accurate_and_calibrated(sites.filter(kind=kind))
    counts = workspace.scan("s", model="m", genome="ath", region=TEST_REGION)
    assert counts["annotated"].sum() == sites["annotated"].sum()
    is_stored_by_default = pl.col("annotated") | (pl.col("probability") >= 0.01)
    assert counts["sites"].sum() == sites.filter(is_stored_by_default).height


@pytest.mark.slow
def test_train_stays_calibrated_on_a_subsample_of_tiles(workspace, monkeypatch):
    monkeypatch.setattr(tiles, "MAX_TRAINING_BASES", 2_500_000)
    workspace.load_genome("ath", FASTA_PATH, GFF_PATH)
    workspace.train("m", genome="ath", region=TRAINING_REGION)
    assert workspace.sql("select sum(end_pos - start_pos) from model_regions").item() < 900_000
    workspace.scan("s", model="m", genome="ath", region=TEST_REGION)
    assert_accurate_and_calibrated(workspace.sql("from site_scores"))


def test_train_ignores_labels_outside_its_region_and_the_thread_count(workspace, write_file):
    def train_parameters(annotation_path, jobs):
        workspace.load_genome("ath", FASTA_PATH, annotation_path)
        workspace.train("m", genome="ath", region=f"{CONTIG}:1-400000", jobs=jobs)
        return workspace.sql("from model_parameters")

    truncated_path = write_file("truncated.gff", read_example_features(500_000))
    assert train_parameters(GFF_PATH, jobs=2).equals(train_parameters(truncated_path, jobs=1))
    extent = workspace.sql("select min(start_pos), max(end_pos) from model_regions").row(0)
    assert extent == (1, 400_000)


def test_train_rejects_too_few_introns(workspace_with_genome):
    contig = workspace_with_genome.sql("from contigs")["contig"][0]
    with pytest.raises(InputError, match="related genome"):
        workspace_with_genome.train("m", genome="toy", region=f"{contig}:1-3000")
