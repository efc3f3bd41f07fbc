"""Simulated expression cohorts, as scikit-learn's `X` (samples by features) and `y`."""

from pathlib import Path

import numpy as np
import polars as pl


def make_expression_data(seed, n_samples=40, n_features=60, n_classes=2, effect_size=1.5):
    """Return `X` and balanced classes `y`. Only the first four features are informative."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_samples) % n_classes
    X = rng.normal(size=(n_samples, n_features))
    X[:, :4] += effect_size * ((y[:, None] + np.arange(4)) % n_classes)
    return X * np.linspace(0.5, 2, n_features) + 8, y


def load_expression_arrays(workspace, name, X, y, genes=None, groups=None, **options):
    """Write `X` and `y` to CSV files in the working directory, and load them as dataset `name`.

    The samples are `<name>0`, `<name>1`..., and `genes` defaults to `G0`, `G1`... `groups` become
    the group column `patient`. Any `options` are passed to `load_expression`.
    """
    samples = [f"{name}{index}" for index in range(len(X))]
    genes = genes or [f"G{index}" for index in range(X.shape[1])]
    table = pl.DataFrame(X.T, samples, orient="row").insert_column(0, pl.Series("gene", genes))
    table.write_csv(matrix_path := Path(f"{name}.csv"))
    sheet = pl.DataFrame({"sample": samples, "label": list(y), "patient": groups})
    sheet.write_csv(sheet_path := Path(f"{name}-samples.csv"))
    group_column = None if groups is None else "patient"
    options = {"samples": sheet_path, "label": "label", "group": group_column, **options}
    return workspace.load_expression(name, matrix_path, **options)


def make_graded_effect_data(seed=0, n_samples=200):
    """Return `X` with 100 features of known relevance, and two balanced classes `y`.

    Features 0-19 have effect sizes from 1 down to 0, features 20-24 are noisy copies of 0-4,
    features 25 and 26 are an XOR pair, and the rest are noise.
    """
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_samples, 100)), np.arange(n_samples) % 2
    X[:, :20] += y[:, None] * np.linspace(1, 0, 20)
    X[:, 20:25] = X[:, :5] + 0.3 * X[:, 20:25]
    X[:, 26] = np.abs(X[:, 26]) * np.sign(X[:, 25]) * (2 * y - 1)
    return X.round(4), y
