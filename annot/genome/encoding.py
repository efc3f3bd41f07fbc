"""Integer codes of bases and k-mers."""

from functools import cache
from itertools import product
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from annot.genome.sequence import BaseArray, to_base_matrix

StringColumn = TypeVar("StringColumn", pl.Series, pl.Expr)

BASES = "ACGT"

# Indexed by ASCII code.
_BASE_CODES = np.full(256, len(BASES), np.uint8)
_BASE_CODES[list(BASES.encode())] = range(len(BASES))


@cache
def list_kmers(k: int) -> list[str]:
    """Return all k-mers of length `k` in lexicographic order, so that an index is a k-mer code."""
    return list(map("".join, product(BASES, repeat=k)))


def encode_bases(bases: BaseArray) -> NDArray[np.uint8]:
    """Encode the ASCII `bases` as 0 to 3 for A, C, G and T, and 4 for any other character."""
    return _BASE_CODES[bases]


def encode_by_position(sequences: pl.Series) -> NDArray[np.uint8]:
    """Encode equal-length `sequences` as a contiguous array of shape (positions, sequences)."""
    return np.ascontiguousarray(encode_bases(to_base_matrix(sequences)).T)


def encode_concatenated(
    sequences: pl.Series, k: int
) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """Encode sequences of any length as one array, from which k-mers can be read.

    A separator with the code of an ambiguous base follows each sequence, so that a k-mer that
    spans two sequences is invalid.

    Args:
        sequences: The sequences, as strings.
        k: The k-mer length. The array is padded so that a k-mer can start at the last separator.

    Returns:
        The base codes, and the sequence index of each position at which a k-mer can start.
    """
    codes = encode_bases(np.frombuffer((sequences.str.join(" ")[0] + " " * k).encode(), np.uint8))
    return codes, np.arange(len(sequences), dtype=np.int32).repeat(sequences.str.len_bytes() + 1)


def reverse_complement_column(kmers: StringColumn) -> StringColumn:
    """Return the reverse complement of each string in `kmers`, which hold only A, C, G and T."""
    return kmers.str.reverse().str.replace_many(list(BASES), list(BASES[::-1]))
