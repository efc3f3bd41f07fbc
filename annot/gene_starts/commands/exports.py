"""Exporters of a corrected annotation, as GFF3 and as protein FASTA."""

from typing import BinaryIO

from annot.gene_starts.declarations import STARTS_RESULT
from annot.genome.commands.stored_genomes import get_source_genome_name, read_genome
from annot.genome.formats.writers import write_fasta, write_gff3
from annot.genome.genetic_codes import GeneticCode
from annot.store.parts import read_rows
from annot.store.snapshot import Snapshot, StoredObject


def write_corrected_gff3(snapshot: Snapshot, result: StoredObject, file: BinaryIO) -> None:
    """Write the corrected annotation of `result` from `snapshot` to `file` as GFF3."""
    contigs = read_rows(snapshot, "contigs", get_source_genome_name(snapshot, result))
    write_gff3(read_rows(snapshot, "corrected_annotations", result.name), contigs, file)


def write_protein_fasta(snapshot: Snapshot, result: StoredObject, file: BinaryIO) -> None:
    """Write the proteins of the corrected annotation of `result` from `snapshot` to `file`."""
    from annot.gene_starts.translation import translate_proteins
    from annot.genome.coding_genes import CodingGenes, build_cds_table

    genome, _ = read_genome(snapshot, get_source_genome_name(snapshot, result))
    annotations = read_rows(snapshot, "corrected_annotations", result.name)
    code = GeneticCode(STARTS_RESULT.get_summary(result).genetic_code)
    cds_table = build_cds_table(annotations, genome.contigs)
    coding_genes = CodingGenes.from_cds_table(genome, cds_table, code)
    write_fasta(translate_proteins(coding_genes, annotations), file)
