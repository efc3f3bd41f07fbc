"""Random feature matrices `X` with class labels `y`, for testing classifiers and selectors."""

import numpy as np
import polars as pl

from annot.sequences.feature_sets import compute_features
from annot.sequences.positional import Anchor


def compute_site_features(sequences, feature_set):
    """Compute `feature_set` for `sequences`, which are windows centered on a GT or an AG."""
    return compute_features(sequences, feature_set, Anchor(len(sequences[0]) // 2 - 1))


def make_binary_data(seed, n_examples=601, n_features=60):
    """Return Boolean `X` and `y`, where only the first three features depend on the class."""
    rng = np.random.default_rng(seed)
    y = rng.random(n_examples) < 0.3
    X = rng.random((n_examples, n_features)) < rng.random(n_features)
    X[:, :3] = rng.random((n_examples, 3)) < np.where(y, 0.85, 0.15)[:, None]
    return X, y


def make_site_data(seed, n_examples):
    """Return `dimers` features and `y` for random windows; most positives have C at index 9."""
    rng = np.random.default_rng(seed)
    bases, y = rng.choice(list("ACGT"), (n_examples, 22)), rng.random(n_examples) < 0.2
    bases[y & (rng.random(n_examples) < 0.8), 9] = "C"
    return compute_site_features(pl.Series(map("".join, bases)), "dimers").bits.to_dense(), y


def make_continuous_data(seed, n_examples, n_features):
    """Return Gaussian `X` and Boolean `y`; only the first three features depend on the class."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_examples, n_features)), rng.random(n_examples) < 0.35
    X[:, :3] += 1.7 * y[:, None]
    return X, y
