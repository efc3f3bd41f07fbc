"""The section on a signature. Its dataset and its tables, not its method, decide the figures."""

import polars as pl

from annot.errors import format_count
from annot.evaluation.report import evaluations
from annot.evaluation.report.performance import is_expression
from annot.report.content import MAX_TABLE_ROWS, CatalogEntry, QueryResult, ReportCatalog, Section
from annot.selectors.declarations import SIGNATURE, GeneListSummary, SelectionSummary
from annot.selectors.report import boruta, expression, oligo, pathways, sequences
from annot.selectors.report.rank_heat_maps import add_rank_heat_maps
from annot.selectors.report.window_layout import WindowLayout


def build_signature_section(catalog: ReportCatalog, signature: CatalogEntry) -> Section:
    """Return the section on `signature`, including its evaluations in `catalog`."""
    name, summary = signature.name, SIGNATURE.get_summary(signature)
    dataset = catalog.get_source(signature, "dataset")
    contents = catalog.run_query("signature_contents", signature=name).frame.row(0, named=True)
    section = Section(
        name,
        _describe_signature(summary, contents["method"], dataset.name),
        evaluations.build_signature_verdict(catalog, signature),
    )
    # No figure reads a dataset that has been replaced since the selection.
    is_dataset_current = signature.is_current_with(dataset)
    has_sequences = is_dataset_current and not is_expression(dataset)
    layout = WindowLayout.from_dataset(dataset) if has_sequences else WindowLayout()

    ranked_count = summary.selected if isinstance(summary, GeneListSummary) else summary.features
    max_rank = ranked_count if contents["has_shifts"] else MAX_TABLE_ROWS
    # An oligo signature uses only the positions of k-mers, so their presence is not informative.
    if layout.positive_label is not None and not contents["has_weights"]:
        ranking = catalog.run_query(
            "ranking_with_class_fractions", signature=name, dataset=dataset.name, max_rank=max_rank
        )
    else:
        ranking = catalog.run_query("ranking", signature=name, max_rank=max_rank)

    if contents["has_shifts"]:
        add_rank_heat_maps(section, ranking, layout)
    if contents["has_weights"]:
        oligo.add_weight_functions(section, catalog, layout)
    if has_sequences and (
        layout.site_position or contents["has_shifts"] or contents["has_weights"]
    ):
        sequences.add_logo(section, catalog, dataset.name, layout, contents["best_shift"])
    if has_sequences and contents["has_shifts"]:
        sequences.add_profiles(section, catalog, dataset.name, layout, ranking.frame)
    if contents["has_rounds"]:
        boruta.add_importances(section, catalog)
        boruta.add_history(section, catalog)
    sequences.add_motifs(section, catalog)
    for evaluation in evaluations.list_evaluations(catalog, signature):
        section.referenced_names.append(evaluation.name)
        if evaluation.is_current_with(signature):
            evaluations.add_evaluation_items(section, catalog, evaluation)
    if not is_dataset_current:
        section.notes.append("Figures that read the dataset are omitted: it has been replaced.")
    elif is_expression(dataset):
        expression.add_expression_heat_map(section, catalog, signature, dataset)
        pathways.add_pathway_graph(section, catalog, signature)
    _add_ranking_table(section, ranking, layout)
    return section


def _describe_signature(
    summary: SelectionSummary | GeneListSummary, method: str, dataset_name: str
) -> str:
    if isinstance(summary, GeneListSummary):
        return (
            f"An imported list of {format_count(summary.listed, 'name')}, which matches "
            f"{format_count(summary.selected, 'feature')} of {dataset_name}."
        )
    return (
        f"{summary.selected:,} of {format_count(summary.features, 'feature')}, selected by "
        f"{method} on {dataset_name}."
    )


def _add_ranking_table(section: Section, ranking: QueryResult, layout: WindowLayout) -> None:
    """Add the top rows of `ranking`, without empty or redundant columns."""
    table = ranking.frame.head(MAX_TABLE_ROWS).drop("kmer", "shift")
    table = table.select(column.name for column in table if column.count())
    if "gene" in table and table["gene"].equals(table["feature"]):
        table = table.drop("gene")
    if "positive_fraction" in table:
        fraction_columns = ("positive_fraction", "negative_fraction")
        percentages = (pl.col(*fraction_columns) * 100).cast(pl.Decimal(scale=1))
        headings = [f"% of {class_name}" for class_name in layout.class_names.values()]
        table = table.with_columns(percentages).rename(
            dict(zip(fraction_columns, headings, strict=True))
        )
    caption = (
        "The score is specific to the method. It determined the ranking, and is not an estimate of "
        "accuracy."
    )
    section.add_item("ranking", "The top of the ranking", caption, table, ranking)
