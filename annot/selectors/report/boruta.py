"""The figures of a Boruta signature: importances against the shadows, and their history."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from annot.errors import format_count
from annot.report import style
from annot.report.content import ReportCatalog, Section

_COLOR_BY_DECISION = {
    "confirmed": style.BLUE,
    "tentative": style.SKY_BLUE,
    "rejected": style.VERMILION,
    "shadow": style.GREY,
}
_MAX_CONFIRMED_BOXES = 24
_MAX_BOXES_PER_OTHER_DECISION = 6
_MAX_LINES_PER_DECISION = 15


def add_importances(section: Section, catalog: ReportCatalog) -> None:
    """Add box plots of the importances of the signature of `section`, read from `catalog`."""
    result = catalog.run_query(
        "boruta_importances",
        signature=section.name,
        max_confirmed=_MAX_CONFIRMED_BOXES,
        max_others=_MAX_BOXES_PER_OTHER_DECISION,
    )
    boxes, rows = result.frame, np.arange(result.frame.height)
    minimum, lower_quartile, median, upper_quartile, maximum = np.array(
        boxes["quartiles"].to_list()
    ).T
    colors = [_COLOR_BY_DECISION[decision] for decision in boxes["decision"]]
    figure, (axes,) = style.create_panels(1, 1, 0.12 * boxes.height + 0.3)
    axes.hlines(rows, minimum, maximum, colors, linewidth=0.7)
    axes.barh(rows, upper_quartile - lower_quartile, 0.72, lower_quartile, color=colors, zorder=2)
    axes.vlines(median, rows - 0.36, rows + 0.36, style.BLACK, linewidth=0.9, zorder=3)
    # The rows are sorted by median, so the first shadow row is the best shadow.
    best_shadow_median = median[(boxes["decision"] == "shadow").arg_max() or 0]
    axes.axvline(best_shadow_median, color=style.GREY, linewidth=0.7, linestyle="--", zorder=0)
    style.set_row_labels(axes, style.format_feature_labels(boxes))
    axes.set_xlabel("Importance (Z score)")
    style.add_legend(
        figure,
        {
            decision: color
            for decision, color in _COLOR_BY_DECISION.items()
            if decision in boxes["decision"]
        },
    )
    counts = catalog.run_query("boruta_decision_counts", signature=section.name)
    confirmed_count, tentative_count, rejected_count = counts.frame.row(0)
    caption = (
        f"Boruta confirmed {format_count(confirmed_count, 'feature')}, left {tentative_count:,} "
        f"tentative and rejected {rejected_count:,}. The figure shows at most the best "
        f"{_MAX_CONFIRMED_BOXES} confirmed features and {_MAX_BOXES_PER_OTHER_DECISION} of each "
        "other decision. Boxes span the quartiles over the rounds, and lines the range. The dashed "
        "line is the median of the best shadow, a shuffled copy of a feature."
    )
    section.add_item("importances", "Importance against the shadows", caption, figure, result)


def add_history(section: Section, catalog: ReportCatalog) -> None:
    """Add the importances by round of the signature of `section`, read from `catalog`."""
    history = catalog.run_query(
        "boruta_history", signature=section.name, max_per_decision=_MAX_LINES_PER_DECISION
    )
    rounds = catalog.run_query("boruta_rounds", signature=section.name)
    round_numbers, feature_counts = rounds.frame["round"], rounds.frame["n_features"]
    shadow_min, shadow_max = rounds.frame["shadow_min"], rounds.frame["shadow_max"]
    figure = style.create_figure(3.3)
    importance_axes, count_axes = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    importance_axes.fill_between(round_numbers, shadow_min, shadow_max, color=style.PALE_GREY, lw=0)
    (best_shadow_line,) = importance_axes.plot(
        round_numbers, shadow_max, color=style.BLACK, lw=1, zorder=3
    )
    legend_entries = {}
    # Confirmed features are drawn last, so that they are on top.
    for decision in ("rejected", "tentative", "confirmed"):
        feature_histories = history.frame.filter(decision=decision).partition_by("feature")
        lines = [rows.select("round", "importance").to_numpy() for rows in feature_histories]
        if lines:
            color = _COLOR_BY_DECISION[decision]
            importance_axes.add_collection(
                LineCollection(lines, color=color, linewidth=0.5, alpha=0.7)
            )
            legend_entries[decision] = Line2D([], [], color=color)
    importance_axes.autoscale_view()
    importance_axes.set_ylabel("Importance (Z score)")
    count_axes.step(round_numbers, feature_counts, color=style.BLACK, where="mid")
    count_axes.set(xlabel="Round", ylabel="Features", ylim=(0, 1.1 * feature_counts[0]))
    count_axes.margins(x=0.01)
    importance_axes.margins(x=0.01)
    style.set_integer_ticks(count_axes.xaxis)
    style.set_integer_ticks(count_axes.yaxis)
    shadow_entries = {"best shadow": best_shadow_line, "all shadows": style.PALE_GREY}
    style.add_legend(figure, {**dict(reversed(legend_entries.items())), **shadow_entries})
    caption = (
        f"Above, up to {_MAX_LINES_PER_DECISION} of the best features of each decision; a line "
        "ends where its feature was rejected. Below, the number of features not yet rejected."
    )
    section.add_item("history", "History by round", caption, figure, history, rounds)
