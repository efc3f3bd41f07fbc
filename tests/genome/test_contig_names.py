"""Matching of annotated contig names to sequence names."""

import re

import pytest

from annot import InputError
from annot.genome.contig_names import match_contig_names
from tests.support.genome_queries import query_introns
from tests.support.synthetic_genomes import format_gff


@pytest.mark.parametrize(
    ("pattern", "replacement"), [("chr", ""), ("chr", "Chr"), (r"(chr\d+)", r"\1.2")]
)
def test_load_genome_matches_and_reports_similar_contig_names(
    workspace, write_file, synthetic_genome, caplog, pattern, replacement
):
    annotation = re.sub(f"(?m)^{pattern}", replacement, synthetic_genome.to_gff3())
    workspace.load_genome(
        "g", write_file("a", annotation), write_file("b", synthetic_genome.to_fasta())
    )
    assert query_introns(workspace) == synthetic_genome.get_introns()
    stored_names = workspace.sql("select contig from annotations")["contig"]
    assert set(stored_names) == set(synthetic_genome.contigs)
    assert "-> chr10" in caplog.text
    original_names = workspace.sql("from contigs")["annotated_as"]
    assert all(f"\n{name}\t" in annotation for name in original_names)


def test_load_genome_rejects_ambiguous_contig_name(workspace, write_file):
    fasta = write_file("a", ">s.1\nACGTACGT\n>s.2\nACGTACGT\n")
    with pytest.raises(InputError, match=r"names the contigs 's', but the sequences are 's\.1'"):
        workspace.load_genome("g", fasta, write_file("b", format_gff("s . gene 1 4 . + . ID=g")))


def test_match_contig_names_pairs_different_versions_only_of_accessions():
    matches = match_contig_names({"Super.2", "NC_000913.2"}, {"Super.7", "NC_000913.3"})
    assert matches == {"NC_000913.2": "NC_000913.3"}
