"""The examples of the coordinate descent SVMs, with a different feature subset in each lane.

Both representations hold a `state` that is linear in the dual multipliers. For binary features it
is the weight vector. For real values, where features far outnumber examples, it is the output of
every example. The generic functions at the end let one solver work on either.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from annot.classifiers.set_bits import find_set_bits
from annot.datasets.bit_matrix import BitMatrix, PackedBits
from annot.numeric.arrays import Float32Array, Float64Array, Int64Array
from annot.numeric.jit import dispatch_on_first_argument, jit_inline, jit_kernel
from annot.numeric.simd import (
    LANE_COUNT,
    add_f32,
    allocate_vectors,
    blend,
    load,
    multiply_f32,
    prefetch,
    splat,
    store,
)

_FEATURES_PER_CACHE_LINE = 32


class BinaryFeatures(NamedTuple):
    """Binary examples in compressed sparse row form, with the SVMs' weights.

    Attributes:
        starts: Example i has the features `features[starts[i] : starts[i + 1]]`.
        features: Row indices of `state`. The intercept is a last feature that all examples have.
        lane_bits: For each feature, a bit for each lane whose subset contains it.
        state: The weights, indexed [feature, lane].
    """

    starts: Int64Array
    features: NDArray[np.unsignedinteger]
    lane_bits: NDArray[np.uint32]
    state: Float32Array


class GramMatrices(NamedTuple):
    """Real-valued examples as one Gram matrix per lane, with the SVMs' outputs.

    Attributes:
        products: Row `i * n_examples + j` is the inner product of examples i and j in each lane,
            including the intercept's constant feature.
        state: The outputs, indexed [example, lane].
    """

    products: Float32Array
    state: Float32Array


class BinaryFeaturesBuilder:
    """A builder of `BinaryFeatures` that converts the matrix once for many batches of subsets.

    Args:
        matrix: The examples.
        used_features: The indices of the features that occur in any subset.
    """

    def __init__(self, matrix: BitMatrix, used_features: Int64Array) -> None:
        self.used_features = used_features
        index_prototype = np.zeros(0, np.uint16 if len(used_features) < 1 << 16 else np.uint32)
        self.starts, self.features = _build_sparse_rows(
            matrix.columns[used_features], matrix.n_examples, index_prototype
        )

    def build_batch(self, subsets: NDArray[np.bool_]) -> tuple[BinaryFeatures, Float32Array]:
        """Return the examples and their squared norms for `subsets`, one feature mask per lane."""
        is_selected = np.vstack([subsets[:, self.used_features].T, np.ones(LANE_COUNT, np.bool_)])
        state = allocate_vectors(len(is_selected), np.float32)
        # With a weight of 1 for each selected feature, an example's output is its squared norm.
        state[:] = is_selected
        examples = BinaryFeatures(self.starts, self.features, _pack_lane_bits(is_selected), state)
        return examples, compute_outputs(examples, np.arange(len(self.starts) - 1))


class GramMatricesBuilder:
    """A builder of `GramMatrices` that derives each subset's matrix from that of a base subset.

    The intercept's constant feature has the norm of a typical example. Among thousands of
    standardized features, a constant of 1 would keep the intercept near 0.

    Args:
        values: The standardized values, indexed [feature, example].
        base_subset: A feature mask. The less the subsets differ from it, the faster they are built.
    """

    def __init__(self, values: Float64Array, base_subset: NDArray[np.bool_]) -> None:
        self.values, self.base_subset = values, base_subset
        self.base_gram = np.zeros((values.shape[1], values.shape[1]))
        _add_outer_products(values, np.flatnonzero(base_subset), 1.0, self.base_gram)

    def build_batch(self, subsets: NDArray[np.bool_]) -> tuple[GramMatrices, Float32Array]:
        """Return the examples and their squared norms for `subsets`, one feature mask per lane."""
        n_examples = len(self.base_gram)
        products = allocate_vectors(self.base_gram.size, np.float32)
        for lane, subset in enumerate(subsets):
            gram = self.base_gram + (np.count_nonzero(subset) or 1)
            _add_outer_products(self.values, np.flatnonzero(subset > self.base_subset), 1.0, gram)
            _add_outer_products(self.values, np.flatnonzero(subset < self.base_subset), -1.0, gram)
            products[:, lane] = gram.ravel()
        state = allocate_vectors(n_examples, np.float32)
        return GramMatrices(products, state), products[:: n_examples + 1].copy()


def _pack_lane_bits(is_selected: NDArray[np.bool_]) -> NDArray[np.uint32]:
    return np.packbits(is_selected.ravel(), bitorder="little").view(np.uint32)


@jit_kernel
def _build_sparse_rows(
    columns: PackedBits, n_examples: int, index_prototype: NDArray
) -> tuple[Int64Array, NDArray]:
    """Return the `starts` and `features` of `BinaryFeatures` for the packed `columns`.

    `features` has the dtype of `index_prototype`. Every row ends with the intercept's feature.
    """
    examples, row_lengths = np.empty(n_examples, np.int64), np.ones(n_examples, np.int64)
    for column in columns:
        for index in range(find_set_bits(column, examples)):
            row_lengths[examples[index]] += 1
    starts = np.zeros(n_examples + 1, np.int64)
    for example in range(n_examples):
        starts[example + 1] = starts[example] + row_lengths[example]
    features, ends = np.full(starts[-1], len(columns), index_prototype.dtype), starts.copy()
    for feature in range(len(columns)):
        for index in range(find_set_bits(columns[feature], examples)):
            features[ends[examples[index]]] = feature
            ends[examples[index]] += 1
    return starts, features


@jit_kernel
def _add_outer_products(
    values: Float64Array, features: Int64Array, sign: float, gram: Float64Array
) -> None:
    """Add `sign` times the outer product of each row of `values[features]` with itself to `gram`.

    BLAS is not used, because its order of summation differs between CPUs.
    """
    for feature in features:
        row = values[feature]
        for example in range(len(row)):
            value, gram_row = sign * row[example], gram[example]
            for other in range(np.uint64(len(row))):
                gram_row[other] += value * row[other]


@jit_inline
def _sum_feature_weights(examples: BinaryFeatures, example: int) -> Any:
    """Return the vector of summed weights of the features that `example` has."""
    features, weights, one = examples.features, examples.state, np.uint64(1)
    index, end = np.uint64(examples.starts[example]), np.uint64(examples.starts[example + 1])
    # Two independent accumulators hide the latency of floating-point addition.
    even_sum = odd_sum = splat(0.0)
    while index + one < end:
        even_sum = add_f32(even_sum, load(weights, features[index]))
        odd_sum = add_f32(odd_sum, load(weights, features[index + one]))
        index += one + one
    if index < end:
        even_sum = add_f32(even_sum, load(weights, features[index]))
    return add_f32(even_sum, odd_sum)


@jit_inline
def _add_to_weights(examples: BinaryFeatures, example: int, coefficient: Any) -> None:
    """Add `coefficient` to the weight of each feature of `example`, in the lanes that select it."""
    start, end = np.uint64(examples.starts[example]), np.uint64(examples.starts[example + 1])
    for index in range(start, end):
        feature = examples.features[index]
        weight = load(examples.state, feature)
        updated = blend(examples.lane_bits[feature], add_f32(weight, coefficient), weight)
        store(examples.state, feature, updated)


@jit_inline
def _prefetch_sparse_row(examples: BinaryFeatures, example: int) -> None:
    start, end = examples.starts[example], examples.starts[example + 1]
    for index in range(start, end, _FEATURES_PER_CACHE_LINE):
        prefetch(examples.features, index)


@jit_inline
def _get_stored_output(examples: GramMatrices, example: int) -> Any:
    return load(examples.state, example)


@jit_inline
def _add_to_outputs(examples: GramMatrices, example: int, coefficient: Any) -> None:
    """Add `coefficient` times the Gram matrix row of `example` to the outputs."""
    n_examples = len(examples.state)
    for other in range(n_examples):
        change = multiply_f32(coefficient, load(examples.products, example * n_examples + other))
        store(examples.state, other, add_f32(load(examples.state, other), change))


@jit_inline
def _prefetch_gram_row(examples: GramMatrices, example: int) -> None:
    prefetch(examples.products, example * len(examples.state) * LANE_COUNT)


# compute_output(examples, example) returns the vector of the example's decision values.
compute_output = dispatch_on_first_argument(
    {BinaryFeatures: _sum_feature_weights, GramMatrices: _get_stored_output}
)
# add_example(examples, example, coefficient) updates the state as adding the example, times the
# vector `coefficient`, to the weights does.
add_example = dispatch_on_first_argument(
    {BinaryFeatures: _add_to_weights, GramMatrices: _add_to_outputs}
)
# prefetch_example(examples, example) starts to load the example's data into the CPU cache.
prefetch_example = dispatch_on_first_argument(
    {BinaryFeatures: _prefetch_sparse_row, GramMatrices: _prefetch_gram_row}
)


@jit_kernel
def compute_outputs(examples: BinaryFeatures | GramMatrices, indices: Int64Array) -> Float32Array:
    """Return the decision values of the `examples` at `indices`, indexed [example, lane]."""
    outputs = np.empty((len(indices), LANE_COUNT), np.float32)
    for row in range(len(indices)):
        store(outputs, row, compute_output(examples, indices[row]))
    return outputs
