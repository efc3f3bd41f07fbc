"""The report section of an audit: the most doubtful introns, and the distribution of doubt."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from annot.errors import format_count
from annot.report import style
from annot.report.content import (
    MAX_TABLE_ROWS,
    CatalogEntry,
    ReportCatalog,
    Section,
    SummaryParagraph,
)
from annot.splicing.declarations import AUDIT
from annot.splicing.thresholds import MIN_DOUBTFUL_SCORE

_HEADINGS = {
    "start_pos": "From",
    "end_pos": "To",
    "better_position": "Better site",
    "shift": "Shift (nt)",
}


def build_audit_section(catalog: ReportCatalog, audit: CatalogEntry) -> Section:
    """Build the section for `audit`, from the queries of `catalog`."""
    summary = AUDIT.get_summary(audit)
    description = "An audit of the introns of {genome} with the splice model {model}."
    lead = f"Doubtful: {summary.doubtful:,} of {format_count(summary.introns, 'intron')}."
    text = (
        f"These have a doubt of {MIN_DOUBTFUL_SCORE} or more: one end is improbable, and a more "
        "probable site lies nearby. The doubt ranks the introns for review, and is not the "
        "probability that one is wrong. Genes contain "
        f"{format_count(summary.unannotated_sites, 'strong site')} that no intron uses."
    )
    section = Section(
        audit.name, description.format(**audit.parameters), [SummaryParagraph(lead, text)]
    )
    genome = catalog.get_source(audit, "genome")
    # Gene names are omitted if the genome has been replaced since the audit.
    genome_name = genome.name if audit.is_current_with(genome) else None
    introns = catalog.run_query(
        "doubtful_introns", audit=audit.name, genome=genome_name, max_rows=MAX_TABLE_ROWS
    )
    if introns.frame.is_empty():
        return section
    caption = (
        "For the more doubtful end of each intron, the probability of the annotated site and of a "
        "better one. The better site's downstream shift is on the right, and the intron's rank is "
        "in brackets. An end that is not GT, GC or AG has no probability."
    )
    figure = _draw_doubtful_introns(introns.frame)
    section.add_item("introns", "The most doubtful introns", caption, figure, introns)
    table = introns.frame.drop("probability", "better_probability").rename(_HEADINGS)
    if not table["gene"].count():
        table = table.drop("gene")
    caption = (
        "Positions are 1-based, on the forward strand. The shift is how far downstream the better "
        "site lies; a multiple of three keeps the reading frame."
    )
    section.add_item("positions", "Positions of the doubtful introns", caption, table, introns)
    histogram = catalog.run_query("doubt_histogram", audit=audit.name)
    figure, caption = _draw_doubt_histogram(histogram.frame), "The count axis is logarithmic."
    section.add_item("doubts", "Doubt over all introns", caption, figure, histogram)
    return section


def _draw_doubt_histogram(bins: pl.DataFrame) -> Figure:
    figure, (axes,) = style.create_panels(1, 1, 1.7)
    axes.bar(bins["low"] + 0.025, bins["n"], 0.045, color=style.BLUE, log=True)
    axes.set(xlim=(0, 1), ylim=(0.7, None), xlabel="Doubt", ylabel="Introns")
    style.set_integer_ticks(axes.yaxis)
    return figure


def _draw_doubtful_introns(introns: pl.DataFrame) -> Figure:
    """Draw a dumbbell plot from each annotated site's probability to its better site's."""
    figure, (axes,) = style.create_panels(1, 1, 0.145 * introns.height + 0.3)
    rows = np.arange(introns.height)
    annotated, better = (introns[name].to_numpy() for name in ("probability", "better_probability"))
    keeps_frame = introns["keeps_frame"].fill_null(False).to_numpy()
    axes.hlines(rows, np.nan_to_num(annotated), better, style.PALE_GREY, linewidth=1.5)
    marker_style: dict[str, Any] = {"linestyle": "", "markersize": 4.5, "zorder": 3}
    legend = {
        "annotated site": axes.plot(annotated, rows, "s", color=style.VERMILION, **marker_style)[0]
    }
    for label, mask, fill in (("in", keeps_frame, style.BLUE), ("out of", ~keeps_frame, "white")):
        (legend[f"better site, {label} frame"],) = axes.plot(
            better[mask], rows[mask], "o", color=style.BLUE, markerfacecolor=fill, **marker_style
        )
    location = pl.format("{}:{}", "contig", "start_pos")
    labels = introns.select(pl.coalesce("gene", location), "doubtful_end", "rank").rows()
    style.set_row_labels(
        axes, [f"{style.format_label(name)} {end} ({rank})" for name, end, rank in labels]
    )
    for row, shift in enumerate(introns["shift"]):
        if shift is not None:
            text = f"{shift:+} nt".replace("-", "\N{MINUS SIGN}")
            axes.text(1.1, row, text, size=7, ha="right", va="center")
    axes.set(xlim=(-0.02, 1.02), xlabel="Probability")
    style.add_legend(figure, legend)
    return figure
