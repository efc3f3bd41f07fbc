"""Readers recover random content from randomly encoded files, and exports can be loaded again."""

import io
import random
from itertools import combinations, cycle

import numpy as np
import polars as pl
import pytest

from annot.expression.readers.matrix_table import LayoutHints, read_matrix_table
from annot.pathways.readers import read_pathways
from annot.sequences.readers import read_fasta_records
from annot.variants.vcf import read_vcf, write_vcf
from tests.support.bacteria import add_start_errors, format_bacterial_gff3, simulate_bacterium
from tests.support.file_variants import (
    SEEDS,
    encode_table_randomly,
    encode_text_randomly,
    make_random_name,
    shrink_table_batches,
)
from tests.support.synthetic_genomes import make_random_bases


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    shrink_table_batches(monkeypatch)


def test_read_matrix_table_recovers_random_matrices(write_file):
    for rng in map(random.Random, SEEDS):
        genes, samples = (
            [make_random_name(rng, index) for index in range(rng.randint(3, 30))] for _ in range(2)
        )
        values = [
            [
                rng.gauss(0, 10 ** rng.randint(-12, 5)) if rng.random() < 0.9 else np.nan
                for _ in samples
            ]
            for _ in genes
        ]
        missing_token = rng.choice(["", "NA", "null", "#N/A"])
        rows = [[rng.choice(["gene", ""]), *samples]]
        rows += [
            [gene, *(missing_token if np.isnan(value) else value for value in row)]
            for gene, row in zip(genes, values, strict=True)
        ]
        if (samples_in := rng.choice(["rows", "columns"])) == "rows":
            rows = [list(row) for row in zip(*rows, strict=True)]
        file = write_file("m", encode_table_randomly(rng, rows))
        matrix = read_matrix_table(file, LayoutHints(samples_in=samples_in))
        assert (matrix.features.to_list(), matrix.samples.to_list()) == (genes, samples)
        # A workbook stores 16 significant digits.
        np.testing.assert_allclose(matrix.values, values, rtol=1e-15)


def test_read_fasta_records_recovers_random_sequences(write_file):
    for rng in map(random.Random, SEEDS):
        records = [
            (f"s{index}", make_random_bases(rng.randint(1, 90), index))
            for index in range(rng.randint(1, 9))
        ]
        lines, width = [], rng.randint(1, 100)
        for name, bases in records:
            sequence = rng.choice([bases, bases.lower(), bases.replace("T", "U")])
            lines.append(f">{name} {make_random_name(rng, 0)}")
            lines += [sequence[start : start + width] for start in range(0, len(sequence), width)]
        file = write_file("f", encode_text_randomly(rng, "\n".join(lines) + "\n"))
        assert read_fasta_records(file).rows() == records


def test_read_pathways_recovers_random_graphs(write_file):
    for rng in map(random.Random, SEEDS):
        genes = [f"G{index}" for index in range(rng.randint(3, 9))]
        edges = rng.sample(list(combinations(genes, 2)), 3)
        header = rng.choice([["source", "target"], ["Gene A", "Gene B"], ["from", "to"]])
        rows = [[*header, "weight"], *([*edge, rng.random()] for edge in edges)]
        column_order = rng.sample(range(3), 3)
        rows = [[row[column] for column in column_order] for row in rows]
        sif = "".join(f"{source}\tpp\t{target}\n" for source, target in edges)
        entries = "".join(f'<entry id="{gene}" type="gene" name="hsa:{gene}"/>\n' for gene in genes)
        relations = "".join(
            f'<relation entry1="{source}" entry2="{target}"/>\n' for source, target in edges
        )
        files = {
            "g.csv": encode_table_randomly(rng, rows),
            "g.sif": encode_text_randomly(rng, sif),
            "g.xml": encode_text_randomly(rng, f"<pathway>\n{entries}{relations}</pathway>\n"),
        }
        for name, content in files.items():
            graph = read_pathways(write_file(name, content))
            assert graph.edges["source", "target"].rows() == edges
        gmt = "".join(
            f"{source}{target}\t{make_random_name(rng, 0)}\t{source}\t{target}\n"
            for source, target in edges
        )
        graph = read_pathways(write_file("g.gmt", encode_text_randomly(rng, gmt)))
        expected_members = [("".join(edge), gene) for edge in edges for gene in edge]
        assert graph.members["pathway", "gene"].rows() == expected_members


def test_read_vcf_recovers_random_alleles_before_and_after_write_vcf(write_file):
    for rng in map(random.Random, SEEDS):
        expected_alleles = []
        lines = ["##fileformat=VCFv4.2", "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO"]
        for index in range(rng.randint(1, 20)):
            site = ["c", rng.randint(1, 10**9), f"rs{index}", "A"]
            alts = rng.sample("CGT", index % 3 + 1)
            expected_alleles += [(*site, alt) for alt in alts]
            alt_column = rng.choice(["{}", '"{}"']).format(",".join(alts))
            lines.append("\t".join([*map(str, site), alt_column, ".", "PASS", "DP=3"]))
        file = write_file("v", encode_text_randomly(rng, "\n".join(lines) + "\n"))
        input_lines, alleles = read_vcf(file)
        assert alleles.drop("line").rows() == expected_alleles
        annotated_lines = ((line, "K=1") for line in input_lines["text"])
        write_vcf(annotated_lines, {"K": ("Float", "k")}, "c", output := io.BytesIO())
        _, reloaded_alleles = read_vcf(write_file("output", output.getvalue()))
        assert reloaded_alleles.drop("line").rows() == expected_alleles


@pytest.mark.slow
def test_export_writes_tables_that_load_again(workspace, write_file):
    rng, suffixes = random.Random(0), cycle(["csv", "tsv.gz", "tsv"])

    def assert_round_trip(name, load, from_clause, columns, **options):
        """Export `name`, `load` a copy, and compare `columns` of `from_clause = <name>`."""
        workspace.export(name, file := f"{name}.{next(suffixes)}")
        load("copy" + name, file, **options)
        original, copy = (
            workspace.sql(f"select {columns} from {from_clause} = ? order by all", [object_name])
            for object_name in (name, "copy" + name)
        )
        assert original.height and original.equals(copy)

    names = [rng.choice(["", "=", "-", "@"]) + make_random_name(rng, index) for index in range(12)]
    labels, groups = ["+ve", "-ve"] * 6, [f"00{index // 2}" for index in range(12)]
    table = {"id": names, "sequence": [make_random_bases(20, seed) for seed in range(12)]}
    pl.DataFrame(table | {"class": labels, "paper": groups}).write_csv("table.csv")
    workspace.load_sequences("q", "table.csv", label="class", group="paper")
    columns = "example, label, group_id, sequence"
    label_options = {"label": "label", "group": "group_id"}
    assert_round_trip(
        "q", workspace.load_sequences, "examples where dataset", columns, **label_options
    )

    values = np.random.default_rng(0).normal(size=(12, 12))
    pl.DataFrame(values, names).insert_column(0, pl.Series("gene", names[::-1])).write_csv("m.csv")
    workspace.load_expression(
        "d", "m.csv", samples="table.csv", label="class", group="paper", samples_in="columns"
    )

    def load_with_sample_sheet(name, sheet):
        workspace.load_expression(
            name, "m.csv", samples=sheet, samples_in="columns", **label_options
        )

    assert_round_trip("d", load_with_sample_sheet, "examples where dataset", columns)
    workspace.select("ttest", "d", name="s", size=3)
    from_clause = "signatures where selected and signature"
    assert_round_trip("s", workspace.load_signature, from_clause, "rank, feature", dataset="d")

    gmt = "\t".join(["=set", "", "A", "B", "-C"]) + "\n"
    workspace.load_pathways("g", write_file("g.gmt", gmt))
    columns = "source, target, relation, pathway"
    assert_round_trip("g", workspace.load_pathways, "pathway_edges where graph", columns)


@pytest.mark.slow
def test_export_writes_corrected_annotation_that_loads_again(workspace, write_file):
    bases, genes = simulate_bacterium()
    fasta = write_file("g.fa", f">c circular=true\n{bases}\n")
    annotation = format_bacterial_gff3(add_start_errors(bases, genes), ";product=a%2Cb")
    workspace.load_genome("g", fasta, write_file("g.gff", annotation))
    gene_starts = workspace.starts("s", genome="g")
    workspace.export("s", "out.gff3")
    workspace.load_genome("copy", write_file("linear.fa", f">c\n{bases}\n"), "out.gff3")
    columns = "contig, type, start_pos, end_pos, strand, phase, id, parents, attributes"
    reloaded = workspace.sql(
        f"select {columns} from annotations where genome = 'copy' and type != 'region'"
    )
    assert gene_starts["changed"].any()
    assert reloaded.equals(workspace.sql(f"select {columns} from corrected_annotations"))
    assert workspace.sql("select bool_and(circular) from contigs").item()
