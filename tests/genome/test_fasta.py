"""The FASTA reader, and the errors for files that are not valid FASTA."""

import re

import pytest

from annot import InputError
from tests.support.genome_queries import query_sequences


def test_load_genome_normalizes_bases_and_parses_headers(workspace, write_file):
    fasta = "> a  first one\nacgu\nRyNnx\n>b\tcircular=true\nAC GT\n"
    workspace.load_genome("g", write_file("a.fa", fasta))
    assert query_sequences(workspace, "g") == {"a": "ACGTRYNNN", "b": "ACGT"}
    assert workspace.sql("select contig from contigs where circular").item() == "b"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (">a\nAC\n>a copy\nGT\n", "line 3: the name 'a' was already used on line 1"),
        pytest.param(
            ">a\n" + "ACGT\n" * 5000 + "MKVLA\n",
            "line 5002: 'L' in 'a' is not a base: it looks like protein",
            id="protein",
        ),
        (">a\nAC-GT\n", "alignment"),
        (">a\nACGT>b\nAC\n", "line 2: '>' in 'a' is not a base: a header must start a line"),
        (">a\n>b\nAC\n", "line 1: 'a' has no bases"),
        (">\nAC\n", "no name"),
        ("ACGT\n", "line 1: expected the nine"),
        (" \n", "is empty"),
        ("@read\nACGT\n+\nIIII\n", "FASTQ"),
        ("<!DOCTYPE html>\n", "failed download"),
        ("# nothing\n", "no sequence and no feature"),
    ],
)
def test_load_genome_rejects_invalid_fasta(workspace, write_file, buffer_sizes, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        workspace.load_genome("g", write_file("a.fa", content))


def test_load_genome_rejects_annotation_after_sequence(workspace, write_file, synthetic_genome):
    content = synthetic_genome.to_gff3() + "##FASTA\n" + synthetic_genome.to_fasta()
    with pytest.raises(InputError, match="not their concatenation"):
        workspace.load_genome("g", write_file("a", 2 * content))
