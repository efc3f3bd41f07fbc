"""The k-mer features of sequences, and the names of feature sets."""

import numpy as np
import polars as pl
import pytest

from annot import InputError, UsageError
from annot.sequences import kmers
from annot.sequences.feature_sets import compute_features
from tests.support.sequence_files import SEQUENCE_TABLE, make_random_sequences
from tests.support.synthetic_genomes import reverse_complement


@pytest.mark.parametrize(
    ("feature_set", "feature_count"), [("kmers:3-5", 1344), ("kmers:1-4:rc", 180)]
)
def test_compute_features_matches_substring_search(monkeypatch, feature_set, feature_count):
    monkeypatch.setattr(kmers, "_CELLS_PER_BLOCK", 1)
    sequences = make_random_sequences(1, 150, None, "ACGTACGTN")
    matrix = compute_features(pl.Series(sequences), feature_set, None)
    if feature_set.endswith("rc"):
        sequences = [f"{sequence} {reverse_complement(sequence)}" for sequence in sequences]
    assert matrix.features["feature"].n_unique() == feature_count
    expected = [[kmer in sequence for kmer in matrix.features["kmer"]] for sequence in sequences]
    assert np.array_equal(matrix.bits.to_dense(), expected)


@pytest.mark.parametrize(
    ("features", "error"),
    [("dimers", InputError), ("kmers:5-3", UsageError), ("kmers:11", UsageError)],
)
def test_select_rejects_invalid_feature_sets(workspace, write_file, features, error):
    workspace.load_sequences("d", write_file("t.tsv", SEQUENCE_TABLE), label="class")
    with pytest.raises(error, match="kmers:3-5"):
        workspace.select("ttest", "d", name="s", features=features)
