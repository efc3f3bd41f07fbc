"""The columns of GFF3 and GTF files."""

import re

import pytest

from annot import InputError
from tests.support.synthetic_genomes import format_gff


def test_load_genome_stores_annotation_without_sequence(workspace, write_file):
    annotation = format_gff(
        "##sequence-region c%201 1 500",
        "c%201 src CDS 3 9 1.5 ? 2 ID=a%3Bb;Parent=p,q;transl_table=4",
    )
    contigs = workspace.load_genome("g", write_file("a", annotation))
    assert contigs.rows() == [("g", "c 1", 500, False, False, 4, None)]
    assert workspace.sql("select * exclude (attributes) from annotations").rows() == [
        ("g", "c 1", "src", "CDS", 3, 9, 1.5, ".", 2, "a;b", ["p", "q"])
    ]


def test_load_genome_accepts_biomart_strands_and_na_phases(workspace, write_file):
    annotation = format_gff("c . gene 1 9 . 1 NA ID=a", "c . gene 1 9 . -1 NA ID=b")
    workspace.load_genome("g", write_file("a", annotation))
    rows = workspace.sql("select strand, phase from annotations").rows()
    assert rows == [("+", None), ("-", None)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("c . exon 1", "expected the nine tab-separated columns"),
        ("c . exon 0 5 . + . ID=a", "start and end must be integers from 1"),
        ("c . exon 1 1.23E+07 . + . ID=a", "start and end must be integers from 1"),
        ("c . exon 9 5 . - . ID=a", "start 9 is after end 5"),
        ("c . exon 1 5 . x . ID=a", "strand must be +, -, . or ?, not 'x'"),
        ("c . CDS 1 5 . + 3 ID=a", "phase must be"),
        ("c . CDS 1 5 {x} + 0 ID=a", "score must be a number or ., not '{x}'"),
        ("c . CDS 1 5 . + 0 ID=ac\t.\tCDS\t7", "more than nine columns"),
    ],
)
def test_load_genome_reports_line_of_invalid_row(workspace, write_file, row, message):
    annotation = "#x\n\n" + format_gff("c . gene 1 9 . + . ID=g", row)
    with pytest.raises(InputError, match=re.escape(f"a.gff, line 4: {message}")):
        workspace.load_genome("g", write_file("a.gff", annotation))
