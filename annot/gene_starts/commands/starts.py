"""`annot starts`, which scores a genome's gene starts and stores the corrected annotation."""

import logging
from pathlib import Path

import polars as pl

from annot.commands import CommandContext
from annot.commands.sources import create_run, get_source
from annot.errors import InputError, format_count, format_names
from annot.gene_starts.corrections import correct_annotations
from annot.gene_starts.declarations import (
    MIN_CONFIDENT_PROBABILITY,
    STARTS_RESULT,
    Starts,
    StartsSummary,
)
from annot.gene_starts.gene_calling import call_genes
from annot.gene_starts.prediction import predict_starts
from annot.genome.coding_genes import CodingGenes, build_cds_table
from annot.genome.commands.stored_genomes import read_genome, resolve_genetic_code
from annot.genome.contig_names import match_contig_names
from annot.genome.declarations import GENOME
from annot.genome.formats.readers import read_annotation
from annot.genome.sequence import Genome
from annot.parallel import limit_blas_threads
from annot.store.parts import add_missing_columns, read_rows
from annot.store.staging import open_staging
from annot.store.transactions import read_store

logger = logging.getLogger(__name__)


def run_starts(command: Starts, context: CommandContext) -> pl.DataFrame:
    """Compute and store the result of `command` in `context`, and return its `gene_starts`."""
    run = create_run(command)
    with read_store(context.layout) as snapshot:
        source = get_source(snapshot, command.genome, GENOME)
        genome, contigs = read_genome(snapshot, command.genome)
        annotations = read_rows(snapshot, "annotations", command.genome)
    code = resolve_genetic_code(contigs, command.genetic_code, command.start_codons)
    with open_staging(context.layout, run, STARTS_RESULT) as staging, limit_blas_threads():
        verified_cds = _read_verified_cds(command.verified, genome) if command.verified else None
        cds_table = build_cds_table(annotations, genome.contigs)
        if cds_table.is_empty():
            logger.info("%r has no CDS, so Pyrodigal calls its genes", source.name)
            called_genes, code_number = call_genes(genome, command.genetic_code, context.executor)
            code = resolve_genetic_code(contigs, code_number, command.start_codons)
            called_genes = add_missing_columns("annotations", called_genes, genome=source.name)
            annotations = pl.concat([annotations, called_genes], how="vertical_relaxed")
            cds_table = build_cds_table(annotations, genome.contigs)
        predictions = predict_starts(
            CodingGenes.from_cds_table(genome, cds_table, code),
            verified_cds,
            command.annotation,
            command.seed,
            context.executor,
            context.progress,
        )
        genes = add_missing_columns(
            "gene_starts", predictions.genes, result=command.name, genome=source.name
        )
        staging.write("gene_starts", genes)
        staging.write(
            "start_candidates", add_missing_columns("start_candidates", predictions.candidates)
        )
        corrected = correct_annotations(annotations, predictions.genes)
        staging.write(
            "corrected_annotations", add_missing_columns("corrected_annotations", corrected)
        )
        staging.commit(predictions.summary, [source])
    _log_result(command.name, genes, predictions.summary)
    return genes


def _log_result(name: str, genes: pl.DataFrame, summary: StartsSummary) -> None:
    logger.info(
        "result %r: of %s, %s scored and %s moved; %s have a probability of %s or more",
        name,
        format_count(summary.genes, "gene"),
        f"{summary.scored:,}",
        f"{summary.moved:,}",
        f"{(genes['probability'] >= MIN_CONFIDENT_PROBABILITY).sum():,}",
        MIN_CONFIDENT_PROBABILITY,
    )
    if summary.from_gene_finders:
        logger.info(
            "%s came from a gene finder, and did not count as evidence; see --annotation",
            format_count(summary.from_gene_finders, "annotated start"),
        )


def _read_verified_cds(path: Path, genome: Genome) -> pl.DataFrame:
    """Read the `--verified` file as a CDS table, under the contig names of `genome`."""
    features, genome_contigs = read_annotation(path), genome.contigs["contig"].to_list()
    features = features.with_columns(
        pl.col("contig").replace(match_contig_names(set(features["contig"]), set(genome_contigs)))
    )
    if not features["contig"].is_in(genome_contigs).any():
        raise InputError(
            f"{path} names the contigs {format_names(features['contig'].unique().sort())}, but "
            f"the genome has {format_names(genome_contigs)}"
        )
    cds_table = build_cds_table(features, genome.contigs)
    if cds_table.is_empty():
        raise InputError(f"{path} has no CDS row with a strand")
    return cds_table
