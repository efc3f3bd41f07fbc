"""The input matrices of boruta_speed.py and boruta_agreement.py, and the runner of their peers.

DATA is a directory with the subdirectories `sequences`, `genomes` and `expression`. PEERS is an
environment whose bin/Rscript has Boruta and ranger, and whose bin/python has boruta-fru, Boruta
and pandas.

The cases are:
    kmers            k-mers of 150 bound and 150 unbound NFE2 ChIP-seq sequences
    windows          trimers of 2,500 true and 2,500 false Arabidopsis acceptor sites
    large            the default features of the default sample of those sites
    golub_multtest   an expression cohort
    breast_vantveer  an expression cohort with missing values
    synthetic        simulated features with graded effect sizes
    noise            100 examples of 200 Gaussian features that are independent of the class
"""

import logging
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from cohorts import load_cohort
from timing import REPOSITORY_ROOT

import annot
from annot.selectors.commands.datasets import read_dataset
from annot.store.layout import StoreLayout
from annot.store.transactions import read_store

sys.path.append(str(REPOSITORY_ROOT))
from tests.support.simulated_cohorts import make_graded_effect_data

STORED_CASES = ["kmers", "windows", "large", "golub_multtest", "breast_vantveer"]
SIMULATED_CASES = ["synthetic", "noise"]
# The other cases use their dataset's default feature set.
FEATURE_SET_BY_CASE = {"windows": "trimers"}
DATASET_NAME = "dataset"
SEQUENCES_PER_CLASS = 150


def load_case(store_path: Path, case: str, data_directory: Path) -> None:
    """Load `case` from `data_directory` into the store at `store_path`, as `DATASET_NAME`."""
    logging.disable(logging.WARNING)
    workspace = annot.open(store_path)
    if case == "kmers":
        paths = {label: store_path.with_name(label) for label in ("positive", "negative")}
        for label, path in paths.items():
            source = data_directory / "sequences" / f"nfe2_chipseq_{label[:3]}_train.fa"
            path.write_text(">".join(source.read_text().split(">")[: SEQUENCES_PER_CLASS + 1]))
        workspace.load_sequences(DATASET_NAME, **paths)
    elif case in ("windows", "large"):
        directory = data_directory / "genomes" / "athaliana_chr1"
        workspace.load_genome("genome", directory.glob("*.fna.gz"), directory.glob("*.gff.gz"))
        counts = {"positives": 2500, "negatives": 2500} if case == "windows" else {}
        workspace.sites(DATASET_NAME, genome="genome", kind="acceptor", **counts)
    else:
        load_cohort(workspace, DATASET_NAME, data_directory / "expression" / case)


def build_case_matrix(
    case: str, data_directory: Path, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Return `X` and `y` of a case, with each missing value replaced by its feature's mean.

    Args:
        case: One of `STORED_CASES` or `SIMULATED_CASES`.
        data_directory: The directory DATA.
        seed: The random seed of the case `noise`. The other cases do not depend on it.
    """
    if case == "synthetic":
        return make_graded_effect_data()
    if case == "noise":
        return np.random.default_rng(seed).normal(size=(100, 200)).round(4), np.arange(100) % 2
    with tempfile.TemporaryDirectory() as directory:
        store_path = Path(directory, "store")
        load_case(store_path, case, data_directory)
        # No public interface returns the exact matrix that `annot select` computes.
        with read_store(StoreLayout(store_path)) as snapshot:
            stored_dataset = snapshot.get_object(DATASET_NAME)
            dataset = read_dataset(snapshot, stored_dataset, FEATURE_SET_BY_CASE.get(case))
    dataset = dataset.select_labelled()
    if dataset.is_expression:
        X = dataset.matrix.standardize().values.T
    else:
        X = dataset.matrix.to_dense().astype(np.uint8)
    return X, dataset.to_cohort().classes


def run_peer(
    peer: str, environment: Path, X: np.ndarray, y: np.ndarray, seed: int, thread_count: int
) -> tuple[float, list[str]]:
    """Fit another implementation of Boruta in a subprocess.

    Args:
        peer: "r", "fru" or "borutapy".
        environment: The directory PEERS.
        X: The matrix of examples by features.
        y: The classes.
        seed: The peer's random seed.
        thread_count: The number of threads that the peer may use.

    Returns:
        The seconds of the fit alone, and each feature's decision. Only R returns decisions.
    """
    script_directory = Path(__file__).with_name("boruta_peers")
    if peer == "r":
        command = [environment / "bin" / "Rscript", script_directory / "run.R"]
    else:
        command = [environment / "bin" / "python", script_directory / "run.py", peer]
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        pl.DataFrame(X, orient="row").with_columns(y=y).write_csv(file.name)
        seconds, *decisions = subprocess.check_output(
            [*command, file.name, str(seed), str(thread_count)], text=True
        ).split()
    return float(seconds), decisions
