"""Kernel ridge classification with a sum of oligo kernels, and its Markov baselines.

Base codes are indexed [position, sequence] throughout.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annot.numeric.arrays import Float32Array, Float64Array, Int64Array
from annot.selectors.oligo.kernel import OligoKernel, encode_kmers
from annot.selectors.oligo.ridge_path import KernelProduct, RidgePath, solve_ridge_path

# Up to this many sequences, a Gram matrix is faster than matrix-free products.
MAX_GRAM_EXAMPLES = 4_000
# The grid of ridge penalties per training example.
LAMBDAS = 0.1 * 0.9 ** np.arange(101)

_TUNING_TOLERANCE, _FIT_TOLERANCE = 1e-2, 1e-4


@dataclass(frozen=True)
class KernelSum:
    """The sum of the oligo kernels of several k-mer lengths, over one set of sequences.

    Attributes:
        kernels: One kernel per length.
        gram: The sum of their Gram matrices, or None to use matrix-free products.
    """

    kernels: Sequence[OligoKernel]
    gram: Float32Array | None

    @classmethod
    def from_codes(
        cls,
        base_codes: NDArray[np.uint8],
        kmer_lengths: Sequence[int],
        sigmas: Sequence[float],
        *,
        with_gram: bool,
    ) -> "KernelSum":
        """Build the kernels.

        Args:
            base_codes: The sequences.
            kmer_lengths: The k-mer length of each kernel.
            sigmas: The sigma of each kernel.
            with_gram: Whether to precompute the Gram matrix.
        """
        kernels = [
            OligoKernel.from_codes(base_codes, k, sigma)
            for k, sigma in zip(kmer_lengths, sigmas, strict=True)
        ]
        if not with_gram:
            return cls(kernels, None)
        gram_matrices = map(OligoKernel.compute_gram_matrix, kernels)
        return cls(kernels, sum(gram_matrices, next(gram_matrices)))

    def tune_lambda(
        self, signs: Float64Array, training: Int64Array, validation: Int64Array
    ) -> tuple[float, float, float]:
        """Find the element of `LAMBDAS` with the lowest validation error, then squared error.

        Args:
            signs: The label of every sequence, +1 or -1.
            training: The indices of the training sequences.
            validation: The indices of the validation sequences.

        Returns:
            The misclassification rate, the mean squared error, and that lambda.
        """
        ridges = LAMBDAS * len(training)
        path = self._solve_path(signs, training, validation, ridges, _TUNING_TOLERANCE)
        scores, labels = path.compute_held_out_scores(), signs[validation]
        # An error above 1 ranks a lambda whose solution did not converge last.
        errors = np.where(path.is_converged, ((scores > 0) != (labels > 0)).mean(axis=1), 2)
        squared_errors = np.square(scores - labels).mean(axis=1)
        best_index = np.lexsort((squared_errors, errors))[0]
        return (
            float(errors[best_index]),
            float(squared_errors[best_index]),
            float(LAMBDAS[best_index]),
        )

    def fit(
        self, signs: Float64Array, training: Int64Array, held_out: Int64Array, ridge: float
    ) -> tuple[Float64Array, Float64Array]:
        """Solve the ridge regression for one penalty.

        Args:
            signs: The label of every sequence, +1 or -1.
            training: The indices of the training sequences.
            held_out: The indices of the sequences to score.
            ridge: The value added to the diagonal of the Gram matrix.

        Returns:
            The dual weights of the training sequences, and the scores of the held-out ones.
        """
        path = self._solve_path(signs, training, held_out, np.array([ridge]), _FIT_TOLERANCE)
        return path.compute_dual_weights(0), path.compute_held_out_scores()[0]

    def _solve_path(
        self,
        signs: Float64Array,
        training: Int64Array,
        held_out: Int64Array,
        ridges: Float64Array,
        tolerance: float,
    ) -> RidgePath:
        """Solve for all `ridges`, with the Gram matrix if there is one, else with score tables."""
        rows = np.concatenate([training, held_out])
        if self.gram is not None:
            multiply: KernelProduct = self.gram[rows].take(training, axis=1).dot
            return solve_ridge_path(multiply, signs[training].astype(np.float32), ridges, tolerance)
        kernels = self.kernels
        if not np.array_equal(rows, np.arange(len(kernels[0].inverse_norms))):
            kernels = [kernel.take_sequences(rows) for kernel in kernels]

        def multiply_by_tables(weights: Float64Array) -> Float64Array:
            return np.add.reduce(
                [kernel.score_sequences(kernel.build_score_table(weights)) for kernel in kernels]
            )

        return solve_ridge_path(multiply_by_tables, signs[training], ridges, tolerance)


@dataclass(frozen=True)
class OligoModel:
    """A trained classifier, which scores sequences without its training data.

    Attributes:
        kmer_lengths: The k-mer length of each kernel.
        sigmas: The sigma of each kernel.
        tables: The score table of each kernel, indexed [position, k-mer].
        mean_contributions: Each k-mer's mean contribution to the scores of the training sequences.
    """

    kmer_lengths: Sequence[int]
    sigmas: Sequence[float]
    tables: Sequence[Float64Array]
    mean_contributions: Float64Array

    @classmethod
    def fit(
        cls,
        base_codes: NDArray[np.uint8],
        classes: Int64Array,
        kmer_lengths: Sequence[int],
        sigmas: Sequence[float],
        ridge: float,
    ) -> "OligoModel":
        """Train the classifier.

        Args:
            base_codes: The training sequences.
            classes: The class of each sequence, 0 or 1.
            kmer_lengths: The k-mer length of each kernel.
            sigmas: The sigma of each kernel.
            ridge: The value added to the diagonal of the Gram matrix.
        """
        kernel_sum = KernelSum.from_codes(base_codes, kmer_lengths, sigmas, with_gram=False)
        indices = np.arange(len(classes))
        weights, _ = kernel_sum.fit(2.0 * classes - 1, indices, indices[:0], ridge)
        tables = [kernel.build_score_table(weights) for kernel in kernel_sum.kernels]
        uniform_weights = np.full(len(classes), 1 / len(classes))
        means = [
            (kernel.count_kmers(uniform_weights) * table).sum(axis=0)[:-1]
            for kernel, table in zip(kernel_sum.kernels, tables, strict=True)
        ]
        return cls(kmer_lengths, sigmas, tables, np.concatenate(means))

    def score_sequences(self, base_codes: NDArray[np.uint8]) -> Float64Array:
        """Return the score of each sequence in `base_codes`; a positive score predicts class 1."""
        kernel_sum = KernelSum.from_codes(
            base_codes, self.kmer_lengths, self.sigmas, with_gram=False
        )
        return np.add.reduce(
            [
                kernel.score_sequences(table)
                for kernel, table in zip(kernel_sum.kernels, self.tables, strict=True)
            ]
        )

    def compute_contributions(self, base_codes: NDArray[np.uint8]) -> Any:
        """Return each k-mer's contribution to the score of each sequence in `base_codes`.

        The result is a CSR array of shape (n_kmers, n_sequences), whose columns sum to the scores.
        """
        from scipy import sparse

        blocks = []
        for k, sigma, table in zip(self.kmer_lengths, self.sigmas, self.tables, strict=True):
            kernel = OligoKernel.from_codes(base_codes, k, sigma)
            values = np.take_along_axis(table.astype(np.float32), kernel.kmers, axis=1)
            values *= kernel.inverse_norms
            column_starts = np.arange(base_codes.shape[1] + 1) * len(table)
            block = sparse.csc_array(
                (values.T.ravel(), kernel.kmers.T.ravel(), column_starts),
                (4**k + 1, len(column_starts) - 1),
            )
            blocks.append(block.tocsr()[:-1])
            blocks[-1].sum_duplicates()
        return sparse.vstack(blocks, format="csr")


def compute_markov_log_odds(
    training_codes: NDArray[np.uint8],
    classes: Int64Array,
    test_codes: NDArray[np.uint8],
    order: int,
) -> Float64Array:
    """Score sequences with the paper's position-specific Markov baseline.

    It estimates each class's probability of each (order + 1)-mer at each position, with add-one
    smoothing. K-mers with an ambiguous base are ignored.

    Args:
        training_codes: The training sequences.
        classes: The class of each training sequence, 0 or 1.
        test_codes: The sequences to score.
        order: The order of the Markov model.

    Returns:
        The log odds of class 1 for each test sequence.
    """
    kmer_count, log_odds = 4 ** (order + 1), np.zeros(test_codes.shape[1])
    training_kmers = encode_kmers(training_codes, order + 1)
    test_kmers = encode_kmers(test_codes, order + 1)
    for position in range(len(training_kmers)):
        flat_indices = training_kmers[position] + (kmer_count + 1) * classes
        counts = np.bincount(flat_indices, minlength=2 * kmer_count + 2).reshape(2, -1)[:, :-1] + 1
        probabilities = counts / counts.sum(axis=1, keepdims=True)
        log_odds += np.append(np.log(probabilities[1] / probabilities[0]), 0)[test_kmers[position]]
    return log_odds
