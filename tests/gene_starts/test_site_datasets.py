"""`annot sites --kind tis`, on a simulated bacterium."""

import pytest

from tests.support.bacteria import format_bacterial_gff3, simulate_bacterium


@pytest.mark.slow
def test_sites_tis_follows_the_published_sampling_rules(workspace, load_contig):
    sequence, genes = simulate_bacterium()
    *complete_genes, pseudogene, partial_gene = genes
    annotation = (
        format_bacterial_gff3(complete_genes)
        + format_bacterial_gff3([pseudogene], ";pseudo=true")
        + format_bacterial_gff3([partial_gene], ";partial=true")
    )
    load_contig(sequence, annotation, circular="c")
    expected = set()
    for gene in complete_genes:
        for shift in [0, *gene.find_alternative_start_shifts(sequence)]:
            if abs(shift) < 60:
                position = (gene.move_start(shift).start_codon_position - 1) % len(sequence) + 1
                window = gene.move_start(shift - 100).extract_sequence(sequence)[:200]
                expected.add((position, gene.strand, shift == 0, window))
    examples = workspace.sites("d", genome="g", kind="tis")
    assert set(examples["position", "strand", "positive", "sequence"].rows()) == expected
    assert examples["group_id"].n_unique() == len(complete_genes)
    matches_genome = "bases(genome, contig, start_pos, end_pos, strand) = sequence"
    assert workspace.sql(f"select bool_and({matches_genome}) from examples").item()
    assert workspace.sql("from kmer_features where feature = 'AT@+0'").height >= len(complete_genes)
    atg_examples = workspace.sites(
        "d", genome="g", kind="tis", start_codons="atg", flank=10, region="c:1-9000"
    )
    assert set(atg_examples["sequence"].str.slice(10, 3)) == {"ATG"}
    assert atg_examples["position"].max() <= 9000
