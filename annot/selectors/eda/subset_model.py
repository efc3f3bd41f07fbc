"""Probability distributions over feature subsets, as Bayesian networks of binary variables."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annot.numeric.arrays import Float64Array, Int64Array
from annot.numeric.jit import jit_helper, jit_kernel
from annot.numeric.random import RandomStream, derive_stream

# Shape (n_features, n_subsets): whether each subset contains each feature. Subsets are the last
# axis so that the kernels' loops over them vectorize.
SubsetMembership = NDArray[np.bool_]

# The fixed-point representation of probability 1.
_PROBABILITY_UNIT = 1 << 32


class SubsetModel(NamedTuple):
    """A Bayesian network with one binary variable per feature: whether a subset contains it.

    Attributes:
        order: The features in topological order, parents before children.
        parents: Shape (n_features, max_parents), padded with -1.
        probabilities: Shape (n_features, 2 ** max_parents): the probability of each feature given
            each configuration of its parents. The first parent is the configuration's lowest bit.
    """

    order: Int64Array
    parents: Int64Array
    probabilities: Float64Array

    @classmethod
    def from_marginals(cls, marginals: Float64Array) -> "SubsetModel":
        """Return the model in which features are independent, with probabilities `marginals`."""
        n_features = len(marginals)
        no_parents = np.empty((n_features, 0), np.int64)
        return cls(np.arange(n_features), no_parents, marginals[:, None].copy())

    @classmethod
    def fit(cls, membership: SubsetMembership, parents: Int64Array) -> "SubsetModel":
        """Estimate the probabilities of the network `parents` from the subsets in `membership`.

        The estimates are unsmoothed frequencies. For a parent configuration that no subset has,
        the feature's marginal frequency is used.
        """
        return cls(
            _sort_topologically(parents), parents, _estimate_probabilities(membership, parents)
        )

    def sample(self, stream: RandomStream, subset_count: int) -> SubsetMembership:
        """Draw `subset_count` subsets with the random numbers of `stream`."""
        return _sample_subsets(self, stream, subset_count)[0]

    def compute_marginals(self, stream: RandomStream, sample_count: int) -> Float64Array:
        """Return the probability that a subset contains each feature.

        The result is exact for a forest. Otherwise it is each feature's mean conditional
        probability over `sample_count` subsets drawn with `stream`.
        """
        if self.parents.shape[1] <= 1:
            return _compute_forest_marginals(self)
        return _sample_subsets(self, stream, sample_count)[1] / (sample_count * _PROBABILITY_UNIT)


@jit_kernel
def _sort_topologically(parents: Int64Array) -> Int64Array:
    """Order the features so that parents precede children, by iterative depth-first search."""
    n_features = len(parents)
    order, stack = np.empty(n_features, np.int64), np.empty(n_features, np.int64)
    is_sorted, sorted_count = np.zeros(n_features, np.bool_), 0
    for start in range(n_features):
        stack[0], depth = start, -1 if is_sorted[start] else 0
        while depth >= 0:
            unsorted_parent = -1
            for parent in parents[stack[depth]]:
                if parent >= 0 and not is_sorted[parent]:
                    unsorted_parent = parent
            if unsorted_parent < 0:
                order[sorted_count], is_sorted[stack[depth]] = stack[depth], True
                sorted_count, depth = sorted_count + 1, depth - 1
            else:
                depth += 1
                stack[depth] = unsorted_parent
    return order


@jit_helper
def _encode_parent_configurations(
    membership: SubsetMembership, parents: Int64Array, configurations: NDArray[np.uint8]
) -> None:
    """Set `configurations[subset]` to the bit mask of the `parents` that the subset contains."""
    for subset in range(np.uint64(len(configurations))):
        configurations[subset] = 0
    for slot in range(len(parents)):
        if parents[slot] >= 0:
            has_parent, bit = membership[parents[slot]], np.uint8(1 << slot)
            for subset in range(np.uint64(len(configurations))):
                configurations[subset] += bit * has_parent[subset]


@jit_kernel
def _estimate_probabilities(membership: SubsetMembership, parents: Int64Array) -> Float64Array:
    """Return each feature's frequency among the subsets with each parent configuration."""
    probabilities = np.empty((len(membership), 1 << parents.shape[1]))
    configurations = np.empty(membership.shape[1], np.uint8)
    for feature in range(len(membership)):
        _encode_parent_configurations(membership, parents[feature], configurations)
        has_feature, feature_count = membership[feature], 0
        for subset in range(np.uint64(len(has_feature))):
            feature_count += has_feature[subset]
        for configuration in range(probabilities.shape[1]):
            match_count = joint_count = 0
            for subset in range(np.uint64(len(has_feature))):
                match_count += configurations[subset] == configuration
                joint_count += (configurations[subset] == configuration) & has_feature[subset]
            probabilities[feature, configuration] = (
                joint_count / match_count if match_count else feature_count / len(has_feature)
            )
    return probabilities


@jit_kernel
def _sample_subsets(
    model: SubsetModel, stream: RandomStream, subset_count: int
) -> tuple[SubsetMembership, Int64Array]:
    """Draw subsets by ancestral sampling, one feature at a time for all subsets.

    Also return each feature's conditional probabilities in fixed point, summed over the subsets.
    """
    membership = np.empty((len(model.order), subset_count), np.bool_)
    probability_sums = np.empty(len(model.order), np.int64)
    configurations = np.empty(subset_count, np.uint8)
    thresholds = np.empty(subset_count, np.int64)
    for feature in model.order:
        _encode_parent_configurations(membership, model.parents[feature], configurations)
        # One conditional pass per configuration vectorizes, unlike a table lookup per subset.
        for configuration in range(model.probabilities.shape[1]):
            threshold = np.int64(
                model.probabilities[feature, configuration] * _PROBABILITY_UNIT + 0.5
            )
            for subset in range(np.uint64(subset_count)):
                thresholds[subset] = (
                    threshold if configurations[subset] >= configuration else thresholds[subset]
                )
        feature_stream, has_feature, total = derive_stream(stream, feature), membership[feature], 0
        for subset in range(np.uint64(subset_count)):
            uniform = np.int64(derive_stream(feature_stream, subset) >> np.uint64(32))
            has_feature[subset] = uniform < thresholds[subset]
            total += thresholds[subset]
        probability_sums[feature] = total
    return membership, probability_sums


@jit_kernel
def _compute_forest_marginals(model: SubsetModel) -> Float64Array:
    """Propagate exact marginals from the roots of a model with at most one parent per feature."""
    marginals = np.empty(len(model.order))
    for feature in model.order:
        marginals[feature] = model.probabilities[feature, 0]
        for parent in model.parents[feature]:
            if parent >= 0:
                parent_effect = model.probabilities[feature, 1] - model.probabilities[feature, 0]
                marginals[feature] += marginals[parent] * parent_effect
    return marginals
