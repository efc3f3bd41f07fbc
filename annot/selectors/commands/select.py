"""`annot select`: rank the features of a stored dataset, and store the ranking as a signature."""

import logging
from collections.abc import Iterator
from dataclasses import asdict
from decimal import ROUND_HALF_UP, Decimal
from typing import TYPE_CHECKING

import polars as pl

from annot.commands import CommandContext
from annot.commands.base import PREVIEW_ROW_COUNT
from annot.commands.sources import create_run, get_source
from annot.datasets.dataset import Dataset, standardize_matrix
from annot.datasets.declarations import DATASET
from annot.errors import InputError, UsageError
from annot.io.results import format_frame
from annot.parallel import Executor, limit_blas_threads
from annot.pathways.declarations import GRAPH
from annot.selectors.base import FeatureIndices, Ranking, SelectionAlgorithm, TrainingExamples
from annot.selectors.commands.datasets import (
    is_expression_dataset,
    read_dataset,
    resolve_feature_set,
)
from annot.selectors.declarations import SIGNATURE, Select, SelectionSummary
from annot.selectors.registry import create_selector
from annot.sequences.commands import store_new_features
from annot.sequences.feature_sets import is_kmer_feature_set
from annot.sequences.motifs import merge_motifs
from annot.store.parts import add_missing_columns, read_rows
from annot.store.snapshot import Snapshot, StoredObject
from annot.store.staging import Staging, open_staging
from annot.store.transactions import read_store

if TYPE_CHECKING:
    from annot.pathways.distances import FeatureDistances

logger = logging.getLogger(__name__)

_PREVIEW_MOTIF_COUNT = 10


def select_features(command: Select, context: CommandContext) -> pl.DataFrame:
    """Run `command` in `context`, and return the new signature's rows, best first."""
    algorithm = create_selector(command.method, command.method_options)
    layout, executor = context.layout, context.executor
    run = create_run(command)
    with read_store(layout) as snapshot:
        stored_dataset = get_source(snapshot, command.dataset, DATASET)
        feature_set = _choose_feature_set(command, algorithm, stored_dataset)
        full_dataset = read_dataset(snapshot, stored_dataset, feature_set)
        dataset = full_dataset.select_labelled()
        # Sequence features are stored below for unlabelled examples too. An expression matrix is
        # already stored, so release the copy that includes the unlabelled examples.
        full_dataset = dataset if full_dataset.is_expression else full_dataset
        distances, graphs = compute_pathway_distances(snapshot, algorithm, dataset, executor)
    # Record the resolved feature set, and every option of the method, including defaults.
    run.parameters = {"dataset": command.dataset, "features": feature_set, **asdict(algorithm)}
    with open_staging(layout, run, SIGNATURE) as staging, limit_blas_threads():
        cohort = dataset.to_cohort()
        examples = TrainingExamples(
            standardize_matrix(cohort.matrix),
            cohort.classes,
            cohort.groups,
            distances,
            dataset.features["feature"],
        )
        ranking = algorithm.rank(examples, command.seed, executor, context.progress)
        rows = write_ranking(staging, ranking, dataset.features, command.dataset, command.method)
        if ranking.n_selected and feature_set is not None and is_kmer_feature_set(feature_set):
            staging.write("motifs", merge_motifs(dataset, ranking.order[: ranking.n_selected]))
        store_new_features(layout, stored_dataset, full_dataset)
        summary = SelectionSummary(
            features=rows.height,
            selected=ranking.n_selected,
            method_summary=ranking.summary.to_json_object(),
        )
        staging.commit(summary, [stored_dataset, *graphs])
    for note in ranking.notes:
        logger.warning(note)
    logger.info(
        "signature %r: %s of %s features selected",
        command.name,
        f"{ranking.n_selected:,}",
        f"{rows.height:,}",
    )
    return add_missing_columns("signatures", rows, signature=command.name, run=run.id)


def _choose_feature_set(
    command: Select, algorithm: SelectionAlgorithm, dataset: StoredObject
) -> str | None:
    """Return the feature set that the algorithm fixes, or else the requested or default one."""
    if algorithm.feature_set is None:
        return resolve_feature_set(dataset, command.features)
    if is_expression_dataset(dataset):
        raise InputError(
            f"{command.method} is for sequences, and {command.dataset!r} holds expression"
        )
    if command.features is not None:
        raise UsageError(f"{command.method} defines its own features; omit --features")
    return algorithm.feature_set


def compute_pathway_distances(
    snapshot: Snapshot, algorithm: SelectionAlgorithm, dataset: Dataset, executor: Executor
) -> "tuple[FeatureDistances | None, list[StoredObject]]":
    """Compute the distances between features in the pathway graph that an algorithm names.

    Args:
        snapshot: The store that holds the graph.
        algorithm: The configured selection method.
        dataset: The dataset whose features are mapped to the graph's nodes.
        executor: Runs the shortest-path searches.

    Returns:
        The distances and a list of the one stored graph; or None and an empty list if the
        algorithm names no graph or the dataset holds sequences.
    """
    graph_name = algorithm.graph_name
    if graph_name is None or not dataset.is_expression:
        return None, []
    from annot.pathways.commands import read_graph
    from annot.pathways.distances import compute_feature_distances
    from annot.pathways.graph import FeatureNodeMapping

    stored_graph = get_source(snapshot, graph_name, GRAPH)
    graph = read_graph(snapshot, graph_name, as_cliques=algorithm.uses_pathway_cliques)
    mapping = FeatureNodeMapping.from_genes(graph, dataset.genes, dataset.features.height)
    return compute_feature_distances(mapping, executor), [stored_graph]


def write_ranking(
    staging: Staging, ranking: Ranking, features: pl.DataFrame, dataset_name: str, method: str
) -> pl.DataFrame:
    """Write a ranking to `signatures`, and its detail tables with feature names for indices.

    Args:
        staging: The signature's staging area.
        ranking: The result of the selection.
        features: The dataset's features, in the order to which the ranking's indices refer.
        dataset_name: The value of the `dataset` column.
        method: The value of the `method` column.

    Returns:
        The rows written to `signatures`, best first.
    """
    rank = pl.int_range(1, pl.len() + 1, dtype=pl.Int32)
    rows = features[ranking.order].select(
        "feature",
        "kmer",
        "shift",
        "gene",
        dataset=pl.lit(dataset_name),
        method=pl.lit(method),
        rank=rank,
        score=pl.Series(ranking.scores[ranking.order]),
        selected=rank <= ranking.n_selected,
    )
    staging.write("signatures", rows)
    feature_names = features["feature"].cast(pl.Enum(features["feature"]))
    for table_name, table in ranking.tables.items():
        columns = {
            name: feature_names.gather(column.indices)
            if isinstance(column, FeatureIndices)
            else column
            for name, column in table.items()
        }
        staging.write(table_name, pl.DataFrame(columns))
    return rows


def format_ranking(command: Select, result: pl.DataFrame, context: CommandContext) -> Iterator[str]:
    """Yield the lines that `annot select` prints: the best features, then any motifs.

    Args:
        command: The command that was run.
        result: The signature's rows, best first.
        context: Locates the store, from which the motifs are read.
    """
    description_columns = ["kmer", "shift"] if result["shift"].count() else []
    if (result["gene"] != result["feature"]).any():
        description_columns.append("gene")
    top_rows = result.head(PREVIEW_ROW_COUNT)
    selected_column = [] if top_rows["selected"].all() else ["selected"]
    score = top_rows["score"].round_sig_figs(5)
    yield from format_frame(
        top_rows.select("rank", "feature", *description_columns, score, *selected_column)
    )
    has_kmer_features = result["kmer"].count() and not result["shift"].count()
    if has_kmer_features and (motifs := _read_top_motifs(command.name, context)).height:
        yield "\n"
        yield from format_frame(motifs)


def _read_top_motifs(signature_name: str, context: CommandContext) -> pl.DataFrame:
    with read_store(context.layout) as snapshot:
        motifs = read_rows(snapshot, "motifs", signature_name)
    shares = pl.col("share_in_class", "share_in_others").map_elements(_round_share, pl.Float64)
    return motifs.sort("rank").head(_PREVIEW_MOTIF_COUNT).select("motif", "label", shares)


def _round_share(share: float) -> float:
    """Round the exact value to two decimals, half up, as SQL's `round` does.

    Polars multiplies by 100 first, which gives another result for values such as 0.185.
    """
    return float(Decimal(share).quantize(Decimal("0.01"), ROUND_HALF_UP))
