"""The three nested positional feature sets of Saeys et al. (2004), for equal-length sequences."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from annot.datasets.bit_matrix import PackedBits, pack_bits
from annot.genome.encoding import BASES, list_kmers
from annot.genome.sequence import to_base_matrix
from annot.numeric.arrays import Int64Array

# The kinds of feature in each set. A nucleotide or a dimer is tied to one position, and a trimer
# may occur anywhere on one side of the site.
POSITIONAL_FEATURE_SETS = {
    "nucleotides": ["nucleotide"],
    "trimers": ["nucleotide", "trimer"],
    "dimers": ["nucleotide", "trimer", "dimer"],
}
SITE_KIND_BY_DINUCLEOTIDE = {"GT": "donor", "AG": "acceptor"}


class Anchor(NamedTuple):
    """The position of a site in its window, which is the origin of the features' shifts.

    Attributes:
        upstream_length: The number of bases before the site. The last of them has shift -1.
        excluded_length: The number of bases at the site that give no features. It is 2 for a splice
            site's GT or AG, after which shifts count from +1. It is 0 for a start codon, whose
            first base has shift 0.
    """

    upstream_length: int
    excluded_length: int = 2

    @classmethod
    def from_site(cls, position: int, kind: str) -> "Anchor":
        """Create the anchor at the 1-based `position` for a `kind`: donor, acceptor or tis."""
        return cls(position - 1, 0 if kind == "tis" else 2)

    def compute_shifts(self, window_length: int) -> Int64Array:
        """Return the shift of each of `window_length` bases, with 0 for the excluded ones."""
        offsets = np.arange(window_length) - self.upstream_length
        downstream = np.maximum(offsets - self.excluded_length + bool(self.excluded_length), 0)
        return np.where(offsets < 0, offsets, downstream)


def find_shared_splice_sites(sequences: pl.Series) -> list[int]:
    """Return the 0-based offsets at which all `sequences` have GT, or all have AG.

    There are none if the lengths differ.
    """
    if sequences.str.len_bytes().n_unique() > 1:
        return []
    bases = to_base_matrix(sequences)
    # NUL at each position that varies.
    consensus = (bases[0] * (bases == bases[0]).all(axis=0)).tobytes().decode()
    return [
        offset
        for offset in range(len(consensus))
        if consensus[offset : offset + 2] in SITE_KIND_BY_DINUCLEOTIDE
    ]


def compute_positional_features(
    sequences: pl.Series, feature_set: str, anchor: Anchor | None
) -> tuple[pl.DataFrame, PackedBits]:
    """Compute features such as `GT@+3` and `AAG@upstream` for each sequence.

    Args:
        sequences: Upper-case bases, of equal lengths.
        feature_set: A key of `POSITIONAL_FEATURE_SETS`.
        anchor: Splits each sequence into two flanks. Without it, shifts are positions from 1.

    Returns:
        The `feature`, `kind`, `side`, `kmer` and `shift` of each feature, and its column of a
        `BitMatrix`.
    """
    bases_by_position = np.ascontiguousarray(to_base_matrix(sequences).T)
    # Shape (positions, 4, words).
    one_hot = np.stack([pack_bits(bases_by_position == ord(base)) for base in BASES], axis=1)
    flanks: list[tuple[str | None, int, PackedBits]] = [(None, 1, one_hot)]
    if anchor is not None:
        downstream_start = anchor.upstream_length + anchor.excluded_length
        flanks = [
            ("upstream", -anchor.upstream_length, one_hot[: anchor.upstream_length]),
            ("downstream", int(bool(anchor.excluded_length)), one_hot[downstream_start:]),
        ]
    rows, columns = [], []
    for side, first_shift, flank in flanks:
        for kind, shift, k, presence in _iter_flank_features(flank, first_shift):
            if kind not in POSITIONAL_FEATURE_SETS[feature_set]:
                continue
            location = (side or "anywhere") if shift is None else format(shift, "+" if side else "")
            rows += [(f"{kmer}@{location}", kind, side, kmer, shift) for kmer in list_kmers(k)]
            columns.append(presence)
    schema = {**dict.fromkeys(["feature", "kind", "side", "kmer"], pl.String), "shift": pl.Int32}
    return pl.DataFrame(rows, schema, orient="row"), np.concatenate(columns)


def _iter_flank_features(
    one_hot: PackedBits, first_shift: int
) -> Iterator[tuple[str, int | None, int, PackedBits]]:
    """Yield the kind, the shift, k, and the columns of all 4**k k-mers, for each feature block.

    The order is by position: adjacent columns then show few distinct joint patterns, which the
    classifiers exploit.
    """
    trimers = np.zeros((len(BASES) ** 3, one_hot.shape[-1]), np.uint64)
    for offset, nucleotides in enumerate(one_hot):
        yield "nucleotide", first_shift + offset, 1, nucleotides
        if offset + 1 < len(one_hot):
            dimers = _extend_kmers(nucleotides, one_hot[offset + 1])
            yield "dimer", first_shift + offset, 2, dimers
        if offset + 2 < len(one_hot):
            trimers |= _extend_kmers(dimers, one_hot[offset + 2])
    yield "trimer", None, 3, trimers


def _extend_kmers(kmers: PackedBits, next_bases: PackedBits) -> PackedBits:
    """Return the columns of all (k+1)-mers, from those of the k-mers and of the next position."""
    return (kmers[:, None] & next_bases[None, :]).reshape(-1, kmers.shape[-1])
