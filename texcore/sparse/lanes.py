"""Vector registers as values in kernels, for loops that LLVM will not vectorise or keeps narrow.

A tile is `BATCH` rows of `LANES` float32 numbers, one register a row. It is plain LLVM vector code, so it compiles for
any CPU. Arrays are contiguous, indices are flat, and nothing checks bounds. Numba's cache does not see this file:
after a change here, delete the `__pycache__` folders.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from texcore.kernels.vector_code import LANES, fused, larger, repeated, shuffle

BATCH = 8

_ROW = ir.VectorType(ir.FloatType(), LANES)


class _Tile(types.Type):  # type: ignore[misc]
    """Numba's name for a tile."""


_tile, _floats, _index = _Tile("tile"), types.float32[::1], types.intp
register_model(_Tile)(lambda manager, kind: models.PrimitiveModel(manager, kind, ir.ArrayType(_ROW, BATCH)))


def _operation(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function for kernels out of one that emits its code. That sees tiles as lists, and arrays as pointers."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = []
            for kind, value in zip(parameters, cgutils.unpack_tuple(builder, packed[0]), strict=True):
                if isinstance(kind, types.Array):
                    value = context.make_array(kind)(context, builder, value).data
                values.append(cgutils.unpack_tuple(builder, value) if kind == _tile else value)
            emitted = emit(builder, *values)
            return cgutils.pack_array(builder, emitted) if result == _tile else emitted

        def typed(context: Any, *arguments: Any) -> Any:
            return result(types.StarArgTuple(parameters)), lower

        return intrinsic(typed)

    return decorate


def _places(builder: Any, array: Any, start: Any, stride: Any) -> list[Any]:
    return [builder.gep(array, [builder.add(start, builder.mul(stride, stride.type(row)))]) for row in range(BATCH)]


def _read(builder: Any, place: Any) -> Any:
    return builder.load(builder.bitcast(place, _ROW.as_pointer()), align=4, typ=_ROW)


def _write(builder: Any, place: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(place, vector.type.as_pointer()), align=4)


def _reduce_rows(builder: Any, rows: list[Any], combine: Callable[[Any, Any], Any], array: Any) -> None:
    """Combine neighbours until one number is left of each row, so that the rows share the shuffles."""
    while len(rows) * (size := rows[0].type.count) > BATCH:
        pairs = zip(rows[::2], rows[1::2] or rows, strict=True)
        end = size * min(2, len(rows))
        rows = [combine(*(shuffle(builder, a, b, range(odd, end, 2)) for odd in (0, 1))) for a, b in pairs]
    for number, vector in enumerate(rows):
        _write(builder, builder.gep(array, [ir.IntType(32)(number * size)]), vector)


@_operation(_tile, types.float32)
def splat(builder: Any, number: Any) -> Any:
    """One number everywhere."""
    return [repeated(builder, number)] * BATCH


@_operation(_tile)
def counting(builder: Any) -> Any:
    """0, 1, 2… along each row."""
    return [_ROW([float(lane) for lane in range(LANES)])] * BATCH


@_operation(_tile, _floats, _index, _index)
def load(builder: Any, array: Any, start: Any, stride: Any) -> Any:
    """Row r is the numbers from `start + r * stride` on."""
    return [_read(builder, place) for place in _places(builder, array, start, stride)]


@_operation(_tile, _floats, _index, _index)
def load_each(builder: Any, array: Any, start: Any, stride: Any) -> Any:
    """Row r is the number at `start + r * stride`, in every lane."""
    return [repeated(builder, builder.load(place)) for place in _places(builder, array, start, stride)]


@_operation(_tile, _floats, _index, types.intp[::1])
def load_at(builder: Any, array: Any, start: Any, offsets: Any) -> Any:
    """Row r is the numbers from `start + offsets[r]` on."""
    places = _places(builder, offsets, start.type(0), start.type(1))
    return [_read(builder, builder.gep(builder.gep(array, [start]), [builder.load(place)])) for place in places]


@_operation(types.none, _floats, _index, _tile)
def store(builder: Any, array: Any, start: Any, tile: Any) -> None:
    """The rows end to end."""
    for place, row in zip(_places(builder, array, start, start.type(LANES)), tile, strict=True):
        _write(builder, place, row)


@_operation(types.none, _floats, _tile)
def store_maxima(builder: Any, array: Any, tile: Any) -> None:
    _reduce_rows(builder, tile, lambda a, b: larger(builder, a, b), array)


@_operation(types.none, _floats, _tile)
def store_sums(builder: Any, array: Any, tile: Any) -> None:
    _reduce_rows(builder, tile, builder.fadd, array)


def _by_row(emit: Callable[..., Any], tiles: int) -> Any:
    def each_row(builder: Any, *values: Any) -> Any:
        return [emit(builder, *rows) for rows in zip(*values, strict=True)]

    return _operation(_tile, *[_tile] * tiles)(each_row)


multiply_add = _by_row(fused, 3)
"""`a * b + c`"""
multiply_subtract = _by_row(lambda builder, a, b, c: fused(builder, builder.fneg(a), b, c), 3)
"""`c - a * b`"""
greater = _by_row(larger, 2)
"""`a if a > b else b`"""
if_greater = _by_row(lambda builder, a, b, yes, no: builder.select(builder.fcmp_ordered(">", a, b), yes, no), 4)
"""`yes if a > b else no`"""


def _define(symbol: Callable[[Any, Any], Any], emit: Callable[..., Any]) -> None:
    apply = _by_row(emit, 2)
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _tile else None)


_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
