"""Kernels that count k-mers in many windows and score windows from k-mer tables.

Counts and tables have a leading fold axis, so that each window can be scored by a table that was
estimated without it.
"""

import numpy as np
from numpy.typing import NDArray

from annot.numeric.arrays import Float64Array, Int64Array
from annot.numeric.jit import jit_kernel

# For each position of a sequence, the code of the hexamer that ends there.
HexamerCodes = NDArray[np.uint16]

HEXAMER_COUNT = 4**6
# The code of a hexamer that contains an ambiguous base.
AMBIGUOUS_HEXAMER = HEXAMER_COUNT


@jit_kernel
def encode_hexamers(base_codes: NDArray[np.uint8], mark_ambiguous: bool) -> HexamerCodes:
    """Return the code of the hexamer that ends at each base.

    The lowest 2k bits of a code are the code of the k-mer that ends at the same base.

    Args:
        base_codes: 0 to 3 for A, C, G and T, and 4 for an ambiguous base.
        mark_ambiguous: Whether hexamers that contain an ambiguous base, or start before the
            sequence, get the code AMBIGUOUS_HEXAMER. Otherwise such bases count as A.
    """
    hexamers, hexamer, unambiguous_length = np.empty(len(base_codes), np.uint16), 0, 0
    for position in range(len(base_codes)):
        hexamer = (4 * hexamer + (base_codes[position] & 3)) & (HEXAMER_COUNT - 1)
        unambiguous_length = (unambiguous_length + 1) * (base_codes[position] < 4)
        is_marked = mark_ambiguous and unambiguous_length < 6
        hexamers[position] = AMBIGUOUS_HEXAMER if is_marked else hexamer
    return hexamers


@jit_kernel
def count_kmers_by_position(
    kmers: NDArray,
    starts: Int64Array,
    stride: int,
    weights: Float64Array,
    folds: Int64Array,
    counts: Float64Array,
) -> None:
    """Add each window's weight to the count of the k-mer at each of its positions.

    Args:
        kmers: The k-mer code at each position of the sequence.
        starts: The first position of each window.
        stride: The distance between the counted positions of a window.
        weights: The weight of each window.
        folds: The fold of each window.
        counts: The output, of shape (fold_count, position_count, code_count). `code_count` must be
            a power of two. Codes are reduced modulo it, which keeps the last bases of each k-mer.
    """
    code_mask = np.uint64(counts.shape[2] - 1)
    for window in range(len(starts)):
        table, weight = counts[folds[window]], weights[window]
        for offset in range(np.uint64(len(table))):
            kmer = kmers[np.uint64(starts[window]) + np.uint64(stride) * offset]
            table[offset, kmer & code_mask] += weight


@jit_kernel
def sum_scores_by_position(
    kmers: NDArray, starts: Int64Array, stride: int, folds: Int64Array, tables: Float64Array
) -> Float64Array:
    """Return, for each window, the sum of the position-specific scores of its k-mers.

    Args:
        kmers: The k-mer code at each position of the sequence.
        starts: The first position of each window.
        stride: The distance between the scored positions of a window.
        folds: For each window, the index of its table.
        tables: The scores, laid out as the counts of `count_kmers_by_position`.
    """
    scores, code_mask = np.empty(len(starts)), np.uint64(tables.shape[2] - 1)
    for window in range(len(starts)):
        table, total = tables[folds[window]], 0.0
        for offset in range(np.uint64(len(table))):
            kmer = kmers[np.uint64(starts[window]) + np.uint64(stride) * offset]
            total += table[offset, kmer & code_mask]
        scores[window] = total
    return scores


@jit_kernel
def count_kmers_by_frame(
    hexamers: HexamerCodes,
    starts: Int64Array,
    ends: Int64Array,
    folds: Int64Array,
    counts: Float64Array,
) -> None:
    """Count the hexamers of coding intervals by the codon position at which they end.

    Args:
        hexamers: The hexamer code at each position of the sequence.
        starts: The first position of each interval. An interval consists of whole codons.
        ends: The exclusive end of each interval.
        folds: The fold of each interval.
        counts: The array to add to, of shape (fold_count, 3, code_count).
    """
    for interval in range(len(starts)):
        table = counts[folds[interval]]
        for codon_start in range(starts[interval], ends[interval], 3):
            for frame in range(3):
                table[frame, hexamers[np.uint64(codon_start + frame)]] += 1


@jit_kernel
def sum_scores_by_frame(
    hexamers: HexamerCodes,
    starts: Int64Array,
    ends: Int64Array,
    folds: Int64Array,
    tables: Float64Array,
) -> Float64Array:
    """Return, for each coding interval, the sum of the frame-specific scores of its hexamers.

    Args:
        hexamers: The hexamer code at each position of the sequence.
        starts: The first position of each interval. An interval consists of whole codons.
        ends: The exclusive end of each interval.
        folds: For each interval, the index of its table.
        tables: The scores, laid out as the counts of `count_kmers_by_frame`.
    """
    scores = np.zeros(len(starts))
    for interval in range(len(starts)):
        table, total = tables[folds[interval]], 0.0
        for codon_start in range(starts[interval], ends[interval], 3):
            for frame in range(3):
                total += table[frame, hexamers[np.uint64(codon_start + frame)]]
        scores[interval] = total
    return scores
