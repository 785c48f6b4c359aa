"""Matrix products for the two small networks, with the bias and the rectifier in the same pass.

The left factor is read through lists of offsets, so a convolution's windows or a transpose need no copy.
"""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from texcore.arrays import Floats
from texcore.kernels.compiling import kernel
from texcore.kernels.vector_code import LANES, aligned_empty, fused, larger, repeated

Offsets = NDArray[np.int64]
ROWS = 6
WIDE, NARROW = (64, 32) if LANES == 16 else (16, 16)
"""`ROWS` by `WIDE` sums stay in registers. The order of additions does not depend on either."""
TERMS_IN_CACHE = 128


def dense(left: Floats, right: Floats, bias: Floats | None = None, *, rectify: bool = False) -> Floats:
    """`left @ right + bias`. `right` has a multiple of 32 columns."""
    left = left if left.flags.f_contiguous else np.ascontiguousarray(left)
    (count, depth), width = left.shape, right.shape[1]
    assert depth == len(right) and width % 32 == 0, "kernels check no bounds"
    rows, steps = (_strided(n, stride // 4) for n, stride in zip(left.shape, left.strides, strict=True))
    result = aligned_empty((count, width))
    result[:] = 0 if bias is None else bias
    factors = left.ravel("A"), rows, steps, right.ravel(), _strided(depth, width)
    chunk, floor = (depth, 0.0) if rectify else (TERMS_IN_CACHE, -np.inf)
    add_products(*factors, result.ravel(), _strided(count, width), width, chunk, floor)
    return result


@functools.lru_cache(64)
def _strided(count: int, stride: int) -> Offsets:
    return np.arange(count) * stride


@intrinsic(prefer_literal=True)
def _block(typing, left, rows, steps, right, terms, result, places, row, column, floor, width):  # type: ignore[no-untyped-def]
    """`ROWS` by a constant `width` values of `add_products`, as vectors, which LLVM then keeps in registers."""
    signature = types.void(left, rows, steps, right, terms, result, places, types.intp, types.intp, floor, width)
    count = width.literal_value

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arrays = [context.make_array(t)(context, builder, v) for t, v in zip(signature.args[:7], values, strict=False)]
        left, rows, steps, right, terms, result, places = (array.data for array in arrays)
        row, column, floor = values[7:10]
        vector = ir.VectorType(ir.FloatType(), count)

        def shifted(array: Any, offsets: Any, at: Any) -> Any:
            return builder.gep(array, [builder.load(builder.gep(offsets, [at]))])

        def lanes(pointer: Any) -> Any:
            return builder.bitcast(builder.gep(pointer, [column]), vector.as_pointer())

        # Past the last row, that row is computed again, to the same values.
        last = builder.sub(arrays[1].nitems, row.type(1))
        numbers = [builder.add(row, row.type(n)) for n in range(ROWS)]
        numbers = [builder.select(builder.icmp_signed("<", n, last), n, last) for n in numbers]
        starts = [shifted(left, rows, n) for n in numbers]
        targets = [lanes(shifted(result, places, n)) for n in numbers]
        sums = [cgutils.alloca_once_value(builder, builder.load(target, align=4)) for target in targets]
        with cgutils.for_range(builder, arrays[2].nitems) as loop:
            factors = builder.load(lanes(shifted(right, terms, loop.index)), align=4)
            step = builder.load(builder.gep(steps, [loop.index]))
            for start, total in zip(starts, sums, strict=True):
                value = repeated(builder, builder.load(builder.gep(start, [step])), count)
                builder.store(fused(builder, value, factors, builder.load(total)), total)
        for total, target in zip(sums, targets, strict=True):
            builder.store(larger(builder, builder.load(total), repeated(builder, floor, count)), target, align=4)

    return signature, generate


@kernel("void(f4[::1], i8[::1], i8[::1], f4[::1], i8[::1], f4[::1], i8[::1], i8, i8, f4)")
def add_products(
    left: Floats,
    rows: Offsets,
    steps: Offsets,
    right: Floats,
    terms: Offsets,
    result: Floats,
    places: Offsets,
    width: int,
    chunk: int,
    floor: float,
) -> None:
    """Add `sum(left[rows[i] + steps[k]] * right[terms[k] + j] for k)` to `result[places[i] + j]`, for `j < width`.

    The sum is taken `chunk` terms at a time, and raised to `floor` after each chunk.
    """
    for start in range(0, len(steps), chunk):
        some_steps, some_terms = steps[start : start + chunk], terms[start : start + chunk]
        for row in range(0, len(rows), ROWS):
            for column in range(0, width - WIDE + 1, WIDE):
                _block(left, rows, some_steps, right, some_terms, result, places, row, column, floor, WIDE)
            if width % WIDE:
                _block(left, rows, some_steps, right, some_terms, result, places, row, width - NARROW, floor, NARROW)
