"""The fitness of a feature subset, and the base classes of the methods that use it.

Fitness is the F-measure of a classifier on a held-out fold, averaged over the folds.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from annot.classifiers.metrics import compute_f_measure, select_by_one_standard_error
from annot.classifiers.naive_bayes.bernoulli import MAX_FEATURES, train_bernoulli_folds
from annot.classifiers.naive_bayes.gaussian import GaussianFolds
from annot.classifiers.svm.coordinate_descent import SvmFolds, get_default_cost
from annot.commands import Summary, declare_option
from annot.datasets.bit_matrix import BitMatrix
from annot.datasets.folds import assign_stratified_group_folds, count_groups_per_class
from annot.errors import InputError, UsageError
from annot.numeric.arrays import Float64Array, Int64Array
from annot.parallel.seeds import create_rng
from annot.selectors.base import SelectionAlgorithm, TrainingExamples, declare_size

LEARNERS = ("naive-bayes", "svm")
DEFAULT_FOLDS = 5
# The independent random streams that are derived from the seed.
FOLD_STREAM, SUBSET_STREAM, TIE_STREAM, MARGINAL_STREAM = range(4)


class CrossValidator(Protocol):
    """A two-class classifier that can be cross-validated on many feature subsets."""

    @property
    def positive_counts(self) -> Int64Array:
        """The number of positive examples in each fold."""

    def count_predicted_positives(self, subsets: NDArray[np.bool_]) -> Int64Array:
        """Count the held-out examples that are predicted positive with each subset.

        Args:
            subsets: Feature masks of shape (n_subsets, n_features).

        Returns:
            The counts, indexed [subset, fold, true class].
        """

    def count_predicted_positives_by_prefix(
        self, ranking: Int64Array
    ) -> tuple[Int64Array, Int64Array]:
        """Return increasing lengths of prefixes of `ranking`, and the counts for each prefix."""


@dataclass(frozen=True, kw_only=True)
class FitnessSummary(Summary):
    """The summary of a `FitnessSizedAlgorithm`.

    The fitness values are optimistically biased, because the ranking used the same examples.

    Attributes:
        subsets_evaluated: The number of subsets that a wrapper method scored.
        search_fitness_selected: The fitness of the selected features.
        search_fitness_all_features: The fitness of all features.
        cost: The SVM's C, if an SVM scored the subsets.
    """

    subsets_evaluated: int | None = None
    search_fitness_selected: float
    search_fitness_all_features: float
    cost: float | None = None


def compute_subset_fitness(validator: CrossValidator, subsets: NDArray[np.bool_]) -> Float64Array:
    """Return the fitness under `validator` of each feature mask in the rows of `subsets`."""
    counts = validator.count_predicted_positives(subsets)
    return _compute_fold_f_measures(validator, counts).mean(axis=1)


def _compute_fold_f_measures(validator: CrossValidator, counts: Int64Array) -> Float64Array:
    """Return F-measures by subset and fold, from the `counts` of predicted positives."""
    return compute_f_measure(counts[:, :, 1], counts[:, :, 0], validator.positive_counts)


@dataclass(frozen=True)
class FitnessSizedAlgorithm(SelectionAlgorithm):
    """A two-class method that ranks all features, and chooses how many to select by fitness."""

    size: int | None = declare_size(
        "Number of features to select. Default: the smallest number whose fitness is within one "
        "standard error of the best."
    )
    folds: int | None = declare_option(
        None,
        "Number of cross-validation folds for a subset's fitness. Default: "
        f"{DEFAULT_FOLDS}, or as many as the rarer class allows.",
        bounds=(2, 100),
    )

    def _prepare_cross_validation(
        self, method: str, examples: TrainingExamples, seed: int
    ) -> CrossValidator:
        """Check that `method` supports the examples, and assign them to folds."""
        examples.check_class_count(method, 2)
        # Called only for its checks, so that a bad size fails before the search.
        self.resolve_feature_count(1, examples.matrix)
        if examples.matrix.n_features > MAX_FEATURES:
            raise InputError(
                f"{examples.matrix.n_features:,} features are over the limit of "
                f"{MAX_FEATURES:,} for {method}"
            )
        classes, groups = examples.classes, examples.groups
        group_ids = np.arange(len(classes)) if groups is None else groups
        min_group_count = min(count_groups_per_class(classes, group_ids))
        fold_count = self.folds or min(DEFAULT_FOLDS, max(min_group_count, 2))
        rng = create_rng(seed, FOLD_STREAM)
        fold_indices = assign_stratified_group_folds(classes, groups, fold_count, rng)
        return self._create_validator(examples, fold_indices)

    def _create_validator(
        self, examples: TrainingExamples, fold_indices: Int64Array
    ) -> CrossValidator:
        """Train Bernoulli naive Bayes on binary features, or Gaussian on real ones."""
        if isinstance(examples.matrix, BitMatrix):
            return train_bernoulli_folds(examples.matrix, examples.classes == 1, fold_indices)
        return GaussianFolds.from_matrix(examples.matrix, examples.classes == 1, fold_indices)

    def _choose_size(
        self, validator: CrossValidator, order: Int64Array, subsets_evaluated: int | None = None
    ) -> tuple[int, FitnessSummary]:
        """Return how many leading features of `order` to select, and the method's summary."""
        prefix_sizes, counts = validator.count_predicted_positives_by_prefix(order)
        f_measures = _compute_fold_f_measures(validator, counts)
        size = self.size or int(prefix_sizes[select_by_one_standard_error(f_measures)])
        (fitness,) = (
            f_measures[prefix_sizes == size].mean(axis=1)
            if size in prefix_sizes
            else compute_subset_fitness(validator, np.argsort(order)[None] < size)
        )
        return size, FitnessSummary(
            subsets_evaluated=subsets_evaluated,
            search_fitness_selected=round(float(fitness), 4),
            search_fitness_all_features=round(float(f_measures[-1].mean()), 4),
            cost=validator.problems[0].cost if isinstance(validator, SvmFolds) else None,
        )


@dataclass(frozen=True)
class WrapperAlgorithm(FitnessSizedAlgorithm):
    """A method whose search is also guided by fitness, with naive Bayes or a linear SVM."""

    learner: str = declare_option(
        LEARNERS[0], "The classifier that scores subsets.", choices=LEARNERS
    )
    cost: float | None = declare_option(
        None,
        "The SVM's C. Default: 1 for expression; for sequences 0.05, or 0.005 above 1,000 "
        "features, and higher with few examples.",
        "X",
        bounds=(1e-6, 1000),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cost is not None and self.learner != "svm":
            raise UsageError("cost has no effect unless the learner is svm")

    @property
    def classifier(self) -> str:
        """The classifier that scored the subsets."""
        return self.learner

    def _create_validator(
        self, examples: TrainingExamples, fold_indices: Int64Array
    ) -> CrossValidator:
        if self.learner != "svm":
            return super()._create_validator(examples, fold_indices)
        cost = self.cost or get_default_cost(examples.matrix, examples.classes)
        return SvmFolds.from_matrix(examples.matrix, examples.classes == 1, fold_indices, cost)
