"""Time the splice paper's selectors against scikit-learn, at the size of the paper's largest run.

    python benchmarks/eda.py FASTA GFF3 --case umda

The examples are the genome's acceptor sites. The scikit-learn loops run on a sample of feature
subsets, and their times are scaled to the full search.
"""

import os
import tempfile
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from timing import create_parser, parse_and_pin, print_comparison, run_annot, time_call

POPULATION_SIZE = 500
GENERATION_COUNT = 21
FOLD_COUNT = 5
SAMPLED_SUBSET_COUNT = 40
# The number of bases before the site in a default window.
FLANK_LENGTH = 50


class Case(NamedTuple):
    """A selection method, the name of its estimator class, and its options."""

    method: str
    estimator_name: str
    options: dict[str, str]


CASES = {
    "umda": Case("eda", "EDASelector", {}),
    "bmda": Case("eda", "EDASelector", {"model": "bmda"}),
    "ebna": Case("eda", "EDASelector", {"model": "ebna"}),
    "svm": Case("eda", "EDASelector", {"learner": "svm"}),
    "sbe": Case("sbe", "SBESelector", {}),
    "koller-sahami": Case("koller-sahami", "KollerSahamiSelector", {}),
}


def time_cross_validation(classifier, splits, subsets) -> float:
    """Return the seconds to fit and score `classifier` on all `splits`, for all feature `subsets`.

    The time to slice a subset's columns is excluded.
    """
    from sklearn.metrics import f1_score

    def fit_and_score(X_train, y_train, X_test, y_test) -> None:
        f1_score(y_test, classifier.fit(X_train, y_train).predict(X_test))

    seconds = 0.0
    for subset in subsets:
        for X_train, y_train, X_test, y_test in splits:
            fold = X_train[:, subset], y_train, X_test[:, subset], y_test
            seconds += time_call(fit_and_score, *fold)
    return seconds


def compute_dense_products(test_matrices, weights) -> None:
    """Multiply `test_matrices` by `weights` once per generation, with no training or scoring."""
    for _ in range(GENERATION_COUNT):
        for X_test in test_matrices:
            X_test @ weights


def create_peer_timers(case_name: str, X, y, thread_count: int) -> dict[str, Callable[[], float]]:
    """Return, by label, a function that runs each peer and returns its seconds.

    Args:
        case_name: A key of `CASES`.
        X: The binary matrix of examples by features.
        y: The classes.
        thread_count: The number of processes that share a scikit-learn loop.
    """
    import numpy as np
    from joblib import Parallel, delayed
    from scipy import sparse
    from sklearn.naive_bayes import BernoulliNB
    from sklearn.svm import LinearSVC

    from annot.selectors import EDASelector

    rng = np.random.default_rng(0)
    test_masks = [np.arange(len(y)) % FOLD_COUNT == fold for fold in range(FOLD_COUNT)]
    X_sparse = sparse.csr_array(X, dtype=np.float64)
    splits = [(X_sparse[~mask], y[~mask], X_sparse[mask], y[mask]) for mask in test_masks]
    subsets_by_worker = rng.random((thread_count, SAMPLED_SUBSET_COUNT, X.shape[1])) < 0.5
    test_matrices = [X[mask].astype(np.float32) for mask in test_masks]
    weights = rng.random((X.shape[1], POPULATION_SIZE), dtype=np.float32)

    def estimate_loop_seconds(classifier, subset_count=POPULATION_SIZE * GENERATION_COUNT) -> float:
        # The workers time themselves, which excludes their start-up and the transfer of the data.
        tasks = (
            delayed(time_cross_validation)(classifier, splits, subsets)
            for subsets in subsets_by_worker
        )
        seconds = max(Parallel(thread_count)(tasks))
        return seconds * subset_count / (thread_count * SAMPLED_SUBSET_COUNT)

    naive_bayes = BernoulliNB(binarize=None)
    if case_name == "svm":
        svm = LinearSVC(loss="hinge", tol=0.1, C=0.005)
        return {"LinearSVC loop (scaled)": lambda: estimate_loop_seconds(svm)}
    if case_name == "sbe":
        return {
            "loop over 1,000 subsets (scaled)": lambda: estimate_loop_seconds(naive_bayes, 1000)
        }
    if case_name != "umda":
        return {"annot, UMDA's fit": lambda: time_call(EDASelector().fit, X, y)}
    return {
        "scikit-learn loop (scaled)": lambda: estimate_loop_seconds(naive_bayes),
        "dense float32 products": lambda: time_call(compute_dense_products, test_matrices, weights),
    }


def read_examples(store_path: str):
    """Return the dimer matrix, classes and groups of the dataset `sites` in `store_path`."""
    import annot
    from annot.sequences.feature_sets import compute_features
    from annot.sequences.positional import Anchor

    examples = annot.open(store_path).sql("from examples where dataset = 'sites'")
    X = compute_features(examples["sequence"], "dimers", Anchor(FLANK_LENGTH)).bits.to_dense()
    return X, examples["positive"].to_numpy(), examples["group_id"]


def main() -> None:
    parser = create_parser(__doc__, "fasta", "annotation")
    parser.add_argument("--case", choices=CASES, default="umda")
    parser.add_argument("--positives", type=int, help="the number of true sites to sample")
    options = parse_and_pin(parser)
    case = CASES[options.case]
    # Let OpenBLAS choose the fastest kernel for this CPU.
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)
    with tempfile.TemporaryDirectory() as store_path:
        store_flags = ["--store", store_path]
        site_flags = ["--genome", "genome", "--kind", "acceptor", *store_flags]
        size_flags = ["--positives", options.positives] if options.positives else []
        select_flags = [f"--{name}={value}" for name, value in case.options.items()]
        select_flags += ["--name", "ranking", *store_flags]
        run_annot("load", "genome", "genome", options.fasta, options.annotation, *store_flags)
        run_annot("sites", "sites", *site_flags, *size_flags)
        # Compile the kernels on a small dataset.
        run_annot("sites", "warmup", *site_flags, "--positives", 50)
        run_annot("select", case.method, "warmup", *select_flags)
        # Run the commands before the large imports, which would count towards their peak memory.
        command_usages = [
            run_annot("select", case.method, "sites", *select_flags) for _ in range(options.repeats)
        ]
        X, y, groups = read_examples(store_path)

    from threadpoolctl import threadpool_info

    from annot import selectors

    estimator = getattr(selectors, case.estimator_name)(**case.options)
    warmup_rows = slice(None, None, max(1, len(y) // 210))
    for warmup_estimator in (estimator, selectors.EDASelector()):
        warmup_estimator.fit(X[warmup_rows], y[warmup_rows])
    peer_timers = create_peer_timers(options.case, X, y, options.threads)
    annot_timings, peer_timings = defaultdict(list), defaultdict(list)
    for _ in range(options.repeats):
        for label, timer in peer_timers.items():
            peer_timings[label].append(timer())
        annot_timings["annot, fit"].append(time_call(estimator.fit, X, y, groups))
    annot_timings["annot, whole command"] = [usage.seconds for usage in command_usages]
    peak_megabytes = max(usage.peak_megabytes for usage in command_usages)
    kernels = {pool["architecture"] for pool in threadpool_info() if pool["user_api"] == "blas"}
    print(
        f"{X.shape[0]:,} x {X.shape[1]:,}; BLAS kernel {kernels}; "
        f"the command's peak memory is {peak_megabytes:.0f} MB"
    )
    print_comparison(annot_timings, peer_timings)


if __name__ == "__main__":
    main()
