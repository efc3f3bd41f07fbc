"""The section on the result of `annot predict`."""

from collections.abc import Mapping

import polars as pl
from matplotlib.figure import Figure

from annot.errors import format_count
from annot.evaluation.declarations import PREDICTION
from annot.evaluation.report.evaluations import build_signature_verdict, list_evaluations
from annot.report import style
from annot.report.content import (
    MAX_TABLE_ROWS,
    CatalogEntry,
    ReportCatalog,
    Section,
    SummaryParagraph,
)

_HIGH_PROBABILITY = 0.9
# The series that pools the classes for which the palette has no colour left.
_POOLED_SERIES = "rarer classes"


def build_prediction_section(catalog: ReportCatalog, prediction: CatalogEntry) -> Section:
    """Return the section on `prediction`, with its signature's verdict from `catalog`."""
    class_counts = PREDICTION.get_summary(prediction).predicted
    description = "Predictions for {dataset} by the signature {signature}."
    section = Section(prediction.name, description.format(**prediction.parameters))
    bins = catalog.run_query("prediction_probabilities", prediction=prediction.name)
    high_probability_count = bins.frame.filter(pl.col("low") >= _HIGH_PROBABILITY)["n"].sum()
    counts_text = ", ".join(f"{count:,} as {label}" for label, count in class_counts.items())
    lead = f"{format_count(sum(class_counts.values()), 'example')} classified: {counts_text}."
    text = f"The probability is {_HIGH_PROBABILITY} or more for {high_probability_count:,} of them."
    section.verdict.append(SummaryParagraph(lead, text))
    if not prediction.stale:
        signature = catalog.get_source(prediction, "signature")
        section.referenced_names += [
            evaluation.name for evaluation in list_evaluations(catalog, signature)
        ]
        section.verdict += [
            paragraph._replace(
                lead=f"The signature: {paragraph.lead[0].lower()}{paragraph.lead[1:]}"
            )
            for paragraph in build_signature_verdict(catalog, signature)
        ]
    caption = "Stacked by predicted class. The probabilities are calibrated by cross-validation."
    figure = _draw_probability_histogram(bins.frame, class_counts)
    section.add_item("probabilities", "Probabilities of the predictions", caption, figure, bins)
    _add_lowest_probabilities(section, catalog)
    return section


def _draw_probability_histogram(bins: pl.DataFrame, class_counts: Mapping[str, int]) -> Figure:
    figure, (axes,) = style.create_panels(1, 1, 1.9)
    labels_by_count = sorted(class_counts, key=lambda label: -class_counts[label])
    colors = style.assign_colors(labels_by_count[: len(style.PALETTE)])
    series = (
        pl.when(pl.col("series").is_in(colors)).then("series").otherwise(pl.lit(_POOLED_SERIES))
    )
    pooled_bins = bins.group_by("low", series).agg(pl.sum("n"))
    pooled_bins = pooled_bins.sort("low", pl.col("series") == _POOLED_SERIES, "series")
    colors[_POOLED_SERIES] = style.PALE_GREY
    style.add_legend(figure, style.draw_stacked_histogram(axes, pooled_bins, 0.05, colors))
    axes.set(xlim=(0, 1), xlabel="Probability of the predicted class", ylabel="Examples")
    return figure


def _add_lowest_probabilities(section: Section, catalog: ReportCatalog) -> None:
    rows = catalog.run_query(
        "lowest_probability_predictions", prediction=section.name, max_rows=MAX_TABLE_ROWS
    )
    if rows.frame["training_example"].count():
        table = rows.frame.rename({"training_example": "Duplicates training example"})
        caption = "A duplicate of a training example was classified by a fold that held it out."
    else:
        table = rows.frame.drop("training_example")
        caption = "The probability is that of the predicted class."
    section.add_item("least-sure", "The lowest-probability predictions", caption, table, rows)
