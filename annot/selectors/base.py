"""The base class of the selection methods, with their input and result types."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from annot.commands import Summary, declare_option
from annot.commands.options import get_options
from annot.datasets.dataset import Matrix, find_nonconstant_features
from annot.datasets.value_matrix import StandardizedMatrix
from annot.errors import InputError
from annot.numeric.arrays import Float64Array, Int64Array
from annot.parallel import Executor, ProgressCallback

if TYPE_CHECKING:
    from annot.pathways.distances import FeatureDistances

DEFAULT_SIZE = 100
MAX_SIZE = 100_000_000


@dataclass(frozen=True)
class TrainingExamples:
    """The labelled examples on which a method ranks features.

    Attributes:
        matrix: Binary features, or standardized real values.
        classes: The class index of each example. Indices start at 0 and all occur; of two classes,
            1 is the positive one.
        groups: The group of each example. Cross-validation keeps a group in one fold.
        distances: The pathway distances between features, for a method that names a graph.
        feature_names: Breaks ties between features with identical values.
    """

    matrix: Matrix
    classes: Int64Array
    groups: NDArray | None = None
    distances: "FeatureDistances | None" = None
    feature_names: ArrayLike | None = None

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return int(self.classes.max()) + 1

    def require_standardized_values(self, method: str, max_examples: int) -> Float64Array:
        """Return the z-scores, for a method that accepts only real values.

        Args:
            method: The method's name, for error messages.
            max_examples: The method's limit on the number of examples.

        Returns:
            An array of shape (n_features, n_examples).

        Raises:
            InputError: The features are binary, or there are too many examples.
        """
        if not isinstance(self.matrix, StandardizedMatrix):
            raise InputError(
                f"{method} ranks expression features; for sequences, use eda, sbe, boruta or ttest"
            )
        if self.matrix.n_examples > max_examples:
            raise InputError(
                f"{self.matrix.n_examples:,} samples are over the limit of {max_examples:,} for "
                f"{method}; use ttest, or load fewer with --where"
            )
        return self.matrix.values

    def check_class_count(self, method: str, max_classes: int) -> None:
        """Raise an `InputError` that names `method` if there are over `max_classes` classes."""
        if self.n_classes > max_classes:
            raise InputError(
                f"{method} takes at most {max_classes} classes, not {self.n_classes}; load fewer "
                "with --where, or use ttest or irelief"
            )


@dataclass(frozen=True)
class FeatureIndices:
    """A column of a detail table that refers to features, and is stored as their names."""

    indices: Int64Array


# The columns of a table in `schemas/`, by name.
DetailTable = dict[str, NDArray | FeatureIndices]


@dataclass(frozen=True)
class Ranking:
    """The result of a selection method.

    Attributes:
        order: The feature indices, best first.
        n_selected: The number of leading features in `order` that form the selected subset.
        scores: The score of each feature, by feature index.
        tables: The method's detail tables, by name.
        summary: The method's additions to the signature's summary.
        notes: Messages to log as warnings.
    """

    order: Int64Array
    n_selected: int
    scores: Float64Array
    tables: dict[str, DetailTable] = field(default_factory=dict)
    summary: Summary = field(default_factory=Summary)
    notes: list[str] = field(default_factory=list)


def declare_size(help: str, max_size: int = MAX_SIZE) -> Any:
    """Declare `--size` with a method's `help` text and its limit, `max_size`."""
    return declare_option(None, help, bounds=(1, max_size))


@dataclass(frozen=True)
class SelectionAlgorithm(ABC):
    """A selection method with its options.

    A subclass declares each option as a field, with `declare_option`. Its docstring is the
    help of `annot select METHOD`.

    Attributes:
        example: The arguments of the example in the help.
    """

    example: ClassVar[str]

    size: int | None = declare_size("Number of features to select.")

    def __post_init__(self) -> None:
        for name, declared in get_options(type(self)).items():
            declared.validate_value(getattr(self, name))

    @property
    def feature_set(self) -> str | None:
        """The feature set that the method's options fix, or None if the user chooses it."""
        return None

    @property
    def classifier(self) -> str | None:
        """The classifier for `evaluate` and `predict`, or None for the data's default."""
        return None

    @property
    def graph_name(self) -> str | None:
        """The stored pathway graph from which `TrainingExamples.distances` is computed, if any."""
        return None

    @property
    def uses_pathway_cliques(self) -> bool:
        """Whether all genes of a pathway count as adjacent in that graph."""
        return False

    @abstractmethod
    def rank(
        self, examples: TrainingExamples, seed: int, executor: Executor, progress: ProgressCallback
    ) -> Ranking:
        """Rank the features, and choose how many to select.

        Args:
            examples: The labelled examples.
            seed: Determines every random number.
            executor: Runs the partitions. The result must not depend on its number of workers.
            progress: Called with the completed and the total number of steps.

        Returns:
            The ranking.

        Raises:
            InputError: The method does not support these data.
        """

    def resolve_feature_count(self, default: int, matrix: Matrix) -> int:
        """Return the number of features to select.

        Args:
            default: The number if `size` is None. It is capped at the number of non-constant
                features.
            matrix: The features.

        Raises:
            InputError: All features are constant, or `size` exceeds their number.
        """
        if not (nonconstant_count := len(find_nonconstant_features(matrix))):
            raise InputError("no feature varies between the labelled examples")
        if self.size is not None and self.size > matrix.n_features:
            raise InputError(f"size is {self.size:,}, but there are {matrix.n_features:,} features")
        return int(self.size or min(default, nonconstant_count))


def sort_features(matrix: Matrix, *scores: NDArray) -> Int64Array:
    """Return the feature indices in descending order of score.

    Args:
        matrix: The features. Constant ones come last, whatever their scores.
        *scores: The sort keys by feature index, most significant first. Remaining ties keep the
            order of `matrix`.
    """
    is_constant = np.ones(matrix.n_features, np.bool_)
    is_constant[find_nonconstant_features(matrix)] = False
    return np.lexsort((*(-score for score in reversed(scores)), is_constant))


def compute_rank_percentiles(order: Int64Array) -> Float64Array:
    """Return, by feature index, the fraction of the other features that follow it in `order`."""
    return 1 - np.argsort(order) / max(len(order) - 1, 1)
