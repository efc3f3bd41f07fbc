"""The figure of an evaluation's metrics by number of features."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from annot.datasets.declarations import DATASET, ExpressionSummary
from annot.report import style
from annot.report.content import CatalogEntry

# A curve with more points is drawn without markers.
MAX_MARKED_POINTS = 15

METRIC_LABELS = {
    "auc": "AUC",
    "average_precision": "Average precision",
    "f1": "F1",
    "balanced_accuracy": "Balanced accuracy",
    "error": "Error",
    "stability": "Stability",
    "accuracy": "Accuracy",
    "split_accuracy": "Accuracy on a split",
    "split_f1": "F1 on a split",
    "accepted": "Accepted",
}
# Other subjects are labelled by their names.
SUBJECT_LABELS = {"ttest": "t-test", "all_features": "all features"}
# The subjects that are evaluated at several sizes.
CURVE_COLORS = {"signature": style.BLUE, "ttest": style.ORANGE, "random": style.GREY}

# The colour and line style of each remaining subject's horizontal line.
_HORIZONTAL_LINE_STYLES = [
    (style.BLACK, "--"),
    (style.GREEN, "-."),
    (style.PURPLE, ":"),
    (style.SKY_BLUE, "--"),
]


def is_expression(dataset: CatalogEntry) -> bool:
    """Return whether `dataset` holds expression values, as opposed to sequences."""
    return isinstance(DATASET.get_summary(dataset), ExpressionSummary)


def get_plotted_metrics(dataset: CatalogEntry) -> list[str]:
    """Return the metrics that get a panel, for a signature selected on `dataset`."""
    if is_expression(dataset):
        return ["auc", "balanced_accuracy"]
    return ["auc", "average_precision", "f1"]


def create_metric_panels(
    metrics: Sequence[str], dataset: CatalogEntry
) -> tuple[Figure, dict[str, Axes]]:
    """Return a figure with a panel for each of `metrics`, and the panels by metric.

    The x axis is the number of features, on a log scale. If `dataset` holds sequences it
    decreases from left to right, as in the elimination curves of the splice-site paper.
    """
    figure, panels = style.create_panels(len(metrics), 3, 2.1, sharex=True)
    panels[0].set_xscale("log")
    panels[0].xaxis.set_inverted(not is_expression(dataset))
    for axes, metric in zip(panels, metrics, strict=True):
        axes.set_title(METRIC_LABELS[metric])
    figure.supxlabel("Genes" if is_expression(dataset) else "Features kept")
    return figure, dict(zip(metrics, panels, strict=True))


def draw_performance(curves: pl.DataFrame, metrics: Sequence[str], dataset: CatalogEntry) -> Figure:
    """Draw the signature and its baselines, with a panel for each metric.

    Args:
        curves: The rows of the query `performance`.
        metrics: The metrics to draw.
        dataset: The dataset on which the signature was selected.
    """
    curves = _drop_redundant_ttest(curves)
    figure, axes_by_metric = create_metric_panels(metrics, dataset)
    single_size_subjects = [
        subject for subject in curves["subject"].unique().sort() if subject not in CURVE_COLORS
    ]
    legend_entries = {}
    for metric, axes in axes_by_metric.items():
        for depth, subject in enumerate([*CURVE_COLORS, *single_size_subjects]):
            rows = curves.filter(metric=metric, subject=subject)
            if rows.is_empty():
                continue
            label = SUBJECT_LABELS.get(subject, subject)
            if subject in CURVE_COLORS:
                legend_entries[label] = _draw_curve(axes, rows, subject, depth)
            else:
                style_index = single_size_subjects.index(subject) % len(_HORIZONTAL_LINE_STYLES)
                color, line_style = _HORIZONTAL_LINE_STYLES[style_index]
                legend_entries[label] = axes.axhline(
                    rows["value"][-1], c=color, ls=line_style, lw=0.8, zorder=2
                )
        selected_point = curves.filter("as_selected", metric=metric, subject="signature")
        ring: dict[str, Any] = {"marker": "o", "ms": 7, "mfc": "none", "mec": style.BLACK, "ls": ""}
        axes.plot(selected_point["size"], selected_point["value"], zorder=6, **ring)
        style.set_integer_ticks(axes.xaxis)
    style.add_legend(figure, legend_entries)
    return figure


def _drop_redundant_ttest(curves: pl.DataFrame) -> pl.DataFrame:
    """Drop the t-test's rows from `curves` if they are equal to the signature's."""
    signature, ttest = (
        curves.filter(subject=subject).drop("subject") for subject in ("signature", "ttest")
    )
    return curves.filter(pl.col("subject") != "ttest") if signature.equals(ttest) else curves


def _draw_curve(axes: Axes, rows: pl.DataFrame, subject: str, depth: int) -> Artist:
    """Draw one subject's line and interval band. A greater `depth` puts the line further back."""
    sizes, color = rows["size"], CURVE_COLORS[subject]
    # A third band would obscure the other two. The table gives the t-test's interval.
    if rows["low"].count() and subject != "ttest":
        axes.fill_between(sizes, rows["low"], rows["high"], color=color, alpha=0.16, linewidth=0)
    marker = "o" if rows.height <= MAX_MARKED_POINTS else None
    return axes.plot(sizes, rows["value"], color=color, marker=marker, zorder=5 - depth)[0]
