"""Measure the accuracy of the gene selectors and classifiers on public cohorts.

    python benchmarks/signatures.py DATA

DATA is a directory with the subdirectories `expression` and `pathways`. Two Markdown tables are
printed. In the first, a cross-validated cell is the published protocol's accuracy, then the
accuracy and AUC of nested cross-validation; an externally validated cell is the AUC with its
confidence interval. The second has the mean AUC of each selector with each classifier.
"""

import logging
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from cohorts import load_cohort
from timing import create_parser, parse_and_pin

import annot

# By column title: the training cohort, and the test cohort or None for cross-validation.
STUDIES = {
    "Leukaemia": ("golub_leukemia", None),
    "Colon": ("alon_colon", None),
    "DLBCL": ("shipp_dlbcl", None),
    "Glioma": ("nutt_glioma_genes", None),
    "DLBCL outcome": ("shipp_dlbcl_outcome", None),
    "van 't Veer to NKI": ("breast_vantveer", "breast_nki"),
    "Hatzis": ("breast_hatzis_discovery", "breast_hatzis_validation"),
}
# The test cohorts are excluded, so that they do not influence the choice of a classifier.
CLASSIFIER_COHORTS = [
    "golub_leukemia",
    "alon_colon",
    "shipp_dlbcl",
    "nutt_glioma_genes",
    "singh_prostate",
    "breast_vantveer",
    "breast_hatzis_discovery",
]
TRAINING_COHORTS = sorted({*CLASSIFIER_COHORTS, *(cohort for cohort, _ in STUDIES.values())})
# Some NKI patients are also in van 't Veer's cohort.
LOAD_OPTIONS = {"breast_nki": {"where": "independent_of_vantveer=1"}}
# By row title: the method and its options.
SELECTORS = {
    "`ttest`": ("ttest", {}),
    "`fisher`": ("fisher", {}),
    "`fisher --variant wrapper`": ("fisher", {"variant": "wrapper"}),
    "`irelief`": ("irelief", {}),
    "`bpfs`": ("bpfs", {}),
    "`bpfs`, KEGG": ("bpfs", {"pathways": "kegg"}),
    "`bpfs`, KEGG as cliques": ("bpfs", {"pathways": "kegg", "cliques": True}),
    "`bpfs`, Reactome": ("bpfs", {"pathways": "reactome"}),
}
# By row title: the value of `evaluations.subject`.
BASELINES = {"All genes": "all_features", "100 random genes": "random"}
GENE_LIST_TITLE = "70-gene list"
CLASSIFIERS = ("lda", "centroid", "svm")
CLASSIFIER_METHODS = ("ttest", "fisher", "irelief", "bpfs")


def get_estimate(
    evaluation: pl.DataFrame, subject: str, metric: str, feature_count: int
) -> tuple[float, float, float]:
    """Return the value and confidence limits of `metric` for `subject` at `feature_count`."""
    rows = evaluation.filter(subject=subject, metric=metric)
    if subject != "all_features":
        rows = rows.filter(n_features=feature_count)
    return rows.select("value", "low", "high").row(0)


def format_cell(
    evaluation: pl.DataFrame,
    paper_evaluation: pl.DataFrame | None,
    subject: str,
    feature_count: int,
) -> str:
    """Format one cell of the selector table.

    Args:
        evaluation: The result of nested cross-validation or of external validation.
        paper_evaluation: The result of the published protocol, or None for external validation.
        subject: "signature", or one of the baselines.
        feature_count: The number of selected features.
    """
    auc, low, high = get_estimate(evaluation, subject, "auc", feature_count)
    if paper_evaluation is None:
        return f"{auc:.3f} ({low:.2f} to {high:.2f})"
    error_rate = get_estimate(evaluation, subject, "error", feature_count)[0]
    if subject == "random":
        paper_accuracy = "-"
    else:
        accuracy = get_estimate(paper_evaluation, subject, "accuracy", feature_count)[0]
        paper_accuracy = f"{accuracy:.0%}"
    return f"{paper_accuracy} / {1 - error_rate:.0%} / {auc:.2f}"


def evaluate_selectors(
    workspace: annot.Workspace,
    cohort: str,
    test_cohort: str | None,
    gene_list: Path,
    split_options: dict[str, int | None],
) -> dict[str, str]:
    """Return one column of the selector table, by row title.

    Args:
        workspace: The store that holds the cohorts and graphs.
        cohort: The training cohort.
        test_cohort: The cohort for external validation, or None for cross-validation.
        gene_list: A published signature, which is evaluated only on a test cohort.
        split_options: The `folds` and `repeats` of nested cross-validation.
    """
    cells = {}
    for title, (method, options) in SELECTORS.items():
        try:
            ranking = workspace.select(method, cohort, name="ranking", **options)
        except annot.InputError:
            if "pathways" not in options:
                raise
            continue  # The cohort has no gene identifiers to match to the graph.
        feature_count = ranking["selected"].sum()
        if test_cohort:
            evaluations = workspace.evaluate("ranking", on=test_cohort), None
        else:
            evaluations = (
                workspace.evaluate("ranking", **split_options),
                workspace.evaluate("ranking", protocol="paper"),
            )
        cells[title] = format_cell(*evaluations, "signature", feature_count)
        if method == "ttest":
            for baseline_title, subject in BASELINES.items():
                cells[baseline_title] = format_cell(*evaluations, subject, feature_count)
    if test_cohort:
        feature_count = workspace.load_signature("ranking", gene_list, dataset=cohort).height
        evaluation = workspace.evaluate("ranking", on=test_cohort)
        cells[GENE_LIST_TITLE] = format_cell(evaluation, None, "signature", feature_count)
    return cells


def evaluate_classifier(
    workspace: annot.Workspace,
    classifier: str,
    cohorts: list[str],
    split_options: dict[str, int | None],
) -> dict[str, str]:
    """Return each selector's mean AUC over `cohorts` with `classifier`, by row title."""
    cells = {}
    for method in CLASSIFIER_METHODS:
        aucs = []
        for cohort in cohorts:
            feature_count = workspace.select(method, cohort, name="ranking")["selected"].sum()
            evaluation = workspace.evaluate("ranking", classifier=classifier, **split_options)
            aucs.append(get_estimate(evaluation, "signature", "auc", feature_count)[0])
        cells[f"`{method}`"] = f"{np.mean(aucs):.3f}"
    return cells


def print_table(columns: dict[str, dict[str, str]], row_titles: list[str]) -> None:
    """Print `columns`, each a mapping from `row_titles` to cells, as a Markdown table."""
    print("\n| | " + " | ".join(columns) + " |\n|---" + "|---" * len(columns) + "|")
    for title in row_titles:
        cells = (column.get(title, "") for column in columns.values())
        print(f"| {title} | " + " | ".join(cells) + " |")


def main() -> None:
    parser = create_parser(__doc__, "data")
    parser.add_argument(
        "--cohorts",
        nargs="+",
        choices=TRAINING_COHORTS,
        default=TRAINING_COHORTS,
        help="the training cohorts to use",
    )
    parser.add_argument("--cv-folds", type=int, help="the folds of nested cross-validation")
    parser.add_argument("--cv-repeats", type=int, help="the repeats of nested cross-validation")
    options = parse_and_pin(parser)
    logging.disable(logging.WARNING)
    split_options = {"folds": options.cv_folds, "repeats": options.cv_repeats}
    studies = {title: pair for title, pair in STUDIES.items() if pair[0] in options.cohorts}
    test_cohorts = [test_cohort for _, test_cohort in studies.values() if test_cohort]
    cohort_directory, pathway_directory = options.data / "expression", options.data / "pathways"
    gene_list = cohort_directory / "signatures" / "vantveer_gene70.tsv"
    with tempfile.TemporaryDirectory() as directory:
        workspace = annot.open(Path(directory, "store"))
        for name in [*options.cohorts, *test_cohorts]:
            load_cohort(workspace, name, cohort_directory / name, **LOAD_OPTIONS.get(name, {}))
        workspace.load_pathways("kegg", pathway_directory / "kgml_2014")
        workspace.load_pathways("reactome", pathway_directory / "reactome_2020_edges.tsv.gz")
        columns = {
            title: evaluate_selectors(workspace, cohort, test_cohort, gene_list, split_options)
            for title, (cohort, test_cohort) in studies.items()
        }
        print_table(columns, [*SELECTORS, GENE_LIST_TITLE, *BASELINES])
        if cohorts := [name for name in CLASSIFIER_COHORTS if name in options.cohorts]:
            columns = {
                f"`{name}`": evaluate_classifier(workspace, name, cohorts, split_options)
                for name in CLASSIFIERS
            }
            print_table(columns, [f"`{method}`" for method in CLASSIFIER_METHODS])


if __name__ == "__main__":
    main()
