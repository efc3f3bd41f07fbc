"""Measure the time and peak memory of the expression commands on a large simulated matrix.

    python benchmarks/large_matrix.py --threads 2

By default the matrix has 55,000 genes and 500 samples.
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import call_in_subprocess, create_parser, parse_and_pin, run_annot

MODULE_COUNT = 200
INFORMATIVE_GENE_COUNT = 50
# Small enough that the forward search of `fisher` does not stop early.
EFFECT_SIZE = 0.25


def write_simulated_cohort(directory: Path, gene_count: int, sample_count: int) -> None:
    """Write matrix.tsv and samples.csv, with modules of correlated genes and a weak class effect.

    Args:
        directory: The output directory.
        gene_count: The number of rows of the matrix.
        sample_count: The number of columns of the matrix.
    """
    rng = np.random.default_rng(0)
    classes = np.arange(sample_count) % 2
    module_values = rng.normal(size=(MODULE_COUNT, sample_count))
    values = rng.normal(size=(gene_count, sample_count))
    loadings = rng.exponential(size=(gene_count, 1))
    values += module_values[np.arange(gene_count) % MODULE_COUNT] * loadings
    values[:INFORMATIVE_GENE_COUNT] += EFFECT_SIZE * classes
    samples = [f"s{index}" for index in range(sample_count)]
    table = pl.DataFrame(values + 8, samples, orient="row")
    table = table.select(pl.format("g{}", pl.int_range(gene_count)).alias("gene"), pl.all())
    table.write_csv(directory / "matrix.tsv", separator="\t", float_precision=4)
    pl.DataFrame({"sample": samples, "label": classes}).write_csv(directory / "samples.csv")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--genes", type=int, default=55_000, help="the number of genes")
    parser.add_argument("--samples", type=int, default=500, help="the number of samples")
    options = parse_and_pin(parser)
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        call_in_subprocess(write_simulated_cohort, directory, options.genes, options.samples)
        sheet_flags = ["--samples", directory / "samples.csv", "--label", "label"]
        commands = [
            ["load", "expression", "cohort", directory / "matrix.tsv", *sheet_flags],
            *(
                ["select", method, "cohort", "--name", method]
                for method in ("ttest", "fisher", "bpfs", "irelief")
            ),
            ["evaluate", "ttest"],
            ["predict", "ttest", "cohort"],
        ]
        for arguments in commands:
            usage = run_annot(*arguments, "--store", directory / "store")
            label = " ".join(arguments[:2])
            print(f"{label:20}{usage.seconds:7.1f} s{usage.peak_megabytes:7.0f} MB")


if __name__ == "__main__":
    main()
