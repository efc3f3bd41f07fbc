"""Measure the accuracy of `annot starts` on verified gene starts, and time it against Pyrodigal.

    python benchmarks/starts.py GENOMES

GENOMES has a directory for each species, with a gzipped FASTA file, ncbi.gff.gz and
verified.gff.gz. Three annotations of each genome are corrected: Pyrodigal's, NCBI's, and NCBI's
with a fifth of its starts moved. No run receives the verified starts. The first species is timed.
"""

import gzip
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import pyrodigal
from timing import create_parser, parse_and_pin, print_comparison, time_call

import annot

SPECIES = ["ecoli_k12", "mtuberculosis", "hsalinarum", "npharaonis"]
# A gene is identified by its stop codon, which a correction does not change.
GENE_KEY = ["contig", "strand", "stop_pos"]
HIGH_PROBABILITY = 0.9
REFERENCE_QUERY = """
    select distinct contig, strand, if(strand = '+', end_pos, start_pos) as stop_pos,
        if(strand = '+', start_pos, end_pos) as reference_position
    from annotations where type = 'CDS'
"""
DECOY_QUERY = """
    select contig, strand, stop_pos, position as decoy_position
    from start_candidates where not annotated
"""


def read_fasta(path: Path) -> dict[str, str]:
    """Return the sequences of the gzipped FASTA file `path`, by contig name."""
    records = gzip.decompress(path.read_bytes()).decode().split(">")[1:]
    return {record.split()[0]: "".join(record.splitlines()[1:]) for record in records}


def run_pyrodigal(sequences: dict[str, str], output_path: Path) -> None:
    """Train Pyrodigal on `sequences`, and write the genes that it calls to `output_path`."""
    finder = pyrodigal.GeneFinder()
    finder.train(*sequences.values())
    with output_path.open("w") as output:
        for contig, sequence in sequences.items():
            finder.find_genes(sequence).write_gff(output, contig)


def load_reference_starts(
    workspace: annot.Workspace, fasta: Path, annotation: Path
) -> pl.DataFrame:
    """Load `fasta` and `annotation` into `workspace`, and return the start of each CDS."""
    workspace.load_genome("genome", fasta, annotation)
    return workspace.sql(REFERENCE_QUERY)


def write_perturbed_annotation(workspace: annot.Workspace, output_path: Path) -> None:
    """Write the input genes of the result in `workspace` to `output_path`, with a fifth moved.

    Each moved start goes to one of its gene's other candidates, drawn uniformly.
    """
    rng = np.random.default_rng(0)
    genes, decoys = workspace.sql("from gene_starts"), workspace.sql(DECOY_QUERY)
    decoys = decoys[rng.permutation(decoys.height)]
    decoys = decoys.unique(GENE_KEY, keep="first", maintain_order=True).sort(GENE_KEY)
    decoys = decoys[rng.permutation(decoys.height)[: genes.height // 5]]
    gene_ends = pl.coalesce("decoy_position", "old_position"), pl.col("stop_pos")
    spans = genes.join(decoys, GENE_KEY, "left").select(
        "contig",
        pl.min_horizontal(gene_ends).alias("start_pos"),
        pl.max_horizontal(gene_ends).alias("end_pos"),
        "strand",
    )
    lines = (
        f"{contig}\t.\tCDS\t{start}\t{end}\t.\t{strand}\t0\t.\n"
        for contig, start, end, strand in spans.rows()
    )
    output_path.write_text("".join(lines))


def count_outcomes(genes: pl.DataFrame, reference: pl.DataFrame) -> pl.DataFrame:
    """Return one row that counts the `reference` starts by their outcome in the result `genes`."""
    was_correct = pl.col("old_position").eq_missing(pl.col("reference_position"))
    is_correct = pl.col("position").eq_missing(pl.col("reference_position"))
    is_confident = pl.col("probability") >= HIGH_PROBABILITY
    return reference.join(genes, GENE_KEY, "left").select(
        genes=pl.len(),
        correct_before=was_correct.sum(),
        fixed=(~was_correct & is_correct).sum(),
        broken=(was_correct & ~is_correct).sum(),
        correct_after=is_correct.sum(),
        confident=is_confident.sum(),
        confident_and_correct=(is_confident & is_correct).sum(),
        expected_correct=pl.col("probability").sum().round(),
    )


def print_speed(
    workspace: annot.Workspace, sequences: dict[str, str], output_path: Path, repeat_count: int
) -> None:
    """Time `Workspace.starts` and Pyrodigal alternately, and print the comparison.

    Args:
        workspace: The store that holds the genome.
        sequences: The same genome, for Pyrodigal.
        output_path: The file that Pyrodigal writes.
        repeat_count: The number of runs of each.
    """
    annot_seconds, peer_seconds = [], []
    for _ in range(repeat_count):
        annot_seconds.append(time_call(workspace.starts, "starts", genome="genome"))
        peer_seconds.append(time_call(run_pyrodigal, sequences, output_path))
    print_comparison({"Workspace.starts": annot_seconds}, {"Pyrodigal": peer_seconds})


def evaluate_species(
    workspace: annot.Workspace, directory: Path, is_development: bool, seed: int, timing_count: int
) -> Iterator[pl.DataFrame]:
    """Correct each of a species' three annotations, and yield its row of outcome counts.

    Args:
        workspace: The store to work in.
        directory: The species' directory.
        is_development: Whether the reference is NCBI's starts of the genes that are not verified.
        seed: The seed of `annot starts`.
        timing_count: The number of timed runs against Pyrodigal, which may be 0.
    """
    (fasta,) = directory.glob("*.f*a.gz")
    ncbi_path, generated_path = directory / "ncbi.gff.gz", workspace.path.with_name("genes.gff")
    reference = load_reference_starts(workspace, fasta, directory / "verified.gff.gz")
    if is_development:
        ncbi_starts = load_reference_starts(workspace, fasta, ncbi_path)
        reference = ncbi_starts.join(reference, GENE_KEY, "anti")

    def evaluate_annotation(source: str, annotation: Path) -> pl.DataFrame:
        workspace.load_genome("genome", fasta, annotation)
        counts = count_outcomes(workspace.starts("starts", genome="genome", seed=seed), reference)
        return counts.select(source=pl.lit(source), species=pl.lit(directory.name)).hstack(counts)

    sequences = read_fasta(fasta)
    run_pyrodigal(sequences, generated_path)
    yield evaluate_annotation("Pyrodigal", generated_path)
    if timing_count:
        print_speed(workspace, sequences, generated_path, timing_count)
    yield evaluate_annotation("NCBI", ncbi_path)
    write_perturbed_annotation(workspace, generated_path)
    yield evaluate_annotation("NCBI, a fifth moved", generated_path)


def main() -> None:
    parser = create_parser(__doc__, "genomes")
    parser.add_argument(
        "--develop",
        action="store_true",
        help="compare with NCBI's starts of the unverified genes, in place of the verified starts",
    )
    parser.add_argument("--seed", type=int, default=0, help="the seed of `annot starts`")
    parser.add_argument("--species", nargs="+", default=SPECIES, help="subdirectories of GENOMES")
    options = parse_and_pin(parser)
    logging.disable(logging.WARNING)
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        workspace = annot.open(Path(directory, "store"))
        for index, species in enumerate(options.species):
            timing_count = options.repeats if index == 0 else 0
            rows += evaluate_species(
                workspace, options.genomes / species, options.develop, options.seed, timing_count
            )
    table = pl.concat(rows)
    totals = table.group_by("source", maintain_order=True).agg(
        pl.lit("sum").alias("species"), pl.exclude("species").sum()
    )
    print(pl.concat([table, totals]).sort("source", maintain_order=True).write_csv(separator="\t"))


if __name__ == "__main__":
    main()
