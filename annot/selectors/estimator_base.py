"""The base classes of the scikit-learn estimators: input validation, and running a method."""

from dataclasses import fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import ClassifierTags, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from annot.datasets.bit_matrix import BitMatrix, pack_bits
from annot.datasets.dataset import Matrix
from annot.datasets.value_matrix import ValueMatrix
from annot.errors import InputError, UsageError
from annot.numeric.arrays import Int64Array
from annot.parallel import Executor, ThreadExecutor, ignore_progress, limit_blas_threads
from annot.parallel.seeds import validate_seed
from annot.pathways.distances import FeatureDistances
from annot.selectors.base import FeatureIndices, SelectionAlgorithm, TrainingExamples

_CELLS_PER_BLOCK = 4 << 20


class BaseSelector(SelectorMixin, BaseEstimator):
    """A scikit-learn feature selector for real values, which may be NaN.

    A subclass sets `_algorithm_class`, and has a constructor parameter for each of its options.
    """

    _algorithm_class: ClassVar[type[SelectionAlgorithm]]
    _requires_two_classes: ClassVar[bool] = False
    n_jobs: int | None = None
    random_state: Any = 0

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Rank the features.

        Args:
            X: A dense or sparse matrix of shape (n_samples, n_features).
            y: The class label of each sample.
            groups: The group of each sample. A method that cross-validates keeps each group in
                one fold.

        Returns:
            This estimator.

        Raises:
            ValueError: A parameter is invalid, or the method does not support the data.
        """
        values, labels = validate_data(
            self, X, y, accept_sparse=("csr", "csc"), ensure_all_finite="allow-nan"
        )
        return self._fit_validated(values, labels, groups)

    def _fit_validated(self, values: Any, labels: NDArray, groups: ArrayLike | None) -> Self:
        """Run the algorithm, and set the fitted attributes."""
        algorithm = self._algorithm_class(**self._get_algorithm_options())
        check_classification_targets(labels)
        check_consistent_length(labels, groups)
        executor = ThreadExecutor(None if self.n_jobs == -1 else self.n_jobs)
        examples = TrainingExamples(
            self._build_matrix(values),
            self._encode_labels(labels),
            None if groups is None else np.asarray(groups),
            self._compute_distances(executor),
            getattr(self, "feature_names_in_", None),
        )
        with limit_blas_threads():
            ranking = algorithm.rank(examples, self._resolve_seed(), executor, ignore_progress)
        self.scores_ = ranking.scores
        self.ranking_ = np.argsort(ranking.order) + 1
        self.n_selected_ = ranking.n_selected
        self.tables_: dict[str, dict[str, NDArray]] = {
            table_name: {
                name: column.indices if isinstance(column, FeatureIndices) else column
                for name, column in table.items()
            }
            for table_name, table in ranking.tables.items()
        }
        self.summary_ = ranking.summary.to_json_object()
        return self

    def _get_algorithm_options(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self._algorithm_class)}

    def _build_matrix(self, values: Any) -> Matrix:
        """Convert the validated `X` to the matrix that the algorithm takes."""
        dense = values.toarray() if sparse.issparse(values) else values
        return ValueMatrix(np.ascontiguousarray(dense.T, np.float64)).standardize()

    def _compute_distances(self, executor: Executor) -> FeatureDistances | None:
        """Return the pathway distances between features, for a method that uses a graph."""
        return None

    def _encode_labels(self, labels: NDArray) -> Int64Array:
        """Set `classes_`, and return the class index of each label."""
        self.classes_, classes = np.unique(labels, return_inverse=True)
        if len(self.classes_) == 1:
            raise InputError("y holds only one class; two are needed")
        if len(self.classes_) > 2 and self._requires_two_classes:
            raise InputError(
                f"Only binary classification is supported; y has {len(self.classes_)} classes"
            )
        return classes

    def _resolve_seed(self) -> int:
        """Return an integer `random_state` unchanged, or else draw a seed from it."""
        if self.random_state is None or isinstance(self.random_state, np.random.RandomState):
            return int(check_random_state(self.random_state).randint(2**31))
        validate_seed(self.random_state)
        return self.random_state

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.ranking_ <= self.n_selected_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=not self._requires_two_classes)
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class FitnessSelector(BaseSelector):
    """A two-class selector that uses the F-measure of a positive class, on binary or real data."""

    _requires_two_classes = True
    binarize: float | None
    pos_label: Any

    def _build_matrix(self, values: Any) -> Matrix:
        return to_bit_matrix(values, self.binarize) or super()._build_matrix(values)

    def _encode_labels(self, labels: NDArray) -> Int64Array:
        classes = super()._encode_labels(labels)
        if self.pos_label is None:
            return classes
        if self.pos_label not in self.classes_:
            raise UsageError(f"pos_label {self.pos_label!r} is not one of {self.classes_.tolist()}")
        return (labels == self.pos_label).astype(np.int64)


def to_bit_matrix(values: Any, threshold: float | None = None) -> BitMatrix | None:
    """Pack a matrix into bits, a block of columns at a time to save memory.

    Args:
        values: A dense or sparse matrix of shape (n_examples, n_features).
        threshold: Values above it become 1, and the others 0.

    Returns:
        The bits, or None if `threshold` is None and a value is neither 0 nor 1.
    """
    n_examples, n_features = values.shape
    is_sparse = sparse.issparse(values)
    values = values.tocsc() if is_sparse else values
    block_width = max(1, _CELLS_PER_BLOCK // n_examples)
    packed_blocks = []
    for start in range(0, n_features, block_width):
        block = values[:, start : start + block_width]
        block = block.toarray() if is_sparse else block
        bits = block > (0 if threshold is None else threshold)
        if threshold is None and (block != bits).any():
            return None
        packed_blocks.append(pack_bits(np.ascontiguousarray(bits.T)))
    return BitMatrix(np.concatenate(packed_blocks), n_examples)
