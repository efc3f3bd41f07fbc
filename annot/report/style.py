"""The colours and matplotlib settings of all figures, and the drawing functions that they share."""

import io
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

# Okabe and Ito's palette, and a ColorBrewer scale; both suit the common kinds of colour blindness.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
SKY_BLUE, PURPLE = "#56B4E9", "#CC79A7"
BLACK, GREY, LIGHT_GREY, PALE_GREY = "#222222", "#808080", "#B0B0B0", "#D4D4D4"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, SKY_BLUE, PURPLE, BLACK)
DIVERGING_COLORMAP = matplotlib.colormaps["RdBu_r"].with_extremes(bad=PALE_GREY)

# Two columns of a journal, in inches.
FIGURE_WIDTH = 7.2

_DPI = 300
# In characters: a label, one line of a legend, and the symbol and padding of one legend entry.
_MAX_LABEL_LENGTH = 28
_LEGEND_LINE_WIDTH = 115
_LEGEND_HANDLE_WIDTH = 9
_RC_PARAMS = {
    "font.size": 8,
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    # A `$` in a name must not start math text.
    "text.parse_math": False,
    # Text in an SVG file stays text, so that it can be searched and edited.
    "svg.fonttype": "none",
    "svg.hashsalt": "annot",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.formatter.useoffset": False,
    "image.interpolation": "none",
    "image.aspect": "auto",
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
    **{f"{axis}tick.labelsize": 7 for axis in "xy"},
    **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
    **dict.fromkeys(["figure.labelsize", "legend.fontsize"], 8),
}
_rc_params_lock = threading.Lock()


@contextmanager
def use_report_style() -> Iterator[None]:
    """Apply the report's matplotlib settings, and restore the caller's on exit.

    matplotlib reads some settings only from its global `rcParams`, so a lock serialises threads.
    """
    with _rc_params_lock, matplotlib.style.context(_RC_PARAMS, after_reset=True):
        yield


def create_figure(height: float) -> Figure:
    """Return an empty figure of the standard width, `height` inches high."""
    return Figure((FIGURE_WIDTH, height), layout="constrained")


def create_panels(
    panel_count: int, max_columns: int, row_height: float, **subplot_options: Any
) -> tuple[Figure, list[Axes]]:
    """Create a figure with a grid of panels.

    Args:
        panel_count: The number of panels.
        max_columns: The number of panels in a full row.
        row_height: The height of one row, in inches.
        **subplot_options: Passed to `Figure.subplots`, such as `sharex`.

    Returns:
        The figure, and its panels in row-major order.
    """
    column_count = min(max_columns, panel_count)
    row_count = -(-panel_count // column_count)
    figure = create_figure(row_count * row_height + 0.5)
    grid = figure.subplots(row_count, column_count, squeeze=False, **subplot_options)
    panels = grid.ravel().tolist()
    for unused_panel in panels[panel_count:]:
        unused_panel.remove()
    return figure, panels[:panel_count]


def render_figure(figure: Figure, file_format: str) -> bytes:
    """Return `figure` as the content of a file in `file_format`, without a timestamp."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        if file_format == "svg":
            # The viewer's fonts draw the text, so a glyph that is missing here does not matter.
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
        if layout_engine := figure.get_layout_engine():
            # Compute the layout once. `savefig` would draw the figure an extra time per format.
            layout_engine.execute(figure)
            figure.set_layout_engine(None)
        metadata = {"Date": None, "Creator": None} if file_format == "svg" else {}
        figure.savefig(buffer, format=file_format, dpi=_DPI, metadata=metadata)
    return buffer.getvalue()


def format_label(name: str, max_length: int = _MAX_LABEL_LENGTH) -> str:
    """Return `name` as printable text of at most `max_length` characters.

    The middle of a long name is elided, because such names tend to differ at their ends.
    """
    text = "".join(
        character if character.isprintable() else "\N{REPLACEMENT CHARACTER}" for character in name
    )
    if len(text) <= max_length:
        return text
    half_length = max_length // 2
    return f"{text[:half_length]}\N{HORIZONTAL ELLIPSIS}{text[1 - half_length :]}"


def format_feature_labels(rows: pl.DataFrame) -> list[str]:
    """Return a label for each of `rows`, which have the columns `gene` and `feature`.

    The label is the gene, followed by the feature if the gene is repeated, or else the feature.
    """
    gene = pl.col("gene")
    unique_gene = (
        pl.when(gene.is_duplicated()).then(gene + " (" + pl.col("feature") + ")").otherwise(gene)
    )
    names = rows.select(pl.coalesce(unique_gene, "feature")).to_series()
    return [format_label(name) for name in names]


def assign_colors(names: Sequence[str]) -> dict[str, str]:
    """Return a colour for each of `names`, cycling through `PALETTE`."""
    return {name: PALETTE[index % len(PALETTE)] for index, name in enumerate(names)}


def add_legend(figure: Figure, entries: Mapping[str, Artist | str]) -> None:
    """Add a legend above the panels of `figure`; `entries` maps labels to artists or colours."""
    handles = [
        Patch(color=entry) if isinstance(entry, str) else entry for entry in entries.values()
    ]
    widths = [len(label) + _LEGEND_HANDLE_WIDTH for label in entries]
    fits_on_one_line = sum(widths) <= _LEGEND_LINE_WIDTH
    column_count = len(entries) if fits_on_one_line else _LEGEND_LINE_WIDTH // max(widths)
    figure.legend(
        handles, list(entries), loc="outside upper center", ncols=column_count, handlelength=1.6
    )


def set_row_labels(axes: Axes, labels: Sequence[str]) -> None:
    """Put `labels` on the y axis of `axes` at 0, 1, 2 and so on, from the top down."""
    axes.set_yticks(np.arange(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def set_column_labels(
    axes: Axes, positions: ArrayLike, labels: Sequence[str], *, is_rotated: bool
) -> None:
    """Put `labels` on the x axis of `axes` at `positions`, at an angle if `is_rotated`."""
    rotation: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(positions, labels, **(rotation if is_rotated else {}))


def set_percent_ticks(axis: Axis) -> None:
    """Label the fractions on `axis` as percentages."""
    axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda fraction, _: f"{100 * fraction:.3g}%"))


def set_integer_ticks(axis: Axis) -> None:
    """Label only integers on the linear or logarithmic `axis`, without scientific notation."""
    if axis.get_scale() == "log":
        minimum, maximum = sorted(axis.get_view_interval())
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if maximum < 300 * minimum else (1,)))
        axis.set_minor_locator(NullLocator())
    else:
        axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: "" if value % 1 else f"{value:,.0f}"))


def draw_image_border(axes: Axes) -> None:
    """Draw a thin border around the image in `axes`, and hide its y tick marks."""
    axes.spines[:].set(visible=True, color=GREY, linewidth=0.4)
    axes.tick_params(axis="y", length=0)


def draw_stacked_histogram(
    axes: Axes, bins: pl.DataFrame, bin_width: float, colors: Mapping[str, str]
) -> dict[str, str]:
    """Draw a histogram whose series are stacked in the order of their rows.

    Args:
        axes: The panel to draw in.
        bins: One row per bin and series: the bin's lower edge `low`, `series`, and the count `n`.
        bin_width: The width of every bin.
        colors: The colour of each series.

    Returns:
        The entries for `add_legend` of the series that occur in `bins`.
    """
    stacked = bins.with_columns(bottom=pl.col("n").cum_sum().over("low") - pl.col("n"))
    axes.bar(
        stacked["low"] + bin_width / 2,
        stacked["n"],
        0.9 * bin_width,
        stacked["bottom"],
        color=[colors[series] for series in stacked["series"]],
    )
    axes.set_ylim(bottom=0)
    set_integer_ticks(axes.yaxis)
    return {format_label(name): color for name, color in colors.items() if name in bins["series"]}
