"""Matrices of binary features, packed one bit per value."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from annot.numeric.arrays import Int64Array

PackedBits = NDArray[np.uint64]

_CELLS_PER_BLOCK = 1 << 20


def pack_bits(flags: NDArray[np.bool_]) -> PackedBits:
    """Pack the last axis of `flags` into zero-padded 64-bit words, least significant bit first."""
    bit_count = flags.shape[-1]
    word_count, byte_count = -(-bit_count // 64), -(-bit_count // 8)
    packed_bytes = np.zeros((*flags.shape[:-1], word_count * 8), np.uint8)
    packed_bytes[..., :byte_count] = np.packbits(flags, axis=-1, bitorder="little")
    return packed_bytes.view(np.uint64)


@dataclass(frozen=True)
class BitMatrix:
    """The presence or absence of each feature in each example.

    Attributes:
        columns: Shape (features, words). `columns[feature]` has one bit for each example, in the
            layout of `pack_bits`.
        n_examples: The number of bits in use in each column.
    """

    columns: PackedBits
    n_examples: int

    @property
    def n_features(self) -> int:
        """The number of features."""
        return len(self.columns)

    def take_examples(self, example_indices: Int64Array) -> "BitMatrix":
        """Return the matrix of the examples at `example_indices`, in that order."""
        features_per_block = max(1, _CELLS_PER_BLOCK // self.n_examples)
        blocks = (
            self.to_dense(slice(start, start + features_per_block)).T
            for start in range(0, self.n_features, features_per_block)
        )
        columns = [pack_bits(block.take(example_indices, axis=1)) for block in blocks]
        return BitMatrix(np.concatenate(columns), len(example_indices))

    def to_dense(self, feature_indices: slice | Int64Array = slice(None)) -> NDArray[np.bool_]:
        """Unpack the features at `feature_indices` into an array of shape (examples, features)."""
        packed_bytes = self.columns[feature_indices].view(np.uint8)
        flags = np.unpackbits(packed_bytes, axis=1, count=self.n_examples, bitorder="little")
        return flags.view(bool).T

    def count_present(self, example_mask: NDArray[np.bool_]) -> Int64Array:
        """Count, for each feature, the examples in `example_mask` that have it."""
        return np.bitwise_count(self.columns & pack_bits(example_mask)).sum(axis=1, dtype=np.int64)


@dataclass(frozen=True)
class WindowMatrix(BitMatrix):
    """The k-mers of equal-length sequences, with the bases that position-dependent methods need.

    Attributes:
        kmer_lengths: The features are all k-mers of these lengths, in the order of `list_kmers`.
        base_codes: Shape (positions, examples), encoded by `encode_bases`.
        shifts: The coordinate of each position: relative to the site, or from 1 if there is none.
    """

    kmer_lengths: range
    base_codes: NDArray[np.uint8]
    shifts: Int64Array

    def take_examples(self, example_indices: Int64Array) -> "WindowMatrix":
        """Return the matrix and the bases of the examples at `example_indices`, in that order."""
        columns = super().take_examples(example_indices).columns
        base_codes = self.base_codes.take(example_indices, axis=1)
        return WindowMatrix(
            columns, len(example_indices), self.kmer_lengths, base_codes, self.shifts
        )
