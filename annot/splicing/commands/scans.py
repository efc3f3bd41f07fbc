"""`annot scan` and `annot audit`, which apply a splice model to a genome."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from annot.commands import CommandContext
from annot.commands.sources import create_run
from annot.errors import InputError, format_count
from annot.genome.intervals import parse_regions
from annot.genome.sequence import Genome
from annot.parallel import limit_blas_threads
from annot.sequences.site_sampling import SPLICE_SITE_KINDS
from annot.splicing.annotated_sites import AnnotatedSites
from annot.splicing.audit import TrainingCoverage, audit_introns
from annot.splicing.commands.models import read_annotated_genome, read_model, read_training_coverage
from annot.splicing.declarations import (
    AUDIT,
    MODEL,
    SCAN,
    Audit,
    AuditSummary,
    ModelSummary,
    Scan,
    ScanSummary,
)
from annot.splicing.model import SpliceModel
from annot.splicing.scanning import scan_regions, to_site_scores
from annot.splicing.thresholds import MIN_DOUBTFUL_SCORE, MIN_LIKELY_PROBABILITY
from annot.store.layout import StoreLayout
from annot.store.parts import add_missing_columns
from annot.store.snapshot import StoredObject
from annot.store.staging import open_staging
from annot.store.transactions import read_store

logger = logging.getLogger(__name__)

_ROWS_PER_PART = 2 << 20
_COUNT_COLUMNS = ("sites", "likely", "annotated")


@dataclass(frozen=True)
class InferenceInputs:
    """A model and the genome to which it is applied.

    Attributes:
        sources: The catalog entries of the model and of the genome, to commit with the result.
        coverage: The model's training data, located in `genome`.
    """

    sources: list[StoredObject]
    model: SpliceModel
    model_summary: ModelSummary
    coverage: TrainingCoverage
    genome: Genome
    annotated_sites: AnnotatedSites


def read_inference_inputs(
    layout: StoreLayout, model_name: str, genome_name: str
) -> InferenceInputs:
    """Read `model_name` and `genome_name` from one snapshot of the store at `layout`."""
    with read_store(layout) as snapshot:
        stored_model, model = read_model(snapshot, model_name)
        stored_genome, genome, annotated_sites = read_annotated_genome(snapshot, genome_name)
        coverage = read_training_coverage(snapshot, model_name, genome)
    sources, model_summary = [stored_model, stored_genome], MODEL.get_summary(stored_model)
    return InferenceInputs(sources, model, model_summary, coverage, genome, annotated_sites)


def run_scan(command: Scan, context: CommandContext) -> pl.DataFrame:
    """Compute and store the scan of `command` in `context`, and return site counts by kind."""
    run = create_run(command)
    inputs = read_inference_inputs(context.layout, command.model, command.genome)
    regions = parse_regions(command.region, inputs.genome)
    counts = Counter[tuple[str, str]]()
    with open_staging(context.layout, run, SCAN) as staging, limit_blas_threads():
        chunk_sites = scan_regions(
            inputs.model,
            inputs.genome,
            inputs.annotated_sites,
            regions,
            command.min_probability,
            context.executor,
            context.progress,
        )
        genome_name = pl.lit(command.genome, pl.Enum([command.genome]))
        for sites in _concatenate_into_parts(chunk_sites):
            sites = to_site_scores(sites, inputs.genome).with_columns(genome=genome_name)
            counts.update(_count_sites(sites))
            staging.write("site_scores", add_missing_columns("site_scores", sites))
            # Release this part before the next one is computed.
            del sites
        summary = ScanSummary(
            donors=counts["donor", "sites"],
            acceptors=counts["acceptor", "sites"],
            donor_rate=inputs.model_summary.donor_rate,
            acceptor_rate=inputs.model_summary.acceptor_rate,
        )
        staging.commit(summary, inputs.sources)
    site_count = summary.donors + summary.acceptors
    logger.info("scan %r: %s", command.name, format_count(site_count, "site"))
    if inputs.coverage.regions.overlaps(regions).any():
        logger.info(
            "the model was trained on some of these bases, so its agreement with their annotation "
            "is optimistically biased; `annot audit` is unbiased"
        )
    return pl.DataFrame(
        [
            (kind, *(counts[kind, column] for column in _COUNT_COLUMNS))
            for kind in SPLICE_SITE_KINDS
        ],
        ["kind", *_COUNT_COLUMNS],
        orient="row",
    )


def _concatenate_into_parts(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Concatenate consecutive frames; all parts but the last have `_ROWS_PER_PART` rows or more."""
    buffer: list[pl.DataFrame] = []
    for frame in frames:
        if sum(map(len, buffer)) >= _ROWS_PER_PART:
            yield pl.concat(buffer)
            buffer.clear()
        buffer.append(frame)
    yield pl.concat(buffer)


def _count_sites(sites: pl.DataFrame) -> dict[tuple[str, str], int]:
    """Return the numbers of all, of annotated and of likely sites, by (kind, count column)."""
    counts = sites.group_by("kind").agg(
        sites=pl.len(),
        annotated=pl.col("annotated").sum(),
        likely=(pl.col("probability") >= MIN_LIKELY_PROBABILITY).sum(),
    )
    return {(kind, column): count for kind, column, count in counts.unpivot(index="kind").rows()}


def run_audit(command: Audit, context: CommandContext) -> pl.DataFrame:
    """Compute and store the audit of `command` in `context`, and return its `intron_doubts`."""
    run = create_run(command)
    inputs = read_inference_inputs(context.layout, command.model, command.genome)
    if inputs.annotated_sites.introns.is_empty():
        raise InputError(f"{command.genome!r} has no introns to audit; load it with an annotation")
    regions = parse_regions(command.region, inputs.genome)
    with open_staging(context.layout, run, AUDIT) as staging, limit_blas_threads():
        result = audit_introns(
            inputs.model,
            inputs.coverage,
            inputs.genome,
            inputs.annotated_sites,
            regions,
            command.seed,
            context.executor,
            context.progress,
        )
        introns = add_missing_columns(
            "intron_doubts", result.introns, audit=command.name, genome=command.genome
        )
        sites = add_missing_columns(
            "unannotated_sites", result.unannotated_sites, genome=command.genome
        )
        staging.write("intron_doubts", introns)
        staging.write("unannotated_sites", sites)
        summary = AuditSummary(
            introns=introns.height,
            doubtful=int((introns["doubt"] >= MIN_DOUBTFUL_SCORE).sum()),
            unannotated_sites=sites.height,
            refitted_models=result.refit_count,
        )
        staging.commit(summary, inputs.sources)
    if summary.refitted_models:
        logger.info(
            "the model was trained on %s, so %s scored those",
            format_count(int(introns["refitted"].sum()), "intron"),
            format_count(summary.refitted_models, "new model"),
        )
    logger.info(
        "audit %r: %s of %s have a doubt of %s or more; genes contain %s",
        command.name,
        f"{summary.doubtful:,}",
        format_count(summary.introns, "intron"),
        MIN_DOUBTFUL_SCORE,
        format_count(summary.unannotated_sites, "strong unannotated site"),
    )
    return introns
