"""What the hand-vectorised kernels share: the width of this CPU's registers, aligned memory, and bits of LLVM code."""

import math
import mmap
from collections.abc import Iterable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config
from numba.core import cgutils

from texcore.arrays import Array, Floats

_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4
MIN_MAPPED_BYTES = 1 << 17


def aligned_empty(shape: tuple[int, ...], dtype: type[np.generic] = np.float32) -> Array:
    """An array that starts on a cache line, so that vector loads do not straddle two."""
    spare = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, spare, -spare.ctypes.data % 64)


def aligned_copy(values: Array) -> Floats:
    copy = aligned_empty(values.shape)
    copy[...] = values
    return copy


def aligned_zeros(shape: tuple[int, int], dtype: type[np.generic]) -> Array:
    """For what is kept long. A large one has pages of its own, so that freeing it does not fragment the heap."""
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    if size >= MIN_MAPPED_BYTES:
        return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), dtype).reshape(shape)
    zeros = aligned_empty(shape, dtype)
    zeros.fill(0)
    return zeros


def shuffle(builder: Any, first: Any, second: Any, order: Iterable[int]) -> Any:
    """Emit a choice of lanes from two vectors laid end to end."""
    order = list(order)
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(order))(order))


def repeated(builder: Any, number: Any, lanes: int = LANES) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, lanes)(None), number, ir.IntType(32)(0))
    return shuffle(builder, first, first, [0] * lanes)


def larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def fused(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """Emit `a * b + c` for vectors of float32."""
    kind, name = ir.FunctionType(a.type, [a.type] * 3), f"llvm.fmuladd.v{a.type.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [a, b, c])
