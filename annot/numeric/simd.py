"""SIMD vectors of 32 lanes of int32 or float32 for numba kernels, and scalar bit operations.

numba vectorizes loops, but does not keep a small array in registers from one loop to the next.
These vectors stay in registers, and LLVM splits them to the vector width of the CPU. In memory,
vectors are the rows of a C-contiguous array of shape (vector_count, LANE_COUNT). Row indices are
not bounds-checked.

Apart from `allocate_vectors`, the functions are numba intrinsics, which only compiled code can
call. Callers omit the first parameter, numba's typing context.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

from annot.numeric.numba_internals import (
    emit_range_loop,
    emit_stack_variable,
    has_cpu_feature,
    unpack_array,
)

LANE_COUNT = 32

_LLVM_INT_VECTOR = ir.VectorType(ir.IntType(32), LANE_COUNT)
_LLVM_FLOAT_VECTOR = ir.VectorType(ir.FloatType(), LANE_COUNT)
_LLVM_BYTE_VECTOR = ir.VectorType(ir.IntType(8), LANE_COUNT)
_CACHE_LINE_BYTES = 64
# For a longer row, `gather_bits` is faster with one load per lane than with one permute per line.
_MAX_PERMUTED_CACHE_LINES = 16


class _VectorType(types.Type):
    """The numba type of a SIMD vector."""

    def __init__(self, element_type: Any) -> None:
        self.element_type = element_type
        super().__init__(name=f"SimdVector({element_type})")

    @property
    def llvm_type(self) -> Any:
        return _LLVM_FLOAT_VECTOR if self.element_type == types.float32 else _LLVM_INT_VECTOR


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    """The data model that represents a `_VectorType` as an LLVM vector."""

    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.llvm_type)


_INT_VECTOR, _FLOAT_VECTOR = _VectorType(types.int32), _VectorType(types.float32)


def allocate_vectors(count: int, dtype: type = np.int32) -> NDArray:
    """Return an uninitialized, cache-line-aligned `dtype` array of shape (`count`, LANE_COUNT)."""
    buffer: NDArray = np.empty(count * LANE_COUNT + _CACHE_LINE_BYTES, dtype)
    offset = -buffer.ctypes.data % _CACHE_LINE_BYTES // buffer.itemsize
    return buffer[offset : offset + count * LANE_COUNT].reshape(count, LANE_COUNT)


def _get_vector_type(element_type: Any) -> _VectorType:
    return _FLOAT_VECTOR if isinstance(element_type, types.Float) else _INT_VECTOR


def _get_array_type(vector_type: _VectorType) -> Any:
    return types.Array(vector_type.element_type, 2, "C")


def _emit_row_pointer(
    context: Any, builder: Any, vector_type: _VectorType, vectors: Any, index: Any
) -> Any:
    """Emit the address of `vectors[index]`, as a pointer to a vector."""
    data = unpack_array(context, builder, _get_array_type(vector_type), vectors).data
    pointer_type = vector_type.llvm_type.as_pointer()
    return builder.gep(builder.bitcast(data, pointer_type), [index])


def _emit_llvm_call(builder: Any, name: str, return_type: Any, *arguments: Any) -> Any:
    """Emit a call to the LLVM intrinsic `name`, declaring it if necessary."""
    function_type = ir.FunctionType(return_type, [argument.type for argument in arguments])
    function = builder.module.declare_intrinsic(name, fnty=function_type)
    return builder.call(function, arguments)


@intrinsic
def load(_typing_context: Any, vectors: Any, index: Any) -> Any:
    """Return the row `vectors[index]` as a vector."""
    vector_type = _get_vector_type(vectors.dtype)

    def generate_code(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.load(_emit_row_pointer(context, builder, vector_type, *args), align=4)

    return vector_type(_get_array_type(vector_type), types.intp), generate_code


@intrinsic
def store(_typing_context: Any, vectors: Any, index: Any, vector: Any) -> Any:
    """Write `vector` to the row `vectors[index]`."""

    def generate_code(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        builder.store(args[2], _emit_row_pointer(context, builder, vector, *args[:2]), align=4)

    return types.void(_get_array_type(vector), types.intp, vector), generate_code


@intrinsic
def splat(_typing_context: Any, value: Any) -> Any:
    """Return a vector with `value` in every lane: float32 for a float, and otherwise int32."""
    vector_type = _get_vector_type(value)

    def generate_code(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        zeros = vector_type.llvm_type(None)
        in_first_lane = builder.insert_element(zeros, args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(in_first_lane, in_first_lane, _LLVM_INT_VECTOR(None))

    return vector_type(vector_type.element_type), generate_code


def _define_binary_operation(emit: Any, vector_type: _VectorType = _INT_VECTOR) -> Any:
    """Return a lane-wise intrinsic whose code `emit(builder, left, right)` generates."""

    @intrinsic
    def apply_operation(_typing_context: Any, left: Any, right: Any) -> Any:
        signature = vector_type(vector_type, vector_type)
        return signature, lambda _context, builder, _signature, args: emit(builder, *args)

    return apply_operation


def _define_unary_operation(emit: Any, argument_type: Any, return_type: Any) -> Any:
    """Return an intrinsic whose code `emit(builder, vector)` generates."""

    @intrinsic
    def apply_operation(_typing_context: Any, vector: Any) -> Any:
        signature = return_type(argument_type)
        return signature, lambda _context, builder, _signature, args: emit(builder, *args)

    return apply_operation


def _wrap_llvm_intrinsic(name: str, llvm_return_type: Any, return_type: Any) -> Any:
    """Return an intrinsic that applies `llvm.<name>` to an int32 vector."""
    full_name = f"llvm.{name}.v{LANE_COUNT}i32"
    return _define_unary_operation(
        lambda builder, vector: _emit_llvm_call(builder, full_name, llvm_return_type, vector),
        _INT_VECTOR,
        return_type,
    )


def _emit_abs_diff(builder: Any, left: Any, right: Any) -> Any:
    """Emit `abs(left - right)` for float vectors, by clearing the sign bits."""
    bits = builder.bitcast(builder.fsub(left, right), _LLVM_INT_VECTOR)
    magnitude_mask = _LLVM_INT_VECTOR([0x7FFFFFFF] * LANE_COUNT)
    return builder.bitcast(builder.and_(bits, magnitude_mask), _LLVM_FLOAT_VECTOR)


# Lane-wise operations on two int32 vectors.
add_i32 = _define_binary_operation(ir.IRBuilder.add)
subtract_i32 = _define_binary_operation(ir.IRBuilder.sub)
shift_left = _define_binary_operation(ir.IRBuilder.shl)
bitwise_and = _define_binary_operation(ir.IRBuilder.and_)
bitwise_or = _define_binary_operation(ir.IRBuilder.or_)
and_not = _define_binary_operation(
    lambda builder, left, right: builder.and_(left, builder.not_(right))
)
min_i32 = _define_binary_operation(
    lambda builder, *operands: builder.select(builder.icmp_signed("<", *operands), *operands)
)
max_i32 = _define_binary_operation(
    lambda builder, *operands: builder.select(builder.icmp_signed(">", *operands), *operands)
)
# A mask: -1 (all bits set) where left == right, and 0 elsewhere.
compare_equal_i32 = _define_binary_operation(
    lambda builder, *operands: builder.sext(builder.icmp_signed("==", *operands), _LLVM_INT_VECTOR)
)
# An indicator: 1 where left > right, and 0 elsewhere.
is_greater_i32 = _define_binary_operation(
    lambda builder, *operands: builder.zext(builder.icmp_signed(">", *operands), _LLVM_INT_VECTOR)
)

# Lane-wise operations on two float32 vectors. They are never fused into multiply-adds, so they
# round identically on every CPU.
add_f32 = _define_binary_operation(ir.IRBuilder.fadd, _FLOAT_VECTOR)
subtract_f32 = _define_binary_operation(ir.IRBuilder.fsub, _FLOAT_VECTOR)
multiply_f32 = _define_binary_operation(ir.IRBuilder.fmul, _FLOAT_VECTOR)
divide_f32 = _define_binary_operation(ir.IRBuilder.fdiv, _FLOAT_VECTOR)
abs_diff_f32 = _define_binary_operation(_emit_abs_diff, _FLOAT_VECTOR)
min_f32 = _define_binary_operation(
    lambda builder, *operands: builder.select(builder.fcmp_ordered("<", *operands), *operands),
    _FLOAT_VECTOR,
)
max_f32 = _define_binary_operation(
    lambda builder, *operands: builder.select(builder.fcmp_ordered(">", *operands), *operands),
    _FLOAT_VECTOR,
)

# Operations on one vector.
convert_to_f32 = _define_unary_operation(
    lambda builder, vector: builder.sitofp(vector, _LLVM_FLOAT_VECTOR), _INT_VECTOR, _FLOAT_VECTOR
)
# The bit patterns of non-negative floats have the same order as the floats.
bitcast_to_i32 = _define_unary_operation(
    lambda builder, vector: builder.bitcast(vector, _LLVM_INT_VECTOR), _FLOAT_VECTOR, _INT_VECTOR
)
popcount_lanes = _wrap_llvm_intrinsic("ctpop", _LLVM_INT_VECTOR, _INT_VECTOR)
reduce_sum = _wrap_llvm_intrinsic("vector.reduce.add", ir.IntType(32), types.uint32)
reduce_max = _wrap_llvm_intrinsic("vector.reduce.smax", ir.IntType(32), types.int32)


@intrinsic
def pack_sign_bits(_typing_context: Any, vector: Any) -> Any:
    """Return an integer whose bit i is set if lane i of the int32 `vector` is negative."""

    def generate_code(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        flags = builder.icmp_signed("<", args[0], _LLVM_INT_VECTOR(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(LANE_COUNT)), ir.IntType(64))

    return types.uint64(_INT_VECTOR), generate_code


@intrinsic
def pack_greater_f32(_typing_context: Any, left: Any, right: Any) -> Any:
    """Return an integer whose bit i is set if `left` is greater than `right` in lane i."""

    def generate_code(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        flags = builder.fcmp_ordered(">", *args)
        return builder.zext(builder.bitcast(flags, ir.IntType(LANE_COUNT)), ir.IntType(64))

    return types.uint64(_FLOAT_VECTOR, _FLOAT_VECTOR), generate_code


@intrinsic
def blend(_typing_context: Any, lane_bits: Any, if_set: Any, if_clear: Any) -> Any:
    """Take lane i from `if_set` if bit i of `lane_bits` is set, and otherwise from `if_clear`."""

    def generate_code(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.select(
            builder.bitcast(args[0], ir.VectorType(ir.IntType(1), LANE_COUNT)), *args[1:]
        )

    return if_set(types.uint32, if_set, if_set), generate_code


@intrinsic
def has_unequal_lanes(_typing_context: Any, left: Any, right: Any) -> Any:
    """Return whether the int32 vectors `left` and `right` differ in any lane."""

    def generate_code(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        flags = builder.bitcast(builder.icmp_signed("!=", *args), ir.IntType(LANE_COUNT))
        return builder.icmp_unsigned("!=", flags, flags.type(0))

    return types.boolean(_INT_VECTOR, _INT_VECTOR), generate_code


def _emit_gather_by_loads(builder: Any, row: Any, byte_offsets: Any, result: Any) -> None:
    """Emit one load per lane, to store `row[byte_offsets]` at the pointer `result`."""
    gathered = _LLVM_BYTE_VECTOR(None)
    for lane in map(ir.IntType(32), range(LANE_COUNT)):
        byte = builder.load(builder.gep(row, [builder.extract_element(byte_offsets, lane)]))
        gathered = builder.insert_element(gathered, byte, lane)
    builder.store(gathered, result)


def _emit_gather_by_permutes(
    builder: Any, row: Any, row_length: Any, byte_offsets: Any, result: Any
) -> None:
    """Emit one AVX-512 permute per cache line, to store `row[byte_offsets]` at `result`."""
    line_type = ir.VectorType(ir.IntType(8), _CACHE_LINE_BYTES)

    def emit_permute(line_index: Any) -> Any:
        line_pointer = builder.gep(builder.bitcast(row, line_type.as_pointer()), [line_index])
        low_bytes = builder.trunc(byte_offsets, _LLVM_BYTE_VECTOR)
        concatenation = ir.VectorType(ir.IntType(32), _CACHE_LINE_BYTES)(
            list(range(_CACHE_LINE_BYTES))
        )
        line = builder.load(line_pointer, align=1)
        selectors = builder.shuffle_vector(low_bytes, low_bytes, concatenation)
        permuted = _emit_llvm_call(
            builder, "llvm.x86.avx512.permvar.qi.512", line_type, line, selectors
        )
        return builder.shuffle_vector(permuted, permuted, _LLVM_INT_VECTOR(list(range(LANE_COUNT))))

    line_indices = builder.trunc(
        builder.lshr(byte_offsets, _LLVM_INT_VECTOR([6] * LANE_COUNT)), _LLVM_BYTE_VECTOR
    )
    # Each lane counts down to the cache line that holds its byte.
    countdown = emit_stack_variable(builder, _LLVM_BYTE_VECTOR)
    builder.store(line_indices, countdown)
    builder.store(emit_permute(row_length.type(0)), result)
    line_count = builder.lshr(row_length, row_length.type(6))
    with emit_range_loop(builder, row_length.type(1), line_count) as loop:
        ones = _LLVM_BYTE_VECTOR([1] * LANE_COUNT)
        builder.store(builder.sub(builder.load(countdown), ones), countdown)
        is_in_line = builder.icmp_unsigned("==", builder.load(countdown), _LLVM_BYTE_VECTOR(None))
        merged = builder.select(is_in_line, emit_permute(loop.index), builder.load(result))
        builder.store(merged, result)


@intrinsic
def gather_bits(_typing_context: Any, rows: Any, row_index: Any, bit_indices: Any) -> Any:
    """Look up one bit per lane in a row of a packed bit matrix.

    Args:
        rows: A C-contiguous uint8 matrix whose row length is a multiple of 64 bytes.
        row_index: The row to read.
        bit_indices: An int32 vector of bit indices in the row, least significant bit first.

    Returns:
        An int32 vector that is -1 where the bit is set, and 0 elsewhere.
    """

    def generate_code(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        array = unpack_array(context, builder, rows, args[0])
        row_length = builder.extract_value(array.shape, 1)
        row = builder.gep(array.data, [builder.mul(args[1], row_length)])
        byte_offsets = builder.lshr(args[2], _LLVM_INT_VECTOR([3] * LANE_COUNT))
        gathered = emit_stack_variable(builder, _LLVM_BYTE_VECTOR)
        if has_cpu_feature(context, "avx512vbmi"):
            max_length = row_length.type(_MAX_PERMUTED_CACHE_LINES * _CACHE_LINE_BYTES)
            is_short = builder.icmp_unsigned("<=", row_length, max_length)
            with builder.if_else(is_short) as (short_row, long_row):
                with short_row:
                    _emit_gather_by_permutes(builder, row, row_length, byte_offsets, gathered)
                with long_row:
                    _emit_gather_by_loads(builder, row, byte_offsets, gathered)
        else:
            _emit_gather_by_loads(builder, row, byte_offsets, gathered)
        bit_offsets = builder.trunc(
            builder.and_(args[2], _LLVM_INT_VECTOR([7] * LANE_COUNT)), _LLVM_BYTE_VECTOR
        )
        bits = builder.and_(
            builder.load(gathered), builder.shl(_LLVM_BYTE_VECTOR([1] * LANE_COUNT), bit_offsets)
        )
        is_set = builder.icmp_unsigned("!=", bits, _LLVM_BYTE_VECTOR(None))
        return builder.sext(is_set, _LLVM_INT_VECTOR)

    return _INT_VECTOR(rows, types.intp, _INT_VECTOR), generate_code


@intrinsic
def prefetch(_typing_context: Any, array: Any, index: Any) -> Any:
    """Prefetch the element at flat `index` of the contiguous `array`. It may be out of bounds."""

    def generate_code(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        data = unpack_array(context, builder, array, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), ir.IntType(8).as_pointer())
        # For reading, with the highest temporal locality, into the data cache.
        hints = map(ir.IntType(32), (0, 3, 1))
        _emit_llvm_call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *hints)

    return types.void(array, types.intp), generate_code


@intrinsic
def popcount(_typing_context: Any, word: Any) -> Any:
    """Return the number of set bits in the 32-bit `word`."""

    def generate_code(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int32(types.int32), generate_code


@intrinsic
def count_trailing_zeros(_typing_context: Any, word: Any) -> Any:
    """Return the index of the lowest set bit of the 64-bit `word`, which must not be 0."""

    def generate_code(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.uint64), generate_code
