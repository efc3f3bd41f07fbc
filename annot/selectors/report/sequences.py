"""The figures of a signature's sequences: a sequence logo, positional profiles and motifs."""

from collections import defaultdict
from functools import cache

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D, BboxTransformFrom

from annot.report import style
from annot.report.content import ReportCatalog, Section
from annot.selectors.report.window_layout import WindowLayout

_BASE_COLORS = {"A": style.GREEN, "C": style.BLUE, "G": style.ORANGE, "T": style.VERMILION}
_LOGO_FLANK_LENGTH = 25
_MIN_DRAWN_BITS = 0.002
_MAX_CLASSES = 6
_MAX_PROFILES = 6
_MAX_MOTIFS = 12


def add_logo(
    section: Section,
    catalog: ReportCatalog,
    dataset_name: str,
    layout: WindowLayout,
    best_shift: int | None,
) -> None:
    """Add a sequence logo of the positive class, or of each class if there is no positive one.

    Args:
        section: The section of the signature.
        catalog: Runs the query.
        dataset_name: The dataset of sequences.
        layout: Labels the classes and the positions. The logo is centred on its site, if any.
        best_shift: The position of the best feature, which is otherwise the centre.
    """
    length = layout.max_length
    center = layout.site_position or best_shift or length // 2
    start = max(1, min(center - _LOGO_FLANK_LENGTH, length - 2 * _LOGO_FLANK_LENGTH - 1))
    positions = np.arange(start, min(length, start + 2 * _LOGO_FLANK_LENGTH + 1) + 1)
    labels = layout.labels[: 1 if layout.positive_label else _MAX_CLASSES]
    heights = catalog.run_query(
        "logo", dataset=dataset_name, labels=labels, first=start, last=int(positions[-1])
    )
    shifts = layout.anchor.compute_shifts(length)[positions - 1] if layout.anchor else positions
    tick_step = 5 if len(positions) > _LOGO_FLANK_LENGTH else 1
    has_tick = shifts % tick_step == 0
    if layout.dinucleotide:
        # Both bases of the GT or AG have the shift 0, so their neighbours get the ticks.
        has_tick = (has_tick & (shifts != 0)) | (np.abs(shifts) == 1)
    figure, panels = style.create_panels(len(labels), 1, 1.3, sharex=True, sharey=True)
    for axes, label in zip(panels, labels, strict=True):
        _draw_letter_stacks(axes, heights.frame.filter(label=label))
        axes.set(xlim=(start - 0.6, positions[-1] + 0.6), ylabel="Bits")
        axes.set_title(style.format_label(layout.class_names[label]))
    stack_bits = heights.frame.group_by("label", "position").agg(pl.sum("bits"))["bits"].to_numpy()
    panels[-1].set_ylim(0, 2 if stack_bits.max(initial=0) > 1 else 1)
    panels[-1].set_xticks(positions[has_tick], map(layout.format_shift, shifts[has_tick]))
    panels[-1].set_xlabel(layout.axis_title)
    caption = (
        "The height of a stack is the information at that position, relative to uniform base "
        "frequencies; each letter's height is proportional to its frequency."
    )
    section.add_item("logo", "Sequence logo", caption, figure, heights)


def _draw_letter_stacks(axes: Axes, heights: pl.DataFrame) -> None:
    """Draw the letters of one class's logo, as one compound path per base."""
    stacked = heights.with_columns(
        bottom=pl.col("bits").cum_sum().over("position") - pl.col("bits")
    )
    paths_by_base = defaultdict(list)
    for row in stacked.filter(pl.col("bits") >= _MIN_DRAWN_BITS).iter_rows(named=True):
        transform = (
            Affine2D().scale(0.9, row["bits"]).translate(row["position"] - 0.45, row["bottom"])
        )
        paths_by_base[row["base"]].append(_get_glyph_path(row["base"]).transformed(transform))
    for base, paths in paths_by_base.items():
        patch = PathPatch(Path.make_compound_path(*paths), color=_BASE_COLORS[base], linewidth=0)
        # `add_patch` would compute the extrema of every Bezier curve to update the data limits.
        axes.add_artist(patch).set_in_layout(False)


@cache
def _get_glyph_path(letter: str) -> Path:
    """Return the outline of `letter` in matplotlib's bundled font, scaled to the unit square."""
    path = TextPath((0, 0), letter, prop=FontProperties(family="DejaVu Sans", weight="bold"))
    return path.transformed(BboxTransformFrom(path.get_extents()))


def add_profiles(
    section: Section,
    catalog: ReportCatalog,
    dataset_name: str,
    layout: WindowLayout,
    ranking: pl.DataFrame,
) -> None:
    """Add the frequency by position and class of the best-ranked bases and dimers.

    Args:
        section: The section of the signature.
        catalog: Runs the queries.
        dataset_name: The dataset of sequences.
        layout: Labels the classes and the positions.
        ranking: The `rank`, `kmer` and `shift` of all ranked features.
    """
    results = [
        catalog.run_query("positional_profile", dataset=dataset_name, kmer=kmer)
        for kmer in _choose_profile_kmers(ranking)
    ]
    results = [result for result in results if result.frame.height]
    column_count = 2 if len(results) == 4 else 3
    figure, panels = style.create_panels(len(results), column_count, 1.4, sharex=True)
    colors = dict(list(layout.class_colors.items())[:_MAX_CLASSES])
    lines = {}
    for axes, (_, profile) in zip(panels, results, strict=True):
        shifts = profile["shift"].to_numpy()
        # Joining on every shift in the range leaves a gap in the line where a shift has no row.
        all_shifts = pl.DataFrame(
            {"shift": np.arange(shifts.min(), shifts.max() + 1, dtype=shifts.dtype)}
        )
        for depth, (label, color) in enumerate(colors.items()):
            curve = all_shifts.join(
                profile.filter(label=label), "shift", "left", maintain_order="left"
            )
            (lines[style.format_label(layout.class_names[label])],) = axes.plot(
                curve["shift"], curve["frequency"], color=color, linewidth=0.9, zorder=10 - depth
            )
        axes.set_title(profile["kmer"][0])
        axes.set_ylim(bottom=0)
        axes.margins(x=0.01)
        style.set_percent_ticks(axes.yaxis)
        layout.set_shift_ticks(axes, 5)
        layout.draw_site_line(axes)
    figure.supxlabel(layout.axis_title)
    figure.supylabel("Sequences with the k-mer")
    style.add_legend(figure, lines)
    caption = (
        "How often each k-mer begins at each position, by class. These are the bases and dimers "
        "whose features rank best over all positions."
    )
    section.add_item("profiles", "Positional profiles", caption, figure, *results)


def _choose_profile_kmers(ranking: pl.DataFrame) -> list[str]:
    """Return the bases and dimers with the largest sums of 1 / sqrt(rank) over their positions."""
    weights = (
        ranking.drop_nulls("shift").group_by("kmer").agg(weight=(pl.col("rank") ** -0.5).sum())
    )
    kmers = weights.sort("weight", "kmer", descending=[True, False])["kmer"].to_list()
    dimers = [kmer for kmer in kmers if len(kmer) == 2][: _MAX_PROFILES - 2]
    return [kmer for kmer in kmers if len(kmer) == 1][: _MAX_PROFILES - len(dimers)] + dimers


def add_motifs(section: Section, catalog: ReportCatalog) -> None:
    """Add the motifs of the signature of `section`, if `catalog` has any."""
    motifs = catalog.run_query("motifs", signature=section.name, max_rank=_MAX_MOTIFS)
    if motifs.frame.height:
        caption = (
            "Overlapping selected k-mers, merged; the best first. Each is shown with the class in "
            "which it is most frequent. The k-mers were selected on these sequences, so the "
            "differences are optimistically biased."
        )
        section.add_item("motifs", "Motifs", caption, _draw_motifs(motifs.frame), motifs)


def _draw_motifs(motifs: pl.DataFrame) -> Figure:
    rows = np.arange(motifs.height)
    figure, (axes,) = style.create_panels(1, 1, 0.2 * motifs.height + 0.3)
    axes.barh(rows - 0.19, motifs["share_in_class"], 0.38, color=style.VERMILION)
    axes.barh(rows + 0.19, motifs["share_in_others"], 0.38, color=style.BLUE)
    row_labels = [
        f"{style.format_label(motif)}  ({style.format_label(label)})"
        for motif, label in motifs.select("motif", "label").iter_rows()
    ]
    style.set_row_labels(axes, row_labels)
    axes.set(xlim=(0, 1), xlabel="Sequences with the motif")
    style.set_percent_ticks(axes.xaxis)
    style.add_legend(
        figure, {"in that class": style.VERMILION, "in the other sequences": style.BLUE}
    )
    return figure
