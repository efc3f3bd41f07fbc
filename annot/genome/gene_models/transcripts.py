"""Derivation of transcripts, introns and start codons from an annotation's gene features."""

from dataclasses import dataclass

import polars as pl

from annot.genome.gene_models.chain_breaks import find_chain_breaks
from annot.genome.gene_models.chains import (
    IS_ORPHAN_EXON,
    ChainBuilder,
    add_previous_max_end,
    hash_columns,
)

# Annotations mark a frameshift as a gap, or an overlap, of a few bases between two parts.
MIN_INTRON_LENGTH = 10
LOCATION_COLUMNS = ["contig", "start_pos", "end_pos", "strand"]

_START, _END, _ROLE = pl.col("start_pos"), pl.col("end_pos"), pl.col("role")


@dataclass(frozen=True)
class GeneModels:
    """The gene models of one annotation file.

    Attributes:
        transcripts: Rows of the `transcripts` table.
        introns: The locations of the distinct introns.
        intron_hints: The locations of `intron` rows and of the gaps in transcripts that have UTR
            rows but no exons, each with its `evidence`.
        chain_break_count: The number of gaps that were not interpreted as introns.
        merged_transcript_count: The number of transcripts whose overlapping exons were merged.
        orphan_exon_count: The number of exons without a parent.
    """

    transcripts: pl.DataFrame
    introns: pl.DataFrame
    intron_hints: pl.DataFrame
    chain_break_count: int
    merged_transcript_count: int
    orphan_exon_count: int


def build_gene_models(features: pl.DataFrame, circular_contigs: pl.DataFrame) -> GeneModels:
    """Derive the transcripts and introns of an annotation.

    Args:
        features: The result of `extract_gene_features` for a single file, because identifiers are
            unique only within a file.
        circular_contigs: The `contig` and `length` of the contigs whose origin a gene may cross.
    """
    builder = ChainBuilder(features, circular_contigs)
    parts = _sort_and_index_parts(builder.build_transcript_chains())
    transcripts, gaps = _aggregate_transcripts(parts, builder.parent_features), _find_gaps(parts)
    breaks = find_chain_breaks(parts, gaps, transcripts, builder.parent_features)
    if len(breaks):
        segment_index = pl.col("part_index").is_in(breaks.implode()).cum_sum()
        split_chains = parts.select(chain=hash_columns("chain", segment_index))
        parts = _sort_and_index_parts(parts.drop("part_index").with_columns(split_chains))
        transcripts = _aggregate_transcripts(parts, builder.parent_features)
        gaps = _find_gaps(parts)
    introns_by_chain = gaps.group_by("chain").agg(intron_starts=_START, intron_ends=_END)
    transcripts = (
        transcripts.join(introns_by_chain, on="chain", how="left")
        .drop("chain", "is_trans_spliced")
        .with_columns(pl.col("intron_starts", "intron_ends").fill_null([]))
        .sort(pl.all())
    )
    hints = [
        features.select(*LOCATION_COLUMNS, evidence=pl.lit("intron row")).filter(
            features["role"] == "intron"
        ),
        _find_gaps(_sort_and_index_parts(builder.build_utr_chains())).select(
            *LOCATION_COLUMNS, evidence=pl.lit("UTR rows")
        ),
    ]
    overlaps_previous_exon = (
        (_ROLE == "exon")
        & (_ROLE.shift() == "exon")
        & (pl.col("previous_max_end") - _START + 1 >= MIN_INTRON_LENGTH)
    )
    return GeneModels(
        transcripts,
        gaps.select(LOCATION_COLUMNS).unique(),
        pl.concat(hints),
        chain_break_count=len(breaks),
        merged_transcript_count=parts.select(
            pl.col("chain").filter(overlaps_previous_exon).n_unique()
        ).item(),
        orphan_exon_count=features.select(IS_ORPHAN_EXON.sum()).item(),
    )


def locate_start_codons(features: pl.DataFrame, circular_contigs: pl.DataFrame) -> pl.DataFrame:
    """Return the `contig`, `strand` and `position` of the first base of each complete CDS.

    Args:
        features: The result of `extract_gene_features` for a single file.
        circular_contigs: The `contig` and `length` of the contigs whose origin a gene may cross.
    """
    is_forward = pl.col("strand") == "+"
    position = pl.when(is_forward).then(_START).otherwise(_END)
    transcription_order = pl.when(is_forward).then(_START).otherwise(-_END)
    return (
        ChainBuilder(features.filter(_ROLE != "exon"), circular_contigs)
        .build_cds_chains()
        .filter(pl.col("strand") != ".")
        .filter(transcription_order == transcription_order.min().over("chain"))
        .filter(pl.col("phase").fill_null(0) == 0, _END - _START >= 2, ~pl.col("is_incomplete"))
        .select("contig", "strand", position=position)
        .unique()
    )


def _sort_and_index_parts(parts: pl.DataFrame) -> pl.DataFrame:
    """Apply `add_previous_max_end` to the columns still needed, and add `part_index`."""
    parts = parts.drop("row", "phase", "is_incomplete", strict=False)
    return add_previous_max_end(parts).with_row_index("part_index")


def _find_gaps(parts: pl.DataFrame) -> pl.DataFrame:
    """Return the gap before each of the sorted `parts`, if it is long enough to be an intron."""
    return parts.select(
        *("chain", "part_index", "contig", "strand"),
        start_pos=pl.col("previous_max_end") + 1,
        end_pos=_START - 1,
    ).filter(_END - _START + 1 >= MIN_INTRON_LENGTH)


def _aggregate_transcripts(parts: pl.DataFrame, parent_features: pl.DataFrame) -> pl.DataFrame:
    """Return one row per chain, with its extent, gene, transcript and `is_trans_spliced`."""
    is_trans_spliced = pl.col("is_trans_spliced")
    transcript_rows = parent_features.group_by("contig", "transcript").agg(
        pl.col("parent").first(), has_trans_spliced_row=is_trans_spliced.any()
    )
    return (
        parts.group_by("chain")
        .agg(
            pl.col("contig").first(),
            _START.min(),
            _END.max(),
            pl.col("strand", "gene", "transcript").first(),
            is_trans_spliced.any(),
        )
        .join(transcript_rows, on=["contig", "transcript"], how="left")
        .with_columns(
            gene=pl.coalesce("gene", "parent", "transcript"),
            is_trans_spliced=is_trans_spliced | pl.col("has_trans_spliced_row").fill_null(False),
        )
        .drop("parent", "has_trans_spliced_row")
    )
