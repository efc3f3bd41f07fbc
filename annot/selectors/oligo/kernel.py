"""Oligo kernels (Meinicke et al. 2004), as a Gram matrix and as matrix-free products.

With g(d) = exp(-d^2 / (4 sigma^2)), the kernel of two sequences is the sum of g(p - q) over the
positions p in one and q in the other that have the same k-mer. A weighted sum of kernels is
therefore a score table by position and k-mer: scatter the weights into it, smooth it along the
positions, and look up each sequence's k-mers.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from annot.numeric.arrays import Float32Array, Float64Array, Int64Array
from annot.numeric.jit import jit_kernel
from annot.numeric.simd import LANE_COUNT, add_f32, allocate_vectors, load, store

MAX_K = 7

# Shape (n_positions, n_sequences): the base-4 code of the k-mer that starts at each position, or
# 4^k if it has an ambiguous base. Sequences are the last axis so that loops over them vectorize.
KmerCodes = NDArray[np.uint16]

# Beyond this many widths, the Gaussian is below float32 precision.
_TRUNCATION_WIDTHS = 4


def compute_gaussian_kernel(width: float, position_count: int) -> Float64Array:
    """Return exp(-(d / `width`)^2) for d from 0, until it is negligible or `position_count` - 1."""
    max_distance = min(position_count - 1, _TRUNCATION_WIDTHS * width)
    return np.exp(-np.square(np.arange(int(max_distance) + 1) / width))


@dataclass(frozen=True)
class OligoKernel:
    """The normalized oligo kernel of one k-mer length, over a set of sequences.

    Attributes:
        k: The k-mer length.
        sigma: The positional uncertainty. Infinity gives the spectrum kernel.
        kmers: The sequences' k-mers.
        inverse_norms: One over each sequence's norm, or 0 if it has no unambiguous k-mer.
    """

    k: int
    sigma: float
    kmers: KmerCodes
    inverse_norms: Float64Array

    @classmethod
    def from_codes(cls, base_codes: NDArray[np.uint8], k: int, sigma: float) -> "OligoKernel":
        """Build the kernel for `k` and `sigma` from `base_codes`, indexed [position, sequence]."""
        kmers = encode_kmers(base_codes, k)
        gaussian = compute_gaussian_kernel(2 * sigma, len(kmers))
        squares = _compute_squared_norms(kmers, 4**k, gaussian)
        return cls(k, sigma, kmers, np.divide(1, np.sqrt(squares), out=squares, where=squares > 0))

    def take_sequences(self, indices: Int64Array) -> "OligoKernel":
        """Return the kernel over the sequences at `indices`, in that order."""
        return replace(
            self, kmers=self.kmers.take(indices, axis=1), inverse_norms=self.inverse_norms[indices]
        )

    def compute_gram_matrix(self) -> Float32Array:
        """Return the kernel of every pair of sequences."""
        sequence_count = len(self.inverse_norms)
        gram = np.empty((sequence_count, sequence_count), np.float32)
        table = allocate_vectors(4**self.k + 1, np.float32)
        sums = allocate_vectors(sequence_count, np.float32)
        table[:] = 0
        gaussian = compute_gaussian_kernel(2 * self.sigma, len(self.kmers)).astype(np.float32)
        _fill_gram_matrix(self.kmers, gaussian, self.inverse_norms, table, sums, gram)
        return gram

    def count_kmers(self, weights: Float64Array) -> Float64Array:
        """Count the k-mers by position, weighting each sequence by its weight over its norm.

        Args:
            weights: The weights of the first `len(weights)` sequences. The others are ignored.

        Returns:
            Shape (n_positions, 4^k + 1). The last column, for ambiguous k-mers, is 0.
        """
        counts = np.zeros((len(self.kmers), 4**self.k + 1))
        _scatter_weights(self.kmers, weights * self.inverse_norms[: len(weights)], counts)
        counts[:, -1] = 0
        return counts

    def build_score_table(self, weights: Float64Array, width_divisor: float = 1) -> Float64Array:
        """Return the result of `count_kmers`, smoothed along the positions.

        Args:
            weights: The dual weights of the first `len(weights)` sequences.
            width_divisor: Narrows the kernel's Gaussian by this factor.
        """
        counts = self.count_kmers(weights)
        if math.isinf(self.sigma):
            return np.tile(counts.sum(axis=0), (len(counts), 1))
        gaussian = compute_gaussian_kernel(2 * self.sigma / width_divisor, len(counts))
        return _smooth_positions(counts, gaussian)

    def score_sequences(self, table: Float64Array) -> Float64Array:
        """Return each sequence's score under a `table` from `build_score_table`."""
        return _sum_table_entries(self.kmers, table) * self.inverse_norms

    def compute_weight_functions(self, weights: Float64Array) -> Float64Array:
        """Return the primal weights, indexed [k-mer, position], for the dual `weights`.

        The kernel's Gaussian is the convolution of two of theirs, so it is sqrt(2) times as wide.
        """
        return self.build_score_table(weights, math.sqrt(2))[:, :-1].T


@jit_kernel
def encode_kmers(base_codes: NDArray[np.uint8], k: int) -> KmerCodes:
    """Return the codes of the k-mers of length `k` in `base_codes[position, sequence]`."""
    kmers = np.empty((len(base_codes) - k + 1, base_codes.shape[1]), np.uint16)
    # The bitwise OR of a k-mer's base codes exceeds 3 if any base is ambiguous.
    combined_bits = np.empty(base_codes.shape[1], np.uint8)
    for position in range(len(kmers)):
        row = kmers[position]
        row[:], combined_bits[:] = 0, 0
        for bases in base_codes[position : position + k]:
            for sequence in range(np.uint64(len(row))):
                row[sequence] = 4 * row[sequence] + (bases[sequence] & 3)
                combined_bits[sequence] |= bases[sequence]
        for sequence in range(np.uint64(len(row))):
            row[sequence] = 4**k if combined_bits[sequence] > 3 else row[sequence]
    return kmers


@jit_kernel
def _compute_squared_norms(
    kmers: KmerCodes, ambiguous_code: int, gaussian: Float64Array
) -> Float64Array:
    """Return each sequence's kernel with itself, by counting repeated k-mers at each distance."""
    squares, match_counts = np.zeros(kmers.shape[1]), np.empty(kmers.shape[1], np.uint16)
    for distance in range(len(gaussian)):
        match_counts[:] = 0
        for position in range(len(kmers) - distance):
            left, right = kmers[position], kmers[position + distance]
            for sequence in range(np.uint64(len(left))):
                match_counts[sequence] += (left[sequence] == right[sequence]) & (
                    left[sequence] != np.uint16(ambiguous_code)
                )
        squares += (2 if distance else 1) * gaussian[distance] * match_counts
    return squares


@jit_kernel
def _fill_gram_matrix(
    kmers: KmerCodes,
    gaussian: Float32Array,
    inverse_norms: Float64Array,
    table: Float32Array,
    sums: Float32Array,
    gram: Float32Array,
) -> None:
    """Fill `gram` in batches of LANE_COUNT columns, with one column's sequence per lane.

    For each position, `table[kmer, lane]` receives the batch's smoothed k-mers, each sequence adds
    one row of it to `sums[sequence, lane]`, and the entries are cleared. `table` must start at 0.
    """
    position_count, sequence_count = kmers.shape
    for start in range(0, sequence_count, LANE_COUNT):
        end = min(start + LANE_COUNT, sequence_count)
        sums[:end] = 0
        for position in range(position_count):
            window_start = max(position - len(gaussian) + 1, 0)
            window_end = min(position + len(gaussian), position_count)
            for neighbor in range(window_start, window_end):
                for lane in range(end - start):
                    table[kmers[neighbor, start + lane], lane] += gaussian[abs(neighbor - position)]
            table[-1] = 0
            for row in range(np.uint64(end)):
                store(sums, row, add_f32(load(sums, row), load(table, kmers[position, row])))
            for neighbor in range(window_start, window_end):
                for lane in range(end - start):
                    table[kmers[neighbor, start + lane], lane] = 0
        for row in range(end):
            for column in range(max(start, row), end):
                value = sums[row, column - start] * inverse_norms[row] * inverse_norms[column]
                gram[row, column] = gram[column, row] = value


@jit_kernel
def _scatter_weights(kmers: KmerCodes, weights: Float64Array, counts: Float64Array) -> None:
    """Add each sequence's weight to `counts[position, kmer]` for each of its k-mers."""
    for position in range(len(kmers)):
        position_kmers, position_counts = kmers[position], counts[position]
        for sequence in range(np.uint64(len(weights))):
            position_counts[position_kmers[sequence]] += weights[sequence]


@jit_kernel
def _smooth_positions(counts: Float64Array, gaussian: Float64Array) -> Float64Array:
    """Convolve `counts[position, kmer]` along the positions with the symmetric `gaussian`."""
    table, radius = np.zeros_like(counts), len(gaussian) - 1
    for position in range(len(counts)):
        for neighbor in range(max(position - radius, 0), min(position + radius + 1, len(counts))):
            target, source = table[position], counts[neighbor]
            weight = gaussian[abs(neighbor - position)]
            for kmer in range(np.uint64(len(target))):
                target[kmer] += weight * source[kmer]
    return table


@jit_kernel
def _sum_table_entries(kmers: KmerCodes, table: Float64Array) -> Float64Array:
    """Return the sum of `table[position, kmer]` over each sequence's k-mers."""
    sums = np.zeros(kmers.shape[1])
    for position in range(len(kmers)):
        position_kmers, position_scores = kmers[position], table[position]
        for sequence in range(np.uint64(len(sums))):
            sums[sequence] += position_scores[position_kmers[sequence]]
    return sums
