"""Load expression cohorts for the benchmark scripts.

A cohort is a directory with matrix.tsv.gz, samples.tsv and, optionally, probes.tsv. The sample
sheet has the columns `sample`, `label` or `label_3y`, and optionally `patient`.
"""

from pathlib import Path

import numpy as np
import polars as pl

import annot


def load_cohort(
    workspace: annot.Workspace,
    name: str,
    directory: Path,
    max_samples: int | None = None,
    **options,
) -> pl.DataFrame:
    """Load a cohort as a dataset.

    Args:
        workspace: The store to load it into.
        name: The dataset's name.
        directory: The cohort's directory.
        max_samples: If set, load only this many labelled samples, from the top of the sheet.
        **options: Overrides for the options of `Workspace.load_expression`.
    """
    sheet = pl.read_csv(directory / "samples.tsv", separator="\t", infer_schema=False)
    label_column = "label_3y" if "label_3y" in sheet else "label"
    if max_samples:
        labelled_samples = sheet.filter(pl.col(label_column) != "NA")["sample"]
        options["where"] = [f"sample={sample}" for sample in labelled_samples[:max_samples]]
    probes_path = directory / "probes.tsv"
    defaults = {
        "samples": directory / "samples.tsv",
        "label": label_column,
        "probes": probes_path if probes_path.exists() else None,
        "group": "patient" if "patient" in sheet else None,
        "scale": "log",
    }
    return workspace.load_expression(name, directory / "matrix.tsv.gz", **defaults | options)


def read_labelled_matrix(workspace: annot.Workspace, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return `X` and `y` of dataset `name`: its labelled samples and its complete features."""
    labels = workspace.sql("select label from examples where dataset = ?", [name])["label"]
    values = workspace.sql("select value from expression where dataset = ?", [name])["value"]
    X = values.to_numpy().reshape(-1, len(labels)).T[labels.is_not_null().to_numpy()]
    y = np.unique(labels.drop_nulls().to_list(), return_inverse=True)[1]
    return np.ascontiguousarray(X[:, ~np.isnan(X).any(axis=0)]), y
