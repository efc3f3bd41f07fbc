"""The starts that `annot starts` chooses, on a simulated bacterium and on a real one."""

import random
from dataclasses import replace
from pathlib import Path

import pytest

from annot import InputError
from tests.support.bacteria import add_start_errors, format_bacterial_gff3, simulate_bacterium


def list_start_positions(genes):
    return [gene.start_codon_position for gene in genes]


def test_starts_restores_wrong_starts_and_stores_every_candidate(workspace, load_contig):
    sequence, genes = simulate_bacterium()
    annotated_genes = add_start_errors(sequence, genes)
    load_contig(sequence, format_bacterial_gff3(annotated_genes))
    starts = workspace.starts("s", genome="g", jobs=2)
    assert starts["old_position"].to_list() == list_start_positions(annotated_genes)
    assert starts["changed"].sum() > 50
    assert (starts["position"].to_numpy() != list_start_positions(genes)).sum() <= 1
    candidates = workspace.sql(
        "select gene, list(position order by position), sum(probability) from start_candidates "
        "group by all"
    )
    for gene in annotated_genes[1:-1]:
        ((_, positions, total_probability),) = candidates.filter(gene=f"cds-{gene.name}").rows()
        shifts = [0, *gene.find_alternative_start_shifts(sequence)]
        assert positions == sorted(list_start_positions(map(gene.move_start, shifts)))
        assert total_probability == pytest.approx(1)
    assert workspace.starts("s", genome="g", jobs=1).equals(starts)


def test_starts_does_not_memorize_random_labels(workspace, load_contig):
    sequence, genes = simulate_bacterium()
    rng = random.Random(2)
    annotated_genes = [
        gene.move_start(rng.choice([0, *gene.find_alternative_start_shifts(sequence)]))
        for gene in genes
    ]
    load_contig(sequence, format_bacterial_gff3(annotated_genes))
    workspace.starts("s", genome="g")
    query = """select avg(sequence_probability) from start_candidates
        where annotated and position not in ?"""
    assert workspace.sql(query, [list_start_positions(genes)]).item() < 0.25


def test_starts_uses_verified_starts_and_never_crosses_an_n(workspace, load_contig, write_file):
    sequence, genes = simulate_bacterium()
    annotated_genes = add_start_errors(sequence, genes)
    verified_index, masked_index, *_ = (
        index
        for index, gene in enumerate(annotated_genes)
        if gene.strand == "+" and gene.start_pos > genes[index].start_pos + 9
    )
    n_position = genes[masked_index].start_pos + 4
    sequence = sequence[: n_position - 1] + "N" + sequence[n_position:]
    load_contig(sequence, format_bacterial_gff3(annotated_genes))
    verified_genes = [
        annotated_genes[verified_index],
        genes[1].move_start(genes[1].find_alternative_start_shifts(sequence)[-1]),
    ]
    verified_gff = format_bacterial_gff3(verified_genes).replace("c\tlab", "chrc\tlab")
    starts = workspace.starts("s", genome="g", verified=write_file("v.gff", verified_gff))
    assert starts[[verified_index, 1]]["position", "probability", "status"].rows() == [
        (gene.start_codon_position, 1, "verified") for gene in verified_genes
    ]
    assert starts["position"][masked_index] > n_position


def test_starts_rejects_unusable_verified_files(workspace, load_contig, write_file):
    sequence, genes = simulate_bacterium()
    load_contig(sequence, format_bacterial_gff3(genes))
    gene, isoform = genes[1], replace(genes[1].move_start(3), name="other")
    for content, message in [
        (format_bacterial_gff3([gene, isoform]), "two starts for the gene"),
        (format_bacterial_gff3([gene.move_start(1)]), "is it for this assembly"),
        (format_bacterial_gff3([gene]).replace("c\tlab", "other\tlab"), "the contigs 'other'"),
        (format_bacterial_gff3([gene]).splitlines()[0], "no CDS row"),
    ]:
        with pytest.raises(InputError, match=message):
            workspace.starts("s", genome="g", verified=write_file("v.gff", content))


def test_starts_keeps_both_proteins_of_a_verified_isoform(workspace, load_contig, write_file):
    sequence, genes = simulate_bacterium()
    shift = max(genes[1].find_alternative_start_shifts(sequence))
    isoform = replace(genes[1].move_start(shift), name="short")
    annotation = format_bacterial_gff3([*genes, isoform])
    load_contig(sequence, annotation.replace("ID=cds-short", "ID=cds-short;locus_tag=cds-g1"))
    verified_path = write_file("v.gff", format_bacterial_gff3([isoform, genes[2]]))
    starts = workspace.starts("s", genome="g", verified=verified_path)
    assert starts["position", "status"].row(1) == (genes[1].start_codon_position, "several starts")
    workspace.export("s", "out.faa")
    names = [record.split()[0] for record in Path("out.faa").read_text().split(">")[1:]]
    assert len(set(names)) == len(genes) + 1


def test_starts_needs_the_matching_genetic_code(workspace, load_contig):
    sequence, genes = simulate_bacterium()
    bases = list(sequence)
    for gene in genes:
        index = gene.start_pos + 29 if gene.strand == "+" else gene.end_pos - 33
        bases[index : index + 3] = "TGA" if gene.strand == "+" else "TCA"
    load_contig("".join(bases), format_bacterial_gff3(genes))
    with pytest.raises(InputError, match="--genetic-code 4"):
        workspace.starts("s", genome="g")
    load_contig("".join(bases), format_bacterial_gff3(genes, ";transl_table=4"))
    assert set(workspace.starts("s", genome="g")["status"]) == {"scored"}


def test_starts_rejects_too_few_genes(workspace, load_contig):
    sequence, genes = simulate_bacterium()
    load_contig(sequence, format_bacterial_gff3(genes[:50]))
    with pytest.raises(InputError, match="too few"):
        workspace.starts("s", genome="g")


@pytest.mark.slow
def test_starts_improves_on_prodigal_in_tuberculosis(workspace, data_directory):
    directory = data_directory / "genomes" / "mtuberculosis"
    workspace.load_genome("v", directory.glob("*.fna.gz"), directory / "verified.gff.gz")
    workspace.load_genome("g", directory.glob("*.fna.gz"), directory / "predicted_prodigal.gff.gz")
    workspace.starts("s", genome="g")
    correct_before, correct_after, confident_accuracy = workspace.sql("""
        select count_if(old_position = true_position), count_if(position = true_position),
            avg((position = true_position)::int) filter (probability >= 0.9)
        from gene_starts join (
            select strand, if(strand = '+', end_pos, start_pos) as stop_pos,
                if(strand = '+', start_pos, end_pos) as true_position
            from annotations where genome = 'v'
        ) using (strand, stop_pos)
    """).row(0)
    assert correct_after >= correct_before + 10
    assert confident_accuracy >= 0.97
