"""Training a named classifier on many feature subsets, and scoring test examples with each.

Decision scores are indexed [subset, class, test example]. With two classes only the second has a
row, which is positive where that class is predicted. With more classes, each row is the class's
score minus the highest score of the other classes.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annot.classifiers.naive_bayes import bernoulli
from annot.classifiers.naive_bayes.gaussian import compute_log_density
from annot.classifiers.svm.coordinate_descent import SvmProblem, get_default_cost, train_svm_batches
from annot.classifiers.svm.one_vs_one import MAX_EXAMPLES, OneVsOneSvm, reduce_dimension
from annot.datasets.bit_matrix import BitMatrix, WindowMatrix
from annot.datasets.dataset import Matrix, RawMatrix, concatenate_examples
from annot.errors import InputError, UsageError, require_one_of
from annot.numeric.arrays import Float64Array, Int64Array

# The first of each is the default.
EXPRESSION_CLASSIFIERS = ("lda", "centroid", "svm", "naive-bayes", "forest")
SEQUENCE_CLASSIFIERS = ("naive-bayes", "svm", "forest")

# The weight of the identity matrix in the covariance estimate of `lda`.
LDA_SHRINKAGE = 0.5
FOREST_TREE_COUNT = 500
_VALUES_PER_BATCH = 1 << 18

# Maps training values, their classes and test values to scores indexed [subset, class, example].
# Both arrays of values are indexed [subset, feature, example].
_RealValuedScorer = Callable[[Float64Array, Int64Array, Float64Array], Float64Array]


class TrainTestData(NamedTuple):
    """Training and test examples with the same features.

    Attributes:
        training: The training examples.
        classes: The class index of each training example.
        test: The examples to score.
    """

    training: Matrix
    classes: Int64Array
    test: Matrix


def resolve_classifier_name(name: str | None, matrix: RawMatrix) -> str:
    """Return `name`, or if it is None, the default classifier for the type of `matrix`.

    Raises:
        UsageError: `name` is unknown, or does not support this type of matrix.
    """
    supported: tuple[str, ...]
    supported = SEQUENCE_CLASSIFIERS if isinstance(matrix, BitMatrix) else EXPRESSION_CLASSIFIERS
    supported = ("oligo",) if isinstance(matrix, WindowMatrix) else supported
    if name is None:
        return supported[0]
    require_one_of(
        "classifier", name, dict.fromkeys(("oligo", *EXPRESSION_CLASSIFIERS, *SEQUENCE_CLASSIFIERS))
    )
    if name not in supported:
        raise UsageError(
            f"classifier {name} is not for this kind of signature; use {' or '.join(supported)}"
        )
    return name


def compute_decision_scores(
    classifier: str, data: TrainTestData, subsets: Int64Array, cost: float | None = None
) -> Float64Array:
    """Train a classifier on each feature subset, and score the test examples.

    Args:
        classifier: One of SEQUENCE_CLASSIFIERS for bit matrices, or else EXPRESSION_CLASSIFIERS.
        data: The training and test examples.
        subsets: Feature indices, of shape (subset_count, subset_size).
        cost: The SVM's C, or None for the default. Other classifiers ignore it.

    Returns:
        Decision scores indexed [subset, class, test example], with one class row if there are two
        classes. They are all 0 if the subsets are empty.

    Raises:
        InputError: There are more examples than the classifier supports.
    """
    training, classes, test = data
    if not subsets.shape[1]:
        return _compute_margins(np.zeros((len(subsets), classes.max() + 1, test.n_examples)))
    if classifier == "forest":
        return _compute_margins(_score_with_forest(data, subsets))
    if isinstance(training, BitMatrix):
        assert isinstance(test, BitMatrix)
        if classifier == "svm":
            return _compute_margins(_score_with_one_vs_rest_svm(data, subsets, cost))
        return _compute_margins(_score_with_bernoulli_bayes(training, classes, test, subsets))
    assert not isinstance(test, BitMatrix)
    score_batch = (
        partial(_score_with_one_vs_one_svm, cost=cost or 1)
        if classifier == "svm"
        else _REAL_VALUED_SCORERS[classifier]
    )
    batch_size = max(1, _VALUES_PER_BATCH // subsets.shape[1] // (len(classes) + test.n_examples))
    batches = (subsets[start : start + batch_size] for start in range(0, len(subsets), batch_size))
    scores = [score_batch(training.values[batch], classes, test.values[batch]) for batch in batches]
    return _compute_margins(np.concatenate(scores))


def predict_classes(decision_scores: NDArray) -> Int64Array:
    """Return the predicted class indices for `decision_scores` indexed [..., class, example].

    A tie goes to the first class.
    """
    if decision_scores.shape[-2] == 1:
        return (decision_scores[..., 0, :] > 0).astype(np.int64)
    return decision_scores.argmax(axis=-2)


def _compute_margins(scores: Float64Array) -> Float64Array:
    """Convert class scores to decision scores, by subtracting the best other class's score."""
    if scores.shape[1] == 2:
        return scores[:, 1:] - scores[:, :1]
    ascending = np.sort(scores, axis=1)
    return scores - np.where(scores == ascending[:, -1:], ascending[:, -2:-1], ascending[:, -1:])


def _score_with_bernoulli_bayes(
    training: BitMatrix, classes: Int64Array, test: BitMatrix, subsets: Int64Array
) -> Float64Array:
    """Return each class's log odds against the first class."""
    scores = np.zeros((len(subsets), classes.max() + 1, test.n_examples))
    for class_index in range(1, scores.shape[1]):
        scores[:, class_index] = bernoulli.predict_log_odds(
            training, (classes == 0, classes == class_index), test, subsets
        )
    return scores


def _score_with_one_vs_rest_svm(
    data: TrainTestData, subsets: Int64Array, cost: float | None
) -> Float64Array:
    """Return each class's decision values against the rest; with two classes, 0 for the first."""
    training, classes, test = data
    features, column_indices = np.unique(subsets, return_inverse=True)
    subset_masks = np.zeros((len(subsets), len(features)), np.bool_)
    np.put_along_axis(subset_masks, column_indices.reshape(subsets.shape), True, axis=1)
    n_classes, cost = classes.max() + 1, cost or get_default_cost(training, classes)
    example_indices = np.arange(len(classes) + test.n_examples)
    training_indices, test_indices = np.split(example_indices, [len(classes)])
    padded_classes = np.pad(classes, (0, test.n_examples))
    positive_classes = range(1 if n_classes == 2 else 0, n_classes)
    problems = [
        SvmProblem.from_labels(padded_classes == class_index, training_indices, cost)
        for class_index in positive_classes
    ]
    matrix = concatenate_examples(training, test, features)
    decision_values: list[list[NDArray]] = [[] for _ in problems]
    for problem_index, batch in train_svm_batches(matrix, subset_masks, problems):
        decision_values[problem_index].append(batch.compute_decision_values(test_indices))
    scores = np.zeros((len(subsets), n_classes, test.n_examples))
    scores[:, positive_classes] = np.stack(
        [np.concatenate(batches) for batches in decision_values], axis=1
    )
    return scores


def _score_with_forest(data: TrainTestData, subsets: Int64Array) -> Float64Array:
    """Return each class's fraction of the trees' votes."""
    from annot.classifiers.forest import RandomForest

    features, column_indices = np.unique(subsets, return_inverse=True)
    forest = RandomForest.from_matrix(
        concatenate_examples(data.training, data.test, features), data.classes
    )
    return np.stack(
        [
            forest.count_votes(columns, np.random.default_rng(0), FOREST_TREE_COUNT)
            / FOREST_TREE_COUNT
            for columns in column_indices.reshape(subsets.shape)
        ]
    )


def _compute_class_means(values: Float64Array, classes: Int64Array) -> Float64Array:
    """Return the means of `values`, indexed [subset, feature, class]."""
    is_member = classes[:, None] == np.arange(classes.max() + 1)
    return np.matmul(values, is_member / is_member.sum(axis=0))


def _compute_discriminants(
    weights: Float64Array, means: Float64Array, test: Float64Array
) -> Float64Array:
    """Return each class's linear discriminant function at `test`, with equal class priors."""
    return weights.mT @ test - (weights * means).sum(axis=1)[:, :, None] / 2


def _score_with_nearest_centroid(
    training: Float64Array, classes: Int64Array, test: Float64Array
) -> Float64Array:
    """Return the linear discriminants for an identity covariance."""
    means = _compute_class_means(training, classes)
    return _compute_discriminants(means, means, test)


def _score_with_lda(
    training: Float64Array, classes: Int64Array, test: Float64Array
) -> Float64Array:
    """Return the linear discriminants for a shrunken covariance. Overwrites `training`."""
    means = _compute_class_means(training, classes)
    training -= means.take(classes, axis=2)
    ridge = max(len(classes) - means.shape[2], 1) * LDA_SHRINKAGE / (1 - LDA_SHRINKAGE)
    if training.shape[1] <= training.shape[2]:
        weights = ridge * _solve_with_ridge(training @ training.mT, ridge, means)
    else:
        # With more features than examples, the Woodbury identity gives a smaller system.
        weights = means - training @ _solve_with_ridge(
            training.mT @ training, ridge, training.mT @ means
        )
    return _compute_discriminants(weights / LDA_SHRINKAGE, means, test)


def _solve_with_ridge(
    gram_matrices: Float64Array, ridge: float, right_sides: Float64Array
) -> Float64Array:
    """Add `ridge` to the diagonals of `gram_matrices` in place, and solve the systems."""
    diagonal = np.arange(gram_matrices.shape[1])
    gram_matrices[:, diagonal, diagonal] += ridge
    return np.linalg.solve(gram_matrices, right_sides).astype(np.float64, copy=False)


def _score_with_gaussian_bayes(
    training: Float64Array, classes: Int64Array, test: Float64Array
) -> Float64Array:
    """Return each class's log posterior probability, up to a term that all classes share."""
    scores = [
        compute_log_density(training[..., classes == class_index], test).sum(axis=1) + np.log(size)
        for class_index, size in enumerate(np.bincount(classes))
    ]
    return np.stack(scores, axis=1)


def _score_with_one_vs_one_svm(
    training: Float64Array, classes: Int64Array, test: Float64Array, cost: float
) -> Float64Array:
    """Return class scores from an SVM for each pair of classes.

    With more than two classes, a score is the number of votes plus a tie-breaking term below 1/3
    that increases with the summed decision values.
    """
    if len(classes) > MAX_EXAMPLES:
        raise InputError(
            f"classifier svm takes at most {MAX_EXAMPLES:,} samples, not {len(classes):,}; use lda"
        )
    n_classes, scores = classes.max() + 1, []
    # The solver has C = 1. Scaling the examples by sqrt(cost) is equivalent to C = cost.
    for training_values, test_values in zip(training * cost**0.5, test * cost**0.5, strict=True):
        reduced_values, projection = reduce_dimension(training_values)
        model = OneVsOneSvm.fit(reduced_values, classes)
        decisions = model.compute_decision_values(
            test_values if projection is None else projection @ test_values
        )
        is_first, is_second = np.eye(n_classes)[:, model.pairs.T].transpose(1, 0, 2)
        sums = (is_second - is_first) @ decisions
        votes = is_second @ (decisions > 0) + is_first @ (decisions <= 0)
        scores.append(sums / 2 if n_classes == 2 else votes + sums / (3 * (np.abs(sums) + 1)))
    return np.stack(scores)


_REAL_VALUED_SCORERS: dict[str, _RealValuedScorer] = {
    "lda": _score_with_lda,
    "centroid": _score_with_nearest_centroid,
    "naive-bayes": _score_with_gaussian_bayes,
}
