"""Aligning a test dataset to the training dataset: the same features, scale and class indices."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from annot.datasets.bit_matrix import BitMatrix, WindowMatrix
from annot.datasets.dataset import Dataset, Matrix, find_nonconstant_features
from annot.datasets.labels import normalize_labels
from annot.datasets.value_matrix import StandardizedMatrix, ValueMatrix
from annot.errors import InputError, format_names
from annot.evaluation.scaling import standardize_test_values
from annot.evaluation.setup import FeatureSelection
from annot.expression.gene_ids import pair_features_by_gene
from annot.numeric.arrays import Int64Array

logger = logging.getLogger(__name__)

# Features are matched by gene if that matches over this many times as many as matching by name.
_MIN_GENE_MATCH_RATIO = 2
# The labels that `annot load sequences` gives to the negative class.
_NEGATIVE_CLASS_LABELS = ("negative", "shuffled", "other")


@dataclass(frozen=True)
class Alignment:
    """A training matrix and a test matrix whose rows are the training dataset's features.

    Attributes:
        training: Standardised, if it holds expression values.
        test: On the scale of `training`. Features that the test dataset lacks are 0.
        is_measured: For each feature, whether the test dataset has it.
        matched_by: `name` or `gene`.
        scaled_by: As returned by `standardize_test_values`; None for sequences.
    """

    training: Matrix
    test: Matrix
    is_measured: NDArray[np.bool_]
    matched_by: str
    scaled_by: str | None = None

    @property
    def measured_count(self) -> int:
        """The number of training features that the test dataset has."""
        return int(self.is_measured.sum())

    def select_examples(self, test_indices: Int64Array) -> "Alignment":
        """Return the alignment with only the test examples at `test_indices`."""
        return replace(self, test=self.test.take_examples(test_indices))

    def describe_missing_features(self, selection: FeatureSelection) -> str | None:
        """Return a note on the features of `selection` that the test dataset lacks, if any.

        The note becomes part of the stored verdict, so rewording it changes a result.
        """
        measured_count = int(self.is_measured[selection.selected].sum())
        if measured_count == selection.size:
            return None
        note = (
            f"only {measured_count:,} of the {selection.size:,} selected features are measured "
            "there"
        )
        if substitute_count := selection.restrict_to(self.is_measured).size - measured_count:
            note += f", so the next {substitute_count:,} in the ranking stood in"
        return note


def align_datasets(training: Dataset, test: Dataset) -> Alignment:
    """Match the features of `test` to those of `training`, and put them on the same scale.

    Raises:
        InputError: The datasets share no feature that varies in `training`, the test windows are
            too short, or the test samples are too few to be standardised on their own.
    """
    # The same column names as in the result of `pair_features_by_gene`.
    training_names, test_names = (
        dataset.features.select("feature", pl.int_range(pl.len()).alias(column))
        for dataset, column in ((training, "row"), (test, "other"))
    )
    name_pairs = training_names.join(test_names, on="feature", maintain_order="left")
    if isinstance(training.matrix, ValueMatrix) and isinstance(test.matrix, ValueMatrix):
        alignment = _align_expression(training, training.matrix, test, test.matrix, name_pairs)
    elif isinstance(training.matrix, WindowMatrix) and isinstance(test.matrix, WindowMatrix):
        is_measured = np.ones(training.matrix.n_features, np.bool_)
        test_windows = _trim_test_windows(training.matrix, test.matrix)
        alignment = Alignment(training.matrix, test_windows, is_measured, "name")
    else:
        assert isinstance(training.matrix, BitMatrix) and isinstance(test.matrix, BitMatrix)
        alignment = _align_bit_matrices(training.matrix, test.matrix, name_pairs)
    if not alignment.is_measured[find_nonconstant_features(alignment.training)].any():
        training_features, test_features = (
            format_names(dataset.features["feature"], 3) for dataset in (training, test)
        )
        remedy = "--probes" if training.is_expression else "--site"
        raise InputError(
            f"{training.name!r} and {test.name!r} have no feature or gene in common: one has "
            f"{training_features}, the other {test_features}; load both with {remedy}"
        )
    return alignment


def _align_bit_matrices(
    training: BitMatrix, test: BitMatrix, name_pairs: pl.DataFrame
) -> Alignment:
    training_rows, test_rows = name_pairs["row"].to_numpy(), name_pairs["other"].to_numpy()
    columns = np.zeros((training.n_features, test.columns.shape[1]), np.uint64)
    columns[training_rows] = test.columns[test_rows]
    is_measured = np.isin(np.arange(len(columns)), training_rows)
    return Alignment(training, BitMatrix(columns, test.n_examples), is_measured, "name")


def _trim_test_windows(training: WindowMatrix, test: WindowMatrix) -> WindowMatrix:
    """Return the `test` windows cut to the positions that the `training` windows cover."""
    offset = training.shifts[0] - test.shifts[0]
    if offset < 0 or test.shifts[-1] < training.shifts[-1]:
        training_span, test_span = (
            f"from {windows.shifts[0]:+} to {windows.shifts[-1]:+}" for windows in (training, test)
        )
        raise InputError(f"the signature's windows run {training_span}, and these only {test_span}")
    base_codes = test.base_codes[offset : offset + len(training.base_codes)]
    return replace(test, base_codes=base_codes, shifts=training.shifts)


def _align_expression(
    training: Dataset,
    training_matrix: ValueMatrix,
    test: Dataset,
    test_matrix: ValueMatrix,
    name_pairs: pl.DataFrame,
) -> Alignment:
    """Match by name or by gene. Test features that match one training feature are averaged."""
    has_values = pl.Series(np.isnan(test_matrix.values).sum(axis=1) < test_matrix.n_examples)
    name_pairs = name_pairs.filter(has_values[name_pairs["other"]])
    gene_pairs = pair_features_by_gene(
        training.genes, test.genes.filter(has_values[test.genes["row"]])
    )
    if _has_conflicting_names(training, test, name_pairs, gene_pairs):
        name_pairs = name_pairs.clear()
    is_matched_by_gene = gene_pairs["row"].n_unique() > _MIN_GENE_MATCH_RATIO * name_pairs.height
    pairs = gene_pairs if is_matched_by_gene else name_pairs
    training_rows, test_rows = pairs["row"].to_numpy(), pairs["other"].to_numpy()

    standardized = training_matrix.standardize()
    z_scores, scaled_by = standardize_test_values(
        training_matrix.take_features(training_rows),
        test_matrix.take_features(test_rows),
        training.name,
        test,
        # Two probes for one gene have different baselines, even on the same scale.
        has_same_probes=not is_matched_by_gene,
    )
    match_counts = np.bincount(training_rows, minlength=training_matrix.n_features)
    test_values = np.zeros((training_matrix.n_features, test_matrix.n_examples))
    # The pairs are sorted by training row, so each row's matches form one run.
    run_starts = np.flatnonzero(np.diff(training_rows, prepend=-1))
    matched_rows = training_rows[run_starts]
    z_score_sums = np.add.reduceat(z_scores, run_starts)
    test_values[matched_rows] = z_score_sums / match_counts[matched_rows, None]
    return Alignment(
        standardized,
        StandardizedMatrix(test_values, standardized.scaling),
        match_counts > 0,
        "gene" if is_matched_by_gene else "name",
        scaled_by,
    )


def _has_conflicting_names(
    training: Dataset, test: Dataset, name_pairs: pl.DataFrame, gene_pairs: pl.DataFrame
) -> bool:
    """Return whether most equal names refer to different genes, as numbered probes can."""
    annotated_pairs = name_pairs.filter(
        pl.col("row").is_in(training.genes["row"].implode()),
        pl.col("other").is_in(test.genes["row"].implode()),
    )
    consistent_pairs = annotated_pairs.join(gene_pairs, on=["row", "other"])
    return gene_pairs.height > 0 and 2 * consistent_pairs.height < annotated_pairs.height


def align_classes(training: Dataset, test: Dataset, has_explicit_positive: bool) -> pl.Series:
    """Map the labels of a test dataset to the training dataset's class indices.

    Labels are matched by name. Two datasets of two classes are also matched as positive and
    negative, if it is known which class is which and no matching name contradicts it.

    Args:
        training: The dataset that defines the classes.
        test: The dataset whose labels are mapped.
        has_explicit_positive: Whether `test` was loaded with `--positive-label`.

    Returns:
        The class index of each test example; null if it has no label or an unknown one.

    Raises:
        InputError: `test` has no labels, or unknown ones and fewer than two known classes.
    """
    test_labels = test.examples["label"]
    training_keys = normalize_labels(pl.Series(training.class_names))
    if not test_labels.count():
        raise InputError(f"{test.name!r} has no labels; use `annot predict`, or load with --label")
    classes = (
        normalize_labels(test_labels)
        .replace_strict(training_keys, range(len(training_keys)), default=None)
        .cast(pl.Int64)
    )
    unknown_labels = test_labels.filter(classes.is_null()).drop_nulls().unique(maintain_order=True)
    if unknown_labels.is_empty():
        return classes
    is_positive_class_known = has_explicit_positive or any(
        label in _NEGATIVE_CLASS_LABELS
        for dataset in (training, test)
        for label in dataset.class_names[:1]
    )
    if len(training_keys) == len(test.class_names) == 2 and is_positive_class_known:
        binary_classes = test.examples["positive"].cast(pl.Int64)
        # `all` ignores nulls, so only a label that matched by name can contradict.
        if (classes == binary_classes).all():
            logger.info("interpreted %r as %r", test.class_names[1], training.class_names[1])
            return binary_classes
    if classes.drop_nulls().n_unique() < 2:
        raise InputError(
            f"{test.name!r} has the labels {format_names(test.class_names)}, and "
            f"{training.name!r} has {format_names(training.class_names)}. Use the same labels; "
            f"or, with two classes, load {test.name!r} with --positive-label and its label for "
            f"{training.class_names[-1]!r}"
        )
    logger.warning(
        "excluded the classes that the training dataset lacks: %s", format_names(unknown_labels)
    )
    return classes
