"""`annot report` on a variant set."""

import pytest

from tests.support.report_pages import ReportPage
from tests.support.splice_models import CONTIG, FASTA_PATH, GFF_PATH


@pytest.mark.slow
def test_variants_report_counts_alleles_and_escapes_their_ids(workspace_with_model, write_file):
    workspace = workspace_with_model
    workspace.load_genome("ath", FASTA_PATH, GFF_PATH)
    query = "select min(start_pos) from introns where strand = '+' and motif = 'GT-AG'"
    donor = workspace.sql(query).item()
    header = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    records = "".join(f"{CONTIG}\t{donor}\t<script>\t{ref}\tC\t.\t.\t.\n" for ref in "GA")
    workspace.variants("v", write_file("v.vcf", header + records), model="m", genome="ath")
    page = ReportPage(workspace.report("v"))
    assert "1 of 1 scored allele" in page.verdict
    assert "1 allele not scored: 1 ref mismatch." in page.verdict
    assert "<script>" in page.get_texts("The strongest effects")
