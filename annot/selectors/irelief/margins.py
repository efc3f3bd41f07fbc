"""I-RELIEF's sums over all pairs of examples, in float32 and in a fixed order of addition."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annot.numeric.arrays import Float32Array, Float64Array, Int64Array
from annot.numeric.jit import jit_kernel
from annot.numeric.simd import (
    LANE_COUNT,
    abs_diff_f32,
    add_f32,
    allocate_vectors,
    load,
    multiply_f32,
    splat,
    store,
)

# Features times pairs of examples in one block: enough to outweigh the cost of a partition.
_CELLS_PER_BLOCK = 1 << 24
_MIN_TILES_PER_BLOCK, _MAX_TILES_PER_BLOCK = 16, 128
# The number of features whose values stay in the L1 cache while all pairs are visited.
_FEATURES_PER_BUFFER = 128


class FeatureBlock(NamedTuple):
    """The features of one partition, each scaled to the range 0 to 1.

    Attributes:
        tiles: Shape (n_tiles * n_examples, LANE_COUNT). A tile has one feature per lane and one
            row per example; the last tile is padded with features that are all 0.
        n_examples: The number of rows in a tile.
    """

    tiles: Float32Array
    n_examples: int


def build_feature_blocks(z_scores: Float64Array) -> list[FeatureBlock]:
    """Scale `z_scores`, of shape (n_features, n_examples), and split the features into blocks."""
    n_examples = z_scores.shape[1]
    tile_count = _CELLS_PER_BLOCK // n_examples**2 // LANE_COUNT
    block_size = LANE_COUNT * min(max(tile_count, _MIN_TILES_PER_BLOCK), _MAX_TILES_PER_BLOCK)
    blocks = []
    for start in range(0, len(z_scores), block_size):
        rows = z_scores[start : start + block_size]
        tiles = allocate_vectors(-(-len(rows) // LANE_COUNT) * n_examples, np.float32)
        _fill_tiles(rows, tiles)
        blocks.append(FeatureBlock(tiles, n_examples))
    return blocks


def compute_margins_and_distances(
    coefficients: Float32Array | None, block: FeatureBlock
) -> tuple[Float32Array, Float32Array]:
    """Compute a block's margins, and its contribution to the distances that they imply.

    Args:
        coefficients: The result of `compute_pair_coefficients`, or None for margins of 1.
        block: The features.

    Returns:
        The margin of each feature, padding included; and the Manhattan distances between examples,
        weighted by the positive margins. Only the distances below the diagonal are valid.
    """
    n_examples, vectors_per_row = block.n_examples, -(-block.n_examples // LANE_COUNT)
    margins = np.ones((len(block.tiles) // n_examples, LANE_COUNT), np.float32)
    if coefficients is not None:
        _fill_margins(block.tiles, coefficients, margins)
    distances = allocate_vectors(n_examples * vectors_per_row, np.float32)
    buffer = allocate_vectors(vectors_per_row * _FEATURES_PER_BUFFER, np.float32)
    distances[:] = buffer[:] = 0
    _add_weighted_distances(block.tiles, margins, buffer, distances)
    return margins.ravel(), distances.reshape(n_examples, -1)[:, :n_examples]


def compute_pair_coefficients(
    distances: Float64Array, classes: Int64Array, sigma: float
) -> Float32Array:
    """Return the coefficient of each pair's absolute difference in a feature's margin.

    Args:
        distances: Shape (n_examples, n_examples), read below the diagonal.
        classes: The class index of each example.
        sigma: The width of the kernel exp(-distance / sigma).

    Returns:
        A symmetric matrix, up to a constant factor: positive for misses (pairs of different
        classes) and negative for hits (pairs of the same class).
    """
    lower_triangle = np.tril(distances, -1)
    log_kernel = (lower_triangle + lower_triangle.T) / -sigma
    np.fill_diagonal(log_kernel, -np.inf)
    is_hit = classes == classes[:, None]
    hit_probabilities, log_hit_mass = _compute_masked_softmax(log_kernel, is_hit)
    miss_probabilities, log_miss_mass = _compute_masked_softmax(log_kernel, ~is_hit)
    inlier_probabilities = np.exp(log_hit_mass - np.logaddexp(log_hit_mass, log_miss_mass))
    coefficients = inlier_probabilities * (miss_probabilities - hit_probabilities)
    # Only the ratios matter. Negligible values become 0, as subnormal numbers multiply slowly.
    coefficients /= np.abs(coefficients).max() or 1
    coefficients[np.abs(coefficients) < 1e-20] = 0
    return (coefficients + coefficients.T).astype(np.float32)


def _compute_masked_softmax(
    log_values: Float64Array, mask: NDArray[np.bool_]
) -> tuple[Float64Array, Float64Array]:
    """Return the softmax of each row's masked elements, and their log-sum-exp as a column."""
    masked = np.where(mask, log_values, -np.inf)
    # The clamps handle an empty row: the hits of an example that is alone in its class.
    row_maxima = np.maximum(masked.max(axis=1, keepdims=True), np.finfo(float).min)
    exponentials = np.exp(masked - row_maxima)
    row_sums = np.maximum(exponentials.sum(axis=1, keepdims=True), 1)
    return exponentials / row_sums, row_maxima + np.log(row_sums)


@jit_kernel
def _fill_tiles(z_scores: Float64Array, tiles: Float32Array) -> None:
    """Scale each row to the range 0 to 1, and write it in the layout of `FeatureBlock.tiles`."""
    n_features, n_examples = z_scores.shape
    tiles[len(tiles) - n_examples :] = 0
    for feature in range(n_features):
        row, tile_start = z_scores[feature], feature // LANE_COUNT * n_examples
        minimum = maximum = row[0]
        for value in row:
            minimum, maximum = min(minimum, value), max(maximum, value)
        scale = 1 / (maximum - minimum) if maximum > minimum else 0.0
        for example in range(n_examples):
            tiles[tile_start + example, feature % LANE_COUNT] = (row[example] - minimum) * scale


@jit_kernel
def _fill_margins(tiles: Float32Array, coefficients: Float32Array, margins: Float32Array) -> None:
    """Sum coefficient times absolute difference over all pairs, with one feature per lane.

    `margins` has shape (n_tiles, LANE_COUNT).
    """
    n_examples = len(coefficients)
    for tile in range(len(margins)):
        tile_start, total = tile * n_examples, splat(0.0)
        for example in range(1, n_examples):
            values, row_total = load(tiles, tile_start + example), splat(0.0)
            for neighbor in range(example):
                coefficient = splat(coefficients[np.uint64(example), np.uint64(neighbor)])
                differences = abs_diff_f32(values, load(tiles, tile_start + neighbor))
                row_total = add_f32(row_total, multiply_f32(coefficient, differences))
            total = add_f32(total, row_total)
        store(margins, tile, total)


@jit_kernel
def _add_weighted_distances(
    tiles: Float32Array, weights: Float32Array, buffer: Float32Array, distances: Float32Array
) -> None:
    """Add the Manhattan distances over the features with positive weight, usually a minority.

    Those features are weighted and transposed into `buffer`, which has one example per lane and is
    indexed [example // LANE_COUNT, buffered feature]. Whenever it is full, its distances are added
    to `distances`, whose vectors are indexed [example, neighbor // LANE_COUNT].
    """
    n_examples, vectors_per_row = len(tiles) // len(weights), len(buffer) // _FEATURES_PER_BUFFER
    buffered_count = 0
    for feature in range(weights.size):
        tile, lane = divmod(feature, LANE_COUNT)
        if weights[tile, lane] > 0:
            for example in range(np.uint64(n_examples)):
                value = weights[tile, lane] * tiles[np.uint64(tile * n_examples) + example, lane]
                buffer_row = np.int64(example) // LANE_COUNT * _FEATURES_PER_BUFFER + buffered_count
                buffer[np.uint64(buffer_row), example % np.uint64(LANE_COUNT)] = value
            buffered_count += 1
        if buffered_count < _FEATURES_PER_BUFFER and feature < weights.size - 1:
            continue
        for vector in range(vectors_per_row):
            for row in range(vector * LANE_COUNT + 1, n_examples):
                row_start, total = np.uint64(row // LANE_COUNT * _FEATURES_PER_BUFFER), splat(0.0)
                for slot in range(buffered_count):
                    values = splat(buffer[row_start + np.uint64(slot), np.uint64(row % LANE_COUNT)])
                    neighbor_values = load(buffer, vector * _FEATURES_PER_BUFFER + slot)
                    total = add_f32(total, abs_diff_f32(values, neighbor_values))
                index = row * vectors_per_row + vector
                store(distances, index, add_f32(load(distances, index), total))
        buffered_count = 0
