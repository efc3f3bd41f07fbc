"""The report section of `annot starts`: which starts moved, how far, and with what probability."""

import polars as pl

from annot.errors import format_count
from annot.gene_starts.declarations import MIN_CONFIDENT_PROBABILITY, STARTS_RESULT
from annot.report import style
from annot.report.content import (
    MAX_TABLE_ROWS,
    CatalogEntry,
    QueryResult,
    ReportCatalog,
    Section,
    SummaryParagraph,
)


def build_starts_section(catalog: ReportCatalog, result: CatalogEntry) -> Section:
    """Build the section for the gene starts `result`, from the queries of `catalog`."""
    name, summary = result.name, STARTS_RESULT.get_summary(result)
    histogram = catalog.run_query("start_probabilities", result=name)
    confident_count = histogram.frame.filter(pl.col("low") >= MIN_CONFIDENT_PROBABILITY)["n"].sum()
    lead = f"{summary.moved:,} of {format_count(summary.genes, 'gene start')} moved."
    text = (
        f"The model scored {summary.scored:,} genes, and {confident_count:,} of the chosen starts "
        f"have a probability of {MIN_CONFIDENT_PROBABILITY} or more. It was trained on this "
        "genome's annotation, so those probabilities are not validated against experiment."
    )
    if summary.verified:
        text += f" It used {format_count(summary.verified, 'verified start')} as given."
    description = f"The gene starts of {result.parameters['genome']}, scored and corrected."
    section = Section(name, description, [SummaryParagraph(lead, text)])
    if summary.moved:
        _add_move_histogram(section, catalog.run_query("start_moves", result=name))
    _add_probability_histograms(section, histogram, has_moves=summary.moved > 0)
    if summary.moved:
        corrections = catalog.run_query("start_corrections", result=name, max_rows=MAX_TABLE_ROWS)
        table = corrections.frame.rename({"move": "Move (nt)"})
        caption = "A positive move shortens the gene. Positions are of the codon's first base."
        section.add_item(
            "corrections", "The highest-probability corrections", caption, table, corrections
        )
    return section


def _add_move_histogram(section: Section, histogram: QueryResult) -> None:
    figure, (axes,) = style.create_panels(1, 1, 1.9)
    colors = {"lengthened": style.BLUE, "shortened": style.VERMILION}
    style.add_legend(figure, style.draw_stacked_histogram(axes, histogram.frame, 9, colors))
    axes.set(xlim=(-192, 192), xlabel="Move downstream (nt)", ylabel="Genes")
    caption = "In bins of three codons. The outermost bins hold all moves beyond 180 nt."
    section.add_item("moves", "Starts moved", caption, figure, histogram)


def _add_probability_histograms(section: Section, histogram: QueryResult, has_moves: bool) -> None:
    """Add one panel for the unchanged starts and, if `has_moves`, one for the moved starts."""
    colors = {"kept": style.BLUE} | ({"moved": style.ORANGE} if has_moves else {})
    figure, panels = style.create_panels(len(colors), 2, 1.6, sharex=True)
    for axes, (series, color) in zip(panels, colors.items(), strict=True):
        bins = histogram.frame.filter(series=series)
        style.draw_stacked_histogram(axes, bins, 0.05, {series: color})
        axes.set(xlim=(0, 1), title=f"Starts {series}", ylabel="Genes")
    figure.supxlabel("Probability of the chosen start")
    caption = "A start moves only to a candidate that is clearly more probable."
    section.add_item(
        "probabilities", "Probabilities of the chosen starts", caption, figure, histogram
    )
