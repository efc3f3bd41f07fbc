"""Reading spans of a genome with flanking margins, in one pass and in bounded memory.

A span is a half-open range of genome offsets within one contig.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from annot.genome.intervals import Intervals, OffsetArray
from annot.genome.sequence import BaseArray, Genome

BASES_PER_PADDED_CHUNK = 1 << 18


@dataclass(frozen=True)
class PaddedChunk:
    """The concatenated bases of several spans, each with a margin on both sides.

    Attributes:
        bases: The spans and their margins. A margin is N where it extends beyond its contig.
        span_starts: The genome offset of each span's first base.
        span_ends: The genome offset after each span's last base.
        span_start_indices: The index in `bases` of each span's first base.
    """

    bases: BaseArray
    span_starts: OffsetArray
    span_ends: OffsetArray
    span_start_indices: OffsetArray

    def to_genome_offsets(self, indices: OffsetArray) -> tuple[OffsetArray, np.ndarray]:
        """Convert `indices` in `bases` to genome offsets.

        Returns:
            The offsets, and whether each lies in a span. The offset of an index in a margin is not
            meaningful.
        """
        spans = np.maximum(np.searchsorted(self.span_start_indices, indices, side="right") - 1, 0)
        offsets = indices - self.span_start_indices[spans] + self.span_starts[spans]
        return offsets, (self.span_starts[spans] <= offsets) & (offsets < self.span_ends[spans])

    def to_index_ranges(self, starts: OffsetArray, ends: OffsetArray, margin: int) -> OffsetArray:
        """Convert ranges of genome offsets to ranges of indices in `bases`.

        Args:
            starts: The first offset of each range. None may precede the chunk's first span.
            ends: The offset after each range.
            margin: The number of bases after its span at which a range is clipped.

        Returns:
            An array of shape (ranges, 2), without the ranges that start outside the spans.
        """
        spans = np.searchsorted(self.span_starts, starts, side="right") - 1
        bounds = np.stack([starts, np.minimum(ends, self.span_ends[spans] + margin)], axis=1)
        index_ranges = bounds + (self.span_start_indices - self.span_starts)[spans, None]
        return index_ranges[starts < self.span_ends[spans]]


def split_into_spans(
    genome: Genome, regions: Intervals, max_length: int = BASES_PER_PADDED_CHUNK
) -> tuple[OffsetArray, OffsetArray]:
    """Split `regions` at the ends of the contigs of `genome`, and every `max_length` bases in each.

    Returns:
        The start offsets and the exclusive end offsets of the spans.
    """
    contigs = genome.contigs
    grid = contigs.select(pl.int_ranges("offset", pl.col("offset") + pl.col("length"), max_length))
    breakpoints = np.unique(
        np.concatenate([grid.to_series().explode(), regions.starts, regions.ends + 1])
    )
    is_in_region = regions.contains(breakpoints[:-1])
    return breakpoints[:-1][is_in_region], breakpoints[1:][is_in_region]


def iter_padded_spans(
    genome: Genome, starts: OffsetArray, ends: OffsetArray, margin: int
) -> Iterator[BaseArray]:
    """Yield the bases of each span with its margins, which are N beyond the span's contig.

    Args:
        genome: The sequence.
        starts: The first offset of each span, in ascending order.
        ends: The offset after each span.
        margin: The number of bases to add on each side.
    """
    contig_starts, contig_lengths = (
        genome.contigs[name].to_numpy() for name in ("offset", "length")
    )
    contig_indices = genome.get_contig_indices(starts)
    blocks, buffer, buffer_offset = genome.iter_base_blocks(), np.empty(0, np.uint8), 0
    for start, end, contig_index in zip(
        starts.tolist(), ends.tolist(), contig_indices.tolist(), strict=True
    ):
        read_start = max(start - margin, contig_starts[contig_index])
        read_end = min(end + margin, contig_starts[contig_index] + contig_lengths[contig_index])
        while buffer_offset + len(buffer) < read_end:
            discard_count = min(read_start - buffer_offset, len(buffer))
            buffer = np.concatenate([buffer[discard_count:], next(blocks)])
            buffer_offset = buffer_offset + discard_count
        bases = np.full(end - start + 2 * margin, ord("N"), np.uint8)
        available_bases = buffer[read_start - buffer_offset : read_end - buffer_offset]
        bases[read_start - start + margin : read_end - start + margin] = available_bases
        yield bases


def iter_padded_chunks(
    genome: Genome, starts: OffsetArray, ends: OffsetArray, margin: int
) -> Iterator[PaddedChunk]:
    """Yield the spans with their margins, in chunks of about `BASES_PER_PADDED_CHUNK` bases.

    Args:
        genome: The sequence.
        starts: The first offset of each span, in ascending order.
        ends: The offset after each span.
        margin: The number of bases to add on each side of a span.
    """
    sizes = ends - starts + 2 * margin
    chunk_indices = (sizes.cumsum() - sizes) // BASES_PER_PADDED_CHUNK
    padded_spans = iter_padded_spans(genome, starts, ends, margin)
    for spans in np.split(np.arange(len(starts)), np.flatnonzero(np.diff(chunk_indices)) + 1):
        if len(spans):
            bases = np.concatenate([next(padded_spans) for _ in spans])
            yield PaddedChunk(
                bases, starts[spans], ends[spans], sizes[spans].cumsum() - sizes[spans] + margin
            )
