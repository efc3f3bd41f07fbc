"""Selecting the genes whose starts can be scored, and tabulating the start model's choices."""

import logging
from dataclasses import dataclass

import numpy as np
import polars as pl

from annot.errors import InputError, format_count, format_names
from annot.gene_starts.candidates import FOLD_COUNT, StartCandidates
from annot.gene_starts.declarations import PREDICTED_ANNOTATION, StartsSummary
from annot.gene_starts.model import CURATED, PREDICTED, VERIFIED, score_starts
from annot.genome.coding_genes import CodingGenes
from annot.genome.double_stranded import wrap_position
from annot.genome.encoding import list_kmers
from annot.numeric.arrays import Int64Array
from annot.parallel import Executor, ProgressCallback
from annot.parallel.seeds import create_rng

logger = logging.getLogger(__name__)

MIN_GENE_COUNT = 100

# The values of the source column that name an ab initio gene finder.
_GENE_FINDER_PATTERN = (
    r"(?i)py?rodigal|genemark|glimmer|^gms|fraggenescan|metagene|phanotate|balrog"
)
_GENES_PER_BLOCK = 20
# A gene is identified by its stop codon.
_GENE_KEY = ["contig", "strand", "stop_pos"]


class _GeneStatus:
    """The values of `gene_starts.status`."""

    SCORED = "scored"
    VERIFIED = "verified"
    INCOMPLETE = "partial or pseudo"
    BROKEN_FRAME = "broken frame"
    SEVERAL_STARTS = "several starts"


@dataclass(frozen=True)
class StartPredictions:
    """The result of `predict_starts`.

    Attributes:
        genes: Rows of `gene_starts`, which also have the columns of `CodingGenes.table`.
        candidates: Rows of `start_candidates`.
        summary: The counts and fitted parameters to store.
    """

    genes: pl.DataFrame
    candidates: pl.DataFrame
    summary: StartsSummary


def predict_starts(
    coding_genes: CodingGenes,
    verified_cds: pl.DataFrame | None,
    annotation_origin: str | None,
    seed: int,
    executor: Executor,
    progress: ProgressCallback,
) -> StartPredictions:
    """Score the candidate starts of each complete gene, and choose one.

    Args:
        coding_genes: The genome and its annotated genes.
        verified_cds: The genes whose starts are known, from `build_cds_table`.
        annotation_origin: The value of `--annotation`. If None, a start counts as predicted when
            its source column names a gene finder.
        seed: Seeds the assignment of genes to folds.
        executor: Fits the model.
        progress: Called with the numbers of completed and of total rounds.

    Raises:
        InputError: If the genes are too few, spliced, or inconsistent with the genetic code, or if
            `verified_cds` conflicts with itself or matches no gene.
    """
    if annotation_origin is None:
        is_predicted = pl.col("source").str.contains(_GENE_FINDER_PATTERN).fill_null(False)
    else:
        is_predicted = pl.lit(annotation_origin == PREDICTED_ANNOTATION)
    genes = _classify_genes(coding_genes).with_columns(
        origin=pl.when(is_predicted).then(PREDICTED).otherwise(CURATED), label_offset="start_offset"
    )
    if verified_cds is not None:
        genes = _apply_verified_starts(genes, verified_cds, coding_genes)
    scored_genes = genes.filter(pl.col("status").is_in([_GeneStatus.SCORED, _GeneStatus.VERIFIED]))
    _validate_training_genes(scored_genes, coding_genes)
    starts, ends, max_starts, origins = (
        scored_genes[column].to_numpy()
        for column in ("label_offset", "end_offset", "max_start_offset", "origin")
    )
    folds = _assign_folds(scored_genes, seed)
    candidates = StartCandidates.from_genes(coding_genes, starts, ends, max_starts, folds)
    scores = score_starts(candidates, origins, executor, progress)

    codon_names = pl.Series([*list_kmers(3), None], dtype=pl.String)
    candidate_rows = (
        scored_genes["row", "gene", *_GENE_KEY, "offset", "length", "start_offset"][
            candidates.gene_indices
        ]
        .with_columns(
            codon_offset=candidates.offsets,
            codon=codon_names[coding_genes.codons[candidates.offsets]],
            probability=scores.probabilities,
            sequence_probability=scores.sequence_probabilities,
            chosen=np.isin(np.arange(len(candidates.offsets)), scores.chosen_indices),
        )
        .with_columns(
            position=_to_position(pl.col("codon_offset"), coding_genes),
            annotated=pl.col("codon_offset") == pl.col("start_offset"),
        )
    )
    chosen_rows = candidate_rows.filter("chosen")["row", "codon_offset", "probability"]
    annotated_rows = candidate_rows.filter("annotated").select("row", old_probability="probability")
    genes = (
        genes.join(chosen_rows, on="row", how="left")
        .join(annotated_rows, on="row", how="left")
        .with_columns(codon_offset=pl.coalesce("codon_offset", "start_offset"))
        .with_columns(
            old_position=_to_position(pl.col("start_offset"), coding_genes),
            position=_to_position(pl.col("codon_offset"), coding_genes),
            move=pl.col("codon_offset") - pl.col("start_offset"),
        )
        .with_columns(changed=pl.col("move") != 0)
        .sort("row")
    )
    genes = genes.with_columns(
        codon=codon_names[coding_genes.codons[genes["codon_offset"].to_numpy()]]
    )
    summary = StartsSummary(
        genes=genes.height,
        scored=scored_genes.height,
        moved=int(genes["changed"].sum()),
        verified=int((origins == VERIFIED).sum()),
        from_gene_finders=int((origins == PREDICTED).sum()),
        assumed_error_of_curated=scores.error_rate,
        genetic_code=coding_genes.code.number,
        weights=scores.weights,
    )
    return StartPredictions(genes, candidate_rows, summary)


def _to_position(offset: pl.Expr, coding_genes: CodingGenes) -> pl.Expr:
    """Convert an offset in the double-stranded genome to a 1-based position on the row's contig."""
    return wrap_position(coding_genes.strands.to_position(offset))


def _assign_folds(genes: pl.DataFrame, seed: int) -> Int64Array:
    """Assign blocks of adjacent genes to folds, because neighbours share intergenic sequence."""
    blocks = genes.select(pl.struct("contig", "stop_pos").rank("ordinal") // _GENES_PER_BLOCK)
    block_folds = create_rng(seed).permutation(genes.height // _GENES_PER_BLOCK + 1) % FOLD_COUNT
    return block_folds[blocks.to_series().to_numpy()]


def _classify_genes(coding_genes: CodingGenes) -> pl.DataFrame:
    """Return the longest CDS of each stop codon, with its `status`.

    `max_start_offset` confines the start to the CDS's first part, and `rows` lists the annotation
    rows of all CDSs that share the stop codon.
    """
    part_lengths = pl.col("part_ends") - pl.col("part_starts") + 1
    first_part_length = (
        pl.when(pl.col("strand") == "+")
        .then(part_lengths.list.first())
        .otherwise(part_lengths.list.last())
    )
    status = (
        pl.when(~pl.col("is_complete"))
        .then(pl.lit(_GeneStatus.INCOMPLETE))
        .when(~pl.col("is_orf"))
        .then(pl.lit(_GeneStatus.BROKEN_FRAME))
        .when(pl.col("start_offset").n_unique().over(_GENE_KEY) > 1)
        .then(pl.lit(_GeneStatus.SEVERAL_STARTS))
        .otherwise(pl.lit(_GeneStatus.SCORED))
    )
    return (
        coding_genes.table.with_row_index("row")
        .with_columns(stop_pos=_to_position(pl.col("end_offset") - 1, coding_genes))
        .with_columns(
            gene=pl.coalesce("gene", pl.format("{}:{}:{}", "contig", "stop_pos", "strand")),
            status=status,
            max_start_offset=pl.col("start_offset") + first_part_length - 3,
            rows=pl.col("rows").list.explode().implode().over(_GENE_KEY),
        )
        .sort("start_offset", "row")
        .unique(_GENE_KEY, keep="first")
        # The folds must not depend on the order of the annotation's rows.
        .sort(_GENE_KEY)
    )


def _apply_verified_starts(
    genes: pl.DataFrame, verified_cds: pl.DataFrame, coding_genes: CodingGenes
) -> pl.DataFrame:
    """Set `label_offset`, `origin` and `status` of each gene that shares a verified CDS's stop."""
    verified = (
        coding_genes.add_offsets(verified_cds)
        .filter("is_orf")
        .unique(["start_offset", "end_offset"])
    )
    verified = verified.with_columns(stop_pos=_to_position(pl.col("end_offset") - 1, coding_genes))
    if (duplicates := verified.filter(pl.struct(_GENE_KEY).is_duplicated())).height:
        contig, strand, stop = duplicates.sort(_GENE_KEY).select(_GENE_KEY).row(0)
        raise InputError(
            f"--verified has two starts for the gene that stops at {contig}:{stop} ({strand})"
        )
    lengths = verified.select(
        *_GENE_KEY, verified_length=pl.col("end_offset") - pl.col("start_offset")
    )
    verified_offset = pl.col("end_offset") - pl.col("verified_length")
    is_matched = (pl.col("is_orf") & (verified_offset <= pl.col("max_start_offset"))).fill_null(
        False
    )
    genes = genes.join(lengths, on=_GENE_KEY, how="left", maintain_order="left")
    matched = verified.join(genes.filter(is_matched), on=_GENE_KEY, how="semi")
    if matched.is_empty():
        raise InputError(
            "no gene of --verified ends at the stop of an annotated one; is it for this assembly?"
        )
    _warn_about_verified_cds(
        verified_cds.join(matched, "rows", "anti"),
        "not an open reading frame that ends at an annotated stop, and so not used",
    )
    is_start_codon = coding_genes.code.is_start[
        coding_genes.codons[matched["start_offset"].to_numpy()]
    ]
    _warn_about_verified_cds(matched.filter(~is_start_codon), "used, though not at a start codon")
    # Moving the longest of several annotated starts would lose a protein isoform.
    is_applied = is_matched & (pl.col("status") != _GeneStatus.SEVERAL_STARTS)
    return genes.with_columns(
        label_offset=pl.when(is_applied).then(verified_offset).otherwise("label_offset"),
        origin=pl.when(is_applied).then(VERIFIED).otherwise("origin"),
        status=pl.when(is_applied).then(pl.lit(_GeneStatus.VERIFIED)).otherwise("status"),
    )


def _warn_about_verified_cds(cds_table: pl.DataFrame, problem: str) -> None:
    """Log `problem` with the first locations in `cds_table`, unless it is empty."""
    if cds_table.height:
        location = pl.format(
            "{}:{}-{}", "contig", pl.col("part_starts").list.min(), pl.col("part_ends").list.max()
        )
        locations = cds_table.select(location).to_series().sort()
        logger.warning("in --verified, %s: %s", problem, format_names(locations, 10))


def _validate_training_genes(scored_genes: pl.DataFrame, coding_genes: CodingGenes) -> None:
    """Raise `InputError` for a wrong genetic code, a eukaryote, or too few genes."""
    coding_genes.validate_genetic_code()
    if 4 * (coding_genes.table["part_starts"].list.len() > 1).sum() > coding_genes.table.height:
        raise InputError("many genes have introns, and `annot starts` is for prokaryotes")
    if scored_genes.height < MIN_GENE_COUNT:
        raise InputError(
            f"too few to train on: {format_count(scored_genes.height, 'complete gene')}; "
            f"{MIN_GENE_COUNT} are needed, so load a plasmid or a phage together with its host"
        )
