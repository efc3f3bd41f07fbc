"""`annot load genome` on public annotations, exactly as their producers wrote them."""

import gzip
import re
from collections import defaultdict
from itertools import pairwise

import pytest

from annot import InputError

INTRONS_QUERY = "select contig, start_pos, end_pos, strand from introns"
ERRORS_BY_REJECTED_FILE = {
    "flybase.gff3.gz": "ends at 12,500, but the sequence .* has 218 bases",
    "hybrid_with_fasta.gff3.gz": "ends at 62,469,545, but the sequence .* has 14 bases",
    "yersinia_plasmid.embl.gz": "is EMBL",
}


def read_feature_rows(path):
    with gzip.open(path, "rt") as lines:
        return [row for line in lines if len(row := line.split("\t")) > 8 and line[0] != "#"]


def find_reference_introns(rows):
    """Return the gaps between each transcript's exons or, if it has none, its CDS parts."""
    parent_pattern = r'(?:Parent=|transcript_id "|^Transcript "|^name ")([^;"\n]+)'
    parts = {"exon": defaultdict(list), "CDS": defaultdict(list)}
    for contig, _, feature_type, start, end, _, strand, _, attributes in rows:
        feature_type = feature_type.removeprefix("pseudogenic_")
        match = re.search(parent_pattern, attributes) or re.search(r"ID=([^;\n]+)", attributes)
        if feature_type in parts and match:
            for parent in filter(None, match[1].split(",")):
                parts[feature_type][contig, strand, parent].append((int(start), int(end)))
    return {
        (contig, left[1] + 1, right[0] - 1, strand)
        for (contig, strand, _), chain in (parts["CDS"] | parts["exon"]).items()
        for left, right in pairwise(sorted(chain))
        if right[0] - left[1] > 10
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    "species", ["ecoli_k12", "mtuberculosis", "hsalinarum", "npharaonis", "synechocystis"]
)
def test_load_genome_keeps_every_feature_of_a_prokaryote(workspace, data_directory, species):
    directory = data_directory / "genomes" / species
    for path in directory.glob("*.gff.gz"):
        assert workspace.load_genome("g", directory.glob("*.f*a.gz"), path)["has_sequence"].all()
        row_count = workspace.sql("select count(*) from annotations").item()
        assert row_count == len(read_feature_rows(path))


@pytest.mark.slow
def test_load_genome_gives_the_same_cds_from_genbank_and_gff3(workspace, data_directory):
    directory = data_directory / "genomes" / "ecoli_k12"
    workspace.load_genome("genbank", directory.glob("*.gbff.gz"))
    workspace.load_genome("gff3", directory.glob("GCF*.gff.gz"), directory.glob("*.fna.gz"))
    query = """select bases(genome, contig, start_pos, end_pos, strand), phase from annotations
        where type = 'CDS' and attribute(attributes, 'pseudo') is null and genome = ?
        order by all"""
    genbank_cds = workspace.sql(query, ["genbank"])
    assert genbank_cds.height > 4000
    assert genbank_cds.equals(workspace.sql(query, ["gff3"]))


def test_load_genome_rejects_the_annotation_of_another_species(
    workspace, data_directory, write_file
):
    genomes = data_directory / "genomes"
    fly_gtf = gzip.decompress((genomes / "dmelanogaster_chr4/DmelanDM6_4.gtf.gz").read_bytes())
    renamed_path = write_file("fly.gtf", fly_gtf.replace(b"NC_004353.4", b"NC_003070.9"))
    with pytest.raises(InputError, match="of 899 introns are canonical"):
        workspace.load_genome("g", genomes.glob("athaliana_chr1/*.fna.gz"), renamed_path)


@pytest.mark.parametrize(("name", "message"), ERRORS_BY_REJECTED_FILE.items())
def test_load_genome_rejects_unsupported_dialects(workspace, data_directory, name, message):
    with pytest.raises(InputError, match=message):
        workspace.load_genome("g", data_directory / "annotation_dialects" / name)


@pytest.mark.slow
def test_load_genome_finds_the_reference_introns_in_gff_and_gtf_dialects(workspace, data_directory):
    paths = [
        path
        for path in (data_directory / "annotation_dialects").glob("*.g[ft]f*")
        if path.name not in ERRORS_BY_REJECTED_FILE
    ]
    assert len(paths) >= 17
    for path in paths:
        workspace.load_genome("g", path, path.parent.glob(path.name.split(".")[0] + ".fa.gz"))
        rows = read_feature_rows(path)
        assert workspace.sql("select count(*) from annotations").item() == len(rows), path.name
        # Four bacterial genes there share one ID, which the reference misreads as a spliced gene.
        expected = set() if path.name.startswith("ncbi_old") else find_reference_introns(rows)
        assert set(workspace.sql(INTRONS_QUERY).rows()) == expected, path.name


@pytest.mark.parametrize(
    ("path", "contig_count", "cds_count", "intron_count"),
    [
        ("annotation_dialects/arabidopsis_bac.gb.gz", 1, 18, 84),
        ("annotation_dialects/arabidopsis_chloroplast.gb.gz", 1, 85, 25),
        ("annotation_dialects/multi_record.gb.gz", 6, 6, 5),
        ("annotation_dialects/yersinia_plasmid.gb.gz", 1, 10, 0),
        ("genomes/dmelanogaster_chr2R/augustus_genes.gb.gz", 586, 586, 2123),
    ],
)
def test_load_genome_reads_genbank_dialects(
    workspace, data_directory, path, contig_count, cds_count, intron_count
):
    assert workspace.load_genome("g", data_directory / path).height == contig_count
    cds_ids = workspace.sql("select distinct id from annotations where type = 'CDS'")
    assert cds_ids.height == cds_count
    assert workspace.sql(INTRONS_QUERY).height == intron_count
