"""Matrices of real-valued features, before and after standardization."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from annot.numeric.arrays import Float64Array, Int64Array

# Small enough for the temporaries of a block to stay in the CPU's cache.
_CELLS_PER_BLOCK = 1 << 15
# A standard deviation below this fraction of the mean is rounding error in a constant feature.
_CONSTANT_FEATURE_TOLERANCE = 1e-12


def split_row_blocks(values: NDArray) -> list[slice]:
    """Return slices that split the rows of the 2-D array `values` into cache-sized blocks."""
    rows_per_block = max(1, _CELLS_PER_BLOCK // values.shape[1])
    return [slice(start, start + rows_per_block) for start in range(0, len(values), rows_per_block)]


@dataclass(frozen=True)
class _FeatureMajorMatrix:
    """A matrix whose `values` have the shape (features, examples)."""

    values: Float64Array

    @property
    def n_features(self) -> int:
        """The number of features."""
        return len(self.values)

    @property
    def n_examples(self) -> int:
        """The number of examples."""
        return self.values.shape[1]


@dataclass(frozen=True)
class Scaling:
    """The parameters that standardize each feature.

    Attributes:
        means: The mean of the non-missing values.
        standard_deviations: The population standard deviation after mean imputation. It is exactly
            0 for a constant feature.
    """

    means: Float64Array
    standard_deviations: Float64Array

    def take_features(self, feature_indices: Int64Array) -> "Scaling":
        """Return the parameters of the features at `feature_indices`, in that order."""
        return Scaling(self.means[feature_indices], self.standard_deviations[feature_indices])


@dataclass(frozen=True)
class StandardizedMatrix(_FeatureMajorMatrix):
    """Z-scores of shape (features, examples). Missing values and constant features are 0."""

    scaling: Scaling

    def take_examples(self, example_indices: Int64Array) -> "StandardizedMatrix":
        """Return the matrix of the examples at `example_indices`, without rescaling it."""
        return StandardizedMatrix(self.values.take(example_indices, axis=1), self.scaling)


@dataclass(frozen=True)
class ValueMatrix(_FeatureMajorMatrix):
    """Unstandardized values of shape (features, examples), with NaN for a missing value."""

    def take_examples(self, example_indices: Int64Array) -> "ValueMatrix":
        """Return the matrix of the examples at `example_indices`, in that order."""
        return ValueMatrix(self.values.take(example_indices, axis=1))

    def take_features(self, feature_indices: Int64Array) -> "ValueMatrix":
        """Return the matrix of the features at `feature_indices`, in that order."""
        return ValueMatrix(self.values[feature_indices])

    def standardize(self, scaling: Scaling | None = None) -> StandardizedMatrix:
        """Return mean-imputed z-scores, using `scaling` or else this matrix's own statistics."""
        z_scores = np.empty(self.values.shape)
        applied_scaling = scaling or Scaling(*np.empty((2, self.n_features)))
        means, deviations = applied_scaling.means, applied_scaling.standard_deviations
        for rows in split_row_blocks(z_scores):
            block, values = z_scores[rows], self.values[rows]
            is_missing = np.isnan(values)
            if scaling is None:
                observed_counts = np.maximum(self.n_examples - is_missing.sum(axis=1), 1)
                means[rows] = np.where(is_missing, 0, values).sum(axis=1) / observed_counts
            np.subtract(values, means[rows, None], out=block)
            block[is_missing] = 0
            if scaling is None:
                raw_deviations = np.sqrt(np.square(block).mean(axis=1))
                is_nonconstant = raw_deviations > _CONSTANT_FEATURE_TOLERANCE * np.abs(means[rows])
                deviations[rows] = raw_deviations * is_nonconstant
            block /= np.where(deviations[rows] > 0, deviations[rows], np.inf)[:, None]
        return StandardizedMatrix(z_scores, applied_scaling)
