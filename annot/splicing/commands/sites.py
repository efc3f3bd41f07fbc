"""`annot sites`, which stores a dataset of true and false splice sites or gene starts."""

import logging

import polars as pl

from annot.commands import CommandContext
from annot.commands.sources import create_run, get_source
from annot.datasets.declarations import DATASET, SiteSummary
from annot.errors import InputError
from annot.gene_starts.site_datasets import sample_start_sites
from annot.genome.coding_genes import CodingGenes, build_cds_table
from annot.genome.commands.stored_genomes import read_genome, resolve_genetic_code
from annot.genome.declarations import GENOME
from annot.genome.intervals import parse_regions
from annot.parallel.seeds import create_rng
from annot.sequences.commands import write_features
from annot.sequences.feature_sets import DEFAULT_WINDOW_FEATURE_SET, compute_features
from annot.sequences.positional import Anchor
from annot.sequences.site_sampling import SiteRequest
from annot.splicing.declarations import Sites
from annot.splicing.site_datasets import NEGATIVES_PER_POSITIVE, sample_splice_sites
from annot.splicing.site_map import map_sites
from annot.store.parts import add_missing_columns, read_rows
from annot.store.staging import open_staging
from annot.store.transactions import read_store

logger = logging.getLogger(__name__)


def run_sites(command: Sites, context: CommandContext) -> pl.DataFrame:
    """Sample and store the dataset of `command` in `context`, and return its `examples`."""
    run, request = create_run(command), command.create_request()
    with read_store(context.layout) as snapshot:
        source = get_source(snapshot, command.genome, GENOME)
        genome, contigs = read_genome(snapshot, command.genome)
        table_names = (
            ["annotations"] if request.is_gene_start else ["introns", "intron_hints", "transcripts"]
        )
        tables = [read_rows(snapshot, table, command.genome) for table in table_names]
    with open_staging(context.layout, run, DATASET) as staging:
        regions = parse_regions(command.region, genome)
        if request.is_gene_start:
            (annotations,) = tables
            if (cds_table := build_cds_table(annotations, genome.contigs)).is_empty():
                raise InputError(f"{command.genome!r} has no CDS; load it with an annotation")
            code = resolve_genetic_code(contigs, request.genetic_code, request.start_codons)
            coding_genes = CodingGenes.from_cds_table(genome, cds_table, code)
            examples, counts = sample_start_sites(
                coding_genes, request, regions, create_rng(command.seed)
            )
        else:
            introns, hints, transcripts = tables
            _require_usable_introns(command.genome, introns)
            site_map = map_sites(genome, introns, hints, transcripts, request.kind, request.flank)
            examples, counts = sample_splice_sites(
                genome, site_map, request, regions, command.seed, context.executor, context.progress
            )
            counts["skipped_introns_without_strand_or_sequence"] = introns["motif"].null_count()
        examples = examples.sort("contig", "position", "strand").with_columns(
            example=pl.format("{}:{}:{}", "contig", "position", "strand"),
            label=pl.col("positive").cast(pl.UInt8).cast(pl.String),
        )
        examples = add_missing_columns(
            "examples", examples, dataset=command.name, genome=command.genome
        )
        anchor = Anchor.from_site(request.flank + 1, request.kind)
        matrix = compute_features(examples["sequence"], DEFAULT_WINDOW_FEATURE_SET, anchor)
        staging.write("examples", examples)
        write_features(staging, matrix, examples["example"])
        positive_count, group_sizes = (
            int(examples["positive"].sum()),
            examples["group_id"].unique_counts().to_list(),
        )
        summary = SiteSummary(
            site_kind=request.kind,
            shortest=request.window_length,
            longest=request.window_length,
            site=request.flank + 1,
            groups_from=f"genome {command.genome}",
            positives=positive_count,
            negatives=examples.height - positive_count,
            groups=len(group_sizes),
            largest_group=max(group_sizes),
            features=matrix.features.height,
            site_counts=counts,
        )
        staging.commit(summary, [source])
    if request.is_gene_start:
        _log_start_dataset(command.name, summary)
    else:
        _log_splice_dataset(command.name, summary, request)
    return examples


def _require_usable_introns(genome_name: str, introns: pl.DataFrame) -> None:
    if introns.is_empty():
        raise InputError(
            f"{genome_name!r} has no introns; load it with an annotation that has spliced genes"
        )
    if not introns["motif"].count():
        raise InputError(f"no intron of {genome_name!r} has both a strand and a sequence")


def _log_start_dataset(name: str, summary: SiteSummary) -> None:
    counts = summary.site_counts
    logger.info(
        f"dataset {name!r}: {summary.positives:,} true and {summary.negatives:,} false starts (of "
        f"{counts['available_true']:,} and {counts['available_false']:,}), "
        f"{summary.features:,} features"
    )
    logger.info(
        f"skipped: {counts['skipped_incomplete_genes']:,} partial, pseudo or broken genes; "
        f"{counts['skipped_with_n_or_at_contig_ends']:,} windows with N or at contig ends"
    )


def _log_splice_dataset(name: str, summary: SiteSummary, request: SiteRequest) -> None:
    counts = summary.site_counts
    logger.info(
        f"dataset {name!r}: {summary.positives:,} true and {summary.negatives:,} false "
        f"{summary.site_kind}s (of {counts['available_true']:,} and {counts['available_false']:,}) "
        f"in {summary.groups:,} loci, {summary.features:,} features"
    )
    skipped_message = (
        "skipped: {skipped_non_canonical:,} sites of non-canonical introns; "
        "{skipped_true_with_n:,} true and {skipped_false_with_n:,} false with N in the window; "
        "{skipped_true_at_contig_ends:,} true and {skipped_false_at_contig_ends:,} false at "
        "contig ends"
    ).format_map(counts)
    if intron_count := counts["skipped_introns_without_strand_or_sequence"]:
        skipped_message += f"; {intron_count:,} introns with no strand or sequence"
    logger.info(skipped_message)
    if request.negatives is None and summary.negatives < NEGATIVES_PER_POSITIVE * summary.positives:
        logger.warning(
            "too few false sites for a ratio of 1:%d; all were used", NEGATIVES_PER_POSITIVE
        )
    if 2 * summary.largest_group > summary.positives + summary.negatives:
        logger.warning("one locus contains most of the examples, so folds will be very uneven")
