"""Measure the time and peak memory of every command, and the time of its Python method.

    python benchmarks/commands.py 0.1 --threads 2

Scale 0.1 is about the size of the examples. Scale 1 is 30 Mb of genome, 24,500 probes in 100
samples, 13,000 sequences, 415,000 edges and 2,500 gene sets; the workbook and the SIF file have a
tenth of the rows. Scale 1 takes a few minutes, and scale 10 half an hour.

Later commands read the results of earlier ones, so `--only` must also match those, unless
`--folder` names a directory whose store already holds them.
"""

import logging
import os
import re
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from timing import (
    EXAMPLE_CONTIG,
    EXAMPLES_DIRECTORY,
    call_in_subprocess,
    create_parser,
    parse_and_pin,
    run_annot,
    time_call,
)

STORE_PATH = "store"
COUNT_QUERY = "select type, count(*) from annotations group by all"
EXPORT_SUFFIXES = {
    "genome": ["csv", "parquet"],
    "windows": ["tsv"],
    "edges": ["csv"],
    "list": ["json"],
    "starts": ["gff3", "faa", "csv"],
    "scan": ["bed", "bedgraph", "bw", "gff3", "gff3.gz", "spsc", "csv", "txt"],
    "audit": ["bed", "gff3"],
    "effects": ["vcf"],
    "model": ["parquet"],
}


class Call:
    """A call of a `Workspace` method, which can also be run as a command."""

    def __init__(self, method: str, *arguments: object, **options: object) -> None:
        self.method = method
        self.arguments = arguments
        self.options = options

    def to_command_line(self) -> list:
        """Return the equivalent arguments of `annot`."""
        flags = [item for name, value in self.options.items() for item in (f"--{name}", value)]
        return [*self.method.split("_"), *self.arguments, *flags]


def list_load_calls() -> dict[str, Call]:
    """Return a call that loads each input format, by label."""
    sheet = {"samples": "samples.csv", "label": "label"}
    calls = {
        "FASTA and GFF3": Call("load_genome", "genome", "genome.fa.gz", "genes.gff.gz"),
        "GTF": Call("load_genome", "gtf", "genes.gtf.gz"),
        "short scaffolds": Call("load_genome", "draft", "draft.fa", "draft.gff"),
        "GenBank": Call("load_genome", "bacterium", "bacterium.gb"),
        "matrix": Call("load_expression", "matrix", "matrix.tsv", probes="probes.csv", **sheet),
        "samples in rows": Call("load_expression", "other", "wide.csv", **sheet),
        "decimal commas": Call("load_expression", "other", "commas.csv", **sheet),
        "series matrix": Call("load_expression", "other", "series.txt", **sheet),
        "GCT": Call("load_expression", "other", "matrix.gct", **sheet),
        "h5ad": Call("load_expression", "other", "matrix.h5ad", **sheet),
        "workbook": Call("load_expression", "other", "matrix.xlsx", **sheet),
        "FASTA windows": Call(
            "load_sequences", "windows", positive="positive.fa", negative="negative.fa"
        ),
        "sequence table": Call("load_sequences", "table", "sequences.csv", label="label"),
        "edge table": Call("load_pathways", "edges", "edges.csv"),
        "SIF": Call("load_pathways", "sif", "edges.sif"),
        "GMT": Call("load_pathways", "sets", "sets.gmt"),
        "KGML": Call("load_pathways", "kgml", "kgml"),
        "gene list": Call("load_signature", "list", "list.txt", dataset="matrix"),
    }
    return {f"load {label}": call for label, call in calls.items()}


def list_analysis_calls(scale: float) -> dict[str, Call]:
    """Return the calls that compute results from the inputs of size `scale`, by label.

    The slowest searches run few generations or rounds, since each takes about the same time.
    """

    def create_select_call(method: str, dataset: str, **options: object) -> Call:
        return Call("select", method, dataset, name=f"{dataset}-{method}", **options)

    sources = {"model": "trained", "genome": "genome"}
    counts = {"positives": round(3000 * scale), "negatives": round(18_000 * scale)}
    return {
        "sites": Call("sites", "sites", genome="genome", kind="acceptor", **counts),
        "sites, tis": Call("sites", "tis", genome="bacterium", kind="tis"),
        "select eda, svm, 1 generation": create_select_call(
            "eda", "sites", learner="svm", iterations=0
        ),
        "select eda, ebna": create_select_call("eda", "sites", model="ebna"),
        "select eda": create_select_call("eda", "sites"),
        "select sbe": create_select_call("sbe", "sites"),
        "select koller-sahami": create_select_call("koller-sahami", "sites"),
        "select boruta, 10 x 50 trees": create_select_call("boruta", "sites", rounds=10, trees=50),
        "select oligo": create_select_call("oligo", "tis", k=3),
        **{
            f"select {method}, genes": create_select_call(method, "matrix")
            for method in ("ttest", "fisher", "bpfs", "irelief", "eda", "koller-sahami")
        },
        "select sbe, genes, share 0.1": create_select_call("sbe", "matrix", share=0.1),
        "evaluate, sites": Call("evaluate", "sites-eda"),
        "evaluate, genes": Call("evaluate", "matrix-ttest"),
        "predict": Call("predict", "matrix-ttest", "matrix"),
        "train": Call("train", "trained", genome="genome"),
        "scan": Call("scan", "genome-scan", **sources),
        "audit": Call("audit", "genome-audit", **sources),
        "starts": Call("starts", "corrected-starts", genome="bacterium"),
        "report, sites": Call("report", "sites-eda"),
        "report, genes": Call("report", "matrix-ttest"),
        "report, scan": Call("report", "genome-scan"),
    }


def list_result_calls() -> dict[str, Call]:
    """Return the calls that run on the store after `create_export_sources`, by label."""
    return {
        "load model": Call("load_model", "copy", "model.parquet"),
        "variants": Call("variants", "effects", "variants.vcf", model="model", genome="genome"),
        **{
            f"export {name}, {suffix}": Call("export", name, f"out.{suffix}")
            for name, suffixes in EXPORT_SUFFIXES.items()
            for suffix in suffixes
        },
        "sql, a constant": Call("sql", "select 1"),
        "sql, a count by type": Call("sql", COUNT_QUERY),
        "list": Call("list"),
        "show": Call("show", "genome"),
        "check": Call("check"),
        "gc": Call("gc"),
    }


def write_inputs(scale: float) -> None:
    """Write the input files of size `scale` to the working directory."""
    # Imported in the subprocess only: the parent's size would count towards each peak memory.
    import load_inputs

    load_inputs.write_inputs(Path(), scale)


def create_export_sources(scale: float, max_bases: int | None) -> None:
    """Store the model, scan, audit and gene starts that are exported at `scale`.

    To save time, the scan keeps every site of a few contigs, in place of the high-probability sites
    of all contigs. `max_bases`, if set, limits the training, scan and audit on each contig.
    """
    import annot

    def limit_region(contig: str) -> str:
        return f"{contig}:1-{max_bases}" if max_bases else contig

    workspace = annot.open(STORE_PATH)
    workspace.load_genome("example", EXAMPLES_DIRECTORY.glob("arabidopsis.*"))
    workspace.train("model", genome="example", region=limit_region(EXAMPLE_CONTIG))
    workspace.export("model", "model.parquet")
    contigs = workspace.sql("select contig from contigs where genome = 'genome'")["contig"]
    sources = {"model": "model", "genome": "genome"}
    scan_regions = [limit_region(contig) for contig in contigs.head(max(1, round(0.3 * scale)))]
    workspace.scan("scan", region=scan_regions, min_probability=0, **sources)
    workspace.audit("audit", region=f"{contigs[0]}:1-{max_bases or 1_000_000}", **sources)
    workspace.starts("starts", genome="bacterium")


def time_method(call: Call) -> float:
    """Return the seconds that `call` takes in this process."""
    import annot

    logging.disable()
    method = getattr(annot.open(STORE_PATH), call.method)
    return time_call(method, *call.arguments, **call.options)


def get_child_cpu_seconds() -> float:
    """Return the user and system CPU time of the child processes that have exited."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def print_measurement(
    label: str, call: Call, python_process: ProcessPoolExecutor, python_call: Call | None = None
) -> None:
    """Run a call as a command and then as a method, and print one row of the table.

    Args:
        label: The row's label.
        call: The call to run.
        python_process: The long-running process that calls the method.
        python_call: The call to run as a method, if `call` cannot be run twice.
    """
    cpu_before = get_child_cpu_seconds()
    usage = run_annot(*call.to_command_line(), "--store", STORE_PATH)
    cpu_seconds = get_child_cpu_seconds() - cpu_before
    method_seconds = python_process.submit(time_method, python_call or call).result()
    print(
        f"{label:32}{usage.seconds:9.2f}{cpu_seconds:9.2f}{usage.peak_megabytes:9.0f}"
        f"{method_seconds:9.2f}",
        flush=True,
    )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("scale", type=float, help="the size of the inputs")
    parser.add_argument(
        "--only", default="", help="a regular expression for the labels of the rows to measure"
    )
    parser.add_argument(
        "--folder",
        dest="directory",
        type=Path,
        help="keep the input files and the store in this directory, for reuse",
    )
    parser.add_argument(
        "--export-bases",
        type=int,
        help="compute the exported splice results on only this many bases",
    )
    options = parse_and_pin(parser)
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = options.directory or Path(temporary_directory)
        directory.mkdir(exist_ok=True)
        os.chdir(directory)
        if not Path("list.txt").exists():  # It is written last.
            call_in_subprocess(write_inputs, options.scale)
        print(f"{'':32}{'wall, s':>9}{'CPU, s':>9}{'peak, MB':>9}{'Python':>9}")
        with ProcessPoolExecutor(1, get_context("spawn")) as python_process:
            for label, call in (list_load_calls() | list_analysis_calls(options.scale)).items():
                if re.search(options.only, label):
                    print_measurement(label, call, python_process)
            for label, call in list_result_calls().items():
                if re.search(options.only, label):
                    if not Path("model.parquet").exists():
                        call_in_subprocess(
                            create_export_sources, options.scale, options.export_bases
                        )
                    print_measurement(label, call, python_process)
            if re.search(options.only, "drop"):
                print_measurement(
                    "drop", Call("drop", "gtf"), python_process, python_call=Call("drop", "draft")
                )


if __name__ == "__main__":
    main()
