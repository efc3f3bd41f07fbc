"""Forward selection by marginal power for a linear SVM, on several subsamples at once.

A feature's marginal power is the absolute inner product of its values with the SVM's signed dual
multipliers: the weight that it would have under the current solution.
"""

from typing import NamedTuple

import numpy as np

from annot.classifiers.svm import active_set
from annot.classifiers.svm.active_set import SvmData, SvmState, get_svm_state
from annot.numeric.arrays import Float32Array, Float64Array, Int64Array
from annot.numeric.cholesky import dot
from annot.numeric.jit import jit_helper, jit_kernel
from annot.selectors.bpfs.influence import InfluenceModel, compute_total_influence

_FLOAT32_EPSILON = 2.0**-23
_FEATURES_PER_BLOCK = 64


class ForwardSearch(NamedTuple):
    """The inputs that the searches on all subsamples share.

    Attributes:
        z_scores: Shape (n_features, n_examples).
        transposed_z_scores: The transpose in float32, for the approximate matrix product.
        influences: The influence between features.
        size: The number of features to select.
        shortlist_length: The number of most powerful features among which influence decides.
    """

    z_scores: Float64Array
    transposed_z_scores: Float32Array
    influences: InfluenceModel
    size: int
    shortlist_length: int


def find_most_powerful_features(
    signs: Float64Array, z_scores: Float64Array
) -> tuple[Int64Array, Float64Array]:
    """Find each subsample's most powerful feature for an SVM that has no features yet.

    The multipliers of such an SVM are equal within a class.

    Args:
        signs: Shape (n_subsamples, n_examples): +1 or -1 by class, or 0 for an omitted example.
        z_scores: Shape (n_features, n_examples).

    Returns:
        The feature of each subsample, and its power.
    """
    positive_counts = (signs > 0).sum(axis=1)[:, None]
    negative_counts = (signs < 0).sum(axis=1)[:, None]
    multipliers = signs / np.where(signs > 0, positive_counts, negative_counts)
    powers = np.stack([np.abs((z_scores * row).sum(axis=1)) for row in multipliers])
    return powers.argmax(axis=1), powers.max(axis=1)


def run_forward_search(
    search: ForwardSearch, subsamples: tuple[Float64Array, Int64Array]
) -> Int64Array:
    """Select features on each of a batch of subsamples.

    One float32 matrix product approximates the powers for all subsamples. Those that may reach a
    shortlist are recomputed in float64, so the result does not depend on the BLAS library.

    Args:
        search: The data and the options.
        subsamples: The signs, as for `find_most_powerful_features`, and each subsample's first
            feature.

    Returns:
        The features in the order added, of shape (n_subsamples, search.size).
    """
    signs, first_features = subsamples
    states = active_set.allocate_svm_states(signs, search.size)
    subsample_data = [active_set.allocate_svm_data(signs.shape[1], search.size) for _ in signs]
    stacked_data = SvmData(*map(np.stack, zip(*subsample_data, strict=True)))
    selections = np.empty((len(signs), search.size), np.int64)
    selections[:, 0] = first_features
    multipliers = np.empty(signs.shape, np.float32)
    approximate_weights = np.empty((len(signs), len(search.z_scores)), np.float32)
    for step in range(1, search.size):
        new_features = selections[:, step - 1].copy()
        _add_features_and_retrain(search.z_scores, new_features, states, stacked_data, multipliers)
        np.matmul(multipliers, search.transposed_z_scores, out=approximate_weights)
        _select_next_features(search, states.multipliers, approximate_weights, selections, step)
    return selections


@jit_kernel
def _add_features_and_retrain(
    z_scores: Float64Array,
    new_features: Int64Array,
    states: SvmState,
    stacked_data: SvmData,
    multipliers: Float32Array,
) -> None:
    """Add one feature to each subsample's SVM, and copy its new solution to `multipliers`."""
    for subsample in range(len(new_features)):
        state = get_svm_state(states, subsample)
        svm_data = SvmData(
            stacked_data.by_example[subsample],
            stacked_data.by_feature[subsample],
            stacked_data.scratch[subsample],
        )
        feature_count = state.active_set[0]
        active_set.set_feature(svm_data, feature_count, z_scores[new_features[subsample]])
        active_set.add_feature(state, svm_data)
        active_set.optimize_svm(state, svm_data)
        for example in range(len(state.signs)):
            multipliers[subsample, example] = state.multipliers[example]


@jit_kernel
def _select_next_features(
    search: ForwardSearch,
    multipliers: Float64Array,
    approximate_weights: Float32Array,
    selections: Int64Array,
    step: int,
) -> None:
    """Set `selections[:, step]` to each shortlist's least influenced feature; ties go by power."""
    shortlist_length = min(search.shortlist_length, len(search.z_scores) - step)
    shortlist, powers = np.empty(shortlist_length, np.int64), np.empty(shortlist_length)
    for subsample in range(len(selections)):
        selected = selections[subsample, :step]
        for feature in selected:
            approximate_weights[subsample, feature] = np.nan
        _fill_shortlist(
            search.z_scores,
            multipliers[subsample],
            approximate_weights[subsample],
            shortlist,
            powers,
        )
        min_influence = np.inf
        for feature in shortlist:
            influence = compute_total_influence(search.influences, int(feature), selected)
            if influence < min_influence:
                min_influence, selections[subsample, step] = influence, feature


@jit_helper
def _fill_shortlist(
    z_scores: Float64Array,
    multipliers: Float64Array,
    approximate_weights: Float32Array,
    shortlist: Int64Array,
    powers: Float64Array,
) -> None:
    """Fill `shortlist` and its `powers` in descending order, skipping weights that are NaN."""
    n_examples = len(multipliers)
    # Bounds the float32 product's error, since a row of z-scores has the norm sqrt(n_examples).
    squared_norm = dot(multipliers, multipliers, 0, n_examples)
    max_error = (n_examples + 2) * _FLOAT32_EPSILON * np.sqrt(n_examples * squared_norm)
    powers[:] = -1
    for start in range(0, len(approximate_weights), _FEATURES_PER_BLOCK):
        end = min(start + _FEATURES_PER_BLOCK, len(approximate_weights))
        threshold = np.float32(powers[-1] - max_error)
        # This loop vectorizes, and rules out most blocks.
        has_candidate = False
        for feature in range(np.uint64(start), np.uint64(end)):
            has_candidate |= abs(approximate_weights[feature]) >= threshold
        for feature in range(start, end if has_candidate else start):
            if abs(approximate_weights[feature]) >= powers[-1] - max_error:
                power, slot = abs(dot(multipliers, z_scores[feature], 0, n_examples)), len(powers)
                while slot and power > powers[slot - 1]:
                    slot -= 1
                    if slot + 1 < len(powers):
                        powers[slot + 1], shortlist[slot + 1] = powers[slot], shortlist[slot]
                    powers[slot], shortlist[slot] = power, feature
