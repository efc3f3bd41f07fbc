"""The one-way ANOVA decomposition of each feature's variation."""

import numpy as np

from annot.datasets.bit_matrix import BitMatrix
from annot.datasets.dataset import Matrix
from annot.numeric.arrays import Float64Array, Int64Array
from annot.numeric.jit import jit_kernel


def compute_sums_of_squares(
    matrix: Matrix, classes: Int64Array
) -> tuple[Float64Array, Float64Array]:
    """Return each feature's between-class and within-class sums of squares.

    Args:
        matrix: Binary features, or standardized real values.
        classes: The class index of each example.
    """
    class_sizes = np.bincount(classes)
    if not isinstance(matrix, BitMatrix):
        return _sum_squared_z_scores(matrix.values, np.argsort(classes, kind="stable"), class_sizes)
    counts = np.stack(
        [matrix.count_present(classes == class_index) for class_index in range(len(class_sizes))]
    )
    class_means = counts / class_sizes[:, None]
    overall_means = counts.sum(axis=0) / len(classes)
    between = (class_sizes[:, None] * (class_means - overall_means) ** 2).sum(axis=0)
    return between, (counts * (1 - class_means)).sum(axis=0)


@jit_kernel
def _sum_squared_z_scores(
    z_scores: Float64Array, examples_by_class: Int64Array, class_sizes: Int64Array
) -> tuple[Float64Array, Float64Array]:
    """Return both sums for `z_scores` of shape (n_features, n_examples), whose row means are 0."""
    between, within = np.zeros(len(z_scores)), np.zeros(len(z_scores))
    for feature in range(len(z_scores)):
        start = 0
        for class_size in class_sizes:
            total = squares = 0.0
            for index in range(start, start + class_size):
                total += z_scores[feature, examples_by_class[index]]
            mean = total / class_size
            for index in range(start, start + class_size):
                squares += (z_scores[feature, examples_by_class[index]] - mean) ** 2
            between[feature] += total * mean
            within[feature] += squares
            start += class_size
    return between, within
