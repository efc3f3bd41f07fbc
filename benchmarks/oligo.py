"""Time the oligo kernel: its paper's Table 1 against `KernelRidge`, or its scaling with size.

    python benchmarks/oligo.py ECOLI_FASTA VERIFIED_GFF
    python benchmarks/oligo.py FASTA GFF3 --growth

Table 1 is a grid search over sigma and lambda for each oligomer length, on a prokaryote's gene
starts. `--growth` times `annot select oligo` on windows of 200 nt around a eukaryote's acceptors.
"""

import logging
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.kernel_ridge import KernelRidge
from timing import call_in_subprocess, create_parser, parse_and_pin, run_annot

import annot
from annot.evaluation.oligo_protocol import compute_test_errors, make_paper_splits
from annot.parallel import ThreadExecutor, ignore_progress
from annot.selectors.oligo.algorithm import PAPER_RUN_COUNT, SIGMAS, Oligo, TuningSplit
from annot.selectors.oligo.kernel import OligoKernel
from annot.selectors.oligo.model import LAMBDAS
from annot.sequences.feature_sets import compute_features

OLIGOMER_LENGTHS = range(1, 7)


def estimate_kernel_ridge_seconds(
    base_codes: np.ndarray, targets: np.ndarray, split: TuningSplit
) -> float:
    """Return the seconds of one run's `KernelRidge` grid search, scaled from every tenth lambda.

    The time to compute the Gram matrices is excluded.

    Args:
        base_codes: The encoded sequences, of shape (positions, examples).
        targets: The class of each sequence, as -1 or 1.
        split: The run's training and validation examples.
    """
    sampled_lambdas = LAMBDAS[::10]
    seconds = 0.0
    for k in OLIGOMER_LENGTHS:
        for sigma in SIGMAS:
            kernel = OligoKernel.from_codes(base_codes, k, sigma)
            gram = kernel.compute_gram_matrix().astype(np.float64)
            training_gram = gram[np.ix_(split.training, split.training)]
            validation_gram = gram[np.ix_(split.validation, split.training)]
            start_time = time.perf_counter()
            for lambda_ in sampled_lambdas:
                model = KernelRidge(alpha=lambda_ * len(training_gram), kernel="precomputed")
                model.fit(training_gram, targets[split.training]).predict(validation_gram)
            seconds += time.perf_counter() - start_time
    return seconds * len(LAMBDAS) / len(sampled_lambdas)


def measure_paper_table(examples: pl.DataFrame, run_count: int, thread_count: int) -> None:
    """Print the test error for each oligomer length, and the times of annot and `KernelRidge`.

    Args:
        examples: The rows of a dataset of gene starts.
        run_count: The number of random splits.
        thread_count: The number of annot's threads.
    """
    classes = examples["positive"].to_numpy().astype(np.int64)
    windows = compute_features(examples["sequence"], "oligos:1-1", None).bits
    splits = make_paper_splits(len(classes), run_count, 0)
    executor = ThreadExecutor(thread_count)
    # Compile and load the kernels.
    compute_test_errors(Oligo(k="1"), windows, classes, splits[:1], executor, ignore_progress)
    start_time = time.perf_counter()
    for k in OLIGOMER_LENGTHS:
        method = Oligo(k=str(k))
        errors = compute_test_errors(method, windows, classes, splits, executor, ignore_progress)
        print(f"k = {k}: error {errors.mean():.1%}")
    annot_seconds = time.perf_counter() - start_time
    targets = 2.0 * classes - 1
    peer_seconds = run_count * estimate_kernel_ridge_seconds(windows.base_codes, targets, splits[0])
    print(
        f"annot {annot_seconds:.1f} s, KernelRidge {peer_seconds:.0f} s: "
        f"{peer_seconds / annot_seconds:.0f}x"
    )


def create_window_datasets(
    store_path: Path, fasta: Path, annotation: Path, window_counts: list[int]
) -> None:
    """Store a dataset `nCOUNT` of acceptor windows, a seventh of them true, for each count."""
    workspace = annot.open(store_path)
    workspace.load_genome("genome", fasta, annotation)
    for count in window_counts:
        sizes = {"positives": count // 7, "negatives": count - count // 7}
        workspace.sites(f"n{count}", genome="genome", kind="acceptor", flank=99, **sizes)


def main() -> None:
    parser = create_parser(__doc__, "fasta", "annotation")
    parser.add_argument(
        "--growth", action="store_true", help="measure the scaling with the number of windows"
    )
    parser.add_argument(
        "--windows",
        type=int,
        nargs="+",
        default=[20_000, 200_000],
        help="the dataset sizes for --growth",
    )
    parser.add_argument(
        "--runs", type=int, default=PAPER_RUN_COUNT, help="the number of splits for Table 1"
    )
    options = parse_and_pin(parser)
    logging.disable(logging.WARNING)
    genome_files = options.fasta, options.annotation
    with tempfile.TemporaryDirectory() as directory:
        store_path = Path(directory, "store")
        if options.growth:
            call_in_subprocess(create_window_datasets, store_path, *genome_files, options.windows)
            for count in options.windows:
                flags = "--name", "ranking", "--store", store_path
                usage = run_annot("select", "oligo", f"n{count}", *flags)
                print(f"{count:,} windows: {usage.seconds:.1f} s, {usage.peak_megabytes:.0f} MB")
        else:
            workspace = annot.open(store_path)
            workspace.load_genome("genome", *genome_files)
            examples = workspace.sites("starts", genome="genome", kind="tis")
            measure_paper_table(examples, options.runs, options.threads)


if __name__ == "__main__":
    main()
