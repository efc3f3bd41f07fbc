"""The implementation of `annot load sequences`, and the storage of sequence features."""

import logging

import numpy as np
import polars as pl

from annot.commands import CommandContext
from annot.commands.sources import create_run
from annot.datasets.bit_matrix import BitMatrix
from annot.datasets.commands import count_examples, log_dataset_summary, write_examples
from annot.datasets.dataset import Dataset
from annot.datasets.declarations import DATASET, SequenceSummary
from annot.datasets.labels import LabelOptions
from annot.errors import format_count, format_names
from annot.sequences.declarations import LoadSequences
from annot.sequences.examples import append_shuffles, find_splice_site, read_examples
from annot.sequences.feature_sets import (
    DEFAULT_SEQUENCE_FEATURE_SET,
    DEFAULT_WINDOW_FEATURE_SET,
    FeatureMatrix,
    compute_features,
    iter_presence_batches,
)
from annot.sequences.positional import Anchor
from annot.store.layout import StoreLayout
from annot.store.parts import read_parts
from annot.store.runs import Run
from annot.store.snapshot import StoredObject
from annot.store.staging import Staging, open_staging
from annot.store.transactions import read_store

logger = logging.getLogger(__name__)


def load_sequences(command: LoadSequences, context: CommandContext) -> pl.DataFrame:
    """Store the sequences of `command` in the store of `context`, and return their `examples`."""
    run = create_run(command)
    # The fingerprint must ignore paths, but change when a file moves to the other class.
    for class_option in ("positive", "negative"):
        run.parameters[class_option] = [run.inputs[path] for path in run.parameters[class_option]]
    label_options = LabelOptions(
        command.label, command.group, command.positive_label, tuple(command.where)
    )
    with open_staging(context.layout, run, DATASET) as staging:
        examples, metadata = read_examples(command, label_options)
        site = find_splice_site(examples["sequence"], command)
        if command.shuffles:
            examples = append_shuffles(examples, command.shuffles, command.seed or 0)
        feature_set = DEFAULT_WINDOW_FEATURE_SET if site else DEFAULT_SEQUENCE_FEATURE_SET
        anchor = Anchor.from_site(site.position, site.kind) if site else None
        matrix = compute_features(examples["sequence"], feature_set, anchor)
        _warn_of_featureless_examples(matrix, examples["example"])
        write_features(staging, matrix, examples["example"])
        examples = write_examples(staging, command.name, examples, metadata)
        lengths = examples["sequence"].str.len_bytes().to_numpy()
        summary = SequenceSummary(
            **count_examples(examples),
            shortest=int(lengths.min()),
            longest=int(lengths.max()),
            features=matrix.features.height,
            site=site.position if site else None,
            site_kind=site.kind if site else None,
            groups_from=label_options.format_group_namespace(next(iter(run.inputs.values()))),
            feature_set=feature_set,
        )
        staging.commit(summary)
    details = [f"{format_count(summary.features, 'feature')} ({feature_set})"]
    log_dataset_summary(command.name, summary, "sequence", details, metadata.columns)
    if site:
        logger.info("shifts are relative to the %s at position %d", site.kind, site.position)
    return examples


def _warn_of_featureless_examples(matrix: FeatureMatrix, example_names: pl.Series) -> None:
    any_feature = BitMatrix(np.bitwise_or.reduce(matrix.bits.columns)[None], len(example_names))
    if len(featureless_names := example_names.filter(~any_feature.to_dense()[:, 0])):
        logger.warning(
            "%s too short or too ambiguous to have any feature, so their results are "
            "meaningless: %s",
            format_count(len(featureless_names), "sequence"),
            format_names(featureless_names),
        )


def write_features(staging: Staging, matrix: FeatureMatrix, example_names: pl.Series) -> None:
    """Write the tables `features` and `kmer_features`.

    Args:
        staging: Receives the parts.
        matrix: The features, and which examples have each.
        example_names: The name of each example of `matrix`.
    """
    staging.write("features", matrix.features)
    for batch in iter_presence_batches(matrix, example_names):
        staging.write("kmer_features", batch)


def store_new_features(layout: StoreLayout, stored: StoredObject, dataset: Dataset) -> None:
    """Append the sequence features that a stored dataset does not have yet.

    This changes no result, so nothing becomes stale. It does nothing for expression data, or if the
    dataset has been replaced or dropped since it was read.

    Args:
        layout: The paths of the store.
        stored: The dataset's catalog entry at the time it was read.
        dataset: All its examples, with the features to store.
    """
    bits = dataset.matrix
    if not isinstance(bits, BitMatrix):
        return
    # Retry if another process appends features between the read and the commit.
    while True:
        with read_store(layout) as snapshot:
            current = snapshot.find_object(stored.name)
            if current is None or current.run != stored.run:
                return
            part_files = snapshot.list_parts("features", stored.name)
        stored_features = read_parts("features", part_files, ["feature"]).to_series()
        if not (is_new := ~dataset.features["feature"].is_in(stored_features.implode())).any():
            return
        new_bits = BitMatrix(bits.columns[is_new.to_numpy()], bits.n_examples)
        with open_staging(layout, Run(stored.name, "add features"), DATASET) as staging:
            matrix = FeatureMatrix(dataset.features.filter(is_new), new_bits)
            write_features(staging, matrix, dataset.examples["example"])
            if staging.append("features", part_files):
                return
