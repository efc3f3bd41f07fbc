"""`annot load signature`: match a gene list to a dataset's features, and store it."""

import logging
from pathlib import Path

import numpy as np
import polars as pl

from annot.commands import CommandContext
from annot.commands.sources import create_run, get_source
from annot.datasets.declarations import DATASET
from annot.errors import InputError, format_count, format_names
from annot.expression.commands import read_feature_genes
from annot.expression.gene_ids import (
    find_gene_columns,
    has_gene_column,
    pair_features_by_gene,
    parse_gene_columns,
)
from annot.expression.readers.gene_list import read_gene_list
from annot.io.columns import resolve_column
from annot.selectors.base import Ranking
from annot.selectors.commands.datasets import is_expression_dataset, read_dataset
from annot.selectors.commands.select import write_ranking
from annot.selectors.declarations import SIGNATURE, GeneListSummary, LoadSignature
from annot.store.parts import add_missing_columns, read_rows
from annot.store.staging import open_staging
from annot.store.transactions import read_store

logger = logging.getLogger(__name__)


def load_signature(command: LoadSignature, context: CommandContext) -> pl.DataFrame:
    """Run `command` in `context`, and return the new signature's rows in the list's order."""
    path, dataset_name = command.file, command.dataset
    run = create_run(command)
    with read_store(context.layout) as snapshot:
        stored_dataset = get_source(snapshot, dataset_name, DATASET)
        features = read_rows(snapshot, "features", dataset_name)
        if not is_expression_dataset(stored_dataset):
            features = read_dataset(snapshot, stored_dataset, None).features
        genes = read_feature_genes(snapshot, dataset_name, features["feature"])
    with open_staging(context.layout, run, SIGNATURE) as staging:
        entries = read_gene_list(path, has_gene_column)
        if command.column is not None:
            entries = entries.select(resolve_column(command.column, entries.columns, path))
        matches, entry_names = _match_entries(entries, features["feature"], genes)
        if matches.is_empty():
            raise InputError(
                f"nothing in {path} is a feature or a gene of {dataset_name!r}: it lists "
                f"{format_names(entry_names.drop_nulls())}, and the features are "
                f"{format_names(features['feature'])}. Check the species and the type of "
                "identifier, and that the dataset was loaded with --probes"
            )
        if command.column is None:
            _check_columns_agree(path, entries, matches, features["feature"], genes)
        order = matches["other"].unique(maintain_order=True).to_numpy()
        ranking = Ranking(order, len(order), np.ones(features.height))
        rows = write_ranking(staging, ranking, features, dataset_name, "list")
        is_matched = np.isin(np.arange(len(entry_names)), matches["row"].to_numpy())
        header_row_count = 0 if is_matched[0] else 1
        unmatched = entry_names.filter(~is_matched)[header_row_count:].fill_null("(no name)")
        summary = GeneListSummary(
            listed=int(is_matched.sum()) + len(unmatched),
            not_found=len(unmatched),
            selected=rows.height,
        )
        staging.commit(summary, [stored_dataset])
    if header_row_count:
        logger.info("interpreted %r as a header, because it matches nothing", entry_names[0])
    if len(unmatched):
        logger.warning(
            "%s not in %r: %s", f"{len(unmatched):,}", dataset_name, format_names(unmatched, 20)
        )
    logger.info(
        "signature %r: %s for a list of %s",
        command.name,
        format_count(rows.height, "feature"),
        f"{summary.listed:,}",
    )
    return add_missing_columns("signatures", rows, signature=command.name, run=run.id)


def _match_entries(
    entries: pl.DataFrame, feature_names: pl.Series, genes: pl.DataFrame
) -> tuple[pl.DataFrame, pl.Series]:
    """Match each entry to the feature of the same name, or else to all features of its gene.

    Args:
        entries: The gene list, with one or more columns of text.
        feature_names: The names of the dataset's features.
        genes: The genes that those features measure.

    Returns:
        The sorted pairs of an entry's index (`row`) and a feature's index (`other`), and a name
        for each entry to use in messages.
    """
    features = feature_names.to_frame("name").with_columns(other=pl.int_range(pl.len()))
    gene_column_names = find_gene_columns(entries.columns)
    # A column of ranks or counts would be mistaken for Entrez ids or for numbered probes.
    id_columns = [
        column
        for column in entries
        if column.name in gene_column_names or entries.width == 1 or not _is_mostly_numeric(column)
    ] or [entries.to_series()]
    entry_names = max(id_columns, key=lambda column: column.is_in(feature_names.implode()).sum())
    indexed_names = entry_names.to_frame("name").with_columns(row=pl.int_range(pl.len()))
    name_matches = indexed_names.join(features, on="name").select("row", "other")
    column_sets = (
        [[entries[name] for name in gene_column_names]]
        if gene_column_names
        else [[column] for column in id_columns]
    )
    gene_matches = max(
        (pair_features_by_gene(parse_gene_columns(columns), genes) for columns in column_sets),
        key=len,
    )
    matches = pl.concat([name_matches, gene_matches.join(name_matches, on="row", how="anti")])
    if gene_column_names and name_matches.is_empty():
        entry_names = entries[gene_column_names[-1]].fill_null(entry_names)
    return matches.sort("row", "other"), entry_names


def _check_columns_agree(
    path: Path,
    entries: pl.DataFrame,
    matches: pl.DataFrame,
    feature_names: pl.Series,
    genes: pl.DataFrame,
) -> None:
    """Reject a table whose columns are separate lists, such as up- and down-regulated genes."""
    for column in entries:
        if _is_mostly_numeric(column):
            continue
        column_matches, _ = _match_entries(column.to_frame(), feature_names, genes)
        row_agrees = (
            column_matches.join(matches, on="row")
            .group_by("row")
            .agg(agrees=(pl.col("other") == pl.col("other_right")).any())["agrees"]
        )
        if 2 * row_agrees.sum() < len(row_agrees):
            raise InputError(
                f"{path} lists different genes in {column.name!r} than in its other columns; "
                "choose one with --column, or put them all in one column"
            )


def _is_mostly_numeric(column: pl.Series) -> bool:
    return 2 * column.str.contains(r"^[-+\d.,eE]+$").sum() > column.count()
