"""Measure the calibration of `evaluate` for each gene selector, on a cohort with shuffled labels.

    python benchmarks/shuffled_labels.py COHORT

It prints the mean AUC, the share of confidence intervals that contain 0.5, and the share of
verdicts that are other than "no better than chance". cohorts.py describes the directory COHORT.
"""

import logging
import tempfile
from pathlib import Path

import polars as pl
from cohorts import load_cohort
from timing import create_parser, parse_and_pin

import annot

METHODS = ("ttest", "fisher", "bpfs", "irelief")
RESULT_QUERY = """
    SELECT signature, value AS auc, low <= 0.5 AND 0.5 <= high AS covers_chance,
        verdict NOT LIKE 'no better than chance%' AS is_false_positive
    FROM evaluations JOIN verdicts USING (evaluation, signature, n_features)
    WHERE subject = 'signature' AND metric = 'auc'
"""


def evaluate_shuffled_cohort(cohort_directory: Path, seed: int) -> pl.DataFrame:
    """Return one row per method, with the labels of `cohort_directory` shuffled by `seed`."""
    sheet = pl.read_csv(cohort_directory / "samples.tsv", separator="\t", infer_schema=False)
    with tempfile.TemporaryDirectory() as directory:
        workspace = annot.open(Path(directory, "store"))
        sheet_path = Path(directory, "samples.csv")
        sheet.with_columns(pl.col("label").shuffle(seed)).write_csv(sheet_path)
        load_cohort(workspace, "cohort", cohort_directory, samples=sheet_path, label="label")
        for method in METHODS:
            workspace.select(method, "cohort", name=method)
            workspace.evaluate(method)
        return workspace.sql(RESULT_QUERY)


def main() -> None:
    parser = create_parser(__doc__, "cohort")
    parser.add_argument("--shuffles", type=int, default=100, help="the number of permutations")
    options = parse_and_pin(parser)
    logging.disable(logging.WARNING)
    results = [evaluate_shuffled_cohort(options.cohort, seed) for seed in range(options.shuffles)]
    means = pl.concat(results).group_by("signature", maintain_order=True).mean()
    for method, auc, coverage, false_positive_rate in means.iter_rows():
        print(
            f"{method:10}mean AUC {auc:.3f}; interval contains 0.5: {coverage:.0%}; "
            f"better than chance: {false_positive_rate:.0%}"
        )


if __name__ == "__main__":
    main()
