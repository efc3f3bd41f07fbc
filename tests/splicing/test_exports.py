"""Exports of scans and audits, read back by the tools that use them."""

import re
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pybigtools
import pytest

from tests.support.splice_models import CONTIG, FASTA_PATH, GFF_PATH, read_example_sequence
from tests.support.synthetic_genomes import reverse_complement
from tests.support.tools import require_program
from tests.support.waiting import TIMEOUT_SECONDS

REGION = f"{CONTIG}:2000001-2050000"


@pytest.fixture
def workspace_with_scan(workspace_with_model):
    workspace_with_model.load_genome("ath", FASTA_PATH, GFF_PATH)
    workspace_with_model.scan("scan", model="m", genome="ath", region=REGION)
    return workspace_with_model


def run_program(command):
    program, *arguments = command.split()
    result = subprocess.run(
        [require_program(program), *arguments],
        capture_output=True,
        text=True,
        check=True,
        timeout=TIMEOUT_SECONDS,
    )
    assert "W::" not in result.stderr
    return result.stdout.splitlines()


@pytest.mark.slow
def test_export_bigwig_equals_bedgraph(workspace_with_scan):
    for name in ("scan.bw", "scan.bedgraph"):
        workspace_with_scan.export("scan", name)
    track = pl.read_csv("scan.bedgraph", separator="\t", has_header=False)[:, 1:].to_numpy()
    records = np.array(list(pybigtools.open("scan.bw").records(CONTIG)))
    assert records == pytest.approx(track, abs=1e-6)
    assert len(track) == workspace_with_scan.sql("from site_scores")["position"].n_unique()


def test_export_spsc_gives_the_offsets_of_splice_junctions(workspace_with_scan):
    workspace_with_scan.export("scan", "scan.spsc")
    rows = [line.split("\t") for line in Path("scan.spsc").read_text().splitlines()]
    probabilities = workspace_with_scan.sql("from site_scores")["probability"]
    for (_, offset, strand, kind, score), probability in zip(rows, probabilities, strict=True):
        junction = read_example_sequence()[int(offset) - 2 : int(offset) + 2]
        assert re.fullmatch(
            "..G[TC]" if kind == "D" else "AG..",
            junction if strand == "+" else reverse_complement(junction),
        )
        assert int(score) > 10 or probability < 0.5


@pytest.mark.slow
def test_export_bed_and_gff3_are_read_by_bedtools_and_gffread(workspace_with_scan, write_file):
    workspace = workspace_with_scan
    write_file("ath.fa", f">{CONTIG}\n{read_example_sequence()}\n")
    workspace.audit("audit", model="m", genome="ath", region=REGION)
    for path in map(Path, ["scan.bed", "scan.gff3", "audit.bed", "audit.gff3"]):
        workspace.export(path.stem, path)

    def extract_sequences(name):
        lines = run_program(f"bedtools getfasta -s -tab -fi ath.fa -bed {name}")
        return [line.split("\t")[1] for line in lines]

    dinucleotides = workspace.sql("select dinucleotide from site_scores").to_series()
    assert extract_sequences("scan.gff3") == dinucleotides.to_list()
    assert extract_sequences("scan.bed") == ["G"] * len(dinucleotides)
    motifs = workspace.sql("select motif from intron_doubts order by start_pos, rank").to_series()
    for name in ("audit.bed", "audit.gff3"):
        introns = extract_sequences(name)
        assert [f"{bases[:2]}-{bases[-2:]}" for bases in introns] == motifs.to_list()
    for name, count in (("scan.gff3", len(dinucleotides)), ("audit.gff3", len(motifs))):
        assert sum("\tID=" in line for line in run_program(f"gffread -O {name}")) == count
