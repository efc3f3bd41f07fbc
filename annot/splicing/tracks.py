"""Per-strand primitives of the splice model: candidate sites, content tracks and ORF lengths.

A site is identified by its boundary: the index of the first base after the exon (for a donor) or
after the intron (for an acceptor). A track is a per-base score, stored as a prefix sum. Scores are
fixed-point integers, so no result depends on where a chunk begins.

The kernels index with `np.uint64` because numba then omits the check for negative indices.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annot.classifiers.kmer_tables import HexamerCodes
from annot.numeric.arrays import Int32Array, Int64Array, UInt16Array
from annot.numeric.jit import jit_inline, jit_kernel

# Indices into `SPLICE_SITE_KINDS`.
DONOR, ACCEPTOR = range(2)

# Fixed-point log odds are multiplied by this factor.
LOG_ODDS_SCALE = 256
# No local feature reads a base further than this from its site.
LOCAL_RADIUS = 420
# ORF lengths are capped at this number of bases.
MAX_ORF_LENGTH = 400
# Tracks 0 to 2 are the coding potential in each reading frame.
INTRON_TRACK, EXON_TRACK, GC_TRACK, TRACK_COUNT = 3, 4, 5, 6
# The window of trimers that the prefilter scores. Its start is by kind, relative to the boundary.
FILTER_WINDOW_STARTS, FILTER_WIDTH = (-5, -28), 32
# The 64 trimers, and one code for a hexamer with an ambiguous base.
FILTER_CODE_COUNT = 65

# TAA, TAG and TGA, at two bits per base.
STOP_CODON_CODES = (48, 50, 56)


class StrandTracks(NamedTuple):
    """Arrays over one strand from which any window's score is read in constant time.

    Attributes:
        hexamers: The code of the hexamer that ends at each base.
        prefix_sums: Shape (bases + 1, `TRACK_COUNT`): each track's sum over the preceding bases.
            The sums may overflow, but their differences are still exact.
        orf_lengths_downstream: For the codon that starts at each base, the distance to the next
            in-frame stop codon.
        orf_lengths_upstream: The distance from the previous in-frame stop codon.
    """

    hexamers: HexamerCodes
    prefix_sums: Int32Array
    orf_lengths_downstream: UInt16Array
    orf_lengths_upstream: UInt16Array

    @classmethod
    def from_hexamers(cls, hexamers: HexamerCodes, content_table: Int32Array) -> "StrandTracks":
        """Compute the tracks of a strand.

        Args:
            hexamers: The code of the hexamer that ends at each base.
            content_table: Scores indexed [hexamer, track], except that columns 0 to 2 are by
                codon position rather than by reading frame.
        """
        strand = cls(
            hexamers,
            np.empty((len(hexamers) + 1, TRACK_COUNT), np.int32),
            *np.empty((2, len(hexamers)), np.uint16),
        )
        _fill_tracks(strand, content_table)
        return strand


@jit_kernel
def _fill_tracks(strand: StrandTracks, content_table: Int32Array) -> None:
    """Fill the prefix sums and the ORF lengths of `strand` from its hexamers."""
    hexamers, sums, downstream, upstream = strand
    length, index_mod_3 = len(hexamers), 0
    sums[0] = 0
    for index in range(np.uint64(length)):
        hexamer, next_index = hexamers[index], index + np.uint64(1)
        for frame in range(3):
            codon_position = np.uint64(index_mod_3 - frame + 3 * (index_mod_3 < frame))
            sums[next_index, frame] = sums[index, frame] + content_table[hexamer, codon_position]
        for track in range(3, TRACK_COUNT):
            sums[next_index, track] = sums[index, track] + content_table[hexamer, track]
        index_mod_3 = (index_mod_3 + 1) * (index_mod_3 < 2)
    upstream[:3] = upstream[-3:] = downstream[-3:] = 0
    for index in range(np.uint64(3), np.uint64(length - 3)):
        orf_length = min(upstream[index - np.uint64(3)] + 3, MAX_ORF_LENGTH)
        upstream[index] = orf_length * (not _is_stop_codon(hexamers[index + np.uint64(2)]))
    for step in range(length - 3):
        codon_start = np.uint64(length - 4 - step)
        orf_length = min(downstream[codon_start + np.uint64(3)] + 3, MAX_ORF_LENGTH)
        downstream[codon_start] = orf_length * (
            not _is_stop_codon(hexamers[codon_start + np.uint64(2)])
        )


@jit_inline
def _is_stop_codon(hexamer: int) -> bool:
    """Return whether the last three bases of `hexamer` are a stop codon."""
    codon = hexamer & 63
    return (
        (codon == STOP_CODON_CODES[0])
        | (codon == STOP_CODON_CODES[1])
        | (codon == STOP_CODON_CODES[2])
    )


@jit_inline
def sum_track(strand: StrandTracks, track: int, index_a: int, index_b: int) -> np.float32:
    """Return the sum of a track over a half-open range of bases, as floating-point log odds.

    Args:
        strand: The tracks.
        track: The column of `strand.prefix_sums`.
        index_a: One end of the range.
        index_b: The other end. The larger of the two is excluded.
    """
    start, end, column = (
        np.uint64(min(index_a, index_b)),
        np.uint64(max(index_a, index_b)),
        np.uint64(track),
    )
    return np.float32(
        np.int32(strand.prefix_sums[end, column] - strand.prefix_sums[start, column])
    ) / np.float32(LOG_ODDS_SCALE)


@jit_inline
def get_orf_length(strand: StrandTracks, boundary: int, phase: int, direction: int) -> int:
    """Return the number of bases from a boundary to the nearest in-frame stop codon.

    Args:
        strand: The tracks.
        boundary: The index of the first base after the splice junction.
        phase: How many bases of the codon at the junction lie before it: 0, 1 or 2.
        direction: -1 for upstream, or 1 for downstream.
    """
    if direction < 0:
        return min(
            strand.orf_lengths_upstream[np.uint64(boundary - phase - 3)] + phase, MAX_ORF_LENGTH
        )
    remainder = (3 - phase) % 3
    return min(
        strand.orf_lengths_downstream[np.uint64(boundary + remainder)] + remainder, MAX_ORF_LENGTH
    )


def find_candidate_boundaries(base_codes: NDArray[np.uint8], kind: int) -> Int64Array:
    """Return the boundary of each GT and GC, or of each AG, at least `LOCAL_RADIUS` from the ends.

    Args:
        base_codes: One strand, with A, C, G and T as 0 to 3.
        kind: `DONOR` or `ACCEPTOR`.
    """
    first = base_codes[LOCAL_RADIUS : -LOCAL_RADIUS - 1]
    second = base_codes[LOCAL_RADIUS + 1 : -LOCAL_RADIUS]
    if kind == DONOR:
        return np.flatnonzero((first == 2) & (second & 1 == 1)) + LOCAL_RADIUS
    return np.flatnonzero((first == 0) & (second == 2)) + LOCAL_RADIUS + 2


@jit_kernel
def compute_filter_scores(
    hexamers: HexamerCodes, window_starts: Int64Array, table: Int32Array
) -> Int32Array:
    """Return each window's fixed-point score under a position-specific trimer table.

    Args:
        hexamers: The code of the hexamer that ends at each base.
        window_starts: The index at which each window's first trimer ends.
        table: Shape (`FILTER_WIDTH`, `FILTER_CODE_COUNT`).
    """
    scores = np.empty(len(window_starts), np.int32)
    for site in range(len(window_starts)):
        total = 0
        for position in range(np.uint64(FILTER_WIDTH)):
            hexamer = hexamers[np.uint64(window_starts[site]) + position]
            # The last trimer, or 64 for `AMBIGUOUS_HEXAMER`, without a branch.
            total += table[position, (hexamer & 63) | (hexamer >> 6 & 64)]
        scores[site] = total
    return scores
