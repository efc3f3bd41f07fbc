"""Heat maps of the ranks of positional features: bases, dimers and trimers."""

import math

import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colorizer import Colorizer
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from annot.genome.encoding import list_kmers
from annot.report import style
from annot.report.content import QueryResult, Section
from annot.selectors.report.window_layout import WindowLayout

_SEQUENTIAL_COLORMAP = matplotlib.colormaps["Purples"].with_extremes(bad=style.PALE_GREY)
# By k-mer length; heights are in inches.
_PANEL_TITLES = {1: "Bases", 2: "Dimers", 3: "Trimers"}
_PANEL_HEIGHTS = {1: 0.52, 2: 1.85, 3: 0.52}


def add_rank_heat_maps(section: Section, ranking: QueryResult, layout: WindowLayout) -> None:
    """Add a heat map of the ranks for each k-mer length.

    Args:
        section: The section of the signature.
        ranking: All ranked features; with their class fractions if `layout` has a positive class.
        layout: Labels the classes and the positions.
    """
    caption = "The darker a cell, the better the rank of the k-mer that starts at that position."
    if layout.positive_label is not None:
        positive_name, negative_name = layout.class_names.values()
        caption += (
            f" Red ones are more frequent in {positive_name}, and blue ones in {negative_name}."
        )
    caption += " Grey marks where there is no feature."
    figure = _draw_heat_maps(ranking.frame, layout)
    section.add_item("heat-maps", "Rank by k-mer and position", caption, figure, ranking)


def _draw_heat_maps(ranking: pl.DataFrame, layout: WindowLayout) -> Figure:
    """Colour the cells by log rank, because the scale of scores differs between methods."""
    is_signed = layout.positive_label is not None
    intensity = 1 - pl.col("rank").log() / math.log(ranking.height + 1)
    if is_signed:
        intensity *= (pl.col("positive_fraction") - pl.col("negative_fraction")).sign()
    cells = ranking.with_columns(intensity=intensity, k=pl.col("kmer").str.len_bytes())
    kmer_lengths = cells["k"].unique().sort().to_list()
    heights = [_PANEL_HEIGHTS[k] for k in kmer_lengths]
    figure = style.create_figure(sum(heights) + 0.6 * len(heights) + 0.4)
    grid = figure.add_gridspec(len(kmer_lengths), 2, height_ratios=heights)
    if is_signed:
        colorizer = Colorizer(style.DIVERGING_COLORMAP, Normalize(-1, 1))
    else:
        colorizer = Colorizer(_SEQUENTIAL_COLORMAP, Normalize(0, 1))
    feature_shifts = cells["shift"].drop_nulls().to_numpy()
    shifts = np.arange(feature_shifts.min(), feature_shifts.max() + 1)
    for row, k in enumerate(kmer_lengths):
        cells_of_length = cells.filter(k=k)
        if cells_of_length["shift"].count():
            axes = figure.add_subplot(grid[row, :])
            _draw_positional_panel(axes, cells_of_length, shifts, colorizer)
            layout.set_shift_ticks(axes)
            axes.set_title(_PANEL_TITLES[k])
            is_last_positional_panel = k + 1 not in kmer_lengths or k == 2
            axes.set_xlabel(layout.axis_title if is_last_positional_panel else "")
            continue
        # Trimers have no shift. Their names end in the region where they occur, after an `@`.
        trimers = cells_of_length.with_columns(region=pl.col("feature").str.split("@").list.last())
        regions = trimers.sort("region", descending=True).group_by("region", maintain_order=True)
        for column, ((region,), region_cells) in enumerate(regions):
            axes = figure.add_subplot(grid[row, column])
            _draw_trimer_panel(axes, region_cells, colorizer)
            qualifier = "" if region == "anywhere" else f" {region}"
            axes.set_title(f"Trimers, anywhere{qualifier}")
    _add_rank_colorbar(figure, ranking.height, layout)
    return figure


def _draw_positional_panel(
    axes: Axes, cells: pl.DataFrame, shifts: np.ndarray, colorizer: Colorizer
) -> None:
    """Draw a row for each k-mer of one length, and a column for each of `shifts`."""
    kmers = list_kmers(cells["k"][0])
    matrix = np.full((len(kmers), len(shifts)), np.nan)
    rows, columns = _get_kmer_indices(cells["kmer"], kmers), cells["shift"].to_numpy() - shifts[0]
    matrix[rows, columns] = cells["intensity"]
    extent = (shifts[0] - 0.5, shifts[-1] + 0.5, len(kmers) - 0.5, -0.5)
    axes.imshow(matrix, colorizer=colorizer, extent=extent)
    axes.set_yticks(range(len(kmers)), kmers)
    style.draw_image_border(axes)


def _draw_trimer_panel(axes: Axes, cells: pl.DataFrame, colorizer: Colorizer) -> None:
    """Draw a row for each first base, and a column for each second and third base."""
    intensities = np.full(64, np.nan)
    intensities[_get_kmer_indices(cells["kmer"], list_kmers(3))] = cells["intensity"]
    axes.imshow(intensities.reshape(4, 16), colorizer=colorizer)
    axes.set_yticks(range(4), list_kmers(1))
    axes.set_xticks(range(16), list_kmers(2), fontsize=6.5)
    axes.set_xlabel("Second and third base")
    axes.tick_params(length=0)
    style.draw_image_border(axes)


def _get_kmer_indices(kmers: pl.Series, all_kmers: list[str]) -> np.ndarray:
    return kmers.cast(pl.Enum(all_kmers)).to_physical().to_numpy()


def _add_rank_colorbar(figure: Figure, ranked_count: int, layout: WindowLayout) -> None:
    """Add a colour bar labelled with ranks, which is mirrored if the colours are signed."""
    log_base = ranked_count + 1
    ranks = [10**power for power in range(7) if 10**power * 4 < log_base] or [1]
    tick_labels = {1 - math.log(rank, log_base): f"{rank:,}" for rank in ranks}
    tick_labels[0] = f"{ranked_count:,}"
    title = "Rank"
    if layout.positive_label is not None:
        tick_labels |= {-position: label for position, label in tick_labels.items()}
        positive_name, negative_name = (
            style.format_label(name, 20) for name in layout.class_names.values()
        )
        title = (
            f"more frequent in {negative_name}  \N{LEFTWARDS ARROW}  Rank  "
            f"\N{RIGHTWARDS ARROW}  more frequent in {positive_name}"
        )
    colorbar = figure.colorbar(
        figure.axes[0].images[0],
        ax=figure.axes,
        location="bottom",
        shrink=0.55,
        aspect=45,
        pad=0.02,
    )
    colorbar.set_ticks(list(tick_labels), labels=list(tick_labels.values()))
    colorbar.set_label(title)
