"""Write `store.tar.xz`, `model.parquet` and `expected.json` with annot 0.1.0 (commit 8d69b93).

Usage: python write_store.py BUILD_DIRECTORY

The store records the absolute path of BUILD_DIRECTORY, which must not exist yet.
"""

import gzip
import json
import runpy
import shutil
import sys
import tarfile
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np
import polars as pl

import annot

OUTPUT_DIRECTORY = Path(__file__).resolve().parent
ROOT = OUTPUT_DIRECTORY.parents[2]
EXAMPLES = ROOT / "examples"
PLANT_CONTIG = "NC_003070.9"
BACTERIAL_CONTIG = "BAC_00001"
GENE_COUNT = 60

PIPELINE = """\
store = "annot-store"

[expression.cohort]
matrix = "inputs/cohort.tsv"
samples = "inputs/cohort-samples.tsv"
probes = "inputs/probes.tsv"
label = "label"

[pathways.graph]
files = ["inputs/graph.sif"]

[sequences.promoters]
file = "inputs/promoters.tsv"
label = "label"
positive_label = "promoter"

[select.fisher]
method = "fisher"
dataset = "cohort"

[select.bpfs]
method = "bpfs"
dataset = "cohort"
pathways = "graph"
size = 5
subsamples = 5

[evaluate.fisher_nested_cv]
signature = "fisher"
folds = 3
repeats = 1

[export.fisher]
file = "results/fisher.tsv"
"""


def write_genome_excerpt(name: str, fasta: str, gff3: str, contig: str, length: int) -> None:
    """Write the first `length` bases of `contig`, with the genes that lie wholly inside them."""
    record = fasta.split(f">{contig}")[1].split(">")[0]
    bases = "".join(record.splitlines()[1:])[:length]
    Path(f"{name}.fa").write_text(f">{contig}\n{bases}\n")
    lines = ["##gff-version 3"]
    for line in gff3.splitlines():
        fields = line.split("\t")
        if fields[0] == contig and fields[2] in ("gene", "mRNA", "exon", "CDS"):
            if int(fields[4]) > length:
                break
            attributes = [
                attribute
                for attribute in fields[8].split(";")
                if attribute.startswith(("ID=", "Parent=", "locus_tag="))
            ]
            lines.append("\t".join([*fields[:8], ";".join(attributes)]))
    Path(f"{name}.gff3").write_text("\n".join(lines) + "\n")


def write_cohort(stem: str, sample_indices: range) -> None:
    """Write a synthetic matrix and its labels. A sample's index determines its values.

    The first six probes differ by class, and the second probe is redundant with the first.
    """
    values = np.column_stack(
        [np.random.default_rng(index).normal(8, 1, GENE_COUNT) for index in sample_indices]
    )
    values[:6, ::2] += 1.2
    values[1] = 0.9 * values[0] + 0.1 * values[1]
    samples = [f"S{index}" for index in sample_indices]
    rows = [["probe", *samples]]
    rows += [[f"p{index}", *(f"{value:.2f}" for value in row)] for index, row in enumerate(values)]
    Path(f"{stem}.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    labels = (f"{name}\t{('case', 'control')[index % 2]}\n" for index, name in enumerate(samples))
    Path(f"{stem}-samples.tsv").write_text("sample\tlabel\n" + "".join(labels))


def read_example(name: str) -> str:
    return gzip.decompress((EXAMPLES / name).read_bytes()).decode()


def write_inputs() -> None:
    """Write the pipeline's inputs to `inputs/`, and all others to the working directory."""
    Path("inputs").mkdir()
    Path("results").mkdir()
    Path("annot.toml").write_text(PIPELINE)
    shutil.copyfile(EXAMPLES / "promoters.tsv", "inputs/promoters.tsv")
    write_cohort("inputs/cohort", range(30))
    # Four samples are in both cohorts, which fills `shared_examples`.
    write_cohort("validation", range(26, 50))
    probes = (f"p{index}\tGENE{index}\n" for index in range(GENE_COUNT))
    Path("inputs/probes.tsv").write_text("probe\tsymbol\n" + "".join(probes))
    edges = (f"GENE{index}\tpp\tGENE{(index * 7 + 1) % GENE_COUNT}\n" for index in range(45))
    Path("inputs/graph.sif").write_text("".join(edges))
    Path("genes.txt").write_text("GENE2\nGENE0\nGENE4\nGENE30\n")

    fasta, gff3 = read_example("arabidopsis.fna.gz"), read_example("arabidopsis.gff.gz")
    write_genome_excerpt("plant", fasta, gff3, PLANT_CONTIG, 400_000)
    with Path("plant.gff3").open("a") as file:
        file.write(f"{PLANT_CONTIG}\trnaseq\tintron\t3914\t3995\t12\t+\t.\tmult=12\n")
    gff3, _, fasta = read_example("bacterium.gff3.gz").partition("##FASTA\n")
    write_genome_excerpt("bacterium", fasta, gff3, BACTERIAL_CONTIG, 170_000)
    bases = Path("plant.fa").read_text().split()[1].upper()
    variants = (
        f"{PLANT_CONTIG}\t{index + 1}\t.\t{bases[index]}\t{'CA'[bases[index] == 'C']}\t.\t.\t.\n"
        for index in range(3908, 3920)
    )
    header = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    Path("variants.vcf").write_text(header + "".join(variants))


def zero_embeddings(model_file: Path) -> None:
    """Set the two embedding matrices to zero, which shrinks the file by 2 MB."""
    metadata = pl.read_parquet_metadata(model_file)
    metadata.pop("ARROW:schema", None)
    numbers = pl.col("numbers")
    is_embedding = pl.col("parameter").str.ends_with("embedding")
    zeros = numbers.list.eval(pl.element().abs() * 0)
    parameters = pl.read_parquet(model_file.read_bytes())
    parameters = parameters.with_columns(pl.when(is_embedding).then(zeros).otherwise(numbers))
    parameters.write_parquet(model_file, metadata=metadata)


def add_genome_objects(workspace: annot.Workspace) -> None:
    workspace.load_genome("plant", "plant.fa", "plant.gff3", jobs=1)
    workspace.load_genome("bacterium", "bacterium.fa", "bacterium.gff3", jobs=1)
    counts = {"positives": 60, "negatives": 120, "jobs": 1}
    workspace.sites("acceptors", genome="plant", kind="acceptor", flank=8, **counts)
    workspace.sites("donors", genome="plant", kind="donor", flank=8, **counts)
    workspace.sites("start_codons", genome="bacterium", kind="tis", flank=20, jobs=1)
    workspace.starts("starts", genome="bacterium", jobs=1)
    workspace.train("model", genome="plant", region=f"{PLANT_CONTIG}:1-300000", jobs=1)
    workspace.export("model", "reduced-model.parquet")
    zero_embeddings(Path("reduced-model.parquet"))
    workspace.load_model("loaded_model", "reduced-model.parquet")
    workspace.export("loaded_model", "model.parquet")
    options = {"model": "model", "genome": "plant", "jobs": 1}
    workspace.scan("scan", region=f"{PLANT_CONTIG}:300001-330000", **options)
    loaded_options = options | {"model": "loaded_model"}
    workspace.scan("loaded_scan", region=f"{PLANT_CONTIG}:300001-310000", **loaded_options)
    workspace.audit("audit", region=f"{PLANT_CONTIG}:300001-400000", **options)
    workspace.variants("variants", "variants.vcf", **options)


def add_signatures(workspace: annot.Workspace) -> None:
    search = {"population": 40, "iterations": 3, "features": "nucleotides", "jobs": 1}
    workspace.select("eda", "acceptors", name="eda", model="bmda", **search)
    workspace.select("sbe", "donors", name="sbe", features="nucleotides", jobs=1)
    workspace.select(
        "koller-sahami", "acceptors", name="koller_sahami", features="nucleotides", jobs=1
    )
    workspace.select("oligo", "start_codons", name="oligo", k="1-2", runs=3, jobs=1)
    forest = {"trees": 100, "rounds": 15, "jobs": 1}
    workspace.select("boruta", "promoters", name="boruta", features="kmers:3-4", **forest)
    workspace.select("irelief", "cohort", name="irelief", size=5, jobs=1)
    workspace.load_signature("imported", "genes.txt", dataset="cohort")
    # Replacing `ttest` gives it a history, and makes the evaluation of its first run stale.
    workspace.select("ttest", "cohort", name="ttest", size=8, jobs=1)
    workspace.evaluate("ttest", name="stale_evaluation", folds=3, repeats=1, jobs=1)
    workspace.select("ttest", "cohort", name="ttest", size=5, jobs=1)


def add_evaluations(workspace: annot.Workspace) -> None:
    files = {"samples": "validation-samples.tsv", "probes": "inputs/probes.tsv"}
    workspace.load_expression("validation", "validation.tsv", label="label", **files)
    workspace.evaluate("ttest", protocol="holdout", jobs=1)
    workspace.evaluate("ttest", on="validation", jobs=1)
    workspace.evaluate("imported", on="validation", jobs=1)
    workspace.evaluate("eda", protocol="paper", jobs=1)
    workspace.predict("ttest", "validation", jobs=1)


def add_failed_and_dropped_objects(workspace: annot.Workspace) -> None:
    Path("failing.toml").write_text('[pathways.failed_graph]\nfiles = ["failing.sif"]\n')
    Path("failing.sif").write_text("TP53\tpp\tMDM2\nTP53\tpp\tATM\n")
    workspace.refresh("failing.toml")
    Path("failing.sif").unlink()
    with suppress(annot.RefreshError):
        workspace.refresh("failing.toml")
    workspace.select("ttest", "cohort", name="dropped", size=3, jobs=1)
    workspace.drop("dropped")


def remove_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def write_expected_digests(workspace: annot.Workspace) -> None:
    # `store_info` is excluded because it changes whenever the store is moved or migrated.
    # Views that start with an underscore are private.
    views = workspace.sql(
        "SELECT table_name, list(column_name ORDER BY column_index) FROM duckdb_columns() "
        "WHERE database_name = 'annot' AND table_name != 'store_info' "
        "AND NOT starts_with(table_name, '_') GROUP BY ALL ORDER BY ALL"
    )
    support = runpy.run_path(str(ROOT / "tests" / "support" / "format_1.py"))
    digests = support["compute_view_digests"](workspace.path, dict(views.iter_rows()))
    (OUTPUT_DIRECTORY / "expected.json").write_text(json.dumps(digests, indent=1) + "\n")


def main(build_directory: Path) -> None:
    build_directory.mkdir(parents=True)
    with chdir(build_directory):
        write_inputs()
        workspace = annot.open("annot-store")
        workspace.refresh("annot.toml", jobs=1)
        add_genome_objects(workspace)
        add_signatures(workspace)
        add_evaluations(workspace)
        add_failed_and_dropped_objects(workspace)
        workspace.gc(grace_hours=0)
        if workspace.sql("SELECT format_version FROM store_info").item() != 1:
            sys.exit("the installed annot does not write format 1; install commit 8d69b93")
        write_expected_digests(workspace)
        shutil.copyfile("model.parquet", OUTPUT_DIRECTORY / "model.parquet")
        with tarfile.open(OUTPUT_DIRECTORY / "store.tar.xz", "w:xz", preset=9) as archive:
            for name in ("annot-store", "annot.toml", "inputs", "results"):
                archive.add(name, filter=remove_owner)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
