"""Every parallel command and every selection method, on small inputs."""

import gzip
from contextlib import chdir
from dataclasses import fields
from pathlib import Path

import duckdb
from polars.testing import assert_frame_equal

import annot
from annot.selectors.registry import METHODS, load_algorithm_class
from annot.store.schema import load_table_definitions
from tests.support.bacteria import add_start_errors, format_bacterial_gff3, simulate_bacterium
from tests.support.paths import EXAMPLES_DIRECTORY
from tests.support.simulated_cohorts import load_expression_arrays, make_expression_data

CONTIG = "NC_003070.9"
# Each method gets those of these options that it has.
FAST_OPTIONS = {
    "population": 140,
    "iterations": 3,
    "trees": 100,
    "rounds": 12,
    "subsamples": 12,
    "runs": 3,
    "size": 5,
    "pathways": "graph",
}
SEQUENCE_ONLY_METHODS = {"eda", "sbe", "koller-sahami", "oligo"}


def create_input_store(directory):
    """Create the store and the VCF that `iter_commands` needs in `directory`; return the store."""
    with chdir(directory):
        workspace = annot.open("inputs")
        fasta = EXAMPLES_DIRECTORY / "arabidopsis.fna.gz"
        workspace.load_genome("ath", fasta, EXAMPLES_DIRECTORY / "arabidopsis.gff.gz")
        bases = "".join(gzip.decompress(fasta.read_bytes()).decode().splitlines()[1:400]).upper()
        header = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
        rows = (
            f"{CONTIG}\t{position}\t.\t{base}\t{'A' if base == 'C' else 'C'}\t.\t.\t.\n"
            for position, base in enumerate(bases[3900:4000], start=3901)
        )
        Path("calls.vcf").write_text(header + "".join(rows))
        sequence, genes = simulate_bacterium()
        Path("b.fa").write_text(f">c\n{sequence}\n")
        Path("b.gff").write_text(format_bacterial_gff3(add_start_errors(sequence, genes)))
        workspace.load_genome("bacterium", "b.fa", "b.gff")
        load_expression_arrays(
            workspace, "cohort", *make_expression_data(0, n_features=600, effect_size=0.7)
        )
        Path("g.sif").write_text("".join(f"G{i}\tpp\tG{i * 7 % 600}\n" for i in range(1, 300)))
        workspace.load_pathways("graph", "g.sif")
    return workspace


def iter_commands(directory):
    """Yield each command as a function of a workspace and of `jobs`, `cluster` and `tls`."""
    model_options = {"model": "model", "genome": "ath"}
    yield make_command("sites", "sites", genome="ath", kind="acceptor", flank=8, positives=60)
    yield from map(make_select_command, METHODS)
    yield make_command("evaluate", "bpfs", folds=3, repeats=1)
    yield make_command("predict", "fisher", "cohort")
    yield make_command("starts", "starts", genome="bacterium")
    yield make_command("train", "model", genome="ath", region=f"{CONTIG}:1-300000")
    yield make_command("scan", "scan", region=f"{CONTIG}:200001-600000", **model_options)
    yield make_command("audit", "audit", region=f"{CONTIG}:400001-600000", **model_options)
    yield make_command("variants", "variants", directory / "calls.vcf", **model_options)


def make_command(command_name, *arguments, **options):
    def run_command(workspace, **execution_options):
        return getattr(workspace, command_name)(*arguments, **options, **execution_options)

    return run_command


def make_select_command(method):
    option_names = {field.name for field in fields(load_algorithm_class(method))}
    options = {name: value for name, value in FAST_OPTIONS.items() if name in option_names}
    if method == "oligo":
        options["k"] = "1-2"
    dataset = "sites" if method in SEQUENCE_ONLY_METHODS else "cohort"
    return make_command("select", method, dataset, name=method, **options)


def assert_same_tables(*stores, tolerance=0):
    """Assert that two stores are equal but for run ids and times; return the non-empty tables."""
    connections = [duckdb.connect(f"{store}/annot.duckdb", read_only=True) for store in stores]
    nonempty_tables = set()
    for name in load_table_definitions().keys() - {"parts", "store_info"}:
        query = f"select columns(lambda c: c not similar to '.*run|started|finished') from {name}"
        first, second = (connection.sql(query).pl() for connection in connections)
        assert_frame_equal(first, second, check_exact=not tolerance, abs_tol=tolerance, rel_tol=0)
        if first.height:
            nonempty_tables.add(name)
    return nonempty_tables
