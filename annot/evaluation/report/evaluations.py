"""An evaluation's verdict, figures and table, in its own section or in its signature's."""

from typing import Any

import polars as pl

from annot.errors import format_count
from annot.evaluation.declarations import EVALUATION
from annot.evaluation.report.frequencies import add_selection_frequencies
from annot.evaluation.report.performance import (
    CURVE_COLORS,
    METRIC_LABELS,
    SUBJECT_LABELS,
    draw_performance,
    get_plotted_metrics,
    is_expression,
)
from annot.evaluation.verdicts import Conclusion, compare_with_chance
from annot.report.content import CatalogEntry, ReportCatalog, Section, SummaryParagraph

PROTOCOLS_BY_RELIABILITY = ("external", "nested_cv", "holdout", "paper")

# The baselines that only the oligo method has.
_BASELINE_DESCRIPTIONS = {
    "markov0": "a model of each class's bases at each position",
    "markov1": "a model of each class's dimers at each position",
    "spectrum": "a classifier that counts dimers regardless of their positions",
}


def has_held_out_scores(evaluation: CatalogEntry) -> bool:
    """Return whether `evaluation` stored held-out predictions, as only unbiased protocols do."""
    return "held_out_scores" in evaluation.table_names


def list_evaluations(catalog: ReportCatalog, signature: CatalogEntry) -> list[CatalogEntry]:
    """Return the evaluations of `signature` in `catalog`, the most reliable protocol first."""
    return sorted(
        filter(EVALUATION.matches, catalog.list_dependents(signature)),
        key=lambda entry: PROTOCOLS_BY_RELIABILITY.index(EVALUATION.get_summary(entry).protocol),
    )


def build_signature_verdict(
    catalog: ReportCatalog, signature: CatalogEntry
) -> list[SummaryParagraph]:
    """Return a paragraph for each evaluation in `catalog` of the current version of `signature`.

    If none of them is unbiased, a warning with the command to run comes first.
    """
    all_evaluations = list_evaluations(catalog, signature)
    current = [
        evaluation for evaluation in all_evaluations if evaluation.is_current_with(signature)
    ]
    paragraphs = [
        _build_verdict_paragraph(catalog, evaluation, warn_if_stale=not signature.stale)
        for evaluation in current
    ]
    if not any(map(has_held_out_scores, current)):
        text = "Nothing here shows that this signature works on examples it has not seen."
        if len(all_evaluations) > len(current):
            text += " It has been recomputed since its last evaluation."
        lead = "No unbiased estimate yet." if current else "Not evaluated."
        end_of_options = ["--"] if signature.name.startswith("-") else []
        remedy = ["evaluate", *end_of_options, signature.name]
        paragraphs.insert(
            0, SummaryParagraph(lead, f"{text} To find out, run", remedy, is_caution=True)
        )
    return paragraphs


def _build_verdict_paragraph(
    catalog: ReportCatalog, evaluation: CatalogEntry, *, warn_if_stale: bool
) -> SummaryParagraph:
    """Return the stored verdict with its first sentence as the lead, followed by the protocol."""
    estimates = catalog.run_query("estimates", evaluation=evaluation.name).frame
    lead, _, text = EVALUATION.get_summary(evaluation).verdict.partition(". ")
    text += f"{_describe_best_baseline(estimates)} {_describe_test(catalog, evaluation)}"
    has_stale_warning = warn_if_stale and evaluation.stale
    if has_stale_warning:
        text += " This evaluation is stale; run it again."
    is_validated = has_held_out_scores(evaluation) and _is_better_than_chance(estimates)
    return SummaryParagraph(
        f"{lead[0].upper()}{lead[1:]}.", text, is_caution=has_stale_warning or not is_validated
    )


def _is_better_than_chance(estimates: pl.DataFrame) -> bool:
    """Repeat the verdict's comparison with chance on the stored AUC of the signature."""
    auc = estimates.filter(subject="signature", metric="auc").row(0, named=True)
    return compare_with_chance(auc["n_features"], auc["low"]) is Conclusion.BETTER_THAN_CHANCE


def _describe_test(catalog: ReportCatalog, evaluation: CatalogEntry) -> str:
    """Return a sentence on the protocol, naming the evaluation if its signature has several."""
    signature = catalog.get_source(evaluation, "signature")
    name_suffix = f" ({evaluation.name})" if len(list_evaluations(catalog, signature)) > 1 else ""
    return f"Tested {describe_protocol(evaluation)}{name_suffix}."


def _describe_best_baseline(estimates: pl.DataFrame) -> str:
    """Return a sentence on the best simple model, if any: it may do almost as well."""
    baselines = estimates.filter(pl.col("subject").is_in(_BASELINE_DESCRIPTIONS), metric="auc")
    if baselines.is_empty():
        return ""
    best = baselines.sort("value").row(-1, named=True)
    return (
        " The best simple baseline, {subject} ({description}), has an AUC of {value:.3f} "
        "({low:.3f} to {high:.3f})."
    ).format(description=_BASELINE_DESCRIPTIONS[best["subject"]], **best)


def _describe_baselines(rows: pl.DataFrame) -> str:
    """Return a sentence that defines the method-specific baselines in `rows`, if there are any."""
    definitions = [
        f"{subject} is {description}"
        for subject, description in _BASELINE_DESCRIPTIONS.items()
        if subject in rows["subject"]
    ]
    return f" Of the baselines, {'; '.join(definitions)}." if definitions else ""


def describe_protocol(evaluation: CatalogEntry) -> str:
    """Return the phrase that follows `Tested` to say how `evaluation` was run."""
    summary = EVALUATION.get_summary(evaluation)
    examples = format_count(summary.examples, "example")
    phrases = {
        "external": f"on {examples} of {evaluation.parameters['on']}",
        "nested_cv": f"by nested cross-validation on {examples}",
        "holdout": f"on one held-out fold of {examples}",
        "paper": f"by the paper's protocol on {examples}",
    }
    return f"{phrases[summary.protocol]}, with the {summary.classifier} classifier"


def build_evaluation_section(catalog: ReportCatalog, evaluation: CatalogEntry) -> Section:
    """Return the section on `evaluation`, from the queries of `catalog`."""
    description = f"An evaluation of the signature {evaluation.parameters['signature']}."
    verdict = [_build_verdict_paragraph(catalog, evaluation, warn_if_stale=False)]
    section = Section(evaluation.name, description, verdict)
    add_evaluation_items(section, catalog, evaluation)
    return section


def add_evaluation_items(
    section: Section, catalog: ReportCatalog, evaluation: CatalogEntry
) -> None:
    """Add the figures and the table of `evaluation`, read from `catalog`, to `section`."""
    signature = catalog.get_source(evaluation, "signature")
    _add_performance_figure(section, catalog, evaluation, catalog.get_source(signature, "dataset"))
    _add_estimate_table(section, catalog, evaluation)
    add_selection_frequencies(section, catalog, evaluation, signature)


def _add_performance_figure(
    section: Section, catalog: ReportCatalog, evaluation: CatalogEntry, dataset: CatalogEntry
) -> None:
    """Add the metrics by size, if the signature was tested at more than one size."""
    is_unbiased = has_held_out_scores(evaluation)
    metrics = get_plotted_metrics(dataset) if is_unbiased else ["split_accuracy"]
    curves = catalog.run_query("performance", evaluation=evaluation.name, metrics=metrics)
    if curves.frame.filter(subject="signature")["size"].n_unique() < 2:
        return
    caption = _describe_test(catalog, evaluation)
    if curves.frame["as_selected"].any():
        has_mean_size = EVALUATION.get_summary(evaluation).mean_size is not None
        size_note = ", at the mean size that it had in the tests" if has_mean_size else ""
        caption += f" The ring marks the signature as selected{size_note}."
    if is_unbiased:
        caption += " The blue band is a 95% interval; the grey spans 95% of the random signatures."
    caption += _describe_baselines(curves.frame)
    title = "Performance by size" if is_expression(dataset) else "Elimination curves"
    figure = draw_performance(curves.frame, metrics, dataset)
    section.add_item("performance", title, caption, figure, curves, object_name=evaluation.name)


def _add_estimate_table(section: Section, catalog: ReportCatalog, evaluation: CatalogEntry) -> None:
    estimates = catalog.run_query("estimates", evaluation=evaluation.name)
    mean_size = EVALUATION.get_summary(evaluation).mean_size
    caption = _describe_test(catalog, evaluation)
    if has_held_out_scores(evaluation):
        caption += " The brackets give 95% intervals."
    else:
        caption += " This protocol is optimistically biased."
    if mean_size is not None:
        caption += " The selection was repeated for each test, so its size is a mean."
    if "stability" in estimates.frame["metric"]:
        caption += (
            " Stability is 1 if all folds select the same features, and about 0 if they agree only "
            "by chance."
        )
    caption += _describe_baselines(estimates.frame)
    table = _pivot_estimates(estimates.frame, mean_size)
    section.add_item("estimates", "Estimates", caption, table, estimates)


def _pivot_estimates(estimates: pl.DataFrame, mean_size: float | None) -> pl.DataFrame:
    """Return a table of text, with a row for each subject and a column for each metric."""
    size_by_subject = dict(estimates.select("subject", "n_features").iter_rows())
    if mean_size is None and size_by_subject["signature"] == size_by_subject.get("all_features"):
        # The signature has every feature, so these baselines are identical to it.
        estimates = estimates.remove(pl.col("subject").is_in(["ttest", "random", "all_features"]))
    rows: dict[tuple[str, int], dict[str, Any]] = {}
    for subject, size, metric, value, low, high in estimates.iter_rows():
        tested_size = mean_size if subject in CURVE_COLORS and mean_size is not None else size
        row = rows.setdefault(
            (subject, size),
            {
                "Subject": SUBJECT_LABELS.get(subject, subject),
                "Features": f"{tested_size:,}".removesuffix(".0"),
            },
        )
        interval = "" if low is None else f" ({low:.2f}\N{EN DASH}{high:.2f})"
        row[METRIC_LABELS[metric]] = (
            ("no", "yes")[int(value)] if metric == "accepted" else f"{value:.3f}{interval}"
        )
    table = pl.DataFrame(list(rows.values()))
    metric_columns = [label for label in METRIC_LABELS.values() if label in table]
    return table.select("Subject", "Features", *metric_columns)
