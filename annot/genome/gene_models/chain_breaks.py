"""Detection of chain breaks: gaps that separate two transcripts, and so are not introns."""

import polars as pl

from annot.genome.gene_models.chains import hash_columns

_START, _END = pl.col("start_pos"), pl.col("end_pos")
_SPAN_START, _SPAN_END = pl.col("span_start"), pl.col("span_end")


def find_chain_breaks(
    parts: pl.DataFrame,
    gaps: pl.DataFrame,
    transcripts: pl.DataFrame,
    parent_features: pl.DataFrame,
) -> pl.Series:
    """Return the `part_index` of each part that follows a chain break.

    Args:
        parts: The parts of all chains, sorted by chain and start.
        gaps: The gaps within chains, each with the `part_index` of the next part.
        transcripts: One row per chain, with its extent and identifiers.
        parent_features: See `ChainBuilder.parent_features`.
    """
    breaks = [
        _find_gaps_between_parent_rows(gaps, transcripts, parent_features),
        _find_gaps_over_opposite_strand(gaps, transcripts),
        _find_exon_number_restarts(parts, gaps),
    ]
    return pl.concat(frame["part_index"] for frame in breaks).unique()


def _find_gaps_between_parent_rows(
    gaps: pl.DataFrame, transcripts: pl.DataFrame, parent_features: pl.DataFrame
) -> pl.DataFrame:
    """Return the gaps of multi-row transcripts that lie within none of the transcript's rows.

    A trans-spliced transcript is compared with the rows of its gene instead. If the gene has only
    one row, all its gaps are breaks.
    """
    parent_rows = parent_features.select("contig", _SPAN_START, _SPAN_END, parent_id="transcript")
    parent_rows = parent_rows.filter(hash_columns("contig", "parent_id").is_duplicated())
    is_trans_spliced = pl.col("is_trans_spliced")
    parent_id = pl.when(is_trans_spliced).then("gene").otherwise("transcript")
    candidates = transcripts.select("chain", is_trans_spliced, parent_id=parent_id).filter(
        is_trans_spliced | pl.col("parent_id").is_in(parent_rows["parent_id"].implode())
    )
    is_within_row = (_SPAN_START < _START) & (_SPAN_END > _END)
    return (
        gaps.join(candidates, on="chain")
        .join(parent_rows, on=["contig", "parent_id"], how="left")
        .group_by("part_index")
        .agg(is_intron=is_within_row.fill_null(~is_trans_spliced).any())
        .filter(~pl.col("is_intron"))
    )


def _find_gaps_over_opposite_strand(gaps: pl.DataFrame, transcripts: pl.DataFrame) -> pl.DataFrame:
    """Return the gaps that overlap a chain with the same identifiers on another strand."""
    keys = ["contig", "gene", "transcript"]
    duplicates = transcripts.filter(hash_columns(*keys).is_duplicated())
    spans = duplicates.select(*keys, other_strand="strand", span_start=_START, span_end=_END)
    pairs = duplicates.join(spans, on=keys).filter(pl.col("strand") != pl.col("other_strand"))
    return gaps.join(pairs.select("chain", _SPAN_START, _SPAN_END), on="chain").filter(
        _SPAN_START <= _END, _SPAN_END >= _START
    )


def _find_exon_number_restarts(parts: pl.DataFrame, gaps: pl.DataFrame) -> pl.DataFrame:
    """Return the gaps before an exon that repeats the number of its chain's first exon.

    UCSC's GTF files give all copies of a gene the same IDs, and have no transcript rows.
    """
    number = pl.col("exon_number")
    exons = parts.select("chain", "part_index", number).filter(parts["role"] == "exon", number >= 0)
    # Some tools give all exons the same number, which then carries no information.
    first_exons = exons.group_by("chain").agg(number.first(), varies=number.min() < number.max())
    restarts = exons.join(first_exons.filter("varies"), on=["chain", "exon_number"], how="semi")
    return gaps.join(restarts, on="part_index", how="semi")
