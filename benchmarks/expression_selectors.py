"""Time fisher, bpfs or irelief against its reference implementation, on one expression cohort.

    python benchmarks/expression_selectors.py COHORT bpfs --samples 97 --pathways GRAPH

COHORT is a directory with matrix.tsv.gz, samples.tsv and, for `--pathways`, probes.tsv. The
reference implementations are those of the tests, written with NumPy and scikit-learn.
"""

import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from cohorts import load_cohort, read_labelled_matrix
from sklearn.preprocessing import StandardScaler
from timing import (
    REPOSITORY_ROOT,
    create_parser,
    parse_and_pin,
    print_comparison,
    run_annot,
    time_call,
)

import annot
from annot.selectors import BPFSSelector, FisherSelector, IReliefSelector
from annot.selectors.bpfs.algorithm import draw_subsamples

sys.path.append(str(REPOSITORY_ROOT))
from tests.support.reference_selectors import (
    compute_irelief_weights,
    find_fisher_candidates,
    run_forward_search,
    select_bpfs_features,
)

# The defaults of `BPFSSelector`.
BPFS_SIZE = 150
BPFS_SUBSAMPLE_COUNT = 50


def run_reference_fisher(X, y):
    """Run the forward search on `X` and `y` with scikit-learn's `SVC`."""
    return run_forward_search(X, y, find_fisher_candidates(X, y))


def run_reference_bpfs(X, y):
    """Run BPFS on `X` and `y` with scikit-learn's `SVC`.

    It starts from the first column, and so does not compute the mutual information as annot does.
    """
    X = StandardScaler().fit_transform(X)
    return [
        select_bpfs_features(X[mask], y[mask], 0, BPFS_SIZE)
        for mask in draw_subsamples(y, BPFS_SUBSAMPLE_COUNT, 0)
    ]


# Each method's estimator class, and its peers by label.
METHODS = {
    "fisher": (FisherSelector, {"SVC loop": run_reference_fisher}),
    "bpfs": (BPFSSelector, {"SVC loop": run_reference_bpfs}),
    "irelief": (
        IReliefSelector,
        {
            "NumPy": compute_irelief_weights,
            "NumPy, float32": partial(compute_irelief_weights, dtype=np.float32),
        },
    ),
}


def main() -> None:
    parser = create_parser(__doc__, "cohort")
    parser.add_argument("method", choices=METHODS)
    parser.add_argument("--pathways", type=Path, help="also time bpfs with this graph")
    parser.add_argument("--samples", type=int, help="load only this many labelled samples")
    options = parse_and_pin(parser)
    estimator_class, peers = METHODS[options.method]
    annot_timings, peer_timings = defaultdict(list), defaultdict(list)
    with tempfile.TemporaryDirectory() as directory:
        workspace = annot.open(Path(directory, "store"))
        load_cohort(workspace, "cohort", options.cohort, max_samples=options.samples)
        X, y = read_labelled_matrix(workspace, "cohort")
        call_method = partial(
            workspace.select, options.method, "cohort", name="ranking", jobs=options.threads
        )
        flags = ["--name", "ranking", "--store", workspace.path]
        run_command = partial(run_annot, "select", options.method, "cohort", *flags)
        calls = {
            "fit": partial(estimator_class(n_jobs=options.threads).fit, X, y),
            "Workspace.select": call_method,
            "command": run_command,
        }
        if options.pathways:
            workspace.load_pathways("graph", options.pathways)
            calls["Workspace.select, graph"] = partial(call_method, pathways="graph")
            calls["command, graph"] = partial(run_command, "--pathways", "graph")
        for call in calls.values():  # Compile and load the kernels.
            call()
        for _ in range(options.repeats):
            for label, peer in peers.items():
                peer_timings[label].append(time_call(peer, X, y))
            for label, call in calls.items():
                annot_timings[label].append(time_call(call))
    print(f"{X.shape[0]} samples, {X.shape[1]} features")
    print_comparison(annot_timings, peer_timings)
    if options.pathways:
        for label in ("Workspace.select", "command"):
            overhead = median(annot_timings[f"{label}, graph"]) / median(annot_timings[label]) - 1
            print(f"the graph adds {overhead:.0%} to {label}")


if __name__ == "__main__":
    main()
