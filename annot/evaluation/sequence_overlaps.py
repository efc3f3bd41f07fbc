"""Finding overlapping or related sequences by a long k-mer that they share."""

import numpy as np
import polars as pl

from annot.genome.encoding import encode_concatenated
from annot.numeric.arrays import Int64Array

OVERLAP_KMER_LENGTH = 20
# A k-mer in a larger fraction of the sequences is a primer or a repeat, and is ignored.
_MAX_SEQUENCE_FRACTION = 0.1
# With more bases than this, k-mers are subsampled by hash, so all sequences keep the same ones.
_MAX_KMER_COUNT = 4 << 20
_HASH_MODULUS = 1_000_003
_SEQUENCES_PER_BLOCK = 4096


def find_overlapping_pairs(sequences: pl.Series) -> Int64Array:
    """Return pairs of indices into `sequences` that share a k-mer on either strand.

    The result has shape (pair count, 2). Each sequence with a given k-mer is paired only with the
    first such sequence, which is enough to connect them all.
    """
    sampling_step = int(sequences.str.len_bytes().cast(pl.Int64).sum()) // _MAX_KMER_COUNT + 1
    block_starts = range(0, len(sequences), _SEQUENCES_PER_BLOCK)
    kmers = pl.concat(
        _sample_canonical_kmers(
            sequences[start : start + _SEQUENCES_PER_BLOCK], start, sampling_step
        )
        for start in block_starts
    )
    rows_by_kmer = kmers.unique().group_by("kmer").agg(pl.col("row"), first=pl.col("row").min())
    sequence_count = pl.col("row").list.len()
    shared_kmers = rows_by_kmer.filter(
        sequence_count > 1, sequence_count <= max(_MAX_SEQUENCE_FRACTION * len(sequences), 4)
    )
    return shared_kmers.explode("row").select("first", "row").unique().sort(pl.all()).to_numpy()


def _sample_canonical_kmers(
    sequences: pl.Series, first_row: int, sampling_step: int
) -> pl.DataFrame:
    """Return about one k-mer in `sampling_step`, with its sequence's row from `first_row` on."""
    base_codes, rows = encode_concatenated(sequences, OVERLAP_KMER_LENGTH)
    forward, reverse, code_bits = np.zeros((3, len(rows)), np.int64)
    for offset in range(OVERLAP_KMER_LENGTH):
        codes = base_codes[offset : offset + len(rows)].astype(np.int64)
        forward, code_bits = 4 * forward + codes, code_bits | codes
        reverse += (3 - codes) << 2 * offset
    kmers = np.minimum(forward, reverse)
    # A code of 4 or more is an ambiguous base or the boundary between two sequences.
    is_sampled = (code_bits < 4) & (kmers % _HASH_MODULUS % sampling_step == 0)
    return pl.DataFrame(
        {"kmer": kmers[is_sampled], "row": rows[is_sampled].astype(np.int64) + first_row}
    )
