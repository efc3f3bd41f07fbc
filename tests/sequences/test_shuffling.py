"""Dinucleotide-preserving shuffles."""

from collections import Counter
from itertools import pairwise, permutations

import numpy as np
import polars as pl

from annot.sequences.shuffling import shuffle_dinucleotides
from tests.support.sequence_files import make_random_sequences


def count_dinucleotides(sequence):
    """Count adjacent pairs, with markers so that the first and last base count too."""
    return Counter(pairwise(f"^{sequence}$"))


def test_shuffle_dinucleotides_preserves_counts_and_ends():
    sequences = make_random_sequences(0, 300, None, "ACGTTN")
    shuffles = shuffle_dinucleotides(pl.Series(sequences), np.random.default_rng(0))
    for sequence, shuffle in zip(sequences, shuffles, strict=True):
        assert count_dinucleotides(sequence) == count_dinucleotides(shuffle)


def test_shuffle_dinucleotides_is_uniform():
    sequence = "ACAGCATCA"
    expected_counts = count_dinucleotides(sequence)
    valid_shuffles = {
        candidate
        for candidate in set(map("".join, permutations(sequence)))
        if count_dinucleotides(candidate) == expected_counts
    }
    copies = pl.Series([sequence] * 1000 * len(valid_shuffles))
    counts = Counter(shuffle_dinucleotides(copies, np.random.default_rng(0)))
    assert set(counts) == valid_shuffles
    assert 880 < min(counts.values()) < max(counts.values()) < 1120
