"""Write the input files of commands.py: copies of the Arabidopsis example, and simulated data."""

import gzip
import re
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator
from timing import EXAMPLE_CONTIG, EXAMPLES_DIRECTORY
from xopen import xopen

STOP_CODONS = ("TAA", "TAG", "TGA")
GRAPH_GENE_COUNT = 20_000


def write_inputs(directory: Path, scale: float) -> None:
    """Write all input files to `directory`, with sizes proportional to `scale`.

    At scale 1, each is about as large as the largest file of its kind in the public test data.
    """
    rng = np.random.default_rng(0)

    def scale_count(count: int) -> int:
        return max(1, round(count * scale))

    write_eukaryote_genome(directory, copy_count=scale_count(10))
    write_draft_assembly(directory, rng, contig_count=scale_count(10_000))
    write_bacterial_genome(directory, rng, gene_count=scale_count(4_500))
    write_expression_matrices(directory, rng, feature_count=24_500, sample_count=scale_count(100))
    write_sequences(directory, rng, sequence_count=scale_count(13_000))
    write_edge_lists(directory, rng, edge_count=scale_count(415_000))
    write_gene_sets(directory, rng, set_count=scale_count(2_500))
    write_kgml_files(directory, rng, pathway_count=scale_count(150))
    write_variants(directory, rng, variant_count=scale_count(10_000))
    listed_genes = list_gene_names(min(scale_count(80), GRAPH_GENE_COUNT))
    (directory / "list.txt").write_text("".join(f"{gene}\n" for gene in listed_genes))


def list_gene_names(gene_count: int) -> list[str]:
    """Return `gene_count` gene symbols, which the matrices, graphs and gene list share."""
    return [f"G{index}" for index in range(gene_count)]


def generate_bases(rng: Generator, length: int) -> str:
    """Return `length` uniformly distributed bases, drawn from `rng`."""
    return rng.choice(np.frombuffer(b"ACGT", np.uint8), length).tobytes().decode()


def replicate_contigs(source: Path, target: Path, copy_count: int, is_fasta: bool) -> None:
    """Concatenate copies of a file, adding the prefix `copyN_` to the contig names of copy N.

    Args:
        source: A FASTA, GFF3 or GTF file.
        target: The output file.
        copy_count: The number of copies.
        is_fasta: Whether `source` is a FASTA file.
    """
    with xopen(target, "wb", threads=0) as output:
        for copy_index in range(copy_count):
            prefix = b"copy%d_" % copy_index
            with xopen(source, "rb", threads=0) as lines:
                for line in lines:
                    if is_fasta:
                        output.write(line.replace(b">", b">" + prefix, 1))
                    elif not line.startswith(b"#"):
                        output.write(prefix + line)


def write_eukaryote_genome(directory: Path, copy_count: int) -> None:
    """Write `copy_count` copies of the Arabidopsis example as FASTA, GFF3 and GTF."""
    fasta_path = EXAMPLES_DIRECTORY / "arabidopsis.fna.gz"
    gff_path = EXAMPLES_DIRECTORY / "arabidopsis.gff.gz"
    gtf_path = directory / "one.gtf"
    text = gzip.decompress(gff_path.read_bytes()).decode()
    text = re.sub(r"\tID=[^;]*;Parent=([^;]*)", r"\tgene_id=\1;transcript_id=\1", text)
    gtf_path.write_text(re.sub(r"(\w+)=([^;\n]*);?", r'\1 "\2"; ', text))
    replicate_contigs(fasta_path, directory / "genome.fa.gz", copy_count, is_fasta=True)
    replicate_contigs(gff_path, directory / "genes.gff.gz", copy_count, is_fasta=False)
    replicate_contigs(gtf_path, directory / "genes.gtf.gz", copy_count, is_fasta=False)


def write_draft_assembly(directory: Path, rng: Generator, contig_count: int) -> None:
    """Write short contigs with one gene each. The annotation omits their prefix `chr`."""
    with (directory / "draft.fa").open("w") as fasta, (directory / "draft.gff").open("w") as gff:
        for index in range(contig_count):
            bases = generate_bases(rng, 1000)
            fasta.write(f">chr{index}\nATG{bases[:97]}GT{bases[100:196]}AG{bases[200:]}\n")
            for start, end in ((1, 100), (201, 400)):
                gff.write(f"{index}\t.\tCDS\t{start}\t{end}\t.\t+\t0\tParent=t{index}\n")


def write_bacterial_genome(directory: Path, rng: Generator, gene_count: int) -> None:
    """Write a GenBank record with one gene and its ribosome binding site in every 1,000 bases."""
    codons = ("".join(bases) for bases in product("ACGT", repeat=3))
    sense_codons = np.array([codon for codon in codons if codon not in STOP_CODONS])
    qualifier_indent = " " * 21
    feature_lines, segments = [], []
    for index in range(gene_count):
        coding_bases = "".join(rng.choice(sense_codons, 298))
        upstream_bases = f"{generate_bases(rng, 84)}TAAGGAGG{generate_bases(rng, 8)}"
        segments.append(f"{upstream_bases}ATG{coding_bases}TAA".lower())
        location = f"{1000 * index + 101}..{1000 * index + 1000}"
        locus_tag = f'{qualifier_indent}/locus_tag="b{index}"'
        feature_lines += [f"     gene            {location}", locus_tag]
        feature_lines += [f"     CDS             {location}", locus_tag]
        feature_lines += [f'{qualifier_indent}/note="{"word " * 10}"'] * 10
    sequence = "".join(segments)
    with (directory / "bacterium.gb").open("w") as file:
        file.write(f"LOCUS       c {len(sequence)} bp DNA circular\n")
        file.write("FEATURES             Location/Qualifiers\n")
        file.write("\n".join([*feature_lines, "ORIGIN\n"]))
        for offset in range(0, len(sequence), 60):
            file.write(f"{offset + 1:9} {sequence[offset : offset + 60]}\n")
        file.write("//\n")


def write_expression_matrices(
    directory: Path, rng: Generator, feature_count: int, sample_count: int
) -> None:
    """Write one random matrix in each supported format, with its sample sheet and probe map."""
    import anndata
    import xlsxwriter

    probes = [f"{index}_at" for index in range(feature_count)]
    samples = [f"GSM{index}" for index in range(sample_count)]
    values = rng.normal(8, 2, (feature_count, sample_count)).round(4)
    table = pl.DataFrame(values, samples, orient="row")
    table.insert_column(0, pl.Series("ID_REF", probes))
    text = table.write_csv(separator="\t")
    (directory / "matrix.tsv").write_text(text)
    (directory / "commas.csv").write_text(text.replace("\t", ";").replace(".", ","))
    (directory / "series.txt").write_text(
        f"!Series_title\tx\n!series_matrix_table_begin\n{text}!series_matrix_table_end\n"
    )
    (directory / "matrix.gct").write_text(f"#1.3\n{feature_count}\t{sample_count}\t0\t0\n{text}")
    transposed = pl.DataFrame(values, probes, orient="col")
    transposed.insert_column(0, pl.Series("sample", samples)).write_csv(directory / "wide.csv")
    annotated_matrix = anndata.AnnData(values.T)
    annotated_matrix.obs_names, annotated_matrix.var_names = samples, probes
    annotated_matrix.write_h5ad(directory / "matrix.h5ad")
    with xlsxwriter.Workbook(directory / "matrix.xlsx", {"constant_memory": True}) as workbook:
        worksheet = workbook.add_worksheet()
        for index, row in enumerate([table.columns, *table.head(feature_count // 10).rows()]):
            worksheet.write_row(index, 0, row)
    sample_sheet = pl.DataFrame({"sample": samples, "label": np.arange(sample_count) % 2})
    sample_sheet.write_csv(directory / "samples.csv")
    probe_map = pl.DataFrame({"probe": probes, "symbol": list_gene_names(feature_count)})
    probe_map.write_csv(directory / "probes.csv")


def write_sequences(directory: Path, rng: Generator, sequence_count: int) -> None:
    """Write windows around a GT as two FASTA files, and their first 100 bases as a table."""
    sequences = [
        f"{generate_bases(rng, 300)}GT{generate_bases(rng, 300)}" for _ in range(sequence_count)
    ]
    for label, file_name in enumerate(("negative.fa", "positive.fa")):
        records = (
            f">s{label}_{index}\n{sequence}\n" for index, sequence in enumerate(sequences[label::2])
        )
        (directory / file_name).write_text("".join(records))
    prefixes = [sequence[:100] for sequence in sequences]
    table = pl.DataFrame({"sequence": prefixes, "label": np.arange(sequence_count) % 2})
    table.write_csv(directory / "sequences.csv")


def write_edge_lists(directory: Path, rng: Generator, edge_count: int) -> None:
    """Write a random graph as a table, and a tenth of its edges as a SIF file."""
    genes = pl.Series(list_gene_names(GRAPH_GENE_COUNT))
    sources, targets = (genes.gather(rng.choice(len(genes), edge_count)) for _ in range(2))
    table = pl.DataFrame({"source": sources, "relation": "binds", "target": targets})
    table.write_csv(directory / "edges.csv")
    sif_path = directory / "edges.sif"
    table.head(edge_count // 10).write_csv(sif_path, separator="\t", include_header=False)


def write_gene_sets(directory: Path, rng: Generator, set_count: int) -> None:
    """Write a GMT file of random gene sets with log-normally distributed sizes."""
    genes = np.array(list_gene_names(GRAPH_GENE_COUNT))
    set_sizes = rng.lognormal(3, 1.45, set_count).clip(2, 2600).astype(int)
    with (directory / "sets.gmt").open("w") as file:
        for index, size in enumerate(set_sizes):
            members = rng.choice(genes, size, replace=False)
            file.write("\t".join([f"set{index}", "", *members]) + "\n")


def write_kgml_files(directory: Path, rng: Generator, pathway_count: int) -> None:
    """Write a subdirectory of KGML files, each with 75 two-gene entries and 45 relations."""
    (directory / "kgml").mkdir()
    for pathway_index in range(pathway_count):
        entries = [
            f'<entry id="{index}" type="gene" name="hsa:{first} hsa:{second}">'
            '<graphics name="G"/></entry>'
            for index, (first, second) in enumerate(rng.integers(1, GRAPH_GENE_COUNT, (75, 2)))
        ]
        relations = [
            f'<relation entry1="{source}" entry2="{target}" type="PPrel"/>'
            for source, target in rng.integers(0, 75, (45, 2))
        ]
        lines = [f'<pathway name="p{pathway_index}">', *entries, *relations, "</pathway>"]
        (directory / "kgml" / f"{pathway_index}.xml").write_text("\n".join(lines))


def write_variants(directory: Path, rng: Generator, variant_count: int) -> None:
    """Write a VCF file of deletions at random positions.

    Few have a REF allele that matches the genome, so few are scored: this input times file I/O.
    """
    with (directory / "variants.vcf").open("w") as file:
        file.write("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n")
        for position in np.sort(rng.integers(1, 3_000_000, variant_count)):
            file.write(f"copy0_{EXAMPLE_CONTIG}\t{position}\t.\tACGT\tA\t30\tPASS\tDP=9\n")
