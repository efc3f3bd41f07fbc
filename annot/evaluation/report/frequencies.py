"""The figure of how often the folds of an evaluation selected each feature."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from annot.report import style
from annot.report.content import CatalogEntry, ReportCatalog, Section
from annot.selectors.declarations import SIGNATURE, GeneListSummary

_MAX_LABELLED_FEATURES = 25
# This many of the signature's top features are labelled even if no fold selected them.
_TOP_FEATURE_COUNT = 15
# The legend label and the colour by the column `selected`, which is null if the signature has been
# recomputed since the evaluation.
_STYLE_BY_SELECTED = {
    True: ("in the signature", style.BLUE),
    False: ("not in it", style.LIGHT_GREY),
    None: ("selected by the folds", style.GREY),
}


def add_selection_frequencies(
    section: Section, catalog: ReportCatalog, evaluation: CatalogEntry, signature: CatalogEntry
) -> None:
    """Add the figure of selection frequencies, if the folds could select different features.

    Args:
        section: The section to add to.
        catalog: Runs the queries.
        evaluation: The evaluation whose folds are shown.
        signature: The signature that it evaluated.
    """
    summary = SIGNATURE.get_summary(signature)
    # An imported list, or a selection of all features, is the same in every fold.
    if isinstance(summary, GeneListSummary) or summary.selected >= summary.features:
        return
    object_names = {"evaluation": evaluation.name, "signature": signature.name}
    queries = [
        catalog.run_query(
            "selection_frequencies",
            top_count=_TOP_FEATURE_COUNT,
            max_rows=_MAX_LABELLED_FEATURES,
            **object_names,
        )
    ]
    frequencies = queries[0].frame
    if not frequencies["frequency"].sum():
        return
    caption = (
        f"Each fold of {evaluation.name} repeats the selection without its test examples. A "
        "feature that few folds selected depends on the particular sample."
    )
    # The top features of a large signature are its most stable, so alone they would mislead.
    has_histogram = summary.selected > _TOP_FEATURE_COUNT and evaluation.is_current_with(signature)
    if has_histogram and frequencies["frequency"].min() == 1:
        # The labelled bars would all be equal, so only the histogram is drawn.
        figure, panels = style.create_panels(1, 1, 1.6)
        caption += f" Every fold selected each of the {_TOP_FEATURE_COUNT} best."
    else:
        row_height = max(1.0, 0.125 * frequencies.height + 0.3)
        figure, panels = style.create_panels(2 if has_histogram else 1, 2, row_height)
        _draw_labelled_frequencies(panels[0], frequencies)
        panels[0].set_title("The best and the most frequent" if has_histogram else "")
        present = set(frequencies["selected"])
        legend_entries = [entry for value, entry in _STYLE_BY_SELECTED.items() if value in present]
        style.add_legend(figure, dict(legend_entries))
        caption += (
            f" The labels give up to {_TOP_FEATURE_COUNT} of the signature's best features, and "
            "the most frequently selected others."
        )
    if has_histogram:
        queries.append(catalog.run_query("selection_frequency_histogram", **object_names))
        bins = queries[1].frame
        panels[-1].bar(bins["fold_fraction"], bins["n"], 0.045, color=style.BLUE)
        style.set_integer_ticks(panels[-1].yaxis)
        panels[-1].set(title=f"All {summary.selected:,} in the signature", ylabel="Features")
    for axes in panels:
        axes.set(xlim=(-0.025, 1.025), xlabel="Folds that selected it")
        style.set_percent_ticks(axes.xaxis)
    section.add_item(
        "frequencies", "Selection frequency", caption, figure, *queries, object_name=evaluation.name
    )


def _draw_labelled_frequencies(axes: Axes, frequencies: pl.DataFrame) -> None:
    """Draw a line and a dot per feature. The dot shows the colour even at a frequency of 0."""
    rows = np.arange(frequencies.height)
    colors = [_STYLE_BY_SELECTED[is_selected][1] for is_selected in frequencies["selected"]]
    axes.hlines(rows, 0, frequencies["frequency"], colors, linewidth=1.5)
    axes.scatter(frequencies["frequency"], rows, 22, colors, zorder=3)
    style.set_row_labels(axes, style.format_feature_labels(frequencies))
