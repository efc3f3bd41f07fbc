"""`annot report` on the result of `annot starts`."""

import polars as pl
import pytest

from tests.support.bacteria import add_start_errors, format_bacterial_gff3, simulate_bacterium
from tests.support.report_pages import ReportPage


@pytest.mark.slow
def test_starts_report_counts_lengthened_and_shortened_genes(workspace, load_contig):
    sequence, genes = simulate_bacterium()
    load_contig(sequence, format_bacterial_gff3(add_start_errors(sequence, genes)))
    shifts = workspace.starts("r", genome="g").filter("changed")["move"]
    page = ReportPage(workspace.report("r"))
    assert page.verdict.startswith(f"{len(shifts)} of {len(genes)} gene starts moved.")
    counts = page.run_query(workspace, "Starts moved").group_by("series").agg(pl.sum("n"))
    expected = {"lengthened": (shifts < 0).sum(), "shortened": (shifts > 0).sum()}
    assert dict(counts.rows()) == expected
