"""Scoring every candidate splice site in regions of a genome, one chunk at a time."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from annot.genome.chunks import PaddedChunk, iter_padded_chunks, split_into_spans
from annot.genome.intervals import Intervals, OffsetArray, isin_sorted
from annot.genome.sequence import Genome
from annot.parallel import Executor, ProgressCallback
from annot.sequences.site_sampling import SPLICE_SITE_KINDS
from annot.splicing.annotated_sites import AnnotatedSites
from annot.splicing.model import CONTEXT_RADIUS, SpliceModel, score_sequence
from annot.splicing.tracks import DONOR

_DINUCLEOTIDES = ["GT", "GC", "AG"]


def scan_regions(
    model: SpliceModel,
    genome: Genome,
    annotated_sites: AnnotatedSites,
    regions: Intervals,
    min_probability: float,
    executor: Executor,
    progress: ProgressCallback,
) -> Iterator[pl.DataFrame]:
    """Score the candidate sites on both strands.

    Args:
        model: The trained model.
        genome: The sequence.
        annotated_sites: The sites that are reported whatever their probability.
        regions: The offsets to scan.
        min_probability: The lowest probability of a reported unannotated site.
        executor: Scores the chunks.
        progress: Called with the numbers of scanned and of total bases.

    Yields:
        One frame per chunk, in ascending order of `offset`. `kind` and `dinucleotide` are integer
        codes, which `to_site_scores` decodes.
    """
    span_starts, span_ends = split_into_spans(genome, regions)
    scanned_count, total_count = 0, int((span_ends - span_starts).sum())
    chunks = iter_padded_chunks(genome, span_starts, span_ends, CONTEXT_RADIUS)
    shared = model, annotated_sites.site_offsets, min_probability
    for sites, base_count in executor.map(_scan_chunk, shared, chunks):
        scanned_count += base_count
        progress(scanned_count, total_count)
        yield sites


def _scan_chunk(
    shared: tuple[SpliceModel, list[list[OffsetArray]], float], chunk: PaddedChunk
) -> tuple[pl.DataFrame, int]:
    """Return the reported sites of `chunk`, and its number of bases excluding the padding."""
    (model, annotated_offsets, min_probability), frames = shared, []
    for sites, positions, probabilities in score_sequence(model, chunk.bases):
        offsets, is_inside = chunk.to_genome_offsets(positions)
        is_annotated = isin_sorted(offsets, annotated_offsets[sites.is_reverse][sites.kind])
        rows = np.flatnonzero(is_inside & (is_annotated | (probabilities >= min_probability)))
        second_bases = chunk.bases[positions[rows] + (-1 if sites.is_reverse else 1)]
        is_gc = second_bases == ord("G" if sites.is_reverse else "C")
        columns = {
            "offset": offsets[rows],
            "is_reverse": np.full(len(rows), sites.is_reverse),
            "kind": np.full(len(rows), sites.kind, np.uint8),
            "probability": probabilities[rows],
            "annotated": is_annotated[rows],
            "dinucleotide": np.where(sites.kind == DONOR, is_gc, 2).astype(np.uint8),
        }
        frames.append(pl.DataFrame(columns))
    base_count = int((chunk.span_ends - chunk.span_starts).sum())
    return pl.concat(frames).sort("offset", maintain_order=True), base_count


def to_site_scores(sites: pl.DataFrame, genome: Genome) -> pl.DataFrame:
    """Decode the `sites` from `scan_regions`, and add their contig and position in `genome`."""

    def decode(names: list[str] | pl.Series, codes: pl.Series | np.ndarray) -> pl.Series:
        return pl.Series(names, dtype=pl.Enum(names)).gather(codes)

    contig_indices = genome.get_contig_indices(sites["offset"].to_numpy())
    used_contigs, contig_codes = np.unique(contig_indices, return_inverse=True)
    return sites.with_columns(
        contig=decode(genome.contigs["contig"][used_contigs], contig_codes),
        position=sites["offset"] - genome.contigs["offset"][used_contigs][contig_codes] + 1,
        strand=decode(["+", "-"], sites["is_reverse"].cast(pl.UInt8)),
        kind=decode(list(SPLICE_SITE_KINDS), sites["kind"]),
        dinucleotide=decode(_DINUCLEOTIDES, sites["dinucleotide"]),
    )
