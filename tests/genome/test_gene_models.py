"""The introns that are derived from GFF3 and GTF rows."""

import random
import re

import pytest

from tests.support.genome_queries import query_intron_positions, query_introns
from tests.support.synthetic_genomes import format_gff, make_genome

GTF_IDS = 'gene_id "g"; transcript_id "t";'
# The expected introns, followed by the rows of the annotation.
GENE_MODEL_CASES = {
    "several parents": (
        [(11, 30), (11, 60), (41, 60)],
        "c . exon 1 10 . + . Parent=a,b,",
        "c . exon 31 40 . + . Parent=a",
        "c . exon 61 70 . + . Note=x;Name=y; Parent=a, b",
    ),
    "CDS parts share only an ID": (
        [(11, 30)],
        "c . CDS 1 10 . + 0 ID=x",
        "c . CDS 31 40 . + 2 ID=x",
    ),
    "CDS parts have unique IDs": (
        [(11, 30)],
        "c . CDS 1 10 . + 0 ID=x1;Parent=t",
        "c . CDS 31 40 . + 2 ID=x2;Parent=t",
    ),
    "two CDSs under one parent": (
        [(11, 30)],
        "c . CDS 1 10 . + 0 ID=x;Parent=t",
        "c . CDS 31 40 . + 2 ID=x;Parent=t",
        "c . CDS 61 90 . + 0 ID=y;Parent=t",
    ),
    "two proteins of one gene": (
        [],
        'c . CDS 1 30 . + 0 gene_id "g"; transcript_id ""; protein_id "p1";',
        'c . CDS 61 90 . + 0 gene_id "g"; transcript_id ""; protein_id "p2";',
    ),
    "stop codon in a separate exon": (
        [(10, 30)],
        f"c . CDS 1 9 . + 0 {GTF_IDS}",
        f"c . stop_codon 31 33 . + 0 {GTF_IDS}",
    ),
    "frameshift of 9, intron of 10": (
        [(31, 40)],
        f"c . CDS 1 10 . + 0 {GTF_IDS}",
        f"c . CDS 20 30 . + 0 {GTF_IDS}",
        f"c . CDS 41 50 . + 0 {GTF_IDS}",
    ),
    "exon within an exon": (
        [(51, 70)],
        *(
            f"c . exon {positions} . + . Parent=t"
            for positions in ("1 50", "5 10", "30 40", "71 80")
        ),
    ),
    "exons take precedence over the CDS": (
        [],
        "c . exon 1 90 . + . Parent=t",
        "c . CDS 1 10 . + 0 Parent=t,protein",
        "c . CDS 31 40 . + 0 Parent=t,protein",
    ),
    "last exon missing": (
        [(11, 30)],
        "c . exon 1 10 . + . Parent=t",
        "c . CDS 31 40 . + 0 Parent=t",
    ),
    "key within quotes": (
        [(11, 30)],
        'c . exon 1 10 . + . note "a; transcript_id x; b=c"; gene_id "g"; transcript_id "t;1";',
        'c . exon 31 40 . + . gene_id "g"; transcript_id "t;1";',
        'c . exon 61 70 . + . gene_id "g"; transcript_id "t;2";',
    ),
    "escapes": (
        [(11, 30)],
        "c . exon 1 10 . + . Parent=a%2Cb",
        "c . exon 31 40 . + . Parent=%61%2cb",
        "c . exon 61 70 . + . Parent=a",
    ),
    "one ID for two transcripts": (
        [(11, 30)],
        "c . mRNA 1 40 . + . ID=t",
        "c . mRNA 501 540 . + . ID=t",
        *(f"c . exon {positions} . + . Parent=t" for positions in ("1 10", "31 40", "501 540")),
    ),
    "one ID on two contigs": (
        [],
        f"c . exon 1 10 . + . {GTF_IDS}",
        f"d . exon 31 40 . + . {GTF_IDS}",
    ),
    "trans-spliced": (
        [(511, 530)],
        "c . gene 1 10 . + . ID=g;part=1",
        "c . gene 501 540 . + . ID=g;part=2",
        *(
            f"c . CDS {positions} . + 0 ID=x;Parent=g;exception=trans-splicing"
            for positions in ("1 10", "501 510", "531 540")
        ),
    ),
    "across the origin": (
        [(991, 1020)],
        "c . region 1 1000 . + . ID=c;Is_circular=true",
        "##sequence-region c 1 1000",
        "c . CDS 950 990 . + 0 ID=x",
        "c . CDS 21 40 . + 0 ID=x",
    ),
    "pseudogene": (
        [(11, 30)],
        "c . pseudogenic_exon 1 10 . - . Parent=t",
        "c . pseudogenic_exon 31 40 . - . Parent=t",
    ),
    "saved by a spreadsheet": (
        [(11, 30)],
        '"# a, b"\t\t\t',
        'c . exon 1 10 0,5 + . "gene_id ""g""; transcript_id ""t"";"\t',
        "\t\t\t\t\t\t\t\t",
        f"c . exon 31 1e+05 . + . {GTF_IDS}\t# remark",
    ),
    "written by R": (
        [(11, 30)],
        r'"c" "." "exon" 1 10 NA "+" "." "gene_id \"g\"; transcript_id \"t\";"',
        'c . exon 31 40 . + . gene_id\xa0"g"; transcript_id\xa0"t";',
    ),
    "exon numbers restart": (
        [(11, 30), (511, 530)],
        *(
            f'c . exon {positions} . - . {GTF_IDS} exon_number "{number}";'
            for positions, number in [("1 10", 2), ("31 40", 1), ("501 510", 2), ("531 540", 1)]
        ),
    ),
    "genes of an operon": (
        [],
        "c . operon 1 90 . + . ID=o",
        "c . CDS 1 30 . + 0 ID=a;Parent=o",
        "c . CDS 61 90 . + 0 ID=b;Parent=o",
    ),
    "exons on both strands": (
        [],
        *(f"c . exon {row} . Parent=t" for row in ("1 10 . +", "31 40 . -", "61 70 . +")),
    ),
    "repeated key, comment, transcript_id=": (
        [(11, 30), (11, 60)],
        "c . exon 1 10 . + . Parent=a;Parent=b",
        "c . exon 31 40 . + . Parent=a # second",
        "c . exon 61 70 . + . gene_id=g;transcript_id=b",
    ),
    "SNAP": (
        [(11, 30), (41, 60)],
        *(f"c . {row} . + . c-snap.1" for row in ("Einit 1 10", "Exon 31 40", "Eterm 61 70")),
    ),
    "long intron on a circular contig": (
        [(21, 899)],
        "##sequence-region c 1 1000",
        "c . region 1 1000 . + . ID=c;Is_circular=true",
        "c . mRNA 11 950 . + . ID=t",
        *(f"c . exon {positions} . + . Parent=t" for positions in ("11 20", "900 950")),
    ),
    "two dialects in one file": (
        [(11, 30), (111, 130)],
        "track name=genes",
        *(f"c . exon {positions} . + . {GTF_IDS}" for positions in ("1 10", "31 40")),
        *(f"c . exon {positions} . + . Parent=u" for positions in ("101 110", "131 140")),
    ),
}


@pytest.mark.parametrize("case", GENE_MODEL_CASES)
def test_load_genome_derives_expected_introns(workspace, write_file, case):
    expected, *rows = GENE_MODEL_CASES[case]
    workspace.load_genome("g", write_file("a", format_gff(*rows)))
    assert query_intron_positions(workspace) == expected


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("format", ["gff3", "gtf"])
@pytest.mark.parametrize("omitted_types", ["none", "gene|mRNA", "gene|mRNA|exon", "CDS"])
@pytest.mark.slow
def test_load_genome_derives_introns_from_shuffled_and_incomplete_rows(
    workspace, write_file, seed, format, omitted_types
):
    genome = make_genome(seed, genes_per_contig=5)
    lines = getattr(genome, f"to_{format}")().splitlines(keepends=True)
    lines = [line for line in lines if not re.search(f"\t({omitted_types})\t", line)]
    random.Random(seed).shuffle(lines)
    workspace.load_genome("g", write_file("a", "".join(lines)), write_file("b", genome.to_fasta()))
    assert query_introns(workspace) == genome.get_introns()


def test_load_genome_derives_introns_from_every_exon_and_cds_type(workspace, write_file):
    feature_types = [
        *("noncoding_exon", "SO:0000147", "SO:0000316", "coding_exon", "pseudogenic_CDS"),
        *("Eterm", "Esngl", "First", "Initial", "INTERNAL", "Terminal", "Single"),
    ]
    rows = [
        f"c . {feature_type} {100 * index + start} {100 * index + start + 8} . + . Parent=t{index}"
        for index, feature_type in enumerate(feature_types)
        for start in (1, 41)
    ]
    workspace.load_genome("g", write_file("a.gff", format_gff(*rows)))
    expected = [(100 * index + 10, 100 * index + 40) for index in range(len(feature_types))]
    assert query_intron_positions(workspace) == expected


def test_load_genome_uses_transcript_strand_for_unstranded_exons(workspace, write_file):
    rows = [
        "c . mRNA 1 40 . - . ID=t",
        "c . exon 1 10 . . . Parent=t",
        "c . exon 31 40 . * . Parent=t",
    ]
    workspace.load_genome("g", write_file("a", format_gff(*rows)))
    assert workspace.sql("select strand from introns").item() == "-"


def test_load_genome_reports_intron_hints_and_merged_exons(workspace, write_file, caplog):
    rows = [
        "c . five_prime_UTR 1 10 . + . Parent=t",
        "c . CDS 31 40 . + 0 Parent=t",
        "c . CDS 61 70 . + 0 Parent=t",
        "c . intron 41 60 . + . Parent=t",
        "c . intron 41 55 . + . ID=read",
        *(f"c . exon {positions} . + . Parent=u" for positions in ("101 115", "105 120")),
    ]
    workspace.load_genome("g", write_file("a", format_gff(*rows)))
    hints = workspace.sql("select start_pos, end_pos, evidence from intron_hints")
    assert hints.rows() == [(11, 30, "UTR rows"), (41, 55, "intron row")]
    assert "imply 2 more introns" in caplog.text
    assert "overlapping exons of 1 transcript;" in caplog.text
