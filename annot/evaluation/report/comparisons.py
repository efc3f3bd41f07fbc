"""The section that compares signatures: their overlap, rank agreement and performance."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import combinations

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from annot.errors import format_count
from annot.evaluation.declarations import EVALUATION
from annot.evaluation.report import evaluations, performance
from annot.numeric.arrays import Float64Array, Int64Array
from annot.report import style
from annot.report.content import CatalogEntry, ReportCatalog, Section, SummaryParagraph

# One line style for each cycle through the palette.
_LINE_STYLES = ("-", "--")
# The ratio between the sizes at which the last and the first signature are drawn.
_DODGE_FACTOR = 1.12
# Ranks are compared only if both signatures rank this many of the same features.
_MIN_COMMON_RANKED = 10


def build_comparison_section(catalog: ReportCatalog, signatures: Sequence[CatalogEntry]) -> Section:
    """Return the section that compares two or more `signatures`, from the queries of `catalog`."""
    names = [signature.name for signature in signatures]
    joint_name = "+".join(names)
    datasets = [catalog.get_source(signature, "dataset") for signature in signatures]
    # Different datasets may come from different platforms, which share genes but not probes.
    match_by_gene = len({dataset.name for dataset in datasets}) > 1 and all(
        map(performance.is_expression, datasets)
    )
    run_query = partial(catalog.run_query, signatures=names, min_ranked=_MIN_COMMON_RANKED)
    pairs = run_query("signature_agreement", by_gene=match_by_gene)
    # A signature without any gene has no pair with itself.
    if match_by_gene and pairs.frame.filter(first=pl.col("second")).height < len(names):
        match_by_gene, pairs = False, run_query("signature_agreement", by_gene=False)
    noun = "gene" if match_by_gene else "feature"
    section = Section(
        "Comparison", f"{len(names)} signatures, matched by the names of their {noun}s."
    )
    if pairs.frame.filter(pl.col("first") != pl.col("second")).is_empty():
        text = f"No two of them rank the same {noun}s, so they cannot be compared."
        section.verdict.append(SummaryParagraph("Nothing in common.", text))
        return section

    overlaps, correlations, ranked_counts = (
        _to_symmetric_matrix(pairs.frame, names, column)
        for column in ("selected", "spearman", "ranked")
    )
    overlaps = np.nan_to_num(overlaps).astype(int)
    section.verdict.append(
        _describe_most_similar_pair(names, overlaps, correlations, ranked_counts, noun)
    )
    caption = (
        f"Left, the {noun}s that both selected, shaded by their fraction of the smaller signature; "
        "the diagonal gives the sizes. Right, Spearman's correlation over all that both ranked, "
        f"if those are {_MIN_COMMON_RANKED} or more."
    )
    figure = _draw_pairwise_matrices(names, overlaps, correlations, noun)
    section.add_item(
        "overlap", "Overlap and rank agreement", caption, figure, pairs, object_name=joint_name
    )
    top_overlaps = run_query("top_overlap", first=names[0], by_gene=match_by_gene)
    if top_overlaps.frame.height:
        caption = (
            f"The fraction of the best {noun}s of {names[0]} that are among the same number of "
            "best ones of each other signature, counting only those that both ranked. Dotted lines "
            "show the overlap expected by chance."
        )
        figure = _draw_top_overlaps(top_overlaps.frame, names, noun)
        section.add_item(
            "top-overlap",
            "Agreement at the top",
            caption,
            figure,
            top_overlaps,
            object_name=joint_name,
        )
    _add_performance_comparison(section, catalog, signatures, joint_name)
    return section


def _to_symmetric_matrix(pairs: pl.DataFrame, names: list[str], column: str) -> np.ndarray:
    """Return `column` as a matrix in the order of `names`, with NaN for a missing pair."""
    matrix = np.full((len(names), len(names)), np.nan)
    first, second = ([names.index(name) for name in pairs[side]] for side in ("first", "second"))
    matrix[first, second] = matrix[second, first] = pairs[column].to_numpy()
    return matrix


def _describe_most_similar_pair(
    names: list[str],
    overlaps: Int64Array,
    correlations: Float64Array,
    ranked_counts: Float64Array,
    noun: str,
) -> SummaryParagraph:
    """Describe the two signatures whose selected features have the highest Jaccard index."""
    sizes = overlaps.diagonal()
    first, second = max(
        combinations(range(len(names)), 2),
        key=lambda pair: overlaps[pair] / max(1, sizes[list(pair)].sum() - overlaps[pair]),
    )
    overlap_text = format_count(overlaps[first, second], f"selected {noun}")
    lead = f"{names[first]} and {names[second]} share {overlap_text}."
    text = f"They have {sizes[first]:,} and {sizes[second]:,}"
    common_count = ranked_counts[first, second]
    has_same_candidates = (
        ranked_counts[first, first] == ranked_counts[second, second] == common_count
    )
    if has_same_candidates and common_count > min(sizes[first], sizes[second]):
        expected = sizes[first] * sizes[second] / common_count
        outcome = f"share {expected:,.1f} on average" if expected >= 0.1 else "rarely overlap"
        text += f"; random subsets of those sizes would {outcome}"
    if np.isfinite(correlations[first, second]):
        text += f". Their ranks correlate at {correlations[first, second]:z.2f}"
    text += ". No other pair is more similar." if len(names) > 2 else "."
    return SummaryParagraph(lead, text)


def _draw_pairwise_matrices(
    names: list[str], overlaps: Int64Array, correlations: Float64Array, noun: str
) -> Figure:
    labels = [style.format_label(name, 20) for name in names]
    is_rotated = len(names) * max(map(len, labels)) > 40
    figure, (left, right) = style.create_panels(2, 2, 0.27 * len(names) + 0.2 + 0.6 * is_rotated)
    smaller_sizes = np.minimum.outer(overlaps.diagonal(), overlaps.diagonal()).clip(1)
    _draw_annotated_matrix(left, overlaps / smaller_sizes, overlaps, "{:,}")
    _draw_annotated_matrix(right, correlations, correlations, "{:z.2f}")
    left.set_title(f"Selected {noun}s in common")
    right.set_title("Rank correlation")
    for axes in (left, right):
        style.set_column_labels(axes, range(len(names)), labels, is_rotated=is_rotated)
        axes.set_yticks(range(len(names)), labels if axes is left else [""] * len(names))
    return figure


def _draw_annotated_matrix(
    axes: Axes, color_values: np.ndarray, text_values: np.ndarray, text_format: str
) -> None:
    """Draw a heat map of `color_values` from -1 to 1, without its diagonal, and label each cell."""
    color_values = np.where(np.eye(len(color_values)), np.nan, color_values)
    axes.imshow(color_values, style.DIVERGING_COLORMAP, vmin=-1, vmax=1)
    font_size = 8 if len(text_values) <= 7 else 6
    for row, column in np.argwhere(np.isfinite(text_values)):
        text_color = "white" if abs(color_values[row, column]) > 0.6 else style.BLACK
        text = text_format.format(text_values[row, column]).replace("-", "\N{MINUS SIGN}")
        axes.text(column, row, text, c=text_color, size=font_size, ha="center", va="center")
    axes.tick_params(length=0)
    style.draw_image_border(axes)


def _draw_top_overlaps(top_overlaps: pl.DataFrame, names: list[str], noun: str) -> Figure:
    """Draw the overlap of each signature's top features with the first signature's, by size."""
    figure, (axes,) = style.create_panels(1, 1, 2.1)
    lines = {}
    for index, (name, color) in enumerate(style.assign_colors(names).items()):
        if (curve := top_overlaps.filter(other=name)).height:
            line_style = _LINE_STYLES[index // len(style.PALETTE)]
            (lines[style.format_label(name)],) = axes.plot(
                curve["size"], curve["shared"], c=color, ls=line_style
            )
            axes.plot(curve["size"], curve["by_chance"], c=style.GREY, ls=":", lw=0.8)
    axes.set(xscale="log", ylim=(-0.02, 1.02), xlabel=f"Best {noun}s compared")
    axes.set_ylabel(f"Shared with {style.format_label(names[0], 20)}")
    style.set_integer_ticks(axes.xaxis)
    style.set_percent_ticks(axes.yaxis)
    style.add_legend(figure, lines)
    return figure


def _find_comparable_evaluations(
    catalog: ReportCatalog, signatures: Sequence[CatalogEntry]
) -> dict[str, CatalogEntry]:
    """Return by signature the largest set of unbiased evaluations that share data and folds."""
    evaluations_by_design: dict[tuple, dict[str, CatalogEntry]] = defaultdict(dict)
    for signature in signatures:
        for evaluation in evaluations.list_evaluations(catalog, signature):
            if evaluations.has_held_out_scores(evaluation) and not evaluation.stale:
                summary = EVALUATION.get_summary(evaluation)
                design = (
                    signature.parameters["dataset"],
                    evaluation.parameters["on"],
                    summary.protocol,
                    summary.classifier,
                    summary.folds,
                    summary.repeats,
                    # The summary of a holdout evaluation lacks the number of folds.
                    evaluation.parameters["folds"],
                    evaluation.seed,
                )
                evaluations_by_design[design][signature.name] = evaluation
    return max(evaluations_by_design.values(), key=len, default={})


def _add_performance_comparison(
    section: Section, catalog: ReportCatalog, signatures: Sequence[CatalogEntry], joint_name: str
) -> None:
    """Add the signatures' metrics by size, if at least two have comparable evaluations."""
    evaluation_by_signature = _find_comparable_evaluations(catalog, signatures)
    if len(evaluation_by_signature) < 2:
        return
    compared_names = list(evaluation_by_signature)
    dataset = catalog.get_source(catalog.entries[compared_names[0]], "dataset")
    metrics = performance.get_plotted_metrics(dataset)
    evaluation_names = [evaluation.name for evaluation in evaluation_by_signature.values()]
    curves = catalog.run_query(
        "performance_comparison", evaluations=evaluation_names, metrics=metrics
    )
    figure, axes_by_metric = performance.create_metric_panels(metrics, dataset)
    colors, lines = style.assign_colors([signature.name for signature in signatures]), {}
    for (metric, name), curve in curves.frame.group_by("metric", "signature", maintain_order=True):
        axes, color = axes_by_metric[metric], colors[name]
        # Offset the curves horizontally, so that no interval hides another.
        offset = compared_names.index(name) / (len(compared_names) - 1) - 0.5
        sizes = curve["size"] * _DODGE_FACTOR**offset
        axes.vlines(sizes, curve["low"], curve["high"], color, linewidth=0.6, alpha=0.6)
        line_style = _LINE_STYLES[list(colors).index(name) // len(style.PALETTE)]
        marker = "o" if curve.height <= performance.MAX_MARKED_POINTS else None
        (lines[style.format_label(name)],) = axes.plot(
            sizes, curve["value"], c=color, ls=line_style, marker=marker
        )
    for axes in axes_by_metric.values():
        style.set_integer_ticks(axes.xaxis)
    style.add_legend(figure, lines)
    protocol = evaluations.describe_protocol(evaluation_by_signature[compared_names[0]])
    caption = f"Each was tested {protocol}. Bars are 95% intervals, offset horizontally."
    section.add_item(
        "performances", "Performance side by side", caption, figure, curves, object_name=joint_name
    )
