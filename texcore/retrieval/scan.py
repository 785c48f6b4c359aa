"""Kernels that rank a shard's rows, among them an exact search by dot product that reads a quarter of the bytes.

Each vector is also held in 8 bits, with a bound on the rounding error. That bounds its score from above, so only
vectors that could still be among the best are scored in full.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from texcore.arrays import Array, Floats, Mask
from texcore.kernels.compiling import inlined, kernel
from texcore.kernels.vector_code import aligned_zeros, shuffle

WORDS = 32
"""Codes are read this many 16-bit words at a time, which is a cache line."""
ROWS = 4
"""Rows that are scanned together."""
AHEAD = 64
"""How many rows early codes are fetched from memory."""
RUN = 64
"""Rows that share a record of their highest estimate."""
SPENT = -(2**31)
"""The estimate of a row that has had its turn."""
SLACK = 1e-6
"""Covers the rounding of a score to float32, relative to the sum of its terms' sizes."""

VACANT = 2**63 - 1


def leaderboard(places: int, least_score: float) -> tuple[Floats, Array]:
    """The best hits so far as a binary heap, worst first: scores, and rows of a key and its box.

    A place whose key is `VACANT` holds the score that a hit must reach.
    """
    scores, hits = np.empty(places, np.float32), np.empty((places, 5), np.int64)
    scores.fill(max(-3e38, min(least_score, 3e38)))
    hits.fill(VACANT)
    return scores, hits


class Sketch(NamedTuple):
    """Along each axis a vector is `centre + step * level`, for a level in 16 bits, give or take its rounding.

    A word of `codes` serves two axes: as it stands it is the odd one's level, and shifted up a byte the even one's.
    So a scan never has to widen bytes.
    """

    axes: Array
    """(2, D): the centres and the steps."""
    codes: Array
    error: float
    """No row's rounding, in levels, is longer."""
    radius: float
    """Nor are any row's levels longer than this."""

    @classmethod
    def of(cls, vectors: Floats) -> Self:
        low, high = vectors.min(axis=0).astype(float), vectors.max(axis=0).astype(float)
        axes = np.array([(low + high) / 2, (high - low) / (252 * 256) + 1e-30])
        codes = aligned_zeros((len(vectors), -(-len(low) // (2 * WORDS)) * WORDS), np.int16)
        return cls(axes, codes, *_round(vectors, axes, codes))

    @property
    def nbytes(self) -> int:
        return self.axes.nbytes + self.codes.nbytes


@kernel("UniTuple(f8, 2)(f4[:, ::1], f8[:, ::1], i2[:, ::1])", fastmath={"reassoc", "contract"})
def _round(vectors: Floats, axes: Array, codes: Array) -> tuple[float, float]:
    scales, levels, worst, longest = 1 / axes[1], np.zeros(2 * codes.shape[1]), 0.0, 0.0
    for row in range(len(vectors)):
        for axis in range(len(scales)):
            levels[axis] = (vectors[row, axis] - axes[0, axis]) * scales[axis]
        error = length = 0.0
        for word in range(codes.shape[1]):
            even, odd = levels[2 * word], levels[2 * word + 1]
            low = np.rint(even / 256)
            code = np.rint((odd - low) / 256) * 256 + low
            codes[row, word] = np.int32(code)
            error += (even - 256 * low) ** 2 + (odd - code) ** 2
            length += (256 * low) ** 2 + code**2
        worst, longest = max(worst, error), max(longest, length)
    return np.sqrt(worst), np.sqrt(longest)


def _emit_estimates(context: Any, builder: Any, signature: Any, values: Any) -> None:
    """Multiply words and add neighbours: the form that LLVM turns into each CPU's own instruction for it."""
    codes, query, numbers, estimates = (
        context.make_array(signature.args[i])(context, builder, values[i]) for i in range(4)
    )
    count, first, int32 = cgutils.unpack_tuple(builder, codes.shape)[1], values[4], ir.IntType(32)
    words, sums = ir.VectorType(ir.IntType(16), WORDS), ir.VectorType(int32, WORDS // 2)

    def start_of(ahead: int) -> Any:
        row = builder.load(builder.gep(numbers.data, [builder.add(first, first.type(ahead))]))
        return builder.gep(codes.data, [builder.mul(builder.zext(row, count.type), count)])

    rows, later = ([start_of(ahead + row) for row in range(ROWS)] for ahead in (0, AHEAD))
    totals = [cgutils.alloca_once_value(builder, sums(None)) for _ in rows]
    address = cgutils.voidptr_t
    prefetch = builder.module.declare_intrinsic(
        "llvm.prefetch", [address], ir.FunctionType(ir.VoidType(), [address, *[int32] * 3])
    )

    def load(start: Any, offset: Any) -> Any:
        return builder.load(builder.bitcast(builder.gep(start, [offset]), words.as_pointer()), align=2, typ=words)

    def products(a: Any, b: Any) -> Any:
        wide = builder.mul(*(builder.sext(factor, ir.VectorType(int32, WORDS)) for factor in (a, b)))
        return builder.add(*(shuffle(builder, wide, wide, range(odd, WORDS, 2)) for odd in (0, 1)))

    def folded(a: Any, b: Any) -> Any:
        """Sums of neighbours: in each four lanes, two from `a` and two from `b`."""
        evens = [four + lane for four in range(0, WORDS // 2, 4) for lane in (0, 2, WORDS // 2, WORDS // 2 + 2)]
        return builder.add(shuffle(builder, a, b, evens), shuffle(builder, a, b, [lane + 1 for lane in evens]))

    with cgutils.for_range_slice(builder, count.type(0), count, count.type(WORDS)) as (offset, _):
        even, odd = load(query.data, offset), load(query.data, builder.add(offset, count))
        for row, soon, total in zip(rows, later, totals, strict=True):
            builder.call(
                prefetch, [builder.bitcast(builder.gep(soon, [offset]), address), int32(0), int32(3), int32(1)]
            )
            code = load(row, offset)
            both = builder.add(products(code, odd), products(builder.shl(code, words([8] * WORDS)), even))
            builder.store(builder.add(builder.load(total), both), total)
    a, b, c, d = map(builder.load, totals)
    dots = folded(folded(a, b), folded(c, d))
    while (size := dots.type.count) > ROWS:
        dots = builder.add(
            shuffle(builder, dots, dots, range(size // 2)), shuffle(builder, dots, dots, range(size // 2, size))
        )
    builder.store(dots, builder.bitcast(builder.gep(estimates.data, [first]), dots.type.as_pointer()), align=4)


def _estimate_signature(context: Any, codes: Any, query: Any, rows: Any, estimates: Any, first: Any) -> Any:
    return types.none(codes, query, rows, estimates, types.intp), _emit_estimates


_estimate: Any = intrinsic(_estimate_signature)
"""Fill `ROWS` estimates from `first` on: the levels of those of `rows` times the query's, which are (2, words)."""


@inlined
def _highest(estimates: Array, run: int) -> np.int64:
    """A run's highest estimate in the upper 32 bits, and its place in the lower."""
    highest = np.int64(SPENT << 32)
    for index in range(run * RUN, run * RUN + RUN):
        highest = max(highest, np.int64(estimates[np.uintp(index)]) << 32 | index)
    return highest


@inlined
def _worse(score: Any, key: int, other_score: Any, other_key: int) -> Any:
    return (score < other_score) | ((score == other_score) & (key > other_key))


@inlined
def _enter(board: Floats, hits: Array, place: int, score: np.float32, key: int, boxes: Array, row: int) -> None:
    """Take a place on the leaderboard, unless its holder is better. Place 0 is the worst's."""
    if not _worse(score, key, board[place], hits[place, 0]):
        parent, child = place, 2 * place + 1
        while child < len(board):
            other = min(child + 1, len(board) - 1)
            child += _worse(board[other], hits[other, 0], board[child], hits[child, 0])
            if _worse(score, key, board[child], hits[child, 0]):
                break
            board[parent] = board[child]
            for column in range(5):
                hits[parent, column] = hits[child, column]
            parent, child = child, 2 * child + 1
        board[parent], hits[parent, 0] = score, key
        for column in range(4):
            hits[parent, column + 1] = boxes[row, column]


@kernel("void(f4[::1], i8[:, ::1], i8[::1], i4[::1], i4[:, ::1], i8[::1], f4[::1])")
def rank_scores(
    board: Floats, hits: Array, keys: Array, owners: Array, boxes: Array, rows: Array, scores: Floats
) -> None:
    """Enter each owner's best of these rising rows on a `leaderboard`."""
    best = 0
    for index in range(len(rows)):
        if scores[index] > scores[best] or np.isnan(scores[best]):
            best = index
        if index + 1 == len(rows) or owners[rows[index + 1]] != owners[rows[index]]:
            if not np.isnan(scores[best]):
                _enter(board, hits, 0, scores[best], keys[owners[rows[best]]], boxes, rows[best])
            best = index + 1


@inlined
def _quantised(query: Floats, axes: Array, words: int, error: float, radius: float) -> tuple[Array, float, float]:
    """The query's levels, a scale and a margin: a row's score is at most `(estimate + margin) / scale`."""
    offset, size, spread, length = 0.0, 0.0, 1e-300, 0.0
    for axis in range(len(query)):
        centred, stepped = query[axis] * axes[0, axis], query[axis] * axes[1, axis]
        offset, size, spread, length = offset + centred, size + abs(centred), spread + abs(stepped), length + stepped**2
    scale = 32000 / spread  # rounding at most doubles a level, so no sum overflows 32 bits
    levels, missed = np.zeros((2, words), np.int16), 0.0
    for axis in range(len(query)):
        level = query[axis] * axes[1, axis] * scale
        levels[axis & 1, axis >> 1] = np.rint(level)
        missed += (level - np.rint(level)) ** 2
    margin = (offset + np.sqrt(length) * error + SLACK * (size + 32768 * spread)) * scale + np.sqrt(missed) * radius
    return levels, scale, margin


@inlined
def _product(query: Floats, vectors: Floats, row: int) -> np.float32:
    at, exact = np.uintp(row), 0.0
    for axis in range(len(query)):
        exact += np.float64(query[axis]) * vectors[at, axis]
    return np.float32(exact)


@kernel(
    "b1(f4[::1], i8[:, ::1], i8[::1], i4[::1], i4[:, ::1], b1[::1], b1, f4[::1], f4[:, ::1],"
    " f8[:, ::1], i2[:, ::1], f8, f8)",
    fastmath={"reassoc", "contract"},
)
def rank_products(
    board: Floats,
    hits: Array,
    keys: Array,
    owners: Array,
    boxes: Array,
    allowed: Mask,
    selective: bool,
    query: Floats,
    vectors: Floats,
    axes: Array,
    codes: Array,
    error: float,
    radius: float,
) -> bool:
    """Enter each allowed owner's best row on a `leaderboard`. False if the query does not suit the vectors.

    `selective` says that many owners are not allowed. The last four are a `Sketch`.
    """
    if len(query) != vectors.shape[1]:
        return False
    levels, scale, margin = _quantised(query, axes, codes.shape[1], error, radius)
    if not np.isfinite(margin):
        return False

    count = len(owners)
    rows = np.empty(count + AHEAD + ROWS, np.int32)
    if selective:
        count = 0
        for row in range(len(owners)):
            rows[np.uintp(count)] = row
            count += allowed[np.uintp(owners[row])]
    else:
        for row in range(count):
            rows[row] = row
    rows[count : count + AHEAD + ROWS] = 0

    estimates = np.empty((count + RUN) // RUN * RUN, np.int32)
    for first in range(0, count, ROWS):
        _estimate(codes, levels, rows, estimates, first)
    estimates[count:] = SPENT
    runs = np.empty(len(estimates) // RUN, np.int64)
    for run in range(len(runs)):
        runs[run] = _highest(estimates, run)

    # Owners take their turns in the order of their estimates, until no estimate can reach the leaderboard.
    while True:
        highest = runs[0]
        for run in range(len(runs)):
            highest = max(highest, runs[run])
        needed, start = max(board[0] * scale - margin, SPENT + 1), highest & 0xFFFFFFFF
        if highest >> 32 < needed:
            return True
        owner, best, best_score = owners[rows[start]], -1, np.float32(-np.inf)
        while start and owners[rows[start - 1]] == owner:
            start -= 1
        end = start
        while end < count and owners[rows[end]] == owner:
            if estimates[end] >= needed and allowed[owner]:
                score = _product(query, vectors, rows[end])
                if score > best_score:
                    best, best_score = rows[end], score
            estimates[end] = SPENT
            end += 1
        for run in range(start // RUN, (end - 1) // RUN + 1):
            runs[run] = _highest(estimates, run)
        if best >= 0:
            _enter(board, hits, 0, best_score, keys[owner], boxes, best)


@kernel(
    "b1(f4[::1], i8[:, ::1], i8[::1], i4[::1], i4[:, ::1], b1[::1], f4[::1], f4[:, ::1],"
    " f8[:, ::1], i2[:, ::1], f8, f8, f4[:, ::1], i8[::1], f8)",
    fastmath={"reassoc", "contract"},
)
def rank_lists(
    board: Floats,
    hits: Array,
    keys: Array,
    owners: Array,
    boxes: Array,
    allowed: Mask,
    query: Floats,
    vectors: Floats,
    axes: Array,
    codes: Array,
    error: float,
    radius: float,
    centroids: Floats,
    starts: Array,
    budget: float,
) -> bool:
    """As `rank_products`, for rows in inverted lists.

    It reads the nearest lists until the leaderboard is full and it has seen `budget` allowed rows. So the less that a
    filter keeps, the more lists are read.
    """
    if len(query) != vectors.shape[1]:
        return False
    levels, scale, margin = _quantised(query, axes, codes.shape[1], error, radius)
    if not np.isfinite(margin):
        return False
    nearness, longest = np.empty(len(centroids), np.float32), 0
    for index in range(len(centroids)):
        nearness[index] = _product(query, centroids, index)
        longest = max(longest, starts[index + 1] - starts[index])
    rows, estimates = np.zeros(longest + AHEAD + ROWS, np.int32), np.empty(longest + ROWS, np.int32)
    entered = np.zeros(len(keys) // 8 + 1, np.uint8)
    for _ in range(len(centroids)):
        if budget <= 0 and hits[0, 0] != VACANT:
            break
        nearest, count = 0, 0
        for index in range(len(nearness)):
            nearest = index if nearness[index] > nearness[nearest] else nearest
        nearness[nearest] = -np.inf
        for row in range(starts[nearest], starts[nearest + 1]):
            rows[np.uintp(count)] = row
            count += allowed[np.uintp(owners[row])]
        budget -= count
        for first in range(0, count, ROWS):
            _estimate(codes, levels, rows, estimates, first)
        for index in range(count):
            if estimates[index] < board[0] * scale - margin:
                continue
            score, owner, place = _product(query, vectors, rows[index]), owners[rows[index]], 0
            if score < board[0]:
                continue
            if entered[owner >> 3] >> (owner & 7) & 1:
                for other in range(len(board)):
                    place = other if hits[other, 0] == keys[owner] else place
            entered[owner >> 3] |= 1 << (owner & 7)
            _enter(board, hits, place, score, keys[owner], boxes, rows[index])
    return True
