"""The model's tables that are estimated from counts: hexamer content, prefilter and lengths."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from annot.classifiers.kmer_tables import HEXAMER_COUNT, HexamerCodes
from annot.classifiers.markov import estimate_fifth_order_chain, estimate_transition_probabilities
from annot.numeric.arrays import Float32Array, Float64Array, Int32Array, Int64Array
from annot.splicing import context_features, tracks
from annot.splicing.tracks import (
    FILTER_CODE_COUNT,
    FILTER_WIDTH,
    FILTER_WINDOW_STARTS,
    LOG_ODDS_SCALE,
)

# The rows of `KmerCounts.content` after the three codon positions.
_INTRON_ROW, _EXON_ROW, _BACKGROUND_ROW = 3, 4, 5
# An intron's terminal bases belong to its splice signals, and are not counted as content.
_INTRON_END_LENGTH = 10
# Only the start of a long intron is counted, so that it does not dominate the counts.
_MAX_COUNTED_INTRON_LENGTH = 500
# The reading frame of a shorter exon cannot be inferred from its stop codons.
_MIN_CODING_EXON_LENGTH = 60
_DECOY_STRIDE = 8
_ENDS_IN_STOP_CODON = np.isin(np.arange(HEXAMER_COUNT + 1) % 64, tracks.STOP_CODON_CODES)


class KmerCounts(NamedTuple):
    """The sufficient statistics of the content table and of the prefilter.

    Attributes:
        content: Shape (6, hexamers + 1). The rows are the three codon positions of coding exons,
            introns, all exons, and the genomic background.
        site_windows: Trimer counts, indexed [kind, is_true, position, trimer].
    """

    content: Float64Array
    site_windows: Float64Array


def count_strand_kmers(
    hexamers: HexamerCodes,
    exons: Int64Array,
    introns: Int64Array,
    sites_by_kind: list[tuple[Int64Array, NDArray[np.bool_]]],
    background_indices: Int64Array,
) -> KmerCounts:
    """Count the k-mers of one strand of a chunk.

    Args:
        hexamers: The code of the hexamer that ends at each base.
        exons: Shape (exons, 2): half-open ranges of indices into `hexamers`.
        introns: The same for introns.
        sites_by_kind: The candidates' boundaries, and whether each is a true site.
        background_indices: The indices at which the genomic background is sampled.
    """
    content = np.zeros((6, HEXAMER_COUNT + 1))
    site_windows = np.zeros((2, 2, FILTER_WIDTH, FILTER_CODE_COUNT))
    segments: list[list[HexamerCodes]] = [[hexamers[:0]] for _ in content]
    for start, end in exons.tolist():
        segments[_EXON_ROW].append(hexamers[start + 5 : end])
        # If exactly one frame has no stop codon, it is assumed to be the coding frame.
        open_frames = [
            frame
            for frame in range(3)
            if not _ENDS_IN_STOP_CODON[hexamers[start + frame + 2 : end : 3]].any()
        ]
        if len(open_frames) == 1 and end - start >= _MIN_CODING_EXON_LENGTH:
            for codon_position in range(3):
                first_index = start + open_frames[0] + 6 + codon_position
                segments[codon_position].append(hexamers[first_index:end:3])
    for start, end in introns.tolist():
        counted_end = min(end - _INTRON_END_LENGTH, start + _MAX_COUNTED_INTRON_LENGTH)
        segments[_INTRON_ROW].append(hexamers[start + _INTRON_END_LENGTH : counted_end])
    segments[_BACKGROUND_ROW].append(hexamers[background_indices])
    for row, row_segments in zip(content, segments, strict=True):
        row[:] = np.bincount(np.concatenate(row_segments), minlength=len(row))
    positions = np.arange(FILTER_WIDTH)
    for kind, (boundaries, is_true) in enumerate(sites_by_kind):
        decoys, true_sites = boundaries[~is_true][::_DECOY_STRIDE], boundaries[is_true]
        for label, sites in enumerate([decoys, true_sites]):
            windows = hexamers[sites[:, None] + FILTER_WINDOW_STARTS[kind] + positions]
            cells = (windows & 63 | windows >> 6 & 64) + FILTER_CODE_COUNT * positions
            site_windows[kind, label].flat = np.bincount(
                cells.ravel(), minlength=FILTER_CODE_COUNT * FILTER_WIDTH
            )
    return KmerCounts(content, site_windows)


def estimate_content_table(counts: Float64Array) -> Int32Array:
    """Return each hexamer's fixed-point score in each track, from the `counts` of content.

    The coding columns are log odds of fifth-order Markov chains against the mean of the intron
    and background chains. The intron and exon columns are against the background. The last column
    is 0.5 for G and C, and -0.5 for A and T. An ambiguous hexamer scores 0.
    """
    log_chains = np.log(estimate_fifth_order_chain(counts[:, :HEXAMER_COUNT], 50))
    intron, exon, background = log_chains[[_INTRON_ROW, _EXON_ROW, _BACKGROUND_ROW]]
    table = np.zeros((HEXAMER_COUNT + 1, tracks.TRACK_COUNT))
    table[:-1, :3] = (log_chains[:3] - (intron + background) / 2).T
    table[:-1, tracks.INTRON_TRACK] = intron - background
    table[:-1, tracks.EXON_TRACK] = exon - background
    table[:-1, tracks.GC_TRACK] = np.isin(np.arange(HEXAMER_COUNT) % 4, (1, 2)) - 0.5
    return np.rint(LOG_ODDS_SCALE * table).astype(np.int32)


def estimate_filter_tables(counts: Float64Array) -> Int32Array:
    """Return the prefilter's fixed-point scores, from the `counts` of site windows.

    They are the log odds of position-specific second-order Markov chains of true against false
    sites. Each chain is smoothed towards the base frequencies at its position.
    """
    trimer_counts = counts[..., :64]
    base_frequencies = estimate_transition_probabilities(
        trimer_counts.reshape(*trimer_counts.shape[:-1], 16, 4).sum(axis=-2), 0.25, 0.1
    )
    log_chains = np.log(
        estimate_transition_probabilities(trimer_counts, np.tile(base_frequencies, 16), 20)
    )
    # The padding gives the ambiguous code a score of 0.
    log_odds = np.pad(log_chains[:, 1] - log_chains[:, 0], [(0, 0), (0, 0), (0, 1)])
    return np.rint(LOG_ODDS_SCALE * log_odds).astype(np.int32)


def estimate_length_densities(exons: pl.DataFrame, introns: pl.DataFrame) -> Float32Array:
    """Return kernel density estimates of the lengths of `exons` and of `introns`.

    Returns:
        Shape (2, `NEIGHBOR_RADIUS` + 1), in probability per 100 bases. The kernel is Gaussian in
        the logarithm of the length.
    """
    log_lengths = np.log(np.arange(context_features.NEIGHBOR_RADIUS + 1) + 0.5)
    kernel = np.exp(-np.square((log_lengths[:, None] - log_lengths) / 0.1) / 2)
    kernel /= kernel.sum(axis=0)
    frequencies = []
    for features in (exons, introns):
        lengths = (features["last_offset"] - features["first_offset"] + 1).to_numpy()
        # The last bin collects the longer features, and is dropped.
        counts = np.bincount(lengths.clip(0, len(log_lengths)), minlength=len(log_lengths) + 1)
        frequencies.append(counts[:-1] / max(len(lengths), 1))
    return (100 * np.stack(frequencies) @ kernel.T).astype(np.float32)
