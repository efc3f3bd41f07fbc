"""An annotation's splice sites of one kind, and the ranges from which false sites are drawn."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from annot.genome.gene_models.chains import add_previous_max_end, hash_columns
from annot.genome.intervals import Intervals, OffsetArray
from annot.genome.sequence import Genome

# False sites are drawn up to this far before a gene's first intron and after its last.
_GENE_MARGIN = 300


@dataclass(frozen=True)
class StrandMap:
    """The sites of one strand, as sorted offsets in the concatenated genome.

    Attributes:
        true_sites: The ends of GT-AG introns.
        annotated_sites: The ends of all introns on the strand.
        possible_sites: Also the ends of intron hints and of unstranded introns. None of these is
            sampled as a false site.
        gene_spans: The ranges in which sites are sampled.
    """

    true_sites: OffsetArray
    annotated_sites: OffsetArray
    possible_sites: OffsetArray
    gene_spans: Intervals


@dataclass(frozen=True)
class SiteMap:
    """The sites of both strands, and the loci that group them for cross-validation.

    Attributes:
        strands: By `+` and `-`.
        loci: Genes on either strand, merged where they or their sites' windows could overlap.
    """

    strands: dict[str, StrandMap]
    loci: Intervals


def map_sites(
    genome: Genome,
    introns: pl.DataFrame,
    hints: pl.DataFrame,
    transcripts: pl.DataFrame,
    kind: str,
    flank: int,
) -> SiteMap:
    """Locate the annotated sites of one kind, and the genes around them.

    Args:
        genome: Gives the contigs' offsets.
        introns: The genome's rows of `introns`.
        hints: Its rows of `intron_hints`.
        transcripts: Its rows of `transcripts`.
        kind: `donor` or `acceptor`.
        flank: The number of bases on each side of a site's dinucleotide.
    """
    genes = _find_spliced_genes(transcripts).join(genome.contigs, on="contig")
    introns, hints = (frame.join(genome.contigs, on="contig") for frame in (introns, hints))
    span_start, span_end = pl.col("span_start"), pl.col("span_end")
    strands = {}
    for strand in "+-":
        is_on_strand, is_unstranded = pl.col("strand") == strand, pl.col("strand") == "."
        position = pl.col("start_pos" if (kind == "donor") == (strand == "+") else "end_pos")
        offset = pl.col("offset") + (position - 1) % pl.col("length")
        strands[strand] = StrandMap(
            true_sites=_collect_offsets(
                offset, introns.filter(is_on_strand, pl.col("motif") == "GT-AG")
            ),
            annotated_sites=_collect_offsets(offset, introns.filter(is_on_strand)),
            possible_sites=_collect_offsets(
                offset, *(frame.filter(is_on_strand | is_unstranded) for frame in (introns, hints))
            ),
            gene_spans=_to_intervals(genes.filter(is_on_strand), span_start, span_end),
        )
    window_radius = flank + 1
    loci = _to_intervals(
        genes,
        pl.min_horizontal("start_pos", span_start - window_radius),
        pl.max_horizontal("end_pos", span_end + window_radius),
    )
    return SiteMap(strands, loci)


def _find_spliced_genes(transcripts: pl.DataFrame) -> pl.DataFrame:
    """Return each gene that has introns, with the span in which its sites are sampled.

    Transcripts that share a gene id but do not overlap are treated as separate copies of the gene.
    """
    start, previous_max_end = pl.col("start_pos"), pl.col("previous_max_end")
    return (
        add_previous_max_end(
            transcripts.with_columns(chain=hash_columns("contig", "strand", "gene"))
        )
        .with_columns(copy=(previous_max_end.is_null() | (start > previous_max_end)).cum_sum())
        .group_by("contig", "strand", "copy")
        .agg(
            start.min(),
            pl.col("end_pos").max(),
            span_start=pl.col("intron_starts").list.min().min() - _GENE_MARGIN,
            span_end=pl.col("intron_ends").list.max().max() + _GENE_MARGIN,
        )
        .drop_nulls()
    )


def _collect_offsets(offset: pl.Expr, *frames: pl.DataFrame) -> OffsetArray:
    """Return the sorted distinct values of `offset` over all `frames`."""
    return np.unique(pl.concat(frame.select(offset) for frame in frames).to_numpy())


def _to_intervals(genes: pl.DataFrame, start: pl.Expr, end: pl.Expr) -> Intervals:
    """Convert positions to merged offsets, clipped to the contig or wrapped at its origin."""
    length, offset = pl.col("length"), pl.col("offset")
    pieces = [genes.with_columns(wrap_shift=pl.lit(0, pl.Int64))]
    pieces.append(genes.filter("circular", end > length).with_columns(wrap_shift=length))
    bounds = pl.concat(pieces).select(
        start=(start - pl.col("wrap_shift")).clip(1, length) + offset - 1,
        end=(end - pl.col("wrap_shift")).clip(1, length) + offset - 1,
    )
    return Intervals.from_overlapping(bounds["start"].to_numpy(), bounds["end"].to_numpy())
