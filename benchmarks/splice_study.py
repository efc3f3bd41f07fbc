"""Reproduce Figure 2 of Saeys et al.: held-out F-measure by feature set, selector and size.

    python benchmarks/splice_study.py FASTA GFF3 --threads 2

It prints the rows of a Markdown table for the genome's donor and acceptor sites, then the total
time.
"""

import tempfile
import time
from itertools import product

from timing import create_parser, parse_and_pin

import annot

FEATURE_SETS = ("nucleotides", "trimers", "dimers")
METHODS = ("eda", "sbe", "koller-sahami")
NEGATIVES_PER_POSITIVE = 6
CURVE_QUERY = """
    SELECT n_features, value, low, high FROM evaluations
    WHERE signature = 'ranking' AND subject = 'signature' AND metric = 'f1'
"""


def evaluate_selector(
    workspace: annot.Workspace, dataset: str, feature_set: str, method: str
) -> list[str]:
    """Return the numeric cells of the table row for `method` on `feature_set` of `dataset`."""
    ranking = workspace.select(method, dataset, name="ranking", features=feature_set)
    workspace.evaluate("ranking", protocol="paper")
    estimates = {size: estimate for size, *estimate in workspace.sql(CURVE_QUERY).iter_rows()}
    feature_count, selected_count = ranking.height, ranking["selected"].sum()
    fixed_sizes = feature_count, feature_count // 2, feature_count // 10, 20
    selected_f1, low, high = estimates[selected_count]
    return [
        *(f"{estimates[size][0]:.3f}" for size in fixed_sizes),
        f"{selected_f1:.3f} ± {(high - low) / 2:.3f}",
        f"{selected_count:,}",
    ]


def main() -> None:
    parser = create_parser(__doc__, "fasta", "annotation")
    parser.add_argument(
        "--positives", type=int, default=6000, help="the number of true sites of each kind"
    )
    parser.add_argument(
        "--features", nargs="+", choices=FEATURE_SETS, default=FEATURE_SETS, help="the feature sets"
    )
    options = parse_and_pin(parser)
    sizes = {
        "positives": options.positives,
        "negatives": NEGATIVES_PER_POSITIVE * options.positives,
    }
    start_time = time.perf_counter()
    print("| Sites | Features | Selector | All | Half | A tenth | 20 | Selected | Selected count |")
    with tempfile.TemporaryDirectory() as store_path:
        workspace = annot.open(store_path)
        workspace.load_genome("genome", options.fasta, options.annotation)
        for kind in ("donor", "acceptor"):
            workspace.sites(kind, genome="genome", kind=kind, **sizes)
            for feature_set, method in product(options.features, METHODS):
                cells = evaluate_selector(workspace, kind, feature_set, method)
                print(f"| {' | '.join([kind, feature_set, method, *cells])} |", flush=True)
    print(f"{time.perf_counter() - start_time:.0f} s")


if __name__ == "__main__":
    main()
