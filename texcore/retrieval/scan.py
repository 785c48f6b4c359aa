"""Exact search by dot product that reads a quarter of the bytes.

Each vector is also held in 8 bits, with the length of its rounding error. That bounds its score from above, so only
vectors that could still be among the best are scored in full.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from texcore.arrays import Array, Floats, Mask
from texcore.kernels import inlined, kernel

STRIDE = 32
"""Codes are padded to a multiple of this."""
SLACK = 1e-5
"""Covers float32 rounding in the bound, relative to the lengths of the vectors."""


class Sketch(NamedTuple):
    """Row i is `centre + steps[i, 0] * codes[i]`, give or take a vector no longer than `steps[i, 1]`."""

    centre: Floats
    codes: Array
    steps: Floats
    radius: float
    """No row's `steps[i, 0] * codes[i]` is longer."""

    @classmethod
    def of(cls, vectors: Floats) -> Self:
        centre = vectors[:: 1 + len(vectors) // 256].mean(axis=0)
        shape = (len(vectors), -(-vectors.shape[1] // STRIDE) * STRIDE)
        spare = np.zeros(shape[0] * shape[1] + 64, np.int8)
        codes = spare[-spare.ctypes.data % 64 :][: shape[0] * shape[1]].reshape(shape)
        steps = np.empty((len(vectors), 2), np.float32)
        return cls(centre, codes, steps, _round(vectors, centre, codes, steps))

    @property
    def nbytes(self) -> int:
        return self.centre.nbytes + self.codes.nbytes + self.steps.nbytes


@kernel("f8(f4[:, ::1], f4[::1], i1[:, ::1], f4[:, ::1])", fastmath={"reassoc", "contract"})
def _round(vectors: Floats, centre: Floats, codes: Array, steps: Floats) -> float:
    radius = 0.0
    for row in range(len(vectors)):
        peak = np.float32(1e-30)
        for axis in range(len(centre)):
            peak = max(peak, abs(vectors[row, axis] - centre[axis]))
        step, error, kept, whole = np.float64(np.float32(peak / 127)), 0.0, 0.0, 0.0
        for axis in range(len(centre)):
            value = np.float64(vectors[row, axis])
            level = np.rint((value - centre[axis]) / step)
            codes[row, axis] = np.int32(level)
            error += (value - centre[axis] - level * step) ** 2
            kept += level * level
            whole += value * value
        length = step * np.sqrt(kept)
        steps[row, 0], steps[row, 1] = step, np.sqrt(error) + SLACK * (np.sqrt(whole) + length)
        radius = max(radius, length)
    return radius


def _emit_dot(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Widen, multiply and add neighbours: the form that LLVM turns into each CPU's own instruction for it."""
    codes, query = (context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 2))
    int32, start = ir.IntType(32), builder.gep(codes.data, [builder.mul(values[1], query.nitems)])
    half = ir.VectorType(int32, STRIDE // 2)
    sums = cgutils.alloca_once_value(builder, half(None))

    def widened(pointer: Any, offset: Any, bits: int) -> Any:
        narrow = ir.VectorType(ir.IntType(bits), STRIDE)
        address = builder.bitcast(builder.gep(pointer, [offset]), narrow.as_pointer())
        return builder.sext(builder.load(address, align=1, typ=narrow), ir.VectorType(int32, STRIDE))

    count = query.nitems
    with cgutils.for_range_slice(builder, count.type(0), count, count.type(STRIDE)) as (offset, _):
        products = builder.mul(widened(start, offset, 8), widened(query.data, offset, 16))
        pairs = (builder.shuffle_vector(products, products, half(list(range(odd, STRIDE, 2)))) for odd in (0, 1))
        builder.store(builder.add(builder.load(sums), builder.add(*pairs)), sums)
    name = f"llvm.vector.reduce.add.v{STRIDE // 2}i32"
    reduce = cgutils.get_or_insert_function(builder.module, ir.FunctionType(int32, [half]), name)
    return builder.call(reduce, [builder.load(sums)])


_dot: Any = intrinsic(lambda context, codes, row, query: (types.int32(codes, types.intp, query), _emit_dot))


@inlined
def _replace_least(heap: Floats, score: np.float32) -> None:
    """Put `score` in the place of the least of a binary heap."""
    parent, child = 0, 1
    while child < len(heap):
        if child + 1 < len(heap) and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= score:
            break
        heap[parent] = heap[child]
        parent, child = child, 2 * child + 1
    heap[parent] = score


@kernel(
    "Tuple((i4[::1], f4[::1]))(f4[::1], f4[:, ::1], i4[::1], b1[::1], f4[::1], f4[::1], i1[:, ::1], f4[:, ::1], f8)",
    fastmath={"reassoc", "contract"},
)
def contenders(
    query: Floats,
    vectors: Floats,
    owners: Array,
    allowed: Mask,
    best: Floats,
    centre: Floats,
    codes: Array,
    steps: Floats,
    radius: float,
) -> tuple[Array, Floats]:
    """The best row of each allowed owner that ranks among `best`, with its score.

    `best` is a heap of the top scores so far, which is updated. An owner's rows are adjacent. The rest is a `Sketch`.
    """
    peak, spread, length, offset, missed = 1e-30, 0.0, 0.0, 0.0, 0.0
    for axis in range(len(query)):
        value = np.float64(query[axis])
        peak, spread, length = max(peak, abs(value)), spread + abs(value), length + value * value
        offset += value * centre[axis]
    unit = max(peak / 32767, spread / 2**23)  # so that no sum overflows 32 bits
    levels = np.zeros(codes.shape[1], np.int16)
    for axis in range(len(query)):
        levels[axis] = np.rint(query[axis] / unit)
        missed += (query[axis] - unit * levels[axis]) ** 2
    scale, reach, offset = np.float32(unit), np.float32(np.sqrt(length)), offset + np.sqrt(missed) * radius

    rows, scores, count = np.empty(len(owners), np.int32), np.empty(len(owners), np.float32), 0
    for row in range(len(owners)):
        rows[np.uintp(count)] = row
        count += allowed[np.uintp(owners[row])]

    found, needed = 0, np.float32(best[0] - offset)
    for index in range(count):
        at = np.uintp(rows[index])
        if np.float32(_dot(codes, at, levels)) * scale * steps[at, 0] + reach * steps[at, 1] < needed:
            continue
        exact = 0.0
        for axis in range(len(query)):
            exact += np.float64(query[axis]) * vectors[at, axis]
        score = np.float32(exact)
        if score < best[0]:
            continue
        if not found or owners[rows[found - 1]] != owners[at]:
            if found:  # an owner joins the heap only once its best row is known
                _replace_least(best, max(best[0], scores[found - 1]))
                needed = np.float32(best[0] - offset)
            found += 1
        elif score <= scores[found - 1]:
            continue
        rows[found - 1], scores[found - 1] = at, score
    if found:
        _replace_least(best, max(best[0], scores[found - 1]))

    count = 0
    for index in range(found):
        rows[count], scores[count] = rows[index], scores[index]
        count += scores[index] >= best[0]
    return rows[:count].copy(), scores[:count].copy()
