"""Network inputs that depend only on the sequence around a site: k-mers, content and ORFs."""

import numpy as np

from annot.classifiers.kmer_tables import AMBIGUOUS_HEXAMER, HexamerCodes
from annot.numeric.arrays import Float32Array, Int32Array, Int64Array, UInt16Array
from annot.numeric.jit import jit_inline, jit_kernel
from annot.splicing.tracks import (
    DONOR,
    INTRON_TRACK,
    TRACK_COUNT,
    StrandTracks,
    get_orf_length,
    sum_track,
)

FEATURE_COUNT = 56

# The edges of the windows over which the tracks are summed, as distances from the boundary.
_WINDOW_EDGES = np.array([0, 15, 40, 80, 160, 400])
# The lengths over which the coding potential is maximised.
_CODING_LENGTHS = np.array([12, 24, 40, 60, 90, 130, 180, 260, 400])
# Coding log odds are overconfident by about this factor.
_PHASE_TEMPERATURE = 2.0


def _build_token_layout(kind: int) -> Int32Array:
    """Return the k-mers that the first network embeds, as an array of shape (3, tokens).

    The rows are the position of the k-mer's last base relative to the boundary, the bit mask that
    extracts the k-mer from a hexamer, and the first row of its block in the embedding table.
    """
    intron_direction = 1 if kind == DONOR else -1
    positional_blocks = [([position], 2) for position in range(-24, 25)]
    positional_blocks += [([position], 3) for position in range(-6, 9)]
    positional_blocks += [([intron_direction * position], 2) for position in range(25, 41)]
    # Branch points and enhancers have no fixed position, so each (start, end, k) shares a block.
    windows = [(8, 18, 4), (18, 32, 5), (32, 60, 4), (-24, -3, 4), (-50, -24, 3)]
    pooled_blocks = [
        ([intron_direction * position + 2 for position in range(start, end)], k)
        for start, end, k in windows
    ]
    layout, first_row = [], 1
    for positions, k in positional_blocks + pooled_blocks:
        layout += [(position, 4**k - 1, first_row) for position in positions]
        first_row += 4**k
    return np.array(layout, np.int32).T.copy()


TOKEN_LAYOUTS = [_build_token_layout(kind) for kind in range(2)]
# The number of rows of the embedding table: the last block's first row, plus its size.
VOCABULARY_SIZE = int(TOKEN_LAYOUTS[0][1:, -1].sum()) + 1


@jit_kernel
def compute_token_ids(
    hexamers: HexamerCodes, boundaries: Int64Array, layout: Int32Array
) -> UInt16Array:
    """Return the embedding rows of the k-mers around each site.

    Args:
        hexamers: The code of the hexamer that ends at each base of the strand.
        boundaries: The sites.
        layout: The entry of `TOKEN_LAYOUTS` for the sites' kind.

    Returns:
        Shape (sites, tokens). The id is 0 where the hexamer has an ambiguous base.
    """
    token_ids = np.empty((len(boundaries), layout.shape[1]), np.uint16)
    for site in range(len(boundaries)):
        for token in range(np.uint64(layout.shape[1])):
            hexamer = hexamers[np.uint64(boundaries[site] + layout[0, token])]
            token_ids[site, token] = ((hexamer & layout[1, token]) + layout[2, token]) * (
                hexamer != AMBIGUOUS_HEXAMER
            )
    return token_ids


@jit_kernel
def fill_local_features(
    strand: StrandTracks,
    boundaries: Int64Array,
    kind: int,
    features: Float32Array,
    phase_probabilities: Float32Array,
) -> None:
    """Compute each site's real-valued local features, in place.

    Column 0 is left for the site's current log odds, and columns 1 to 3 hold the phase
    probabilities. The exon side and then the intron side each have 26 columns: six for the coding
    scores and ORF lengths in the exon's best phase and in the other two, and four track sums for
    each of five windows.

    Args:
        strand: The tracks of the sites' strand.
        boundaries: The sites.
        kind: `DONOR` or `ACCEPTOR`.
        features: Output of shape (sites, `FEATURE_COUNT`).
        phase_probabilities: Output of shape (sites, 3): the probability that the exon codes in
            each phase. The remainder is the probability that it is non-coding.
    """
    exon_direction = -1 if kind == DONOR else 1
    # Both are indexed [side, phase]; side 0 is the exon.
    coding_scores, orf_lengths = np.empty((2, 3), np.float32), np.empty((2, 3), np.int64)
    for site in range(len(boundaries)):
        boundary, row = boundaries[site], features[site]
        for side in range(2):
            direction = exon_direction * (1 - 2 * side)
            for phase in range(3):
                orf_lengths[side, phase] = get_orf_length(strand, boundary, phase, direction)
                coding_scores[side, phase] = _compute_max_coding_score(
                    strand, boundary, phase, direction, orf_lengths[side, phase]
                )
        best_phase = 0
        for phase in range(3):
            best_phase = (
                phase if coding_scores[0, phase] > coding_scores[0, best_phase] else best_phase
            )
        # A softmax over the three phases and the non-coding state, whose score is 0.
        total = np.exp(-coding_scores[0, best_phase] / _PHASE_TEMPERATURE)
        for phase in range(3):
            phase_probabilities[site, phase] = np.exp(
                (coding_scores[0, phase] - coding_scores[0, best_phase]) / _PHASE_TEMPERATURE
            )
            total += phase_probabilities[site, phase]
        for phase in range(3):
            phase_probabilities[site, phase] /= total
            row[1 + phase] = phase_probabilities[site, phase]
        column = 4
        for side in range(2):
            direction, phase_b, phase_c = (
                exon_direction * (1 - 2 * side),
                (best_phase + 1) % 3,
                (best_phase + 2) % 3,
            )
            row[column] = _compress_log_odds(coding_scores[side, best_phase])
            row[column + 1] = _compress_log_odds(
                max(coding_scores[side, phase_b], coding_scores[side, phase_c])
            )
            row[column + 2] = np.sqrt(np.float32(orf_lengths[side, best_phase]))
            row[column + 3] = np.sqrt(
                np.float32(max(orf_lengths[side, phase_b], orf_lengths[side, phase_c]))
            )
            row[column + 4] = min(orf_lengths[side, best_phase], 30)
            row[column + 5] = np.sqrt(
                np.float32(min(orf_lengths[side, phase_b], orf_lengths[side, phase_c]))
            )
            column += 6
            for window in range(len(_WINDOW_EDGES) - 1):
                near_edge, far_edge = (
                    boundary + direction * _WINDOW_EDGES[window],
                    boundary + direction * _WINDOW_EDGES[window + 1],
                )
                row[column] = _compress_log_odds(
                    sum_track(strand, (boundary - best_phase) % 3, near_edge, far_edge)
                )
                for track in range(INTRON_TRACK, TRACK_COUNT):
                    row[column + track - 2] = sum_track(strand, track, near_edge, far_edge)
                column += 4


@jit_inline
def _compute_max_coding_score(
    strand: StrandTracks, boundary: int, phase: int, direction: int, orf_length: int
) -> np.float32:
    """Return the highest coding log odds of a range that starts at `boundary` within its ORF."""
    frame, max_score = (boundary - phase) % 3, np.float32(-8)
    for length in _CODING_LENGTHS:
        max_score = max(
            max_score,
            sum_track(strand, frame, boundary, boundary + direction * min(length, orf_length)),
        )
    return max_score


@jit_inline
def _compress_log_odds(log_odds: np.float32) -> np.float32:
    """Apply a transform that is linear near 0 and a signed square root far from it."""
    return log_odds / np.sqrt(np.float32(4) + abs(log_odds))
