"""The implementation of `annot load expression`, and the reader of a stored dataset's genes."""

import logging
from pathlib import Path

import numpy as np
import polars as pl

from annot.commands import CommandContext
from annot.commands.sources import create_run
from annot.datasets.commands import count_examples, log_dataset_summary, write_examples
from annot.datasets.declarations import DATASET, ExpressionSummary
from annot.datasets.labels import build_where_mask, label_examples
from annot.errors import format_count, format_names
from annot.expression import gene_ids, preprocessing
from annot.expression.declarations import LoadExpression
from annot.expression.inputs import read_matrix_with_metadata
from annot.expression.matrix import ExpressionMatrix
from annot.expression.readers.dispatch import read_probe_table
from annot.numeric.arrays import Float64Array
from annot.store.parts import add_missing_columns, read_rows
from annot.store.snapshot import Snapshot
from annot.store.staging import Staging, open_staging

logger = logging.getLogger(__name__)

_VALUES_PER_PART = 4 << 20


def load_expression(command: LoadExpression, context: CommandContext) -> pl.DataFrame:
    """Store the matrix of `command` in the store of `context`, and return its `examples`."""
    run = create_run(command)
    with open_staging(context.layout, run, DATASET) as staging:
        matrix, label_options = read_matrix_with_metadata(command)
        metadata_path = command.samples or command.matrix
        if command.where:
            where_mask = build_where_mask(matrix.sample_metadata, command.where, metadata_path)
            matrix = matrix.filter_samples(where_mask)
        examples = label_examples(
            matrix.samples, matrix.sample_metadata, label_options, metadata_path
        )
        scale = preprocessing.choose_scale(matrix, command.scale, command.matrix)
        values = preprocessing.transform_to_log_scale(matrix, scale, command.matrix)
        features = _write_features(staging, matrix, command.probes)
        _write_values(staging, values, examples["example"], features["feature"])
        examples = write_examples(staging, command.name, examples, matrix.sample_metadata)
        matrix_hash = run.inputs[str(command.matrix.absolute())]
        summary = ExpressionSummary(
            **count_examples(examples),
            features=features.height,
            features_with_gene=features["gene"].count(),
            missing_values=int(np.isnan(values).sum()),
            scale=scale,
            groups_from=label_options.format_group_namespace(matrix_hash),
        )
        staging.commit(summary)
    details = [format_count(summary.features, "feature")]
    if summary.missing_values:
        details.append(format_count(summary.missing_values, "missing value"))
    log_dataset_summary(command.name, summary, "sample", details, matrix.sample_metadata.columns)
    logger.info(preprocessing.SCALE_DESCRIPTIONS[scale or "log"])
    return examples


def _write_features(
    staging: Staging, matrix: ExpressionMatrix, probes_path: Path | None
) -> pl.DataFrame:
    """Write `features` and `feature_genes`, and return each feature's name and gene label."""
    ids = matrix.features
    names = preprocessing.make_unique_feature_names(ids)
    if probes_path:
        probe_table = read_probe_table(probes_path, gene_ids.has_gene_column)
        genes = gene_ids.map_probes_to_genes(ids, probe_table, probes_path)
    else:
        genes = gene_ids.infer_feature_genes(ids, matrix.feature_metadata, matrix.has_probe_ids)
    gene_labels = gene_ids.format_gene_labels(genes, len(names))
    features = pl.DataFrame({"feature": names, "gene": gene_labels})
    staging.write("features", add_missing_columns("features", features, kind="expression"))
    staging.write("feature_genes", genes.with_columns(feature=names[genes["row"]]).drop("row"))
    if matrix.feature_metadata.width:
        logger.info(
            "interpreted as feature metadata, not as samples: %s",
            format_names(matrix.feature_metadata.columns, 10),
        )
    return features


def _write_values(
    staging: Staging, values: Float64Array, sample_names: pl.Series, feature_names: pl.Series
) -> None:
    """Write every cell in feature-major order, so that reshaping `value` restores the matrix."""
    sample_names = sample_names.cast(pl.Enum(sample_names))
    features_per_part = max(1, _VALUES_PER_PART // len(sample_names))
    for start in range(0, len(feature_names), features_per_part):
        block = values[start : start + features_per_part]
        block_names = feature_names[start : start + features_per_part]
        feature_indices, sample_indices = np.indices(block.shape, np.uint32).reshape(2, -1)
        columns = {
            "example": sample_names.gather(sample_indices),
            "feature": block_names.cast(pl.Enum(block_names)).gather(feature_indices),
            "value": pl.Series(block.ravel(), nan_to_null=True),
        }
        staging.write("expression", pl.DataFrame(columns))


def read_feature_genes(
    snapshot: Snapshot, dataset_name: str, feature_names: pl.Series
) -> pl.DataFrame:
    """Read the genes that the features of a stored dataset measure.

    Args:
        snapshot: The store.
        dataset_name: The name of the dataset.
        feature_names: The features to look up.

    Returns:
        A frame of `GENE_SCHEMA`, in which `row` is an index into `feature_names`.
    """
    indexed_features = feature_names.to_frame("feature").with_columns(row=pl.int_range(pl.len()))
    feature_genes = read_rows(snapshot, "feature_genes", dataset_name)
    genes = indexed_features.join(feature_genes, "feature", maintain_order="left")
    return genes.select("row", "entrez", "symbol")
