"""The figures of an oligo signature: each k-mer's weight as a function of its position."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from annot.report import style
from annot.report.content import ReportCatalog, Section
from annot.selectors.report.window_layout import WindowLayout

# The heat map shows the k-mer length closest to 3, and has enough rows for all trimers.
_PREFERRED_KMER_LENGTH = 3
_MAX_HEAT_MAP_ROWS = 64
_MAX_FUNCTION_PANELS = 6
_MAX_BARS_PER_LENGTH = 10
# Colours saturate at this weight. Otherwise one peak, such as a start codon's, sets the scale.
_COLOR_LIMIT = 0.5


def add_weight_functions(section: Section, catalog: ReportCatalog, layout: WindowLayout) -> None:
    """Add a heat map of the weights, the best k-mers' weight functions, and their norms.

    Args:
        section: The section of the signature.
        catalog: Runs the queries.
        layout: Labels the classes and the positions.
    """
    top_kmers = catalog.run_query(
        "oligo_ranking", signature=section.name, max_per_length=_MAX_BARS_PER_LENGTH
    )
    k = min(top_kmers.frame["k"], key=lambda length: abs(length - _PREFERRED_KMER_LENGTH))
    weights = catalog.run_query(
        "oligo_weights", signature=section.name, k=k, max_kmers=_MAX_HEAT_MAP_ROWS
    )
    positive_name = next(iter(layout.class_names.values()), "the positive class")
    is_truncated = k > _PREFERRED_KMER_LENGTH
    shown_kmers = f"the best {_MAX_HEAT_MAP_ROWS} {k}-mers" if is_truncated else f"the {k}-mers"
    section.add_item(
        "weights",
        "Weight by oligomer and position",
        f"Each row is the weight function of one of {shown_kmers}, by the position of its first "
        f"base. Red is evidence for {positive_name}, and blue against. The largest absolute weight "
        f"is 1, and colours saturate at {_COLOR_LIMIT}.",
        _draw_weight_heat_map(weights.frame, layout),
        weights,
    )
    section.add_item(
        "weight-functions",
        "Weight functions",
        f"The weight functions of the best {k}-mers, on the same scale.",
        _draw_weight_functions(weights.frame, layout),
        weights,
    )
    section.add_item(
        "oligomers",
        "The best oligomers of each length",
        "The norm of each weight function, relative to the largest of that length.",
        _draw_norm_bars(top_kmers.frame),
        top_kmers,
    )


def _draw_weight_heat_map(weights: pl.DataFrame, layout: WindowLayout) -> Figure:
    """Draw `weights` with a row for each k-mer and a column for each shift."""
    kmers, shifts = weights["kmer"].unique().sort(), weights["shift"].unique().sort()
    matrix = weights.sort("kmer", "shift")["weight"].to_numpy().reshape(len(kmers), len(shifts))
    figure, (axes,) = style.create_panels(1, 1, max(1.0, 0.085 * len(kmers)))
    extent = (shifts[0] - 0.5, shifts[-1] + 0.5, len(kmers) - 0.5, -0.5)
    image = axes.imshow(
        matrix, style.DIVERGING_COLORMAP, vmin=-_COLOR_LIMIT, vmax=_COLOR_LIMIT, extent=extent
    )
    axes.set_yticks(range(len(kmers)), kmers, fontsize=5.5 if len(kmers) > 16 else 7)
    axes.set_xlabel(layout.axis_title)
    layout.set_shift_ticks(axes)
    style.draw_image_border(axes)
    shrink = 0.35 if len(kmers) > 16 else 1
    figure.colorbar(image, label="Relative weight", shrink=shrink, pad=0.02, extend="both")
    return figure


def _draw_weight_functions(weights: pl.DataFrame, layout: WindowLayout) -> Figure:
    """Plot weight against shift, with a panel for each of the first k-mers in `weights`."""
    functions = weights.partition_by("kmer")[:_MAX_FUNCTION_PANELS]
    column_count = 2 if len(functions) == 4 else 3
    figure, panels = style.create_panels(
        len(functions), column_count, 1.3, sharex=True, sharey=True
    )
    for axes, function in zip(panels, functions, strict=True):
        shifts, values = function["shift"].to_numpy(), function["weight"].to_numpy()
        axes.fill_between(shifts, values.clip(min=0), color=style.VERMILION, linewidth=0)
        axes.fill_between(shifts, values.clip(max=0), color=style.BLUE, linewidth=0)
        axes.plot(shifts, values, color=style.BLACK, linewidth=0.3)
        axes.set_title(function["kmer"][0])
        axes.margins(x=0.01)
        layout.set_shift_ticks(axes, 5)
        layout.draw_site_line(axes)
    figure.supxlabel(layout.axis_title)
    figure.supylabel("Relative weight")
    return figure


def _draw_norm_bars(top_kmers: pl.DataFrame) -> Figure:
    """Draw the `relative_norm` of `top_kmers` as bars, with a panel for each k-mer length."""
    kmers_by_length = top_kmers.partition_by("k")
    figure, panels = style.create_panels(len(kmers_by_length), 3, 1.55, sharex=True)
    for axes, kmers in zip(panels, kmers_by_length, strict=True):
        axes.barh(np.arange(kmers.height), kmers["relative_norm"], 0.75, color=style.BLUE)
        style.set_row_labels(axes, kmers["kmer"].to_list())
        axes.set(xlim=(0, 1), ylim=(_MAX_BARS_PER_LENGTH - 0.4, -0.6))
        axes.set_title(f"k = {kmers['k'][0]}")
    figure.supxlabel("Relative norm")
    return figure
