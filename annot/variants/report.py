"""The report section of a variant set: the distribution of effects, and the largest ones."""

import polars as pl

from annot.errors import format_count
from annot.report import style
from annot.report.content import (
    MAX_TABLE_ROWS,
    CatalogEntry,
    ReportCatalog,
    Section,
    SummaryParagraph,
)
from annot.variants.declarations import VARIANT_SET, AlleleStatus

_MIN_STRONG_EFFECT = 0.5
_HEADINGS = {"id": "ID", "ref": "Reference", "alt": "Alternative"}


def build_variants_section(catalog: ReportCatalog, variant_set: CatalogEntry) -> Section:
    """Build the section for `variant_set`, from the queries of `catalog`."""
    name, summary = variant_set.name, VARIANT_SET.get_summary(variant_set)
    description = "Variants of {genome}, scored by the splice model {model}."
    section = Section(name, description.format(**variant_set.parameters))
    histogram = catalog.run_query("variant_effect_histogram", variants=name)
    strong_count = histogram.frame.filter(pl.col("low") >= _MIN_STRONG_EFFECT)["n"].sum()
    lead = (
        f"A splice site's probability changes by {_MIN_STRONG_EFFECT} or more for "
        f"{strong_count:,} of {format_count(summary.scored_count, 'scored allele')}."
    )
    text = "These scores have not been tested against variants of known effect."
    section.verdict.append(SummaryParagraph(lead, text))
    if unscored_count := summary.alleles - summary.scored_count:
        causes = ", ".join(
            f"{count:,} {status}"
            for status, count in summary.status_counts.items()
            if status != AlleleStatus.SCORED
        )
        lead = f"{format_count(unscored_count, 'allele')} not scored:"
        section.verdict.append(SummaryParagraph(lead, f"{causes}.", is_caution=True))
    if histogram.frame.height:
        figure, (axes,) = style.create_panels(1, 1, 1.9)
        colors = {"gain": style.BLUE, "loss": style.VERMILION}
        style.add_legend(figure, style.draw_stacked_histogram(axes, histogram.frame, 0.05, colors))
        axes.set(xlim=(0, 1), xlabel="Largest change in a site's probability", ylabel="Alleles")
        caption = "Stacked by whether that site is gained or lost. Changes under 0.05 are omitted."
        section.add_item("effects", "Effects on splice sites", caption, figure, histogram)
    if summary.scored_count:
        alleles = catalog.run_query(
            "largest_variant_effects", variants=name, max_rows=MAX_TABLE_ROWS
        )
        caption = (
            "The largest increase and decrease in the probability of any nearby site, on either "
            "strand."
        )
        table = alleles.frame.rename(_HEADINGS)
        section.add_item("strongest", "The strongest effects", caption, table, alleles)
    return section
