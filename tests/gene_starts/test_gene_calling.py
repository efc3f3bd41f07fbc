"""`annot starts` on a genome with no annotation."""

from tests.support.bacteria import simulate_bacterium


def count_correct_starts(starts, genes):
    return len(set(starts["position"]) & {gene.start_codon_position for gene in genes})


def test_starts_calls_genes_without_an_annotation(workspace, load_contig):
    sequence, genes = simulate_bacterium()
    load_contig(sequence)
    assert count_correct_starts(workspace.starts("s", genome="g"), genes) > 0.9 * len(genes)
    workspace.export("s", "out.gff")
    assert workspace.load_genome("reloaded", "g.fa", "out.gff").height == 1


def test_starts_calls_genes_with_code_4_if_they_contain_tga(workspace, load_contig, caplog):
    sequence, genes = simulate_bacterium()
    bases = list(sequence)
    for gene in genes:
        for shift in range(30, gene.end_pos - gene.start_pos - 10, 60):
            index = gene.start_pos + shift - 1 if gene.strand == "+" else gene.end_pos - shift - 3
            bases[index : index + 3] = "TGA" if gene.strand == "+" else "TCA"
    load_contig("".join(bases))
    assert count_correct_starts(workspace.starts("s", genome="g"), genes) > 270
    assert "genetic code 4 is used" in caplog.text


def test_starts_calls_a_gene_across_the_origin_and_exports_the_topology(workspace, load_contig):
    sequence, genes = simulate_bacterium()
    origin = genes[9].start_pos + 100
    load_contig(sequence[origin:] + sequence[:origin], circular="c")
    starts = workspace.starts("s", genome="g")
    position = (genes[9].start_codon_position - origin - 1) % len(sequence) + 1
    assert starts.filter(position=position)["status"].item() == "scored"
    workspace.export("s", "out.gff")
    assert workspace.load_genome("reloaded", "g.fa", "out.gff")["circular"].item()
