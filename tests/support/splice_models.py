"""The Arabidopsis example, and fixtures around a splice model that is trained on it once."""

import gzip
from functools import cache

import pytest

import annot
from tests.support.paths import EXAMPLES_DIRECTORY

FASTA_PATH = EXAMPLES_DIRECTORY / "arabidopsis.fna.gz"
GFF_PATH = EXAMPLES_DIRECTORY / "arabidopsis.gff.gz"
CONTIG = "NC_003070.9"
TRAINING_REGION, TEST_REGION = f"{CONTIG}:1-1500000", f"{CONTIG}:1600001-3000000"
SITE_KEY = ["position", "strand", "kind"]


@cache
def read_example_sequence():
    """Return the example's one contig, in upper case."""
    return "".join(gzip.decompress(FASTA_PATH.read_bytes()).decode().splitlines()[1:]).upper()


def read_example_features(max_end_pos):
    """Return the text of the example's GFF3 rows that end before `max_end_pos`."""
    lines = gzip.decompress(GFF_PATH.read_bytes()).decode().splitlines(keepends=True)
    return "".join(
        line for line in lines if line[0] != "#" and int(line.split("\t")[4]) < max_end_pos
    )


# A session-scoped fixture would run once for each conftest.py that imports it.
@cache
def _train_and_export_model(directory):
    directory.mkdir(exist_ok=True)
    workspace = annot.open(directory / "store")
    workspace.load_genome("ath", FASTA_PATH, GFF_PATH)
    workspace.train("m", genome="ath", region=TRAINING_REGION)
    workspace.export("m", directory / "model.parquet")
    return directory / "model.parquet"


@pytest.fixture
def model_path(tmp_path_factory):
    """Return the exported model of `TRAINING_REGION`."""
    return _train_and_export_model(tmp_path_factory.getbasetemp() / "splice_model")


@pytest.fixture
def workspace_with_model(workspace, model_path):
    """Return `workspace`, with the model loaded as `m`."""
    workspace.load_model("m", model_path)
    return workspace


@pytest.fixture
def scan_sequences(workspace_with_model, write_file):
    """Return a function that loads contigs c0, c1, ... as genome `g`, and scores all its sites."""

    def scan_contigs(*sequences, **options):
        fasta = "".join(f">c{index}\n{sequence}\n" for index, sequence in enumerate(sequences))
        workspace_with_model.load_genome("g", write_file("g.fa", fasta))
        workspace_with_model.scan("s", model="m", genome="g", min_probability=0, **options)
        return workspace_with_model.sql("from site_scores order by contig, position, strand, kind")

    return scan_contigs
