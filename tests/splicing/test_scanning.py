"""`annot scan`: which sites are scored, and what their scores depend on."""

import re

import polars as pl
import pytest

from annot.genome import chunks
from annot.splicing.model import CONTEXT_RADIUS
from tests.support.splice_models import SITE_KEY, read_example_sequence
from tests.support.synthetic_genomes import reverse_complement


def assert_same_scores(expected, actual):
    expected, actual = expected.sort(SITE_KEY), actual.sort(SITE_KEY)
    assert expected[SITE_KEY].equals(actual[SITE_KEY])
    assert (expected["probability"] - actual["probability"]).abs().max() < 1e-4


def test_scan_scores_every_candidate_next_to_ns_and_contig_ends(scan_sequences):
    genome = read_example_sequence()
    left, right = genome[2_000_000:2_003_000].lower(), genome[2_010_000:2_011_000]
    sequence = "GT" + left + "N" * 50 + "GTRAG" + right + "AG"
    expected = set()
    for pattern, shift, strand, kind in [
        ("G[TC]", 1, "+", "donor"),
        ("AG", 2, "+", "acceptor"),
        ("[AG]C", 2, "-", "donor"),
        ("CT", 1, "-", "acceptor"),
    ]:
        expected |= {
            (match.start() + shift, strand, kind)
            for match in re.finditer(f"(?={pattern})", sequence.upper())
        }
    sites = scan_sequences("AG", sequence).filter(contig="c1")
    assert set(sites[SITE_KEY].rows()) == expected
    assert sites["probability"].is_between(0, 1).all()
    donors = sites.filter(kind="donor")["position", "strand", "dinucleotide"]
    for position, strand, dinucleotide in donors.rows():
        bases = (
            sequence[position - 1 : position + 1]
            if strand == "+"
            else reverse_complement(sequence[position - 2 : position].upper())
        )
        assert bases.upper() == dinucleotide


@pytest.mark.slow
def test_scan_of_the_reverse_complement_mirrors_the_scores(scan_sequences):
    sequence = read_example_sequence()[2_000_000:2_030_000]
    mirrored = scan_sequences(reverse_complement(sequence)).with_columns(
        position=len(sequence) + 1 - pl.col("position"),
        strand=pl.col("strand").replace({"+": "-", "-": "+"}),
    )
    assert_same_scores(scan_sequences(sequence), mirrored)


@pytest.mark.slow
def test_scan_scores_depend_only_on_bases_within_the_context_radius(scan_sequences, monkeypatch):
    genome = read_example_sequence()
    sequence = genome[2_000_000:2_040_000]
    is_in_middle = pl.col("position").is_between(18_001, 22_000)
    expected = scan_sequences(sequence)
    assert expected["probability"].max() > 0.9
    in_region = scan_sequences(sequence, region="c0:18001-22000")
    assert_same_scores(expected.filter(is_in_middle), in_region)
    between_contigs = scan_sequences(genome[:777], sequence, genome[:5]).filter(contig="c1")
    assert_same_scores(expected, between_contigs)
    start, end = 18_000 - CONTEXT_RADIUS, 22_000 + CONTEXT_RADIUS
    masked = scan_sequences("A" * start + sequence[start:end])
    assert_same_scores(expected.filter(is_in_middle), masked.filter(is_in_middle))
    monkeypatch.setattr(chunks.split_into_spans, "__defaults__", (1001,))
    assert_same_scores(expected, scan_sequences(sequence))
