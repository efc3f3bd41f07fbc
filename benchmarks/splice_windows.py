"""Measure the test AUC on a published set of splice site windows.

    python benchmarks/splice_windows.py DIRECTORY --sites 8 69

DIRECTORY holds {Donor,Acceptor}_{Train,Test}_{Positive,Negative}.fasta.gz. Only the configuration
with the highest cross-validated AUC on the training set is evaluated on the test set.
"""

import tempfile
from pathlib import Path
from typing import NamedTuple

from timing import create_parser, parse_and_pin

import annot


class Configuration(NamedTuple):
    """A selection method with its options, and the classifier that evaluates its signature."""

    method: str
    options: dict[str, str]
    classifier: str


CONFIGURATIONS = [
    Configuration("eda", {"features": "dimers"}, "naive-bayes"),
    Configuration("eda", {"features": "dimers", "learner": "svm"}, "svm"),
    Configuration("sbe", {"features": "dimers"}, "naive-bayes"),
    Configuration("koller-sahami", {"features": "dimers"}, "svm"),
    Configuration("oligo", {"k": "3"}, "oligo"),
    Configuration("oligo", {"k": "1-6"}, "oligo"),
]
METHODS = sorted({configuration.method for configuration in CONFIGURATIONS})
AUC_QUERY = """
    SELECT value, low, high FROM evaluations JOIN verdicts USING (evaluation, n_features)
    WHERE evaluation = ? AND subject = 'signature' AND metric = 'auc'
"""


def load_windows(
    workspace: annot.Workspace, directory: Path, kind: str, split: str, site_position: int
) -> int:
    """Load the windows of `kind` in `directory` as the dataset `split`, and return their number."""
    paths = {
        label.lower(): directory / f"{kind}_{split}_{label}.fasta.gz"
        for label in ("Positive", "Negative")
    }
    return workspace.load_sequences(split, site=site_position, **paths).height


def evaluate_site_kind(
    workspace: annot.Workspace,
    directory: Path,
    kind: str,
    site_position: int,
    configurations: list[Configuration],
) -> None:
    """Print each configuration's training AUC, and the best one's test AUC.

    Args:
        workspace: An empty store.
        directory: The directory of the FASTA files.
        kind: "Donor" or "Acceptor".
        site_position: The 1-based position of the GT or AG in each window.
        configurations: The configurations to choose from.
    """
    load_windows(workspace, directory, kind, "Train", site_position)
    test_count = load_windows(workspace, directory, kind, "Test", site_position)
    training_aucs = []
    for index, (method, options, classifier) in enumerate(configurations):
        workspace.select(method, "Train", name=f"ranking{index}", **options)
        workspace.evaluate(f"ranking{index}", classifier=classifier, repeats=1, name=f"cv{index}")
        auc = workspace.sql(AUC_QUERY, [f"cv{index}"]).item(0, 0)
        training_aucs.append(auc)
        print(f"  {kind} {method} {options}: {auc:.4f} in training", flush=True)
    best_index = training_aucs.index(max(training_aucs))
    best = configurations[best_index]
    workspace.evaluate(f"ranking{best_index}", on="Test", classifier=best.classifier, name="result")
    scored_count = workspace.sql("from held_out_scores where evaluation = 'result'").height
    auc, low, high = workspace.sql(AUC_QUERY, ["result"]).row(0)
    print(
        f"{kind} {tuple(best)}: test AUC {auc:.4f} ({low:.3f} to {high:.3f}) "
        f"on {scored_count} of {test_count}"
    )


def main() -> None:
    parser = create_parser(__doc__, "directory")
    parser.add_argument(
        "--sites",
        type=int,
        nargs=2,
        required=True,
        help="the 1-based positions of GT in the donor windows and of AG in the acceptor windows",
    )
    parser.add_argument(
        "--methods", nargs="+", choices=METHODS, default=METHODS, help="the selectors to try"
    )
    options = parse_and_pin(parser)
    configurations = [
        configuration for configuration in CONFIGURATIONS if configuration.method in options.methods
    ]
    for kind, site_position in zip(("Donor", "Acceptor"), options.sites, strict=True):
        with tempfile.TemporaryDirectory() as store_path:
            evaluate_site_kind(
                annot.open(store_path), options.directory, kind, site_position, configurations
            )


if __name__ == "__main__":
    main()
