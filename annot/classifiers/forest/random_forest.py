"""The Python interface of the random forest: votes and permutation importance."""

from dataclasses import dataclass

import numpy as np

from annot.classifiers.forest.binary_columns import BinaryColumns
from annot.classifiers.forest.growth import Columns, add_tree_votes, sum_tree_losses
from annot.classifiers.forest.ranked_columns import RankedColumns, RankMatrix
from annot.classifiers.forest.trees import MAX_EXAMPLES, Tree
from annot.datasets.bit_matrix import BitMatrix
from annot.datasets.dataset import Matrix
from annot.errors import InputError
from annot.numeric.arrays import Float64Array, Int64Array
from annot.numeric.random import RandomStream


@dataclass(frozen=True)
class RandomForest:
    """Examples prepared for growing forests. Each method grows its own trees and stores none.

    Attributes:
        matrix: The training examples, followed by any test examples.
        classes: The class index of each training example.
        n_examples: The number of training and test examples.
    """

    matrix: BitMatrix | RankMatrix
    classes: Int64Array
    n_examples: int

    @classmethod
    def from_matrix(cls, matrix: Matrix, classes: Int64Array) -> "RandomForest":
        """Prepare `matrix`, whose first `len(classes)` examples are the training set.

        Raises:
            InputError: `matrix` has more than MAX_EXAMPLES examples.
        """
        if matrix.n_examples > MAX_EXAMPLES:
            raise InputError(
                f"{matrix.n_examples:,} examples are over the limit of {MAX_EXAMPLES:,} for a "
                "random forest"
            )
        encoded = matrix if isinstance(matrix, BitMatrix) else RankMatrix.from_values(matrix.values)
        return cls(encoded, np.ascontiguousarray(classes, np.int64), matrix.n_examples)

    def sum_permutation_losses(
        self, features: Int64Array, shadow_count: int, rng: np.random.Generator, trees: range
    ) -> Int64Array:
        """Sum, over trees, the out-of-bag accuracy that is lost by permuting each column.

        Args:
            features: The indices of the features to use.
            shadow_count: The number of shadows to add: shuffled copies of `features`, cyclically.
            rng: The source of the shadows and the trees.
            trees: The indices of the trees to grow. With equally seeded generators, the results for
                two adjacent ranges add up to the result for their union.

        Returns:
            The input of `compute_z_scores`, of shape (2, len(features) + shadow_count): the sums of
            the losses, in fixed point, and the sums of their squares.
        """
        shadow_stream, tree_stream = rng.integers(2**64, size=2, dtype=np.uint64)
        data, tree = self._allocate_buffers(features, shadow_count, shadow_stream)
        return sum_tree_losses(data, tree, self.classes, tree_stream, trees.start, trees.stop)

    def count_votes(
        self, features: Int64Array, rng: np.random.Generator, tree_count: int
    ) -> Int64Array:
        """Grow a forest and count its votes.

        Args:
            features: The indices of the features to use.
            rng: The source of the trees.
            tree_count: The number of trees.

        Returns:
            Votes indexed [class, test example]. If there are no test examples, the out-of-bag votes
            for the training examples.
        """
        stream = rng.integers(2**64, dtype=np.uint64)
        predicted_count = self.n_examples - len(self.classes) or self.n_examples
        votes = np.zeros((self.classes.max() + 1, predicted_count), np.int64)
        data, tree = self._allocate_buffers(features, 0, stream)
        add_tree_votes(data, tree, self.classes, stream, tree_count, votes)
        return votes

    def _allocate_buffers(
        self, features: Int64Array, shadow_count: int, stream: RandomStream
    ) -> tuple[Columns, Tree]:
        """Return the columns of `features` and of their shadows, and an empty tree for them."""
        matrix, classes = self.matrix, self.classes
        data: Columns = (
            BinaryColumns.from_bits(
                matrix.columns[features], shadow_count, classes, stream, self.n_examples
            )
            if isinstance(matrix, BitMatrix)
            else RankedColumns.from_ranks(matrix, features, shadow_count, classes, stream)
        )
        return data, Tree.allocate(self.n_examples, data.column_count, int(classes.max()) + 1)


def compute_z_scores(loss_sums: Int64Array, tree_count: int) -> Float64Array:
    """Return each column's mean loss divided by its standard error, or 0 if that error is 0.

    Args:
        loss_sums: The result of `RandomForest.sum_permutation_losses`.
        tree_count: The number of trees in the sums.
    """
    means, mean_squares = loss_sums / tree_count
    standard_errors = np.sqrt(np.maximum(mean_squares - means**2, 0) / tree_count)
    return np.divide(means, standard_errors, out=np.zeros(len(means)), where=standard_errors > 0)
