"""Scoring an annotation's introns, each with a model that was not trained on its gene."""

from typing import NamedTuple

import numpy as np
import polars as pl

from annot.errors import InputError
from annot.genome.intervals import Intervals
from annot.genome.sequence import Genome
from annot.numeric.arrays import Int64Array
from annot.parallel import Executor, ProgressCallback, ignore_progress
from annot.parallel.seeds import create_rng
from annot.sequences.site_sampling import SPLICE_SITE_KINDS
from annot.splicing.annotated_sites import AnnotatedSites
from annot.splicing.model import SpliceModel
from annot.splicing.scanning import scan_regions, to_site_scores
from annot.splicing.tracks import ACCEPTOR, DONOR
from annot.splicing.training.trainer import MIN_INTRON_COUNT, train_model

# The largest distance between an annotated intron end and a site that competes with it.
_COMPETITOR_RADIUS = 100
_MIN_COMPETITOR_PROBABILITY = 1e-3
_MIN_INTRON_LENGTH = 20
# Unannotated sites in genes are listed from this probability.
_MIN_UNANNOTATED_PROBABILITY = 0.5
# Two folds are fastest, but with few introns each model needs a larger share of them.
_LARGE_INTRON_COUNT, _LARGE_ANNOTATION_FOLD_COUNT, _SMALL_ANNOTATION_FOLD_COUNT = 10_000, 2, 5
# Consecutive loci are assigned to folds in blocks of this size.
_LOCI_PER_BLOCK = 10
# The evidence against an intron end is its best competitor's score times a weight, plus a baseline
# for spurious introns, which have no competitor. The evidence for it is its probability plus a
# pseudocount.
_COMPETITOR_WEIGHT, _BASELINE_EVIDENCE_AGAINST, _SUPPORT_PSEUDOCOUNT = 0.3, 0.003, 0.02
# A competitor's score is its probability, multiplied by this factor if another isoform uses it,
# and decaying exponentially with its distance.
_ANNOTATED_COMPETITOR_FACTOR, _COMPETITOR_DECAY_LENGTH = 0.02, 50


class TrainingCoverage(NamedTuple):
    """The data that a model was trained on.

    Attributes:
        regions: The training regions, as offsets in the genome to which the model is applied.
        fingerprints: The hashes of its training sites, from `AnnotatedSites.compute_fingerprints`.
    """

    regions: Intervals
    fingerprints: Int64Array


class AuditResult(NamedTuple):
    """The result of `audit_introns`.

    Attributes:
        introns: Rows of `intron_doubts`, the most doubtful first.
        unannotated_sites: Rows of `unannotated_sites`, the most probable first.
        refit_count: The number of models that were trained for the audit.
    """

    introns: pl.DataFrame
    unannotated_sites: pl.DataFrame
    refit_count: int


def audit_introns(
    model: SpliceModel,
    coverage: TrainingCoverage,
    genome: Genome,
    annotated_sites: AnnotatedSites,
    regions: Intervals,
    seed: int,
    executor: Executor,
    progress: ProgressCallback,
) -> AuditResult:
    """Rank introns by doubt, and list the probable sites in genes that the annotation lacks.

    Loci in the model's training data are cross-fitted: they are assigned to folds, and each fold
    is scored by a new model trained without it.

    Args:
        model: Scores the loci that it was not trained on.
        coverage: The training data of `model`.
        genome: The sequence.
        annotated_sites: The annotation to audit.
        regions: Only the introns that start in these offsets are audited.
        seed: Seeds the fold assignment and the new models.
        executor: Runs training and scanning.
        progress: Called with the numbers of completed and of total folds.

    Raises:
        InputError: If `regions` has no intron, or too few remain to train a new model.
    """
    intron_starts = annotated_sites.introns["first_offset"].to_numpy()
    introns = annotated_sites.introns.filter(regions.contains(intron_starts))
    if introns.is_empty():
        raise InputError("there is no intron in the region")
    gene_starts, gene_ends = (
        annotated_sites.genes[column].to_numpy() for column in ("first_offset", "last_offset")
    )
    max_offset = int(genome.contigs["length"].sum()) - 1
    loci = Intervals.from_overlapping(
        (gene_starts - _COMPETITOR_RADIUS).clip(0),
        (gene_ends + _COMPETITOR_RADIUS).clip(max=max_offset),
    )
    site_offsets, fingerprints = annotated_sites.compute_fingerprints(genome)
    trained_offsets = np.sort(site_offsets[np.isin(fingerprints, coverage.fingerprints)])
    trained_sites = Intervals(trained_offsets, trained_offsets)
    is_trained_on = coverage.regions.overlaps(loci) | trained_sites.overlaps(loci)
    # Regions may have been excluded from training on purpose, so new models exclude them too,
    # unless that leaves too few sites.
    refit_regions = coverage.regions
    if refit_regions.contains(site_offsets).sum() < 3 * MIN_INTRON_COUNT:
        refit_regions = Intervals(np.array([0]), np.array([max_offset]))
    is_large = refit_regions.contains(intron_starts).sum() >= _LARGE_INTRON_COUNT
    fold_count = _LARGE_ANNOTATION_FOLD_COUNT if is_large else _SMALL_ANNOTATION_FOLD_COUNT
    blocks = np.arange(len(loci.starts)) // _LOCI_PER_BLOCK
    block_folds = create_rng(seed).permutation(blocks[-1] + 1) % fold_count
    # Fold -1 holds the loci that `model` itself can score.
    locus_folds = np.where(is_trained_on, block_folds[blocks], -1)
    is_requested, fold_sites = regions.overlaps(loci), []
    requested_folds = np.unique(locus_folds[is_requested]).tolist()
    for completed_count, fold in enumerate(requested_folds):
        progress(completed_count, len(requested_folds))
        fold_model, is_in_fold = model, locus_folds == fold
        if fold >= 0:
            held_out_loci = Intervals(loci.starts[is_in_fold], loci.ends[is_in_fold])
            training_regions = held_out_loci.complement(max_offset).intersection(refit_regions)
            try:
                fold_model = train_model(
                    genome, annotated_sites, training_regions, seed, executor, ignore_progress
                ).model
            except InputError as error:
                raise InputError(
                    "the model was trained on these genes, and retraining without them failed: "
                    f"{error}"
                ) from error
        is_scanned = is_requested & is_in_fold
        chunk_sites = scan_regions(
            fold_model,
            genome,
            annotated_sites,
            Intervals(loci.starts[is_scanned], loci.ends[is_scanned]),
            _MIN_COMPETITOR_PROBABILITY,
            executor,
            ignore_progress,
        )
        fold_sites.append(pl.concat(chunk_sites).with_columns(refitted=fold >= 0))
    progress(1, 1)
    sites = pl.concat(fold_sites).sort("offset", maintain_order=True)
    intron_loci = loci.find_preceding_indices(introns["first_offset"].to_numpy())
    introns = introns.with_columns(refitted=locus_folds[intron_loci] >= 0)
    unannotated_sites = sites.filter(
        ~pl.col("annotated"),
        pl.col("probability") >= _MIN_UNANNOTATED_PROBABILITY,
        regions.contains(sites["offset"].to_numpy()),
    )
    return AuditResult(
        _rank_by_doubt(introns, sites),
        _select_sites_in_genes(unannotated_sites, annotated_sites, genome),
        sum(fold >= 0 for fold in requested_folds),
    )


def _rank_by_doubt(introns: pl.DataFrame, sites: pl.DataFrame) -> pl.DataFrame:
    """Rank `introns` by the doubt of their more doubtful end, and add its suggested correction."""
    introns = introns.with_row_index("intron")
    ends = pl.concat(_score_intron_ends(introns, sites, kind) for kind in (DONOR, ACCEPTOR))
    end_probabilities = ends.pivot("kind", index="intron", values="end_probability").rename(
        {kind: f"{kind}_probability" for kind in SPLICE_SITE_KINDS}
    )
    # A competitor counts only as far as the other end shows that the intron exists.
    support = pl.col("end_probability").fill_null(0)
    other_end_support = support.sum().over("intron") - support
    evidence_against = (
        _COMPETITOR_WEIGHT * pl.col("competitor_score").fill_null(0) * other_end_support
        + _BASELINE_EVIDENCE_AGAINST
    )
    doubt = evidence_against / (evidence_against + support + _SUPPORT_PSEUDOCOUNT)
    # The model cannot score the minor spliceosome's sites, or sites that contain N.
    is_exempt = (pl.col("motif") == "AT-AC") | pl.col("motif").str.contains("N")
    ends = ends.with_columns(doubt=pl.when(is_exempt).then(0).otherwise(doubt))
    doubtful_ends = ends.sort("doubt", descending=True, maintain_order=True).unique(
        "intron", keep="first"
    )
    when_better = pl.when(pl.col("better_probability") > support)
    forward_shift = pl.col("better_offset") - pl.col("end_offset")
    doubtful_ends = doubtful_ends.select(
        "intron",
        "doubt",
        doubtful_end="kind",
        better_offset=when_better.then("better_offset"),
        better_probability=when_better.then("better_probability"),
        better_is_annotated=when_better.then("better_is_annotated"),
        shift=when_better.then(pl.when("is_reverse").then(-forward_shift).otherwise(forward_shift)),
    )
    return (
        introns.join(end_probabilities, on="intron")
        .join(doubtful_ends, on="intron")
        .with_columns(
            better_position=pl.col("better_offset") - pl.col("offset") + 1,
            keeps_frame=pl.col("shift") % 3 == 0,
        )
        .sort("doubt", "intron", descending=[True, False])
        .with_columns(rank=pl.int_range(1, pl.len() + 1))
    )


def _score_intron_ends(introns: pl.DataFrame, sites: pl.DataFrame, kind: int) -> pl.DataFrame:
    """Add the probability and the best competing site of each intron's end of `kind`."""
    is_left_end = pl.col("is_reverse") == (kind == ACCEPTOR)
    ends = introns.with_columns(
        end_offset=pl.when(is_left_end).then("first_offset").otherwise("last_offset")
    )
    sites = sites.filter(kind=kind).select(
        "probability", "annotated", site_is_reverse="is_reverse", site_offset="offset"
    )
    range_starts, range_ends = (
        np.searchsorted(sites["site_offset"], ends["end_offset"] + shift)
        for shift in (-_COMPETITOR_RADIUS, _COMPETITOR_RADIUS + 1)
    )
    pairs = (
        ends.with_columns(site=pl.int_ranges(pl.Series(range_starts), pl.Series(range_ends)))
        .explode("site")
        .drop_nulls("site")
    )
    pairs = pairs.hstack(sites[pairs["site"]]).filter(
        pl.col("site_is_reverse") == pl.col("is_reverse")
    )
    site_offset, end_offset = pl.col("site_offset"), pl.col("end_offset")
    corrected_length = (
        pl.when(is_left_end)
        .then(pl.col("last_offset") - site_offset)
        .otherwise(site_offset - pl.col("first_offset"))
        + 1
    )
    is_on_contig = (site_offset - pl.col("offset")).is_between(0, pl.col("length") - 1)
    best_competitors = (
        pairs.filter(
            site_offset != end_offset, corrected_length >= _MIN_INTRON_LENGTH, is_on_contig
        )
        .with_columns(
            competitor_score=pl.col("probability")
            * pl.when("annotated").then(_ANNOTATED_COMPETITOR_FACTOR).otherwise(1)
            * (-(site_offset - end_offset).abs() / _COMPETITOR_DECAY_LENGTH).exp()
        )
        .sort("competitor_score", descending=True, maintain_order=True)
        .unique("intron", keep="first")
        .select(
            "intron",
            "competitor_score",
            better_offset="site_offset",
            better_probability="probability",
            better_is_annotated="annotated",
        )
    )
    end_probabilities = pairs.filter(site_offset == end_offset).select(
        "intron", end_probability="probability"
    )
    return (
        ends.join(end_probabilities, on="intron", how="left", maintain_order="left")
        .join(best_competitors, on="intron", how="left", maintain_order="left")
        .with_columns(kind=pl.lit(SPLICE_SITE_KINDS[kind]))
    )


def _select_sites_in_genes(
    sites: pl.DataFrame, annotated_sites: AnnotatedSites, genome: Genome
) -> pl.DataFrame:
    """Return the sites inside a gene on their strand, each with the gene that ends last."""
    running_max_end = pl.col("last_offset").cum_max().over("is_reverse")
    genes = (
        annotated_sites.genes.sort("first_offset", "gene")
        .filter(pl.col("last_offset") == running_max_end)
        .select("is_reverse", "first_offset", "last_offset", "gene")
    )
    sites = sites.join_asof(
        genes, left_on="offset", right_on="first_offset", by="is_reverse", check_sortedness=False
    )
    sites = sites.filter(pl.col("offset") <= pl.col("last_offset"))
    return to_site_scores(sites.sort("probability", descending=True, maintain_order=True), genome)
