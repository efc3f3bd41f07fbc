"""Access to stored genomes, for the commands that compute on one."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from annot.errors import InputError, StoreError
from annot.genome.genetic_codes import DEFAULT_GENETIC_CODE, GeneticCode
from annot.genome.sequence import Genome
from annot.store.parts import read_parts, read_rows
from annot.store.snapshot import Snapshot, StoredObject


def read_genome(snapshot: Snapshot, name: str) -> tuple[Genome, pl.DataFrame]:
    """Return the sequence of the genome `name` in `snapshot`, and its rows of `contigs`.

    Raises:
        InputError: The genome was loaded without a sequence.
    """
    contigs = read_rows(snapshot, "contigs", name)
    genome = open_genome(contigs, snapshot.list_parts("sequences", name))
    if genome.contigs.is_empty():
        raise InputError(f"{name!r} has no sequence; load it again with its FASTA file")
    return genome, contigs


def get_source_genome_name(snapshot: Snapshot, stored_object: StoredObject) -> str:
    """Return the name of the genome in `snapshot` from which `stored_object` was computed.

    Raises:
        StoreError: The object is stale, so the genome of that name may have changed.
    """
    if stored_object.stale:
        raise StoreError(
            f"{stored_object.name!r} is stale: its sources have changed, or its refresh failed; "
            "recompute it first"
        )
    return snapshot.read_run_parameters(stored_object)[1]["genome"]


def resolve_genetic_code(
    contigs: pl.DataFrame, requested_code: int | None, start_codons: str | Sequence[str] | None
) -> GeneticCode:
    """Return the genetic code that a command's options select.

    Args:
        contigs: The genome's rows of `contigs`.
        requested_code: The value of `--genetic-code`. None selects the code of the longest contig
            for which the annotation declares one, else the default.
        start_codons: The value of `--start-codons`.
    """
    declared_code = contigs.drop_nulls("genetic_code").sort("length")["genetic_code"].last()
    number = (declared_code or DEFAULT_GENETIC_CODE) if requested_code is None else requested_code
    return GeneticCode.from_options(number, start_codons)


def open_genome(contigs: pl.DataFrame, sequence_files: Sequence[Path]) -> Genome:
    """Return a genome that reads its bases on demand.

    Args:
        contigs: Rows of `contigs`. Those with a sequence must be in the order of the files' rows.
        sequence_files: The genome's parts of `sequences`.
    """

    def read_chunks() -> Iterator[pl.Series]:
        for file in sequence_files:
            yield read_parts("sequences", [file], ["bases"]).to_series()

    return Genome(contigs.filter("has_sequence"), read_chunks)
