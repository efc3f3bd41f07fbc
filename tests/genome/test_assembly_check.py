"""Rejection of an annotation that does not match the sequence."""

import pytest

from annot import InputError
from tests.support.synthetic_genomes import make_genome


def test_load_genome_detects_single_base_insertion(workspace, write_file):
    genome = make_genome(0, genes_per_contig=200)
    bases = genome.contigs["chr1"]
    genome.contigs["chr1"] = bases[: len(bases) // 2] + "A" + bases[len(bases) // 2 :]
    files = write_file("a", genome.to_gff3()), write_file("b", genome.to_fasta())
    with pytest.raises(InputError, match=r"on chr1:\d+-\d+, only"):
        workspace.load_genome("g", *files)


@pytest.mark.parametrize(
    ("mutate", "message"),
    [
        (
            lambda bases: "ACGTT" + bases,
            r"only \d+ of \d+ introns are canonical and \d+ of 36 CDSs",
        ),
        (lambda bases: bases[:-5], r"line \d+: a feature ends at [\d,]+, but the sequence of 'chr"),
    ],
    ids=["shifted", "truncated"],
)
@pytest.mark.slow
def test_load_genome_rejects_different_assembly_without_changing_store(
    workspace_with_genome, write_file, synthetic_genome, mutate, message
):
    paths_before = sorted(workspace_with_genome.path.rglob("*"))
    fasta = "".join(
        f">{name}\n{mutate(bases)}\n" for name, bases in synthetic_genome.contigs.items()
    )
    files = write_file("a", synthetic_genome.to_gff3()), write_file("b", fasta)
    with pytest.raises(InputError, match=message):
        workspace_with_genome.load_genome("toy", *files)
    assert sorted(workspace_with_genome.path.rglob("*")) == paths_before


def test_load_genome_rejects_annotation_with_wrong_strands(workspace, write_file):
    genome = make_genome(0, genes_per_contig=100)
    annotation = genome.to_gff3().replace("\t-\t", "\t+\t")
    with pytest.raises(InputError, match="does not match the sequence"):
        workspace.load_genome("g", write_file("a", annotation), write_file("b", genome.to_fasta()))
