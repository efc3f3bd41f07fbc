"""Tiny inputs for the benchmark scripts, laid out like the public data that they normally read."""

import gzip

import numpy as np
import polars as pl
import pytest

from tests.support.bacteria import format_bacterial_gff3, simulate_bacterium
from tests.support.simulated_cohorts import make_expression_data
from tests.support.splice_models import CONTIG, read_example_features, read_example_sequence

PLANT_GENOME_LENGTH = 400_000
GENE_COUNT = 10
SAMPLE_COUNT = 16
WINDOW_FLANK_LENGTH = 7


def write_text(path, text):
    """Write `text` to `path`, creating its directory, and compressing it if the suffix is .gz."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())


def write_motif_fasta(path, motif, sequence_count, rng):
    """Write `sequence_count` sequences to `path`, each `motif` between two random flanks."""
    flanks = rng.choice(list("ACGT"), (sequence_count, 2, WINDOW_FLANK_LENGTH))
    records = (
        f">{path.name}-{index}\n{''.join(left)}{motif}{''.join(right)}\n"
        for index, (left, right) in enumerate(flanks)
    )
    write_text(path, "".join(records))


def write_cohort(directory, seed):
    """Write a simulated cohort to `directory`, with probes `pN` for the Entrez genes N."""
    X, y = make_expression_data(seed, SAMPLE_COUNT, GENE_COUNT)
    samples = [f"{directory.name}{index}" for index in range(SAMPLE_COUNT)]
    gene_ids = range(1, GENE_COUNT + 1)
    probes = pl.Series("probe", [f"p{gene_id}" for gene_id in gene_ids])
    tables = {
        "matrix.tsv.gz": pl.DataFrame(X.T, samples, orient="row").insert_column(0, probes),
        "samples.tsv": pl.DataFrame({"sample": samples, "label": y, "independent_of_vantveer": 1}),
        "probes.tsv": pl.DataFrame({"probe": probes, "entrez": gene_ids}),
    }
    for file_name, table in tables.items():
        write_text(directory / file_name, table.write_csv(separator="\t"))


def write_pathways(directory):
    """Write a path through the simulated genes to `directory`, as an edge table and as KGML."""
    edges = [(gene_id, gene_id + 1) for gene_id in range(1, GENE_COUNT)]
    rows = "".join(f"{source}\t{target}\n" for source, target in edges)
    write_text(directory / "reactome_2020_edges.tsv.gz", "source\ttarget\n" + rows)
    elements = [
        f'<entry id="{gene_id}" type="gene" name="hsa:{gene_id}"/>'
        for gene_id in range(1, GENE_COUNT + 1)
    ]
    elements += [
        f'<relation entry1="{source}" entry2="{target}" type="PPrel"/>' for source, target in edges
    ]
    kgml = "\n".join(['<pathway name="path:hsa00001">', *elements, "</pathway>"])
    write_text(directory / "kgml_2014" / "hsa00001.xml", kgml)


def write_genomes(directory):
    """Write the start of the Arabidopsis example, and a simulated bacterium, to `directory`."""
    plant_sequence = read_example_sequence()[:PLANT_GENOME_LENGTH]
    write_text(directory / "plant.fa", f">{CONTIG}\n{plant_sequence}\n")
    write_text(directory / "plant.gff3", read_example_features(PLANT_GENOME_LENGTH))
    sequence, genes = simulate_bacterium()
    write_text(directory / "bacterium" / "genome.fa.gz", f">c\n{sequence}\n")
    write_text(directory / "bacterium" / "ncbi.gff.gz", format_bacterial_gff3(genes))
    write_text(directory / "bacterium" / "verified.gff.gz", format_bacterial_gff3(genes[::3]))


def write_sequences(directory):
    """Write the bound and unbound sequences, and the splice site windows, below `directory`."""
    rng = np.random.default_rng(0)
    for label, motif in (("pos", "CACGTG"), ("neg", "")):
        path = directory / "sequences" / f"nfe2_chipseq_{label}_train.fa"
        write_motif_fasta(path, motif, 20, rng)
    for kind, dinucleotide in (("Donor", "GT"), ("Acceptor", "AG")):
        for split in ("Train", "Test"):
            for label, suffix in (("Positive", "AA"), ("Negative", "CC")):
                path = directory / "windows" / f"{kind}_{split}_{label}.fasta.gz"
                write_motif_fasta(path, dinucleotide + suffix, 20, rng)


@pytest.fixture(scope="session")
def input_directory(tmp_path_factory):
    """Return a directory with `genomes`, `sequences`, `windows`, `expression` and `pathways`."""
    directory = tmp_path_factory.mktemp("benchmark-inputs")
    write_genomes(directory / "genomes")
    write_sequences(directory)
    for seed, name in enumerate(("shipp_dlbcl_outcome", "breast_vantveer", "breast_nki")):
        write_cohort(directory / "expression" / name, seed)
    write_text(directory / "expression/signatures/vantveer_gene70.tsv", "probe\np1\np2\np9\n")
    write_pathways(directory / "pathways")
    return directory
