"""Exports of the result of `annot starts`: GFF3, proteins and tables."""

import gzip
from pathlib import Path

import polars as pl
import pytest

from annot import StoreError, UsageError
from annot.genome.encoding import list_kmers
from annot.genome.genetic_codes import GeneticCode
from tests.support.bacteria import add_start_errors, format_bacterial_gff3, simulate_bacterium

TRNA_LINE = "c\tlab\ttRNA\t3\t9\t1.5\t+\t.\tName=t"


def read_protein_sequences(path):
    return ["".join(record.splitlines()[1:]) for record in Path(path).read_text().split(">")[1:]]


@pytest.mark.slow
def test_export_writes_the_corrected_genes_in_each_format(workspace, load_contig):
    sequence, genes = simulate_bacterium()
    annotated_genes = add_start_errors(sequence, genes)
    load_contig(sequence, f"{TRNA_LINE}\n{format_bacterial_gff3(annotated_genes)}")
    starts = workspace.starts("s", genome="g")
    corrected_genes = [
        gene.move_start(shift) for gene, shift in zip(annotated_genes, starts["move"], strict=True)
    ]

    workspace.export("s", "out.gff3.gz")
    gff = gzip.decompress(Path("out.gff3.gz").read_bytes()).decode()
    _, _, first_line, *lines = gff.splitlines()
    assert first_line == TRNA_LINE
    expected_lines = format_bacterial_gff3(corrected_genes).splitlines()
    assert [line.partition(";original_start=")[0] for line in lines] == expected_lines
    assert sum("original_start" in line for line in lines) == starts["changed"].sum()

    workspace.export("s", "out.faa")
    table = dict(zip(list_kmers(3), GeneticCode().amino_acids.tobytes().decode(), strict=False))
    assert [table[codon] for codon in ("ATG", "TGG", "TGA", "GCA", "AGA", "CAT")] == list("MW*ARH")
    for gene, protein in zip(corrected_genes, read_protein_sequences("out.faa"), strict=True):
        bases = gene.extract_sequence(sequence)
        codons = (bases[index : index + 3] for index in range(3, len(bases) - 3, 3))
        assert protein == "M" + "".join(table[codon] for codon in codons)

    workspace.export("s", "out.parquet")
    assert pl.read_parquet("out.parquet").equals(starts)
    with pytest.raises(UsageError, match="gff3"):
        workspace.export("s", "out.bam")
    load_contig(sequence, format_bacterial_gff3(genes))
    with pytest.raises(StoreError, match="stale"):
        workspace.export("s", "out.faa")


def test_export_drops_outdated_attributes_and_translates_a_recoded_stop(workspace, load_contig):
    sequence, genes = simulate_bacterium()
    gene = next(gene for gene in genes[1:] if gene.strand == "+")
    sequence = sequence[: gene.start_pos + 5] + "TAG" + sequence[gene.start_pos + 8 :]
    annotation = format_bacterial_gff3(
        add_start_errors(sequence, genes), ";start_type=ATG;rbs_motif=GGAG;rbs_spacer=5;conf=9"
    )
    cds_id = f"ID=cds-{gene.name};"
    exception = f"transl_except=(pos:{gene.start_pos + 6}..{gene.start_pos + 8}%2Caa:Pyl);"
    load_contig(sequence, annotation.replace(cds_id, cds_id + exception))
    starts = workspace.starts("s", genome="g", annotation="predicted", genetic_code=11)
    assert starts.filter(gene=f"cds-{gene.name}")["status"].item() == "broken frame"
    assert dict(workspace.show("s").rows())["from_gene_finders"] == str(len(genes) - 1)
    query = "select attributes from corrected_annotations where attributes like '%original_start%'"
    attributes = workspace.sql(query).to_series()
    assert attributes.str.contains(r"Parent=g\d+;conf=9;original_start=\d+$").all()
    workspace.export("s", "out.faa")
    assert Path("out.faa").read_text().split(f">cds-{gene.name} ")[1].split()[1][2] == "O"


@pytest.mark.slow
def test_export_proteins_equal_genbank_translations(workspace, data_directory):
    workspace.load_genome("g", (data_directory / "genomes" / "ecoli_k12").glob("*.gbff.gz"))
    workspace.starts("s", genome="g")
    workspace.export("s", "out.faa")
    query = "select attribute(attributes, 'translation') from corrected_annotations"
    translations = set(workspace.sql(query).to_series().drop_nulls())
    assert sum("U" in protein for protein in translations) == 3
    assert len(translations) > 4000
    assert translations <= set(read_protein_sequences("out.faa"))
