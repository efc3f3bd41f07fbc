"""A small genome in memory, with both strands in one array so that every gene reads forwards."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from annot.errors import InputError
from annot.genome.encoding import encode_bases
from annot.genome.intervals import OffsetArray
from annot.genome.sequence import BaseArray, Genome, reverse_complement

MAX_BASES = 200_000_000
# The number of N's around each contig. No window may extend further from a base of a contig.
CONTIG_PADDING = 1024
# How far a reading frame is followed across an origin, beyond the features that cross it.
_MIN_WRAP_LENGTH = 4096
# The code of a codon that has an ambiguous base.
AMBIGUOUS_CODON = 64


@dataclass(frozen=True)
class DoubleStrandedGenome:
    """The padded contigs of a genome, followed by the reverse complement of them all.

    Attributes:
        bases: Both strands. Runs of N separate the contigs.
        contigs: The `contig`, `length` and `circular` of each contig, and the `offset` in `bases`
            of its first base on the forward strand.
        wrap_length: The number of bases by which a circular contig is extended at each end, with
            bases from its opposite end.
    """

    bases: BaseArray
    contigs: pl.DataFrame
    wrap_length: int

    @classmethod
    def from_genome(cls, genome: Genome, overhang: int = 0) -> "DoubleStrandedGenome":
        """Read `genome`, whose features extend at most `overhang` bases past an origin.

        Raises:
            InputError: The genome has more than `MAX_BASES` bases.
        """
        if (base_count := genome.contigs["length"].sum()) > MAX_BASES:
            raise InputError(
                f"{base_count:,} bases are over the limit of {MAX_BASES:,} for gene starts"
            )
        all_bases, padding = genome.read_all_bases(), np.full(CONTIG_PADDING, ord("N"), np.uint8)
        segments, offsets, size = [padding], [], CONTIG_PADDING
        for _, length, is_circular, start in genome.contigs.iter_rows():
            contig_bases = all_bases[start : start + length]
            wrap_length = (_MIN_WRAP_LENGTH + overhang) * is_circular
            segments += [
                np.pad(contig_bases, wrap_length, mode="wrap") if wrap_length else contig_bases,
                padding,
            ]
            offsets.append(size + wrap_length)
            size += length + 2 * wrap_length + CONTIG_PADDING
        forward_strand = np.concatenate(segments)
        bases = np.concatenate([forward_strand, reverse_complement(forward_strand)])
        contigs = genome.contigs.with_columns(offset=pl.Series(offsets, dtype=pl.Int64))
        return cls(bases, contigs, _MIN_WRAP_LENGTH + overhang)

    def to_offset(self, position: pl.Expr) -> pl.Expr:
        """Convert a contig `position` to an offset in `bases`.

        The expression needs rows that have a `strand` and their contig's `offset`.
        """
        forward_offset = pl.col("offset") + position - 1
        is_reverse = pl.col("strand") == "-"
        return (
            pl.when(is_reverse).then(len(self.bases) - 1 - forward_offset).otherwise(forward_offset)
        )

    def to_position(self, offset: pl.Expr) -> pl.Expr:
        """Convert an `offset` in `bases` to a contig position, as the inverse of `to_offset`.

        On a circular contig the position can be below 1 or above the length; see `wrap_position`.
        """
        is_reverse = pl.col("strand") == "-"
        forward_offset = pl.when(is_reverse).then(len(self.bases) - 1 - offset).otherwise(offset)
        return forward_offset - pl.col("offset") + 1

    def get_windows(self, offsets: OffsetArray, width: int) -> BaseArray:
        """Return `width` bases from each of `offsets`, one row per offset."""
        return np.lib.stride_tricks.sliding_window_view(self.bases, width)[offsets]

    def encode_codons(self) -> NDArray[np.uint8]:
        """Return the code of the codon that starts at each offset: 0 to 63 or `AMBIGUOUS_CODON`."""
        codes = encode_bases(self.bases)
        codons = np.full(len(codes), AMBIGUOUS_CODON, np.uint8)
        codons[:-2] = codes[:-2] * 16 + codes[1:-1] * 4 + codes[2:]
        codons[:-2][(codes[:-2] | codes[1:-1] | codes[2:]) > 3] = AMBIGUOUS_CODON
        return codons


def wrap_position(position: pl.Expr) -> pl.Expr:
    """Wrap `position` into the range from 1 to the `length` column of its row."""
    return (position - 1) % pl.col("length") + 1
