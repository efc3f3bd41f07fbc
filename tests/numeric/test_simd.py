"""The SIMD intrinsics, compared with NumPy."""

import numba
import numpy as np
import pytest

from annot.numeric import simd
from annot.numeric.simd import LANE_COUNT, allocate_vectors, load, store

INTEGER_OPERATIONS = {
    "add_i32": np.add,
    "subtract_i32": np.subtract,
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "and_not": lambda left, right: left & ~right,
    "min_i32": np.minimum,
    "max_i32": np.maximum,
    "compare_equal_i32": lambda left, right: np.where(left == right, -1, 0),
    "is_greater_i32": np.greater,
}
FLOAT_OPERATIONS = {
    "add_f32": np.add,
    "subtract_f32": np.subtract,
    "multiply_f32": np.multiply,
    "divide_f32": np.divide,
    "abs_diff_f32": lambda left, right: np.abs(left - right),
    "min_f32": np.minimum,
    "max_f32": np.maximum,
}


@pytest.mark.parametrize("name", INTEGER_OPERATIONS | FLOAT_OPERATIONS)
def test_binary_operation_matches_numpy(name):
    operation, reference = getattr(simd, name), (INTEGER_OPERATIONS | FLOAT_OPERATIONS)[name]
    vectors = allocate_vectors(3, np.float32 if name in FLOAT_OPERATIONS else np.int32)
    vectors[:] = np.random.default_rng(0).choice([-7.5, -1.1, 1.1, 3.3], vectors.shape)
    numba.njit(lambda rows: store(rows, 2, operation(load(rows, 0), load(rows, 1))))(vectors)
    np.testing.assert_array_equal(vectors[2], reference(vectors[0], vectors[1]))


@numba.njit
def gather_from_second_row(rows, vectors):
    store(vectors, 1, simd.gather_bits(rows, 1, load(vectors, 0)))


@pytest.mark.parametrize("cache_line_count", [1, 3, 16, 17])
def test_gather_bits_matches_numpy(cache_line_count):
    rng, vectors = np.random.default_rng(0), allocate_vectors(2)
    rows = rng.integers(256, size=(2, 64 * cache_line_count), dtype=np.uint8)
    bits = np.unpackbits(rows[1], bitorder="little")
    vectors[0] = rng.integers(len(bits), size=LANE_COUNT)
    gather_from_second_row(rows, vectors)
    np.testing.assert_array_equal(vectors[1], np.where(bits[vectors[0]], -1, 0))
