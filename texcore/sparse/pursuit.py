"""The ORMP kernel. It works on tiles: a batch of blocks down, and a vector of atoms across.

For each block it keeps, for every atom, the `correlation` with the residual and the squared length that is `outside`
the span of the chosen atoms. Choosing an atom adds one direction to that span; every atom's component along it comes
from the Gram matrix, so only the first step multiplies by the frame.
"""

from typing import Any

import numpy as np

from texcore.arrays import Array, Floats
from texcore.kernels.compiling import inlined, kernel
from texcore.kernels.vector_code import LANES
from texcore.sparse.lanes import (
    BATCH,
    counting,
    greater,
    if_greater,
    load,
    load_at,
    load_each,
    multiply_add,
    multiply_subtract,
    splat,
    store,
    store_maxima,
    store_sums,
)

MIN_OUTSIDE = np.float32(1e-6)
"""An atom with less squared length than this outside the span is inside it, as far as float32 can tell."""


@inlined
def _scratch(size: int) -> Floats:
    """Zeros that start on a cache line."""
    spare = np.zeros(size + 16, np.float32)
    return spare[-np.int64(spare.ctypes.data) % 64 // 4 :]


@inlined
def _correlate(batch: Floats, size: int, columns: Floats, correlation: Floats) -> None:
    """The batch times the frame: two tiles at a time where there are registers for it, which halves the loads."""
    width = len(columns) // size
    paired = width & -2 * LANES if LANES == 16 else 0
    for atom in range(0, paired, 2 * LANES):
        first = second = splat(0)
        for pixel in range(size):
            values = load_each(batch, pixel, size)
            first = multiply_add(load(columns, pixel * width + atom, 0), values, first)
            second = multiply_add(load(columns, pixel * width + atom + LANES, 0), values, second)
        store(correlation, atom * BATCH, first)
        store(correlation, (atom + LANES) * BATCH, second)
    for atom in range(paired, width, LANES):
        sums = splat(0)
        for pixel in range(size):
            sums = multiply_add(load(columns, pixel * width + atom, 0), load_each(batch, pixel, size), sums)
        store(correlation, atom * BATCH, sums)


@inlined
def _cell(block: int, atom: int | np.intp) -> np.uintp:
    """Where an array of tiles holds that block's number for that atom."""
    return np.uintp((atom & -LANES) * BATCH + block * LANES + (atom & LANES - 1))


@inlined
def _keep_best(gain: Any, atom: int, best: Any, where: Any) -> tuple[Any, Any]:
    """Each lane's greatest gain so far, and minus the first atom of the tile that had it."""
    return greater(gain, best), if_greater(gain, best, splat(-atom), where)


@kernel("void(f4[::1], i8, f4[::1], f4[::1], f4[::1], i4[:, ::1], f4[:, ::1], f4[::1])")
def pursue(
    blocks: Floats,
    size: int,
    rows: Floats,
    columns: Floats,
    gram: Floats,
    chosen: Array,
    weights: Floats,
    errors: Floats,
) -> None:
    """Fill `chosen` and `weights` (blocks, sparsity), and `errors`, the squared norms of the residuals.

    The inputs are flattened: `blocks` (blocks, size), `rows` (atoms, size), `columns` (size, atoms) and `gram`
    (atoms, atoms). The last three are padded on the right with zeros to whole vectors.
    """
    count, sparsity = chosen.shape
    depth, width = size + -size % LANES, len(columns) // size
    batch, correlation, outside = _scratch(BATCH * size + LANES), _scratch(BATCH * width), _scratch(BATCH * width)
    components, found = _scratch(sparsity * BATCH * width), _scratch(BATCH)
    # These go by step, then block. `shared` is a chosen atom's component along each earlier direction.
    scales, amounts, shared = _scratch(sparsity * BATCH), _scratch(sparsity * BATCH), _scratch(sparsity**2 * BATCH)
    picks, offsets = np.zeros((sparsity, BATCH), np.intp), np.zeros(BATCH, np.intp)

    for first in range(0, count, BATCH):
        present = min(BATCH, count - first)
        for index in range(present * size):
            batch[index] = blocks[np.uintp(first * size + index)]
        _correlate(batch, size, columns, correlation)
        best = where = splat(0)
        for atom in range(0, width, LANES):
            match = load(correlation, atom * BATCH, LANES)
            best, where = _keep_best(match * match, atom, best, where)

        for step in range(sparsity):
            store_maxima(found, best)
            store_maxima(found, if_greater(load_each(found, 0, 1), best, splat(-1e9), where - counting()))
            for block in range(BATCH):
                pick = picks[step, block] = np.intp(-found[block])
                offsets[block], cell, own = pick * width, _cell(block, pick), np.uintp(step * BATCH + block)
                length = outside[cell] if step else np.float32(1)
                scales[own] = np.float32(length > MIN_OUTSIDE) / np.sqrt(max(length, MIN_OUTSIDE))
                amounts[own] = correlation[cell] * scales[own]
            for earlier in range(step):
                for block in range(BATCH):
                    component = components[np.uintp(earlier * BATCH * width) + _cell(block, picks[step, block])]
                    shared[np.uintp((step * sparsity + earlier) * BATCH + block)] = component
            if step == sparsity - 1:
                break
            best = where = splat(0)
            for atom in range(0, width, LANES):
                along = load_at(gram, atom, offsets)
                for earlier in range(step):
                    overlap = load_each(shared, (step * sparsity + earlier) * BATCH, 1)
                    along = multiply_subtract(overlap, load(components, (earlier * width + atom) * BATCH, LANES), along)
                if step:
                    along = along * load_each(scales, step * BATCH, 1)
                store(components, (step * width + atom) * BATCH, along)
                left = multiply_subtract(along, along, load(outside, atom * BATCH, LANES) if step else splat(1))
                store(outside, atom * BATCH, left)
                match = load(correlation, atom * BATCH, LANES)
                match = multiply_subtract(load_each(amounts, step * BATCH, 1), along, match)
                store(correlation, atom * BATCH, match)
                best, where = _keep_best(match * match / greater(left, splat(MIN_OUTSIDE)), atom, best, where)

        # Back-substitution turns amounts along the directions into weights of the atoms.
        for step in range(sparsity - 1, -1, -1):
            for block in range(BATCH):
                amounts[np.uintp(step * BATCH + block)] *= scales[np.uintp(step * BATCH + block)]
            for earlier in range(step):
                for block in range(BATCH):
                    component = shared[np.uintp((step * sparsity + earlier) * BATCH + block)]
                    amounts[np.uintp(earlier * BATCH + block)] -= component * amounts[np.uintp(step * BATCH + block)]

        # The residual is formed outright: a difference of energies would lose a smooth block's to rounding.
        squares = splat(0)
        for pixel in range(0, depth, LANES):
            residual = if_greater(splat(size - pixel), counting(), load(batch, pixel, size), splat(0))
            for step in range(sparsity):
                for block in range(BATCH):
                    offsets[block] = picks[step, block] * depth
                residual = multiply_subtract(
                    load_each(amounts, step * BATCH, 1), load_at(rows, pixel, offsets), residual
                )
            squares = multiply_add(residual, residual, squares)
        store_sums(found, squares)

        for step in range(sparsity):
            for block in range(present):
                chosen[np.uintp(first + block), step] = picks[step, block]
                weights[np.uintp(first + block), step] = amounts[np.uintp(step * BATCH + block)]
        for block in range(present):
            errors[np.uintp(first + block)] = found[block]
