"""`annot sites` for splice sites, and the k-mer features that it stores."""

import re
from itertools import combinations, product

import polars as pl
import pytest

from annot import InputError, UsageError
from annot.genome.formats import batches
from annot.io import text
from annot.sequences import feature_sets
from tests.support.synthetic_features import compute_site_features
from tests.support.synthetic_genomes import SyntheticGenome, format_gff, make_genome


def find_reference_sites(genome, kind, flank):
    """Enumerate the candidate sites base by base.

    Returns:
        By (contig, position, strand), the label and either the window or the lower-case reason for
        skipping it; and the number of non-canonical sites.
    """

    def get_site_position(strand, start, end):
        return start if (kind == "donor") == (strand == "+") else end

    annotated_sites, true_sites = set(), set()
    for contig, start, end, strand, motif in genome.get_introns():
        key = contig, get_site_position(strand, start, end), strand
        annotated_sites.add(key)
        if motif == "GT-AG":
            true_sites.add(key)
    non_canonical_sites, sites = annotated_sites - true_sites, {}
    for gene in genome.genes:
        length, ends = len(genome.contigs[gene.contig]), sum(gene.get_introns(), ())
        for position in range(max(min(ends) - 300, 1), min(max(ends) + 300, length) + 1):
            key = (gene.contig, position, gene.strand)
            start = get_site_position(gene.strand, position, position - 1)
            dinucleotide = genome.get_bases(gene.contig, start, start + 1, gene.strand)
            if (
                dinucleotide != {"donor": "GT", "acceptor": "AG"}[kind]
                or key in non_canonical_sites
            ):
                continue
            window = genome.get_bases(gene.contig, start - flank, start + 1 + flank, gene.strand)
            if start - flank < 1 or start + 1 + flank > length:
                window = "at_contig_ends"
            sites[key] = (key in true_sites, "with_n" if "N" in window else window)
    return sites, len(non_canonical_sites)


@pytest.mark.parametrize(
    ("seed", "kind", "flank"), list(product([2, 3], ["donor", "acceptor"], [5, 50]))
)
def test_sites_equal_the_reference_search(workspace, write_file, monkeypatch, seed, kind, flank):
    for module, limit in (
        (text, "_READ_BUFFER_BYTES"),
        (text, "BLOCK_BYTES"),
        (batches, "BATCH_BASES"),
    ):
        monkeypatch.setattr(module, limit, 4000)
    genome = make_genome(seed)
    workspace.load_genome(
        "g", write_file("a", genome.to_fasta()), write_file("b", genome.to_gff3())
    )
    examples = workspace.sites(
        "s", genome="g", kind=kind, flank=flank, positives="all", negatives="all"
    )

    sites, non_canonical_count = find_reference_sites(genome, kind, flank)
    expected = sorted(
        (*key, label, window) for key, (label, window) in sites.items() if window.isupper()
    )
    assert examples["contig", "position", "strand", "positive", "sequence"].rows() == expected
    summary = dict(workspace.show("s").rows())
    assert int(summary["skipped_non_canonical"]) == non_canonical_count > 0
    for label, reason in product([True, False], ["with_n", "at_contig_ends"]):
        count = sum(value == (label, reason) for value in sites.values())
        assert int(summary[f"skipped_{str(label).lower()}_{reason}"]) == count
    matches_genome = "bases(genome, contig, start_pos, end_pos, strand) = sequence"
    match_count = workspace.sql(f"select count(*) from examples where {matches_genome}").item()
    assert match_count == examples.height


def test_sites_puts_overlapping_windows_in_one_group(workspace_with_genome):
    examples = workspace_with_genome.sites("s", genome="toy", kind="donor", negatives="all")
    assert examples["group_id"].n_unique() > 10
    windows = examples["contig", "start_pos", "end_pos", "group_id"].rows()
    for (contig_a, start_a, end_a, group_a), (contig_b, start_b, end_b, group_b) in combinations(
        windows, 2
    ):
        if contig_a == contig_b and start_a <= end_b and start_b <= end_a:
            assert group_a == group_b


def test_sites_separates_distant_genes_that_share_an_id(
    workspace_with_genome, synthetic_genome, synthetic_genome_files, write_file
):
    gtf = re.sub(r'gene_id "\w+"', 'gene_id "G"', synthetic_genome.to_gtf())
    workspace_with_genome.load_genome("shared_id", synthetic_genome_files[0], write_file("a", gtf))
    expected, actual = (
        workspace_with_genome.sites("s", genome=name, kind="donor", negatives="all").drop("genome")
        for name in ("toy", "shared_id")
    )
    assert actual.equals(expected)


def test_sites_does_not_label_hinted_or_unstranded_sites_as_false(
    workspace_with_genome, synthetic_genome, synthetic_genome_files, write_file
):
    before = workspace_with_genome.sites("s", genome="toy", kind="donor", negatives="all")
    hinted, unstranded = before.filter(label="0", strand="+").head(2).iter_rows(named=True)
    contig, position = unstranded["contig"], unstranded["position"]
    added_features = format_gff(
        f"{hinted['contig']} . intron {hinted['position']} {hinted['position'] + 50} . + . ID=read",
        f"{contig} . exon {position - 9} {position - 1} . . . Parent=unstranded",
        f"{contig} . exon {position + 50} {position + 60} . . . Parent=unstranded",
    )
    annotation_path = write_file("a", synthetic_genome.to_gff3() + added_features)
    workspace_with_genome.load_genome("toy", synthetic_genome_files[0], annotation_path)
    after = workspace_with_genome.sites("s", genome="toy", kind="donor", negatives="all")
    removed_examples = set(before["example"]) - set(after["example"])
    assert removed_examples >= {hinted["example"], unstranded["example"]}
    assert before.height - after.height <= 3


def test_sites_defaults_to_all_true_sites_and_six_false_per_true(
    workspace_with_genome, synthetic_genome
):
    examples = workspace_with_genome.sites("s", genome="toy", kind="donor", flank=5)
    sites, _ = find_reference_sites(synthetic_genome, "donor", 5)
    true_count = sum(label and window.isupper() for label, window in sites.values())
    assert dict(examples["label"].value_counts().rows()) == {"1": true_count, "0": 6 * true_count}


def test_sites_sample_depends_only_on_the_seed(workspace_with_genome, synthetic_genome, write_file):
    reordered = SyntheticGenome(
        dict(reversed(synthetic_genome.contigs.items())), synthetic_genome.genes
    )
    workspace_with_genome.load_genome(
        "reordered", write_file("a", reordered.to_gtf()), write_file("b", reordered.to_fasta())
    )

    def draw_sample(genome, **options):
        examples = workspace_with_genome.sites(
            "s", genome=genome, kind="donor", positives=20, negatives=30, **options
        )
        return examples.drop("genome").rows()

    expected = draw_sample("toy", jobs=1)
    assert draw_sample("reordered", jobs=2) == expected
    assert draw_sample("toy", seed=1) != expected


@pytest.mark.slow
def test_sites_sample_is_uniform(workspace_with_genome):
    def draw_false_sites(**options):
        examples = workspace_with_genome.sites("s", genome="toy", kind="donor", flank=3, **options)
        return examples.filter(label="0")

    population = draw_false_sites(negatives="all").with_row_index()
    samples = pl.concat(draw_false_sites(negatives=200, seed=seed) for seed in range(5))
    quartiles = samples.join(population, on="example")["index"] * 4 // population.height
    counts = quartiles.value_counts()["count"]
    assert len(counts) == 4
    assert counts.is_between(205, 295).all()


def test_sites_samples_the_union_of_the_regions(workspace_with_genome):
    options = {"genome": "toy", "kind": "acceptor", "positives": "all", "negatives": "all"}
    all_examples = workspace_with_genome.sites("s", **options)
    regions = ["chr1:1,001-4,000", "chr1:3000-6000", "chr10"]
    examples = workspace_with_genome.sites("s", region=regions, **options)
    is_in_chr1_range = (pl.col("contig") == "chr1") & pl.col("position").is_between(1001, 6000)
    assert examples.equals(all_examples.filter(is_in_chr1_range | (pl.col("contig") == "chr10")))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"positives": 5000}, InputError, "requested 5,000 true sites, but only"),
        ({"region": "chr9"}, InputError, "no sequence named 'chr9'"),
        ({"region": "chr1:1-2"}, InputError, "no usable true donor"),
        ({"region": "chr1:9-1"}, UsageError, "the start must be"),
        ({"region": "chr1:1-15,00"}, UsageError, "contig:start-end"),
        ({"region": "chr1:9"}, UsageError, "contig:start-end"),
        ({"region": "chr1:900000-900001"}, InputError, "past the end"),
        ({"region": ("chr1", 1, 9)}, UsageError, "must be text"),
        ({"flank": 10**6}, UsageError, "flank"),
        ({"negatives": 0}, UsageError, "negatives"),
        ({"seed": -1}, UsageError, "seed"),
    ],
)
@pytest.mark.slow
def test_sites_rejects_invalid_options(workspace_with_genome, options, error, message):
    with pytest.raises(error, match=message):
        workspace_with_genome.sites("s", genome="toy", kind="donor", **options)


@pytest.mark.parametrize(("file_index", "message"), [(0, "no introns"), (1, "no sequence")])
def test_sites_needs_both_sequence_and_annotation(
    workspace, synthetic_genome_files, file_index, message
):
    workspace.load_genome("g", synthetic_genome_files[file_index])
    with pytest.raises(InputError, match=message):
        workspace.sites("s", genome="g", kind="donor")


def compute_reference_features(window):
    flank = len(window) // 2 - 1
    features = set()
    for side, bases, first_shift in (
        ("upstream", window[:flank], -flank),
        ("downstream", window[-flank:], 1),
    ):
        for k in (1, 2, 3):
            for index in range(flank - k + 1):
                location = side if k == 3 else format(first_shift + index, "+d")
                features.add(f"{bases[index : index + k]}@{location}")
    return features


def test_sites_stores_the_reference_features(workspace_with_genome, monkeypatch):
    monkeypatch.setattr(feature_sets, "_CELLS_PER_BATCH", 300_000)
    examples = workspace_with_genome.sites("s", genome="toy", kind="acceptor")
    expected = sorted(
        (example, feature)
        for example, window in examples["example", "sequence"].rows()
        for feature in compute_reference_features(window)
    )
    stored = workspace_with_genome.sql("select example, feature from kmer_features")
    assert sorted(stored.rows()) == expected
    query = "select kind, side, kmer, shift from features where feature = 'AG@-7'"
    assert workspace_with_genome.sql(query).rows() == [("dimer", "upstream", "AG", -7)]


@pytest.mark.parametrize(
    ("feature_set", "feature_count"), [("nucleotides", 400), ("trimers", 528), ("dimers", 2096)]
)
def test_site_feature_sets_have_the_expected_sizes(feature_set, feature_count):
    matrix = compute_site_features(pl.Series(["ACG" * 34]), feature_set)
    assert matrix.features["feature"].n_unique() == matrix.bits.n_features == feature_count
