"""Calling the genes of an unannotated genome with Pyrodigal."""

import logging
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import polars as pl

from annot.errors import InputError
from annot.genome.formats.attributes import escape_attribute
from annot.genome.genetic_codes import DEFAULT_GENETIC_CODE
from annot.genome.sequence import Genome
from annot.parallel import Executor

logger = logging.getLogger(__name__)

_MIN_GENOME_LENGTH = 100_000
# A circular contig is extended by this many bases at each end.
_CIRCULAR_PADDING = 20_000
# The wrong genetic code fragments the genes. Below this mean length, code 4 is tried, and it is
# used if it lengthens the genes by this factor.
_MIN_MEAN_GENE_LENGTH, _MIN_LENGTH_RATIO = 700, 1.4


def call_genes(
    genome: Genome, genetic_code: int | None, executor: Executor
) -> tuple[pl.DataFrame, int]:
    """Train Pyrodigal on a genome and call its genes. No gene spans a run of N.

    Args:
        genome: The sequence.
        genetic_code: The NCBI translation table. If None, it is 11 or 4, by the genes' lengths.
        executor: Calls the genes of each contig.

    Returns:
        One CDS row of `annotations` per gene, and the genetic code that was used.

    Raises:
        InputError: If Pyrodigal is not installed, or the genome is too short to train it.
    """
    if find_spec("pyrodigal") is None:
        raise InputError(
            "the genome has no CDS; load it with an annotation, or install annot with its genes "
            "extra (`pip install pyrodigal`) to have them called"
        )
    bases = genome.read_all_bases()
    if len(bases) < _MIN_GENOME_LENGTH:
        raise InputError(
            f"calling genes needs {_MIN_GENOME_LENGTH:,} bases, but the genome has {len(bases):,}"
        )
    sequences = {
        name: bases[offset : offset + length].tobytes()
        for name, length, _, offset in genome.contigs.rows()
    }
    calls = _run_pyrodigal(sequences, genome, genetic_code or DEFAULT_GENETIC_CODE, executor)
    if genetic_code is None and _compute_mean_length(calls) < _MIN_MEAN_GENE_LENGTH:
        code_4_calls = _run_pyrodigal(sequences, genome, 4, executor)
        if _compute_mean_length(code_4_calls) > _MIN_LENGTH_RATIO * _compute_mean_length(calls):
            logger.warning(
                "genes are much longer if TGA is not a stop codon, so genetic code 4 is used"
            )
            calls, genetic_code = code_4_calls, 4
    genetic_code = genetic_code or DEFAULT_GENETIC_CODE
    schema = {
        "contig": str,
        "start_pos": int,
        "end_pos": int,
        "strand": str,
        "partial": str,
        "id": str,
    }
    genes = pl.DataFrame(calls, schema, orient="row")
    escaped_ids = pl.Series([escape_attribute(name) for name in genes["id"]], dtype=pl.String)
    annotations = genes.with_columns(
        source=pl.lit(f"pyrodigal_v{version('pyrodigal')}"),
        type=pl.lit("CDS"),
        phase=0,
        parents=pl.lit([], pl.List(pl.String)),
        attributes=pl.format(
            f"ID={{}};partial={{}};transl_table={genetic_code}", escaped_ids, "partial"
        ),
    )
    return annotations, genetic_code


def _run_pyrodigal(
    sequences: dict[str, bytes], genome: Genome, genetic_code: int, executor: Executor
) -> list[tuple]:
    """Train on all `sequences`; return each gene's contig, start, end, strand, partial and id."""
    import pyrodigal

    finder: Any = pyrodigal.GeneFinder(mask=True)
    training_info = finder.train(*sequences.values(), translation_table=genetic_code)
    contigs = zip(sequences.values(), genome.contigs["circular"], strict=True)
    return [
        (contig, *gene, f"{contig}_{number}")
        for contig, genes in zip(
            sequences, executor.map(_call_contig_genes, training_info, contigs), strict=True
        )
        for number, gene in enumerate(genes, 1)
    ]


def _compute_mean_length(calls: list[tuple]) -> float:
    return sum(end - start for _, start, end, *_ in calls) / max(len(calls), 1)


def _call_contig_genes(
    training_info: Any, contig: tuple[bytes, bool]
) -> list[tuple[int, int, str, str]]:
    """Return the start, end, strand and `partial` flags of the genes of one contig.

    A circular contig is padded by wrapping. Only genes that begin outside the padding are returned,
    so that a gene across the origin appears once.
    """
    import pyrodigal

    sequence, is_circular = contig
    padding = min(_CIRCULAR_PADDING, len(sequence)) * is_circular
    padded = sequence[len(sequence) - padding :] + sequence + sequence[:padding]
    return [
        (
            gene.begin - padding,
            gene.end - padding,
            "+" if gene.strand > 0 else "-",
            f"{gene.partial_begin:d}{gene.partial_end:d}",
        )
        for gene in pyrodigal.GeneFinder(training_info, mask=True).find_genes(padded)
        if 0 < gene.begin - padding <= len(sequence)
    ]
