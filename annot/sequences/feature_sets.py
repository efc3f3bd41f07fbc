"""The named feature sets of sequences, such as `dimers` and `kmers:3-5`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from annot.datasets.bit_matrix import BitMatrix, WindowMatrix
from annot.errors import InputError, UsageError
from annot.genome.encoding import encode_by_position
from annot.sequences.kmers import MAX_KMER_LENGTH, compute_kmer_features
from annot.sequences.positional import POSITIONAL_FEATURE_SETS, Anchor, compute_positional_features

DEFAULT_WINDOW_FEATURE_SET = "dimers"
DEFAULT_SEQUENCE_FEATURE_SET = "kmers:3-5"
# The limit on examples times features.
MAX_CELLS = 20_000_000_000

_CELLS_PER_BATCH = 16 << 20
# 4 nucleotides and 16 dimers.
_MAX_FEATURES_PER_POSITION = 20
_FEATURE_SCHEMA = {
    "feature": pl.String,
    "kind": pl.String,
    "side": pl.String,
    "kmer": pl.String,
    "shift": pl.Int32,
    "gene": pl.String,
}


@dataclass(frozen=True)
class FeatureMatrix:
    """The binary features of sequences. Row i of `features` describes `bits.columns[i]`."""

    features: pl.DataFrame
    bits: BitMatrix


def is_kmer_feature_set(feature_set: str) -> bool:
    """Return whether `feature_set` is a `kmers:...` set, whose features have no positions."""
    return feature_set.startswith("kmers")


def compute_features(
    sequences: pl.Series, feature_set: str, anchor: Anchor | None
) -> FeatureMatrix:
    """Compute a named set of features for each sequence.

    Args:
        sequences: Upper-case bases.
        feature_set: A key of `POSITIONAL_FEATURE_SETS`; `kmers:K` or `kmers:MIN-MAX`, with `:rc` to
            merge reverse complements; or `oligos:...`, for the same k-mers as a `WindowMatrix`.
        anchor: The site that shifts are relative to, or None to count positions from 1.

    Returns:
        The rows of the table `features`, and the bit matrix.

    Raises:
        InputError: If the set needs equal lengths and they differ, or `MAX_CELLS` is exceeded.
        UsageError: If `feature_set` is not a valid name.
    """
    if str(feature_set).startswith("oligos"):
        return _compute_oligo_features(sequences, feature_set.replace("oligos", "kmers"), anchor)
    if str(feature_set) in POSITIONAL_FEATURE_SETS:
        length = _get_common_length(sequences, feature_set)
        _check_size_limit(len(sequences), _MAX_FEATURES_PER_POSITION * length)
        features, columns = compute_positional_features(sequences, feature_set, anchor)
    else:
        kmer_lengths, merge_strands = _parse_kmer_feature_set(feature_set)
        _check_size_limit(len(sequences), sum(4**k for k in kmer_lengths))
        features, columns = compute_kmer_features(sequences, kmer_lengths, merge_strands)
    features = features.match_to_schema(_FEATURE_SCHEMA, missing_columns="insert")
    return FeatureMatrix(features, BitMatrix(columns, len(sequences)))


def _compute_oligo_features(
    sequences: pl.Series, kmer_feature_set: str, anchor: Anchor | None
) -> FeatureMatrix:
    """Compute k-mer features, and attach the bases and shifts that the oligo kernel needs."""
    length = _get_common_length(sequences, "oligo")
    kmer_matrix = compute_features(sequences, kmer_feature_set, anchor)
    kmer_lengths, _ = _parse_kmer_feature_set(kmer_feature_set)
    base_codes = encode_by_position(sequences)
    shifts = anchor.compute_shifts(length) if anchor else np.arange(length) + 1
    bits = WindowMatrix(kmer_matrix.bits.columns, len(sequences), kmer_lengths, base_codes, shifts)
    return FeatureMatrix(kmer_matrix.features, bits)


def _get_common_length(sequences: pl.Series, required_by: str) -> int:
    """Return the length of all sequences, or raise an `InputError` that names `required_by`."""
    lengths = sequences.str.len_bytes().unique().sort()
    if len(lengths) > 1:
        raise InputError(
            f"{required_by} needs sequences of one length, and these have {lengths[0]:,} to "
            f"{lengths[-1]:,} bases; select among the features {DEFAULT_SEQUENCE_FEATURE_SET}"
        )
    return lengths[0]


def _parse_kmer_feature_set(feature_set: str) -> tuple[range, bool]:
    """Return the k-mer lengths of a name such as `kmers:3-5:rc`, and whether it merges strands."""
    if match := re.fullmatch(r"kmers:(\d\d?)(?:-(\d\d?))?(:rc)?", str(feature_set)):
        min_length, max_length = int(match[1]), int(match[2] or match[1])
        if 1 <= min_length <= max_length <= MAX_KMER_LENGTH:
            return range(min_length, max_length + 1), bool(match[3])
    raise UsageError(
        f"features must be one of {', '.join(POSITIONAL_FEATURE_SETS)}, or k-mers of 1 to "
        f"{MAX_KMER_LENGTH} bases as in kmers:6, kmers:3-5 or kmers:3-5:rc; not {feature_set!r}"
    )


def _check_size_limit(n_examples: int, n_features: int) -> None:
    if n_examples * n_features > MAX_CELLS:
        raise InputError(
            f"{n_examples:,} examples times {n_features:,} features are over the limit of "
            f"{MAX_CELLS:,}; use fewer of either"
        )


def iter_presence_batches(
    matrix: FeatureMatrix, example_names: pl.Series
) -> Iterator[pl.DataFrame]:
    """Yield the rows of the table `kmer_features` in batches.

    Args:
        matrix: The features. Each set bit gives one row.
        example_names: The name of each example of `matrix`.

    Yields:
        The columns `example` and `feature`, for a range of examples.
    """
    words_per_batch = max(1, _CELLS_PER_BATCH // matrix.bits.n_features // 64)
    feature_names = _to_enum(matrix.features["feature"])
    for first_word in range(0, matrix.bits.columns.shape[1], words_per_batch):
        end_word = first_word + words_per_batch
        batch_names = _to_enum(example_names[first_word * 64 : end_word * 64])
        batch = BitMatrix(matrix.bits.columns[:, first_word:end_word].copy(), len(batch_names))
        # Feature-major order lets Parquet store the runs of a feature, and the ascending example
        # codes, in a few bits per row.
        cell_indices = np.flatnonzero(batch.to_dense().T).astype(np.uint32)
        feature_indices, example_indices = np.divmod(cell_indices, len(batch_names))
        yield pl.DataFrame(
            {
                "example": batch_names.gather(example_indices),
                "feature": feature_names.gather(feature_indices),
            }
        )


def _to_enum(names: pl.Series) -> pl.Series:
    return names.cast(pl.Enum(names))
