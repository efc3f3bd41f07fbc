"""Every command treats special characters in names as text; every reader reports an empty file."""

import csv
import gzip
import io
import os
from itertools import cycle
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
from typer.testing import CliRunner

import annot
from annot import InputError
from annot.cli.app import app
from annot.genome.formats.readers import read_annotation
from annot.variants.vcf import read_vcf
from tests.support.bacteria import format_bacterial_gff3, simulate_bacterium
from tests.support.paths import EXAMPLES_DIRECTORY
from tests.support.synthetic_genomes import make_random_bases

# Has characters that are special in options, paths, SQL, globs, format strings and TeX.
NAME = "-../é 'a' \"b\" [c]{0} *%s $x^$\\"
# A contig name ends at a space, and a file name has no slash or backslash.
CONTIG, FILE_NAME = NAME.replace(" ", ""), NAME.replace("/", "").rstrip("\\")


@pytest.fixture
def run_command(tmp_path):
    """Run commands in process, and assert that they create nothing outside their directory."""
    directory = tmp_path / "inner" / FILE_NAME
    directory.mkdir(parents=True)
    os.chdir(directory)

    def invoke_app(command, *arguments, **options):
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        result = CliRunner().invoke(
            app, [*command.split(), f"--store={FILE_NAME}", *flags, "--", *arguments]
        )
        assert result.exit_code == 0, result.output
        return result.stdout

    yield invoke_app
    assert [*tmp_path.iterdir(), *directory.parent.iterdir()] == [directory.parent, directory]


def write_input(suffix, content):
    """Write `content`, which is text or CSV rows, and return the name of the file."""
    if not isinstance(content, str):
        rows, text = content, io.StringIO()
        csv.writer(text).writerows(rows)
        content = text.getvalue()
    Path(FILE_NAME + suffix).write_text(content, encoding="utf-8")
    return FILE_NAME + suffix


def export_text(run_command, name, suffix):
    """Export the object `name` to `<FILE_NAME>out.<suffix>`, and return the file's text."""
    file = Path(f"{FILE_NAME}out.{suffix}")
    # The previous export may have been loaded since, and annot does not overwrite an input file.
    file.unlink(missing_ok=True)
    run_command("export", name, str(file))
    return file.read_text(encoding="utf-8")


def query_column(query):
    return annot.open(FILE_NAME).sql(query).to_series().to_list()


def assert_objects_can_be_shown_and_dropped(run_command):
    names = query_column("select name from objects")
    for name in names:
        assert name in run_command("show", name)
        assert name in run_command("list")
    run_command("check")
    run_command("drop", *names)
    run_command("gc", grace_hours=0)
    assert not query_column("select name from objects")


@pytest.mark.slow
def test_expression_commands_accept_special_characters(run_command):
    genes, samples = ([f"{NAME}{prefix}{index}" for index in range(12)] for prefix in "gs")
    labels = [f"={NAME}", f"{NAME}!"] * 6
    values = np.random.default_rng(0).normal(size=(12, 12)) + np.outer(range(12), [0, 1] * 6)
    rows = [["", *samples], *([gene, *row] for gene, row in zip(genes, values, strict=True))]
    sheet = [["sample", NAME, f"{NAME}id"], *zip(samples, labels, samples, strict=True)]
    dataset, graph = f"{NAME}d", f"{NAME}g"
    run_command(
        "load expression",
        *(dataset, write_input(".csv", rows)),
        samples=write_input("sheet.csv", sheet),
        label=NAME,
        group=f"{NAME}id",
        positive_label=labels[0],
        exclude=genes[0],
    )
    edges = [["source", "target"], *zip(genes[1:], genes, strict=False)]
    run_command("load pathways", graph, write_input("edges.csv", edges))
    gene_list = write_input("list.csv", [genes[3:4], genes[5:6]])
    run_command("load signature", f"{NAME}l", gene_list, dataset=dataset)
    run_command("select bpfs", dataset, name=f"{NAME}b", pathways=graph, size=2)
    assert genes[-1] in run_command("select ttest", dataset, name=NAME)
    run_command("evaluate", NAME, folds=2, repeats=1)
    run_command("predict", NAME, dataset)
    assert query_column("select predicted from predictions order by example")[0] == labels[0]
    assert set(query_column("select example from examples")) == set(samples)
    assert set(query_column("select gene from pathway_genes")) == set(genes)
    listed_genes = query_column("select gene from signatures where method = 'list' order by rank")
    assert listed_genes == genes[3:6:2]
    # A spreadsheet would evaluate each of these names as a formula, so CSV output escapes them.
    exported_rows = csv.reader(io.StringIO(export_text(run_command, dataset, "csv")))
    cells = {cell for row in exported_rows for cell in row}
    assert {f"'{text}" for text in (dataset, *samples, *labels)} <= cells
    pivot = run_command("sql", "pivot (select label from examples) on label", format="csv")
    assert {f"'{label}" for label in labels} == set(next(csv.reader([pivot.splitlines()[0]])))
    run_command(
        "report", NAME, f"{NAME}b", output=f"{FILE_NAME}.html", figures=f"{FILE_NAME}figures"
    )
    assert_objects_can_be_shown_and_dropped(run_command)


@pytest.mark.slow
def test_gene_start_and_sequence_commands_accept_special_characters(run_command):
    bases, genes = simulate_bacterium()
    annotation = format_bacterial_gff3(genes).replace("c\tlab", f"{quote(CONTIG)}\tlab")
    fasta = write_input(".fa", f">{CONTIG}\n{bases}\n")
    run_command("load genome", NAME, fasta, write_input(".gff", annotation))
    run_command("sites", f"{NAME}t", genome=NAME, kind="tis", flank=9, region=f"{CONTIG}:1-9000")
    assert set(query_column("select contig from examples")) == {CONTIG}
    verified = write_input("verified.gff", "".join(annotation.splitlines(keepends=True)[:2]))
    run_command("starts", f"{NAME}s", genome=NAME, verified=verified)
    assert export_text(run_command, f"{NAME}s", "faa").split()[1].startswith(CONTIG)
    export_text(run_command, f"{NAME}s", "gff3")
    assert set(read_annotation(Path(f"{FILE_NAME}out.gff3"))["contig"]) == {CONTIG}
    rows = [
        (f"{NAME}{index}", make_random_bases(20, index), f"{NAME} {index % 3}x")
        for index in range(9)
    ]
    table = write_input(".csv", [("id", "sequence", NAME), *rows])
    run_command("load sequences", f"{NAME}q", table, label=NAME, target=f"{NAME} 1x")
    positives = query_column("select example from examples where positive and contig is null")
    assert positives == [row[0] for row in rows[1::3]]
    assert_objects_can_be_shown_and_dropped(run_command)


@pytest.mark.slow
def test_splicing_commands_accept_special_characters_and_reload_exports(run_command):
    sequence, annotation = (
        gzip.decompress((EXAMPLES_DIRECTORY / f"arabidopsis.{suffix}.gz").read_bytes()).decode()
        for suffix in ("fna", "gff")
    )
    fasta = write_input(".fa", sequence.replace("NC_003070.9", CONTIG))
    gff = write_input(".gff", annotation.replace("NC_003070.9", quote(CONTIG)))
    run_command("load genome", NAME, fasta, gff)
    run_command("train", f"{NAME}m", genome=NAME, region=f"{CONTIG}:1-500000")
    run_command("export", f"{NAME}m", f"{FILE_NAME}.parquet")
    run_command("load model", f"{NAME}n", f"{FILE_NAME}.parquet")
    sources = {"model": f"{NAME}n", "genome": NAME}
    for command, table in (("scan", "site_scores"), ("audit", "intron_doubts")):
        run_command(command, NAME + command, region=f"{CONTIG}:600000-700000", **sources)
        assert export_text(run_command, NAME + command, "bed").startswith(f"{CONTIG}\t")
        export_text(run_command, NAME + command, "gff3")
        run_command("load genome", "copy", fasta, f"{FILE_NAME}out.gff3")
        reloaded_contigs = query_column("select contig from annotations where genome = 'copy'")
        assert reloaded_contigs == query_column(f"select contig from {table}")
    run_command("export", f"{NAME}scan", f"{FILE_NAME}.bw")
    vcf = write_input(".vcf", f"{CONTIG}\t2\t{CONTIG}\tC\tA,G\n")
    run_command("variants", f"{NAME}v", vcf, **sources)
    first_export = export_text(run_command, f"{NAME}v", "vcf")
    assert "SPLICE_STATUS=scored,scored" in first_export
    run_command("variants", f"{NAME}v", f"{FILE_NAME}out.vcf", **sources)
    second_export = export_text(run_command, f"{NAME}v", "vcf")
    assert sorted(second_export.splitlines()) == sorted(first_export.splitlines())
    assert_objects_can_be_shown_and_dropped(run_command)


READERS = {
    "genome": lambda workspace, file: workspace.load_genome("x", file),
    "verified starts": lambda workspace, file: read_annotation(file),
    "matrix": lambda workspace, file: workspace.load_expression("x", file),
    "sample sheet": lambda workspace, file: workspace.load_expression(
        "x", "valid.csv", samples=file, label="a"
    ),
    "probes": lambda workspace, file: workspace.load_expression("x", "valid.csv", probes=file),
    "sequences": lambda workspace, file: workspace.load_sequences("x", file),
    "positives": lambda workspace, file: workspace.load_sequences("x", positive=file, shuffles=1),
    "pathways": lambda workspace, file: workspace.load_pathways("x", file),
    "gene list": lambda workspace, file: workspace.load_signature("x", file, dataset="d"),
    "variants": lambda workspace, file: read_vcf(file),
}


def test_readers_report_empty_file_by_name(workspace, write_file):
    workspace.load_expression("d", write_file("valid.csv", "gene,A,B\nTP53,1.5,2\nMYC,1,2\n"))
    empty_files = {"e.txt": b"", "e.sif": b"\xef\xbb\xbf \r\n", "e.gmt": gzip.compress(b"")}
    for read_file, name in [
        *zip(READERS.values(), cycle(empty_files), strict=False),
        (READERS["pathways"], "e.gmt"),
    ]:
        with pytest.raises(InputError, match=f"{name} is empty"):
            read_file(workspace, write_file(name, empty_files[name]))
    with pytest.raises(InputError, match=r"e\.txt is damaged, or is not a model"):
        workspace.load_model("x", "e.txt")
    assert workspace.list()["name"].to_list() == ["d"]
