"""The corrected annotation of `annot starts`, for several annotation dialects."""

from dataclasses import replace

import pytest

from tests.support.bacteria import add_start_errors, format_bacterial_gff3, simulate_bacterium

GTF_IDS = 'gene_id "@"; transcript_id "t@";'
# Each feature has a type, its extension before the start codon and after the stop codon (None if it
# ends before the start codon), and attributes in which @ stands for the gene's name.
GENE_MODELS = [
    [
        ("gene", 0, 0, "ID=@"),
        ("mRNA", 0, 0, "ID=t@;Parent=@"),
        ("exon", 0, 0, "Parent=t@"),
        ("CDS", 0, 0, "ID=c@;Parent=t@"),
    ],
    [("gene", 0, 0, "ID=@"), ("mRNA", 0, 0, "ID=t@;Parent=@"), ("CDS", 0, 0, "ID=c@;Parent=@")],
    [("gene", 0, 0, 'gene_id "@"; transcript_id "";'), ("CDS", 0, -3, GTF_IDS)],
    [
        ("gene", 12, 5, "ID=@"),
        ("mRNA", 12, 5, "ID=t@;Parent=@"),
        ("exon", 12, 5, "Parent=t@"),
        ("five_prime_UTR", 12, None, "Parent=t@"),
        ("CDS", 0, 0, "ID=c@;Parent=t@"),
    ],
]


def iter_gene_model_features(genes, shifts):
    """Yield the features of `genes` with their starts shifted, cycling through `GENE_MODELS`."""
    for index, (gene, shift) in enumerate(zip(genes, shifts, strict=True)):
        for feature_type, before, after, attributes in GENE_MODELS[index % len(GENE_MODELS)]:
            five_prime = min(-before, shift) if before else shift
            three_prime = shift - 1 if after is None else gene.end_pos - gene.start_pos + after
            span = gene.start_pos + five_prime, gene.start_pos + three_prime
            if gene.strand == "-":
                span = gene.end_pos - three_prime, gene.end_pos - five_prime
            if five_prime <= three_prime:
                yield feature_type, *span, gene.strand, attributes.replace("@", gene.name)


def test_starts_resizes_all_features_of_a_gene(workspace, load_contig):
    sequence, genes = simulate_bacterium()
    annotated_genes = add_start_errors(sequence, genes)[1:-1]
    features = iter_gene_model_features(annotated_genes, [0] * len(annotated_genes))
    template = "c\tlab\t{}\t{}\t{}\t.\t{}\t0\t{}\n"
    load_contig(sequence, "".join(template.format(*feature) for feature in features))
    shifts = workspace.starts("s", genome="g")["move"].to_list()
    # Every model must be tested in both directions, with a shift longer than its UTR.
    covered_cases = {
        (index % len(GENE_MODELS), shift > 0)
        for index, shift in enumerate(shifts)
        if abs(shift) > 12
    }
    assert len(covered_cases) == 2 * len(GENE_MODELS)
    corrected = workspace.sql("select type, start_pos, end_pos from corrected_annotations").rows()
    assert corrected == [
        feature[:3] for feature in iter_gene_model_features(annotated_genes, shifts)
    ]


@pytest.mark.parametrize("strand", "+-")
@pytest.mark.slow
def test_starts_moves_a_start_across_the_origin(workspace, load_contig, strand):
    sequence, genes = simulate_bacterium()
    index, gene = next(
        (index, gene)
        for index, gene in enumerate(genes)
        if index
        and gene.strand == strand
        and max(gene.find_alternative_start_shifts(sequence), default=0) > 30
    )
    annotated_genes = list(genes)
    annotated_genes[index] = gene.move_start(max(gene.find_alternative_start_shifts(sequence)))
    origin = gene.move_start(15).start_codon_position

    def rotate_gene(gene):
        start_pos = (gene.start_pos - origin - 1) % len(sequence) + 1
        return replace(gene, start_pos=start_pos, end_pos=start_pos + gene.end_pos - gene.start_pos)

    annotation = format_bacterial_gff3(map(rotate_gene, annotated_genes))
    load_contig(sequence[origin:] + sequence[:origin], annotation, circular="c")
    workspace.starts("s", genome="g")
    query = "select start_pos, end_pos from corrected_annotations where id like ?"
    expected = rotate_gene(gene)
    spans = workspace.sql(query, [f"%g{index}"]).rows()
    assert spans == [(expected.start_pos, expected.end_pos)] * 2


@pytest.mark.slow
def test_starts_converts_gtf_to_gff3_and_moves_its_start_codons(workspace, load_contig):
    sequence, genes = simulate_bacterium()
    lines = []
    for gene in add_start_errors(sequence, genes):
        length = gene.end_pos - gene.start_pos + 1
        attributes = f'gene_id "{gene.name}"; transcript_id "t{gene.name}"; note "a;b";'
        # The numbers of bases to trim from the gene's 5' and 3' ends.
        for feature_type, trims in (
            ("transcript", (0, 0)),
            ("CDS", (0, 3)),
            ("start_codon", (0, length - 3)),
            ("stop_codon", (length - 3, 0)),
        ):
            left_trim, right_trim = trims if gene.strand == "+" else reversed(trims)
            span = f"{gene.start_pos + left_trim}\t{gene.end_pos - right_trim}"
            lines.append(f"c\tlab\t{feature_type}\t{span}\t.\t{gene.strand}\t0\t{attributes}\n")
    load_contig(sequence, "".join(lines))
    starts = workspace.starts("s", genome="g")
    assert starts["changed"].sum() > 50

    def select_columns(columns, feature_type):
        query = f"select {columns} from corrected_annotations where type = ?"
        return workspace.sql(query, [feature_type])

    for feature_type in ("transcript", "CDS", "start_codon"):
        five_prime_ends = select_columns("if(strand = '+', start_pos, end_pos)", feature_type)
        assert five_prime_ends.to_series().equals(starts["position"])
    cds_spans = select_columns("start_pos, end_pos", "CDS")
    assert cds_spans.equals(select_columns("start_pos, end_pos", "transcript"))
    attributes = select_columns("attributes", "stop_codon").item(0, 0)
    assert attributes == "Parent=tg0;gene_id=g0;transcript_id=tg0;note=a%3Bb"


@pytest.mark.parametrize("placeholder", ["unknown_transcript_1", "unassigned_transcript_@"])
@pytest.mark.slow
def test_starts_links_cds_to_gene_despite_ncbi_placeholder_transcripts(
    workspace, load_contig, placeholder
):
    sequence, genes = simulate_bacterium()
    lines = (
        f"c\tlab\t{feature_type}\t{gene.start_pos}\t{gene.end_pos}\t.\t{gene.strand}\t0\t"
        f'gene_id "{gene.name}"; transcript_id "{transcript_id.replace("@", str(index))}";\n'
        for index, gene in enumerate(genes)
        for feature_type, transcript_id in (("gene", ""), ("CDS", placeholder))
    )
    load_contig(sequence, "".join(lines))
    names = [gene.name for gene in genes]
    assert workspace.starts("s", genome="g")["gene"].to_list() == names
    query = "select attribute(attributes, 'Parent') from corrected_annotations where type = 'CDS'"
    assert workspace.sql(query).to_series().to_list() == names
