"""`load genome` on combinations of files."""

import random

import pytest

from annot import InputError
from tests.support.file_variants import COMPRESSORS, encode_text_randomly, shrink_table_batches
from tests.support.genome_queries import query_introns, query_sequences
from tests.support.synthetic_genomes import format_gff, make_genome, make_random_bases

FILE_VARIANTS = {
    **COMPRESSORS,
    "crlf": lambda content: content.replace(b"\n", b"\r\n"),
    "cr": lambda content: content.replace(b"\n", b"\r"),
    "bom": lambda content: b"\xef\xbb\xbf" + content,
    "utf-16": lambda content: content.decode().replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda content: b"\n" + content.replace(b"\n", b"\n\n"),
    "trailing spaces": lambda content: content.replace(b"\n", b"  \n"),
    "no final newline": lambda content: content.rstrip(b"\n"),
}


@pytest.mark.slow
@pytest.mark.parametrize("variant", FILE_VARIANTS)
@pytest.mark.parametrize(
    "formats", [("fasta", "gff3"), ("gtf", "fasta"), ("genbank",)], ids="+".join
)
def test_load_genome_ignores_compression_encoding_and_whitespace(
    workspace, write_file, synthetic_genome, buffer_sizes, formats, variant
):
    contents = [getattr(synthetic_genome, f"to_{format}")().encode() for format in formats]
    # The suffix is deliberately wrong: the format must be detected from the content.
    files = [
        write_file(f'it\'s [a] "{index}".gz', FILE_VARIANTS[variant](content))
        for index, content in enumerate(contents)
    ]
    workspace.load_genome("g", *files)
    assert query_sequences(workspace, "g") == synthetic_genome.contigs
    assert query_introns(workspace) == synthetic_genome.get_introns()


@pytest.mark.parametrize("seed", range(3), ids=["gff3", "gtf", "genbank"])
def test_load_genome_reads_randomly_encoded_files(workspace, write_file, monkeypatch, seed):
    shrink_table_batches(monkeypatch)
    rng, genome = random.Random(seed), make_genome(seed, genes_per_contig=3)
    file_pairs = [
        [genome.to_fasta(rng.randint(1, 99)), annotation]
        for annotation in (genome.to_gff3(), genome.to_gtf())
    ]
    contents = [*file_pairs, [genome.to_genbank()]][seed]
    files = [
        write_file(str(index), encode_text_randomly(rng, content))
        for index, content in enumerate(contents)
    ]
    workspace.load_genome("g", files)
    assert query_introns(workspace) == genome.get_introns()


def test_load_genome_accepts_contig_in_two_files_only_if_equal(
    workspace, write_file, synthetic_genome
):
    fasta = write_file("a.fa", synthetic_genome.to_fasta())
    gff_with_fasta = synthetic_genome.to_gff3() + "##FASTA\n" + synthetic_genome.to_fasta(70)
    workspace.load_genome("g", fasta, write_file("a.gff", gff_with_fasta))
    assert query_sequences(workspace, "g") == synthetic_genome.contigs
    with pytest.raises(InputError, match=r"'chr1' is also in .*a\.fa.*different bases"):
        workspace.load_genome("g", fasta, write_file("b.fa", ">chr1\nACGT\n"))


def test_load_genome_keeps_contigs_without_sequence(
    workspace, write_file, synthetic_genome, caplog
):
    fasta = f">chr1\n{synthetic_genome.contigs['chr1']}\n"
    workspace.load_genome("g", write_file("a", synthetic_genome.to_gff3()), write_file("b", fasta))
    assert "no sites, for 2 annotated contigs" in caplog.text
    with_motif = workspace.sql("select distinct contig from introns where motif is not null")
    assert with_motif.item() == "chr1"


@pytest.mark.parametrize(
    ("positions", "options"), [("991 1020", {"circular": "c"}), ("991 20", {})]
)
def test_load_genome_accepts_gene_across_origin(workspace, write_file, positions, options):
    bases = make_random_bases(1000)
    annotation = write_file("a", format_gff(f"c . CDS {positions} . + 0 ID=x"))
    fasta = write_file("b", f">c\n{bases}\n")
    assert workspace.load_genome("g", annotation, fasta, **options)["circular"].item()
    query = "select bases(genome, contig, start_pos, end_pos, strand) from annotations"
    assert workspace.sql(query).item() == bases[990:] + bases[:20]
