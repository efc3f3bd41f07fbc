"""Position-independent features: whether each k-mer occurs anywhere in a sequence."""

import numpy as np
import polars as pl

from annot.datasets.bit_matrix import PackedBits, pack_bits
from annot.genome.encoding import BASES, encode_concatenated, list_kmers, reverse_complement_column

MAX_KMER_LENGTH = 10

_CELLS_PER_BLOCK = 4 << 20
_BASES_PER_BLOCK = 1 << 20


def compute_kmer_features(
    sequences: pl.Series, kmer_lengths: range, merge_strands: bool
) -> tuple[pl.DataFrame, PackedBits]:
    """Compute which k-mers occur in each sequence.

    Args:
        sequences: Upper-case bases, of any lengths.
        kmer_lengths: The values of k.
        merge_strands: Whether a k-mer and its reverse complement are one feature, such as
            `AAC/GTT`. Its `kmer` is then the one that sorts first.

    Returns:
        The `feature`, `kind` and `kmer` of each feature, and its column of a `BitMatrix`.
    """
    feature_frames, columns = [], []
    for k in kmer_lengths:
        kmers, presence = pl.Series(list_kmers(k)), _compute_kmer_presence(sequences, k)
        names = kmers
        if merge_strands:
            reverse_complements = reverse_complement_column(kmers)
            is_canonical = kmers <= reverse_complements
            reverse_presence = presence[kmers.search_sorted(reverse_complements).to_numpy()]
            presence = (presence | reverse_presence)[is_canonical.to_numpy()]
            names = (kmers + "/" + reverse_complements).filter(is_canonical)
            kmers = kmers.filter(is_canonical)
        kind = "kmer_pair" if merge_strands else "kmer"
        feature_frames.append(pl.DataFrame({"feature": names, "kind": kind, "kmer": kmers}))
        columns.append(presence)
    return pl.concat(feature_frames), np.concatenate(columns)


def _compute_kmer_presence(sequences: pl.Series, k: int) -> PackedBits:
    """Return shape (4**k, words): for each k-mer, a bit for each sequence that contains it."""
    mean_length = int(sequences.str.len_bytes().to_numpy().mean()) + 1
    # A multiple of 64, so that the packed blocks concatenate without padding between them.
    block_size = 64 * max(1, min(_CELLS_PER_BLOCK // 4**k, _BASES_PER_BLOCK // mean_length) // 64)
    packed_blocks = []
    for start in range(0, len(sequences), block_size):
        block = sequences[start : start + block_size]
        base_codes, sequence_indices = encode_concatenated(block, k)
        position_count = len(sequence_indices)
        kmer_codes = np.zeros(position_count, np.int32)
        # The bitwise OR of a k-mer's base codes reaches 4 if it has an ambiguous base or separator.
        code_unions = np.zeros(position_count, np.uint8)
        for offset in range(k):
            kmer_codes = 4 * kmer_codes + base_codes[offset : offset + position_count]
            code_unions |= base_codes[offset : offset + position_count]
        is_valid, is_present = code_unions < len(BASES), np.zeros((4**k, len(block)), np.bool_)
        is_present[kmer_codes[is_valid], sequence_indices[is_valid]] = True
        packed_blocks.append(pack_bits(is_present))
    return np.hstack(packed_blocks)
