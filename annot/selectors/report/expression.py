"""The heat map of the selected genes' expression in each sample."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from annot.datasets.declarations import DATASET, ExpressionSummary
from annot.errors import format_count
from annot.report import style
from annot.report.content import CatalogEntry, ReportCatalog, Section
from annot.selectors.declarations import SIGNATURE, GeneListSummary

_MAX_ROWS = 50
_MAX_ROWS_IF_NONE_SELECTED = 20
# With more samples, each column is the mean of several samples of one class.
_MAX_COLUMNS = 400
# The z-score at which colours saturate.
_COLOR_LIMIT = 2.5


def add_expression_heat_map(
    section: Section, catalog: ReportCatalog, signature: CatalogEntry, dataset: CatalogEntry
) -> None:
    """Add a heat map of the z-scores of a signature's top features.

    Args:
        section: The section of the signature.
        catalog: Runs the query.
        signature: The signature.
        dataset: The expression dataset on which it was selected.
    """
    signature_summary, dataset_summary = (
        SIGNATURE.get_summary(signature),
        DATASET.get_summary(dataset),
    )
    assert isinstance(dataset_summary, ExpressionSummary)
    selected_count, class_sizes = signature_summary.selected, dataset_summary.classes
    max_rank = min(selected_count, _MAX_ROWS) or _MAX_ROWS_IF_NONE_SELECTED
    z_scores = catalog.run_query(
        "expression",
        signature=signature.name,
        dataset=dataset.name,
        max_rank=max_rank,
        max_columns=_MAX_COLUMNS,
    )
    class_means = z_scores.frame.group_by("rank", "feature", "gene", "label").agg(pl.mean("z"))
    # One row per feature, labelled with the class in which its mean is highest.
    features = (
        class_means.sort("z", "label", descending=True, nulls_last=True)
        .unique("rank", keep="first")
        .sort("label", "rank")
        .with_row_index("row")
    )
    cells = z_scores.frame.join(features.select("rank", "row"), "rank")
    cells = cells.sort("row", "label", "column_index")
    matrix = cells["z"].to_numpy().reshape(features.height, -1)
    class_widths = cells.filter(row=0).group_by("label", maintain_order=True).len()
    figure = _draw_heat_map(matrix, features, class_widths, class_sizes)

    if not selected_count:
        caption = (
            f"Nothing was selected; these are the best {format_count(features.height, 'feature')}"
        )
    elif selected_count > max_rank:
        caption = f"The best {max_rank} of the {selected_count:,} selected features"
    else:
        caption = "The selected features"
    caption += ", standardised, and grouped by the class in which they are highest."
    if sum(class_sizes.values()) > _MAX_COLUMNS:
        caption += " Each column is the mean of several samples of one class."
    if np.isnan(matrix).any():
        caption += " Grey marks a missing value, or a feature that does not vary."
    if not isinstance(signature_summary, GeneListSummary):
        caption += (
            " The features were selected on these samples, so even noise would show a contrast."
        )
    section.add_item("expression", "Expression", caption, figure, z_scores)


def _draw_heat_map(
    matrix: np.ndarray,
    features: pl.DataFrame,
    class_widths: pl.DataFrame,
    class_sizes: Mapping[str, int],
) -> Figure:
    """Draw `matrix`, whose columns are grouped by the `label` and `len` of `class_widths`."""
    widths = class_widths["len"].to_numpy()
    class_ends = np.cumsum(widths)
    figure, (axes,) = style.create_panels(1, 1, 0.115 * features.height + 0.35)
    image = axes.imshow(matrix, style.DIVERGING_COLORMAP, vmin=-_COLOR_LIMIT, vmax=_COLOR_LIMIT)
    axes.vlines(class_ends[:-1] - 0.5, -0.5, features.height - 0.5, style.BLACK, linewidth=1)
    axes.set_yticks(range(features.height), style.format_feature_labels(features))
    class_labels = [
        f"{style.format_label(label, 20)} ({class_sizes[label]:,})"
        for label in class_widths["label"]
    ]
    # About 90 characters fit across the heat map.
    is_rotated = any(
        len(label) > 90 * width / class_ends[-1]
        for label, width in zip(class_labels, class_widths["len"], strict=True)
    )
    style.set_column_labels(
        axes, class_ends - widths / 2 - 0.5, class_labels, is_rotated=is_rotated
    )
    figure.set_figheight(figure.get_figheight() + 0.6 * is_rotated)
    axes.set_xlabel("Samples, by class")
    axes.tick_params(length=0)
    style.draw_image_border(axes)
    shrink = min(1, 12 / features.height)
    figure.colorbar(image, label="Z score", shrink=shrink, aspect=12, pad=0.02, extend="both")
    return figure
