"""Streaming access to the sequence of a genome.

The contigs are treated as one concatenated sequence. An offset is a 0-based index in that sequence,
whereas a position is 1-based and relative to a contig.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

# Upper-case IUPAC nucleotide codes, in ASCII.
BaseArray = NDArray[np.uint8]

_COMPLEMENT = np.frombuffer(bytes.maketrans(b"ACGTRYKMBVDH", b"TGCAYRMKVBHD"), np.uint8)


@dataclass(frozen=True)
class GenomeSegment:
    """Consecutive `bases` of the concatenated genome, starting at `offset`."""

    offset: int
    bases: BaseArray


class Genome:
    """A concatenated genome whose bases are read on demand, one block at a time.

    Args:
        contigs: The `contig`, `length` and `circular` of each contig, in sequence order.
        read_chunks: Starts a pass over the sequence, which yields series of consecutive strings.

    Attributes:
        contigs: Those three columns, and the `offset` of each contig's first base.
    """

    def __init__(
        self, contigs: pl.DataFrame, read_chunks: Callable[[], Iterable[pl.Series]]
    ) -> None:
        length = pl.col("length")
        self.contigs = contigs.select(
            "contig", length, "circular", offset=length.cum_sum() - length
        )
        self._read_chunks = read_chunks

    def get_contig_indices(self, offsets: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the index in `contigs` of the contig that contains each of `offsets`."""
        return np.searchsorted(self.contigs["offset"].to_numpy(), offsets, side="right") - 1

    def read_all_bases(self) -> BaseArray:
        """Read the entire concatenated genome into memory."""
        return np.concatenate(list(self.iter_base_blocks()))

    def iter_segments(self, width: int) -> Iterator[GenomeSegment]:
        """Yield overlapping segments, such that exactly one contains each window of `width` bases.

        Both ends of the genome are padded with N, so windows that extend beyond them are included.
        """
        padding = np.full(width - 1, ord("N"), np.uint8)
        offset, overlap = -len(padding), padding
        for block in chain(self.iter_base_blocks(), [padding]):
            bases = np.concatenate([overlap, block])
            if len(bases) >= width:
                yield GenomeSegment(offset, bases)
            step = len(bases) - len(padding)
            offset, overlap = offset + step, bases[step:]

    def read_windows(self, offsets: NDArray[np.int64], width: int) -> BaseArray:
        """Read `width` bases from each of `offsets`, as an array of shape (offsets, width)."""
        order = np.argsort(offsets, kind="stable")
        sorted_offsets = offsets[order]
        windows = np.empty((len(offsets), width), np.uint8)
        for segment in self.iter_segments(width):
            view = sliding_window_view(segment.bases, width)
            start, stop = np.searchsorted(
                sorted_offsets, [segment.offset, segment.offset + len(view)]
            )
            windows[order[start:stop]] = view[sorted_offsets[start:stop] - segment.offset]
            if stop == len(offsets):
                break
        return windows

    def read_bases_at(self, rows: pl.DataFrame, positions: list[pl.Expr]) -> pl.Series:
        """Read the bases at several positions for each row, complemented on the minus strand.

        Args:
            rows: A frame with `contig` and `strand`.
            positions: Expressions over `rows`, one per base. Positions wrap around the contig.

        Returns:
            One string per row, or null if the row has no strand or its contig has no sequence.
        """
        rows = rows.with_row_index("row")
        readable_rows = rows.join(self.contigs, on="contig").filter(pl.col("strand") != ".")
        offsets = readable_rows.select(
            (pl.col("offset") + (position - 1) % pl.col("length")).alias(str(index))
            for index, position in enumerate(positions)
        ).to_numpy()
        bases = self.read_windows(offsets.ravel(), 1).reshape(offsets.shape)
        is_reverse = (readable_rows["strand"] == "-").to_numpy()
        bases[is_reverse] = _COMPLEMENT[bases[is_reverse]]
        strings = readable_rows.select("row", sequence=to_strings(bases))
        return rows.join(strings, on="row", how="left", maintain_order="left")["sequence"]

    def iter_base_blocks(self) -> Iterator[BaseArray]:
        """Yield the concatenated genome in consecutive blocks of any size."""
        for chunks in self._read_chunks():
            yield np.frombuffer("".join(chunks.to_list()).encode(), np.uint8)


def reverse_complement(bases: BaseArray) -> BaseArray:
    """Return the reverse complement of `bases` along the last axis."""
    return _COMPLEMENT[bases[..., ::-1]]


def to_strings(windows: BaseArray) -> pl.Series:
    """Convert each row of the matrix `windows` to a string."""
    rows = np.ascontiguousarray(windows).view(f"S{windows.shape[1]}")[:, 0]
    return pl.Series(rows.tolist(), dtype=pl.Binary).cast(pl.String)


def to_base_matrix(sequences: pl.Series) -> BaseArray:
    """Convert equal-length `sequences` to a matrix with one row per sequence."""
    bases = np.frombuffer("".join(sequences.to_list()).encode(), np.uint8)
    return bases.reshape(len(sequences), -1)
