"""The report sections of a splice model and of a scan: precision, recall and calibration."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.artist import Artist

from annot.classifiers.metrics import MIN_RELIABLE_POSITIVE_COUNT
from annot.errors import format_count
from annot.report import style
from annot.report.content import CatalogEntry, QueryResult, ReportCatalog, Section, SummaryParagraph
from annot.splicing.declarations import MODEL
from annot.splicing.thresholds import MIN_LIKELY_PROBABILITY

_KIND_COLORS = {"donor": style.BLUE, "acceptor": style.VERMILION}
# Lower probabilities are most of a full scan, and would add little to its curves.
_MIN_PLOTTED_PROBABILITY = 0.01
_MIN_SITES_PER_BIN = 10
_MAX_PLOTTED_CONTIGS = 6


def build_model_section(catalog: ReportCatalog, model: CatalogEntry) -> Section:
    """Build the section for `model`, from the queries of `catalog`."""
    summary = MODEL.get_summary(model)
    section = Section(
        model.name,
        f"A splice model, trained on {format_count(summary.introns, 'intron')} in "
        f"{summary.bases:,} bases.",
    )
    lead = (
        f"Average precision {summary.donor_average_precision:.3f} for donors and "
        f"{summary.acceptor_average_precision:.3f} for acceptors."
    )
    text = (
        "This is over all candidates in and around the held-out genes, which have "
        f"{summary.held_out_donors:,} true donors and {summary.held_out_acceptors:,} true "
        f"acceptors. A random ranking would score {summary.donor_rate:.3f} and "
        f"{summary.acceptor_rate:.3f}."
    )
    section.verdict.append(SummaryParagraph(lead, text))
    if summary.min_held_out_count < MIN_RELIABLE_POSITIVE_COUNT:
        text = "Few sites were held out. A model from a larger or a related genome may do better."
        section.verdict.append(
            SummaryParagraph("These estimates are imprecise.", text, is_caution=True)
        )
    caption = (
        "On the held-out genes. The final calibration was fitted to these sites, so the right "
        "panel is optimistically biased; a scan of other regions gives an independent estimate."
    )
    _add_accuracy_curves(section, catalog.run_query("model_scores", model=model.name), caption)
    return section


def build_scan_section(catalog: ReportCatalog, scan: CatalogEntry) -> Section:
    """Build the section for `scan`, from the queries of `catalog`."""
    model, genome = scan.parameters["model"], scan.parameters["genome"]
    section = Section(scan.name, f"A scan of {genome} with the splice model {model}.")
    min_stored_probability = float(scan.parameters["min_probability"])
    likely_count, unannotated_count, annotated_count = catalog.run_query(
        "scan_counts", scan=scan.name, min_probability=MIN_LIKELY_PROBABILITY
    ).frame.row(0)
    lead = (
        f"{format_count(likely_count, 'site')} with a probability of {MIN_LIKELY_PROBABILITY} or "
        "more."
    )
    text = f"The annotation lacks {unannotated_count:,} of them."
    if min_stored_probability > MIN_LIKELY_PROBABILITY:
        text += f" The scan stored no unannotated site below {min_stored_probability}."
    if not annotated_count:
        text = "No scanned site is annotated, so the accuracy cannot be measured."
    section.verdict.append(SummaryParagraph(lead, text, is_caution=not annotated_count))
    if not all(scan.is_current_with(catalog.entries[name]) for name in (model, genome)):
        section.notes.append("Accuracy is omitted: the model or the genome was replaced.")
    elif annotated_count:
        min_probability = max(min_stored_probability, _MIN_PLOTTED_PROBABILITY)
        scores = catalog.run_query(
            "scan_scores",
            scan=scan.name,
            model=model,
            genome=genome,
            min_probability=min_probability,
        )
        section.verdict.append(
            _describe_accuracy(scores.frame, max(min_probability, MIN_LIKELY_PROBABILITY))
        )
        caption = (
            f"Against the annotation, down to a probability of {min_probability}. A true site that "
            "the annotation lacks counts as false. Training regions are recognised by their "
            "contigs' lengths, so in a revised assembly they are treated as unseen."
        )
        _add_accuracy_curves(section, scores, caption)
    density = catalog.run_query(
        "scan_density",
        scan=scan.name,
        min_probability=MIN_LIKELY_PROBABILITY,
        max_contigs=_MAX_PLOTTED_CONTIGS,
    )
    _add_site_density(section, density)
    return section


def _describe_accuracy(scores: pl.DataFrame, threshold: float) -> SummaryParagraph:
    """State the precision and recall at `threshold`, outside the model's training regions."""
    unseen_scores = scores.filter(~pl.col("trained_on"))
    if scores.height and unseen_scores.is_empty():
        text = (
            "The agreement is therefore optimistically biased. The model's report gives its "
            "accuracy on held-out genes."
        )
        return SummaryParagraph(
            "The model was trained on the annotated sites here.", text, is_caution=True
        )
    operating_points = unseen_scores.filter(pl.col("threshold") >= threshold).unique(
        "kind", keep="last", maintain_order=True
    )
    clauses = [
        f"{point['recall']:.0%} of the annotated {point['kind']}s are found, and "
        f"{point['precision']:.0%} of those called are annotated"
        for point in operating_points.iter_rows(named=True)
    ]
    text = f"at a threshold of {threshold}, {'; '.join(clauses) or 'no site is called'}."
    is_poor = operating_points.is_empty() or bool((operating_points["precision"] < 1 / 2).any())
    if is_poor and clauses:
        text += " Most calls of one kind are not annotated: the model or the annotation is poor."
    return SummaryParagraph("Outside the model's training regions:", text, is_caution=is_poor)


def _add_accuracy_curves(section: Section, scores: QueryResult, caption: str) -> None:
    """Add precision-recall and calibration curves, dashed for the training regions."""
    if scores.frame.is_empty():
        return
    figure, (precision_axes, calibration_axes) = style.create_panels(2, 2, 3.0)
    calibration_axes.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.6, linestyle=":")
    legend: dict[str, Artist] = {}
    has_training_sites = scores.frame["trained_on"].any()
    for (kind, is_trained_on), curve in scores.frame.group_by(
        "kind", "trained_on", maintain_order=True
    ):
        line_style: dict[str, Any] = {"color": _KIND_COLORS[kind], "linestyle": "-"}
        if is_trained_on:
            line_style |= {"linestyle": "--", "linewidth": 0.8, "alpha": 0.6}
        suffix = (", trained on" if is_trained_on else ", unseen") if has_training_sites else ""
        (legend[f"{kind}s{suffix}"],) = precision_axes.step(
            [0, *curve["recall"]], [curve["precision"][0], *curve["precision"]], **line_style
        )
        bins = _compute_calibration_bins(curve)
        calibration_axes.plot(bins["probability"], bins["observed"], marker="o", **line_style)
    precision_axes.set(title="Precision and recall", xlabel="Recall", ylabel="Precision")
    calibration_axes.set(
        title="Calibration", xlabel="Predicted probability", ylabel="Fraction annotated"
    )
    for axes in (precision_axes, calibration_axes):
        axes.set(xlim=(0, 1.02), ylim=(0, 1.02))
    style.add_legend(figure, legend)
    caption += f" Calibration shows the bins of width 0.1 with {_MIN_SITES_PER_BIN} sites or more."
    section.add_item("accuracy", "Precision, recall and calibration", caption, figure, scores)


def _compute_calibration_bins(curve: pl.DataFrame) -> pl.DataFrame:
    """Return the mean probability and the observed fraction of true sites, in bins of 0.1."""
    site_count = pl.col("n_true") + pl.col("n_false")
    bins = curve.group_by(bin=(pl.col("threshold") * 10 + 1e-9).floor()).agg(
        site_count=site_count.sum(),
        probability=(pl.col("probability") * site_count).sum() / site_count.sum(),
        observed=pl.sum("n_true") / site_count.sum(),
    )
    return bins.filter(pl.col("site_count") >= _MIN_SITES_PER_BIN).sort("bin")


def _add_site_density(section: Section, density: QueryResult) -> None:
    """Add one panel per contig, with the number of likely sites in each window."""
    if density.frame.is_empty():
        return
    contigs, width = density.frame.partition_by("contig"), density.frame["width"][0]
    figure, panels = style.create_panels(
        len(contigs), 1, 1.3 if len(contigs) < 3 else 0.75, sharex=True, sharey=True
    )
    for axes, windows in zip(panels, contigs, strict=True):
        indices = (windows["start_pos"].to_numpy() - 1) // width
        counts = np.zeros((2, indices[-1] - indices[0] + 1))
        counts[:, indices - indices[0]] = windows.select("annotated", "unannotated").to_numpy().T
        edges = np.arange(indices[0], indices[-1] + 2) * width / 1e6
        axes.stairs(counts.sum(axis=0), edges, fill=True, color=style.ORANGE)
        axes.stairs(counts[0], edges, fill=True, color=style.BLUE)
        axes.set_title(style.format_label(windows["contig"][0]))
        axes.margins(x=0)
        style.set_integer_ticks(axes.yaxis)
    panels[-1].set_xlabel("Position (Mb)")
    figure.supylabel(f"Sites per {width / 1000:,g} kb")
    style.add_legend(figure, {"annotated": style.BLUE, "not annotated": style.ORANGE})
    caption = (
        f"Sites with a probability of {MIN_LIKELY_PROBABILITY} or more, stacked, on up to "
        f"{_MAX_PLOTTED_CONTIGS} contigs that have the most."
    )
    section.add_item("density", "Likely sites along the genome", caption, figure, density)
