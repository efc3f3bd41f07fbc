"""The `genome` kind, `annot load genome`, and the options of commands that read a genome."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from annot.commands import (
    REQUIRED,
    CommandContext,
    CreateCommand,
    ObjectKind,
    Subject,
    Summary,
    declare_argument,
    declare_option,
)
from annot.commands.common_options import declare_jobs, declare_name

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, kw_only=True)
class GenomeSummary(Summary):
    """The sizes of a stored genome.

    Attributes:
        contigs: The number of contigs, with or without a sequence.
        bases: The total length of the sequences.
        annotations: The number of annotation rows.
        introns: The number of distinct introns.
        introns_with_motif: The number of introns that have a strand and a sequence.
        gt_ag_introns: The number of introns with the motif GT-AG.
        contigs_matched_by_name: The number of annotated contigs that were renamed to match a
            sequence.
    """

    contigs: int
    bases: int
    annotations: int
    introns: int
    introns_with_motif: int
    gt_ag_introns: int
    contigs_matched_by_name: int


GENOME = ObjectKind("genome", GenomeSummary.from_json_object, main_table="annotations")


@dataclass(frozen=True, kw_only=True)
class LoadGenome(CreateCommand):
    """Load a sequence, an annotation or both, and derive the introns."""

    command_name = "load genome"
    example = "ath genome.fna.gz genes.gff.gz"
    result_kind = GENOME
    algorithm_version = 1

    name: str = declare_name("genome")
    files: Sequence[Path] = declare_argument("FASTA, GenBank, GFF3 or GTF files, in any order.")
    circular: Sequence[str] = declare_option(
        (), "A circular contig that the files do not mark as circular. May repeat.", "CONTIG"
    )
    jobs: int | None = declare_jobs()

    def get_parameters(self) -> dict[str, Any]:
        """Sort the circular contigs, whose order has no effect."""
        return super().get_parameters() | {"circular": sorted(self.circular)}

    def run(self, context: CommandContext) -> pl.DataFrame:
        """Return the genome's rows of `contigs`."""
        from annot.genome.commands.load import load_genome

        return load_genome(self, context)


def declare_genome() -> Any:
    """Declare `--genome`."""
    return declare_option(REQUIRED, "The genome.", kind=GENOME)


def declare_region() -> Any:
    """Declare `--region`."""
    return declare_option(
        (), "Use only this region of the genome. May repeat.", "CONTIG[:START-END]"
    )


def declare_genetic_code() -> Any:
    """Declare `--genetic-code`."""
    return declare_option(
        None, "NCBI translation table: 1, 4, 11, 15 or 25. Default: the annotation's, else 11."
    )


def declare_start_codons() -> Any:
    """Declare `--start-codons`."""
    return declare_option(None, "The codons of candidate starts. Default: ATG,GTG,TTG.", "CODONS")


GENOMES = Subject(commands=[LoadGenome], kinds=[GENOME])
