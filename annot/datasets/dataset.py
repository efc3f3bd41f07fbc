"""A dataset in memory, the labelled cohort that algorithms train on, and matrix operations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from annot.datasets.bit_matrix import BitMatrix, WindowMatrix, pack_bits
from annot.datasets.value_matrix import StandardizedMatrix, ValueMatrix
from annot.errors import InputError, format_names
from annot.numeric.arrays import Int64Array

MAX_CLASSES = 200

# Features before and after `standardize_matrix`. All have `n_examples`, `n_features` and
# `take_examples`.
RawMatrix = BitMatrix | ValueMatrix
Matrix = BitMatrix | StandardizedMatrix


@dataclass(frozen=True)
class Cohort:
    """Labelled examples, as arrays.

    Attributes:
        matrix: The features.
        classes: Each example's class index, from 0. Of two classes, 1 is the positive one.
        groups: Each example's group index. A group stays on one side of every split.
        class_names: The label of each class index, if known.
    """

    matrix: RawMatrix
    classes: Int64Array
    groups: Int64Array
    class_names: Sequence[str] = ()

    def take_examples(self, example_indices: Int64Array) -> "Cohort":
        """Return the cohort of the examples at `example_indices`, in that order."""
        return Cohort(
            self.matrix.take_examples(example_indices),
            self.classes[example_indices],
            self.groups[example_indices],
            self.class_names,
        )


@dataclass(frozen=True)
class Dataset:
    """A stored dataset, with its feature matrix in memory.

    Attributes:
        name: The name of the stored object.
        examples: Its rows of the table `examples`, in the order of `matrix`.
        features: Its rows of the table `features`, in the order of `matrix`.
        genes: The genes of each feature, as a frame of `gene_ids.GENE_SCHEMA`.
        matrix: Expression values, or the binary features of sequences.
        group_namespace: Equal for two datasets whose group ids refer to the same groups.
    """

    name: str
    examples: pl.DataFrame
    features: pl.DataFrame
    genes: pl.DataFrame
    matrix: RawMatrix
    group_namespace: str | None = None

    @property
    def is_expression(self) -> bool:
        """Whether the features are expression values rather than features of sequences."""
        return isinstance(self.matrix, ValueMatrix)

    @cached_property
    def class_names(self) -> list[str]:
        """The distinct labels in sorted order, except that the positive class is last."""
        labels = self.examples.drop_nulls("label").unique("label").sort("positive", "label")
        return labels["label"].to_list()

    def take_examples(self, example_indices: Int64Array) -> "Dataset":
        """Return the dataset of the examples at `example_indices`, in that order.

        If the indices are all examples in their current order, the result is `self`, not a copy.
        """
        if np.array_equal(example_indices, np.arange(self.examples.height)):
            return self
        examples = self.examples[example_indices]
        matrix = self.matrix.take_examples(example_indices)
        return Dataset(self.name, examples, self.features, self.genes, matrix, self.group_namespace)

    def select_labelled(self) -> "Dataset":
        """Return the examples that have a label, for training.

        Raises:
            InputError: Unless there are 2 to `MAX_CLASSES` classes, each with at least 2 examples.
        """
        labels = self.examples["label"]
        if not labels.count():
            raise InputError(f"{self.name!r} has no labels; load it again with --label")
        if not 2 <= len(self.class_names) <= MAX_CLASSES:
            raise InputError(
                f"the labels of {self.name!r} must be 2 to {MAX_CLASSES} classes, not "
                f"{len(self.class_names):,}: {format_names(self.class_names)}; load it again with "
                "another --label or --where"
            )
        if len(singleton_labels := labels.filter(labels.is_unique()).drop_nulls()):
            raise InputError(
                f"a class needs two examples, and {self.name!r} has only one of "
                f"{format_names(singleton_labels)}; fix the label, or load the other classes with "
                "--where"
            )
        return self.take_examples(np.flatnonzero(labels.is_not_null()))

    def to_cohort(self) -> Cohort:
        """Encode the labels and the groups as integers. Every example must have a label."""
        label_codes = self.examples["label"].cast(pl.Enum(self.class_names)).to_physical()
        classes = label_codes.to_numpy().astype(np.int64)
        return Cohort(self.matrix, classes, self.encode_groups(), self.class_names)

    def encode_groups(self) -> Int64Array:
        """Return the index of each example's `group_id` among the sorted distinct ids."""
        return self.examples["group_id"].rank("dense").to_numpy().astype(np.int64) - 1


def standardize_matrix(matrix: RawMatrix) -> Matrix:
    """Impute and standardize `matrix` with its own statistics. Binary features are unchanged."""
    return matrix if isinstance(matrix, BitMatrix) else matrix.standardize()


def standardize_like(matrix: RawMatrix, training_matrix: Matrix) -> Matrix:
    """Impute and standardize `matrix` with the statistics of `training_matrix`, unless binary."""
    if isinstance(matrix, BitMatrix):
        return matrix
    assert isinstance(training_matrix, StandardizedMatrix)
    return matrix.standardize(training_matrix.scaling)


def find_nonconstant_features(matrix: Matrix) -> Int64Array:
    """Return the indices of the features that differ between the examples of `matrix`."""
    if isinstance(matrix, StandardizedMatrix):
        return np.flatnonzero(matrix.scaling.standard_deviations)
    counts = matrix.count_present(np.ones(matrix.n_examples, np.bool_))
    # A k-mer that occurs in every window can still vary in its position.
    if isinstance(matrix, WindowMatrix):
        return np.flatnonzero(counts)
    return np.flatnonzero(counts % matrix.n_examples)


def concatenate_examples(first: Matrix, second: Matrix, feature_indices: Int64Array) -> Matrix:
    """Join the examples of two matrices of the same type.

    Args:
        first: The leading examples. A standardized result has this matrix's scaling.
        second: The trailing examples, with the same features.
        feature_indices: The features to keep.

    Returns:
        The joined matrix. That of two `WindowMatrix` objects is a plain `BitMatrix`.
    """
    if isinstance(first, StandardizedMatrix):
        assert isinstance(second, StandardizedMatrix)
        values = np.hstack([first.values[feature_indices], second.values[feature_indices]])
        return StandardizedMatrix(values, first.scaling.take_features(feature_indices))
    assert isinstance(second, BitMatrix)
    flags = np.hstack([matrix.to_dense(feature_indices).T for matrix in (first, second)])
    return BitMatrix(pack_bits(flags), flags.shape[1])
