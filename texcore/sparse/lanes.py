"""A float32 vector register as a value in kernels, for loops that LLVM will not vectorise or keeps narrow.

It is plain LLVM vector code, so it compiles for any CPU. Nothing checks bounds. Numba's cache does not see this file:
after a change here, touch `pursuit.py`.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from texcore.arrays import Array

_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 16 if "+avx512f" in _FEATURES else 8

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def aligned_zeros(shape: tuple[int, int], dtype: type[np.generic]) -> Array:
    """A matrix that starts on a cache line, so that vector loads do not straddle two."""
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    spare = np.zeros(size + 64, np.uint8)
    return spare[-spare.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


class _Lanes(types.Type):  # type: ignore[misc]
    """Numba's name for `_VECTOR`."""


_lanes = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _operation(signature: Any, emit: Callable[..., Any]) -> Any:
    """A function for kernels, from `emit(builder, *values)`."""

    def typed(context: Any, *arguments: Any) -> Any:
        packed = signature.return_type(types.StarArgTuple(signature.args))
        return packed, lambda _, builder, __, values: emit(builder, *cgutils.unpack_tuple(builder, values[0]))

    return intrinsic(typed)


def _call(builder: Any, name: str, result: Any, *values: Any, flags: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, values, fastmath=flags)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _VECTOR.as_pointer())


def _load(context: Any, array: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4, typ=_VECTOR)

    return _lanes(array, types.intp), emit


def _store(context: Any, array: Any, start: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.none(array, types.intp, _lanes), emit


def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


load: Any = intrinsic(_load)
"""`load(array, start)`: the lanes from a flat index of a contiguous float32 array."""
store: Any = intrinsic(_store)
"""`store(array, start, lanes)`"""
splat = _operation(_lanes(types.float32), _splat)
"""One number in every lane."""
counting = _operation(_lanes(), lambda builder: _VECTOR([float(lane) for lane in range(LANES)]))
"""0, 1, 2…"""
multiply_add = _operation(_lanes(*[_lanes] * 3), lambda builder, *values: _call(builder, "fmuladd", _VECTOR, *values))
if_greater = _operation(
    _lanes(*[_lanes] * 4), lambda builder, a, b, yes, no: builder.select(builder.fcmp_ordered(">", a, b), yes, no)
)
"""`if_greater(a, b, yes, no)`, lane by lane."""
largest = _operation(
    types.float32(_lanes),
    lambda builder, value: _call(builder, "vector.reduce.fmax", ir.FloatType(), value, flags=("nnan", "nsz")),
)
"""No lane may be NaN."""
total = _operation(
    types.float32(_lanes),
    lambda builder, value: _call(
        builder, "vector.reduce.fadd", ir.FloatType(), ir.FloatType()(-0.0), value, flags=("reassoc",)
    ),
)


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    apply = _operation(_lanes(_lanes, _lanes), lambda builder, a, b: getattr(builder, instruction)(a, b))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _lanes else None)


_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
