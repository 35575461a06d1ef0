"""SIMD arithmetic that Numba would leave scalar, or that BLAS does slowly at a small network's size."""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import float32, uint64

from evonet.arrays import Floats
from evonet.nets.kernels.compiler import inner_kernel

ROW_MULTIPLE = 8  # `matmul` takes row counts in multiples of this,
COLUMN_MULTIPLE = 16  # and column counts in multiples of this
CACHE_LINE_BYTES = 64
_HAS_AVX512 = bool(binding.get_host_cpu_features().get("avx512f"))
_LANES = 16 if _HAS_AVX512 else 8
_TILE_ROWS = 8 if _HAS_AVX512 else 4  # a tile's accumulators take half of the registers
Count = int | np.int64  # callers pass constants as np.int64: Numba would recompile for each literal


def round_up(count: int, multiple: int = COLUMN_MULTIPLE) -> int:
    return -(-count // multiple) * multiple


def _build_tile_intrinsic(vector_count: int) -> Any:
    """Build the product for a tile of `_TILE_ROWS` rows by `vector_count` vectors, summed in registers."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        a, a_row_stride, a_column_stride, b, b_row_stride, bias, c, c_row_stride, depth = args
        vector = ir.VectorType(ir.FloatType(), _LANES)
        broadcast_mask = ir.Constant(ir.VectorType(ir.IntType(32), _LANES), None)

        def get_pointer(address: Any, offset: Any, element_type: Any, extra_offset: int = 0) -> Any:
            base = builder.inttoptr(address, ir.FloatType().as_pointer())
            element = builder.gep(base, [builder.add(offset, offset.type(extra_offset))])
            return builder.bitcast(element, element_type.as_pointer())

        def load_vector(address: Any, offset: Any, j: int) -> Any:
            return builder.load(get_pointer(address, offset, vector, j * _LANES), align=4, typ=vector)

        sums = {
            (i, j): cgutils.alloca_once_value(builder, load_vector(bias, depth.type(0), j))
            for i in range(_TILE_ROWS)
            for j in range(vector_count)
        }
        with cgutils.for_range(builder, depth) as loop:
            b_vectors = [
                load_vector(b, builder.mul(loop.index, b_row_stride), j) for j in range(vector_count)
            ]
            for i in range(_TILE_ROWS):
                row_offset = builder.mul(a_row_stride, a_row_stride.type(i))
                offset = builder.add(row_offset, builder.mul(loop.index, a_column_stride))
                scalar = builder.load(get_pointer(a, offset, ir.FloatType()), typ=ir.FloatType())
                a_vector = builder.insert_element(vector(None), scalar, ir.IntType(32)(0))
                a_vector = builder.shuffle_vector(a_vector, a_vector, broadcast_mask)
                for j, b_vector in enumerate(b_vectors):
                    product = builder.fmul(a_vector, b_vector, flags=["contract"])
                    total = builder.fadd(builder.load(sums[i, j]), product, flags=["contract"])
                    builder.store(total, sums[i, j])
        for (i, j), accumulator in sums.items():
            pointer = get_pointer(c, builder.mul(c_row_stride, c_row_stride.type(i)), vector, j * _LANES)
            builder.store(builder.load(accumulator), pointer, align=4)

    def get_signature(
        typing_context: Any,
        a: Any,
        a_row_stride: Any,
        a_column_stride: Any,
        b: Any,
        b_row_stride: Any,
        bias: Any,
        c: Any,
        c_row_stride: Any,
        depth: Any,
    ) -> Any:
        return types.void(*[types.int64] * 9), generate_code

    return intrinsic(get_signature)


_multiply_narrow_tile = _build_tile_intrinsic(1)
_multiply_wide_tile = _build_tile_intrinsic(2)


@inner_kernel
def matmul(
    a: Floats,
    a_row_stride: Count,
    a_column_stride: Count,
    b: Floats,
    bias: Floats,
    c: Floats,
    c_row_stride: Count,
    m: Count,
    n: int,
    k: int,
) -> None:
    """Compute c[m, n] = bias[n] + a[m, k] @ b[k, n] on flat arrays. The strides of `a` allow a transpose."""
    a_address = np.int64(a.ctypes.data)
    b_address = np.int64(b.ctypes.data)
    bias_address = np.int64(bias.ctypes.data)
    c_address = np.int64(c.ctypes.data)
    j = 0
    while j < n:
        is_wide = j + 2 * _LANES <= n
        b_tile = b_address + 4 * j
        bias_tile = bias_address + 4 * j
        for i in range(0, m, _TILE_ROWS):
            a_tile = a_address + 4 * i * a_row_stride
            c_tile = c_address + 4 * (i * c_row_stride + j)
            if is_wide:
                _multiply_wide_tile(
                    a_tile, a_row_stride, a_column_stride, b_tile, n, bias_tile, c_tile, c_row_stride, k
                )
            else:
                _multiply_narrow_tile(
                    a_tile, a_row_stride, a_column_stride, b_tile, n, bias_tile, c_tile, c_row_stride, k
                )
        j += 2 * _LANES if is_wide else _LANES


@inner_kernel
def transpose(matrix: Floats, row_count: int, column_count: int, out: Floats) -> None:
    """Write the transpose of the flat `matrix` [row_count, column_count] to `out`."""
    for i in range(uint64(row_count)):
        for j in range(uint64(column_count)):
            out[j * uint64(row_count) + i] = matrix[i * uint64(column_count) + j]


def _get_prefetch_signature(typing_context: Any, address: Any) -> Any:
    """Start loading the cache line at `address`, which need not be valid."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        int32 = ir.IntType(32)
        pointer = builder.inttoptr(args[0], ir.IntType(8).as_pointer())
        function_type = ir.FunctionType(ir.VoidType(), [pointer.type, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [pointer, int32(0), int32(3), int32(1)])  # read, keep in all caches, data

    return types.void(types.int64), generate_code


_prefetch = intrinsic(_get_prefetch_signature)


@inner_kernel
def prefetch_row(matrix: Floats, row: int) -> None:
    """Start loading a row of a C-contiguous float32 `matrix`. Random rows of a large table miss the cache."""
    row_bytes = 4 * matrix.shape[1]
    address = np.int64(matrix.ctypes.data) + row * row_bytes
    for offset in range(0, row_bytes + CACHE_LINE_BYTES - 1, CACHE_LINE_BYTES):
        _prefetch(address + offset)


def _get_exp2_signature(typing_context: Any, exponent: Any) -> Any:
    """Compute 2 ** `exponent`, a whole number, by writing a float's exponent bits."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int32 = ir.IntType(32)
        biased = builder.add(builder.fptosi(args[0], int32), int32(127))
        return builder.bitcast(builder.shl(biased, int32(23)), ir.FloatType())

    return types.float32(types.float32), generate_code


_exp2_of_integer = intrinsic(_get_exp2_signature)


@inner_kernel
def exp(x: Any) -> Any:
    """Return e ** x, with a relative error of 4e-6. The floor on `x` avoids slow denormal products."""
    exponent = min(max(x, float32(-40)), float32(80)) * float32(1.442695041)
    integer_part = np.rint(exponent)
    r = (exponent - integer_part) * float32(0.693147181)
    tail = float32(1 / 6) + r * (float32(1 / 24) + r * float32(1 / 120))
    series = float32(1) + r * (float32(1) + r * (float32(1 / 2) + r * tail))
    return series * _exp2_of_integer(integer_part)


@inner_kernel
def sin(x: Any) -> Any:
    """Return the sine to 4e-6, by its Taylor series around the nearest multiple of pi."""
    half_turns = np.rint(x * float32(1 / np.pi))
    r = x - half_turns * float32(np.pi)
    s = r * r
    tail = float32(1 / 120) + s * (float32(-1 / 5040) + s * float32(1 / 362880))
    series = r * (float32(1) + s * (float32(-1 / 6) + s * tail))
    parity = half_turns - float32(2) * np.floor(half_turns * float32(0.5))
    return series * (float32(1) - float32(2) * parity)
