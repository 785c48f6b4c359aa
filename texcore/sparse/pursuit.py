"""The ORMP kernel. Atoms lie along vector lanes, and a few blocks advance together so that their waits overlap.

For each block it keeps, for every atom, the `correlation` with the residual and the squared length that is `outside`
the span of the chosen atoms. Choosing an atom adds one direction to that span; every atom's `component` along it comes
from the Gram matrix, so only the first step multiplies by the frame.
"""

from typing import Any

import numpy as np

from texcore.arrays import Array, Floats
from texcore.kernels import inlined, kernel
from texcore.sparse.lanes import LANES, counting, if_greater, largest, load, multiply_add, splat, store, total

BATCH = 8
LEAST_OUTSIDE = np.float32(1e-6)
"""An atom with less squared length than this outside the span is inside it, as far as float32 can tell."""


@inlined
def _scratch(size: int) -> Floats:
    """Zeros that start on a cache line."""
    spare = np.zeros(size + 16, np.float32)
    return spare[-np.int64(spare.ctypes.data) % 64 // 4 :]


@inlined
def _correlate(batch: Floats, depth: int, columns: Floats, correlation: Floats) -> None:
    """The batch times the frame, with a running sum for each of the eight blocks in a register."""
    size, width = columns.shape
    for atom in range(0, width, LANES):
        a = b = c = d = e = f = g = h = splat(0)
        for pixel in range(size):
            values = load(columns, pixel * width + atom)
            a = multiply_add(values, splat(batch[np.uintp(pixel)]), a)
            b = multiply_add(values, splat(batch[np.uintp(pixel + depth)]), b)
            c = multiply_add(values, splat(batch[np.uintp(pixel + 2 * depth)]), c)
            d = multiply_add(values, splat(batch[np.uintp(pixel + 3 * depth)]), d)
            e = multiply_add(values, splat(batch[np.uintp(pixel + 4 * depth)]), e)
            f = multiply_add(values, splat(batch[np.uintp(pixel + 5 * depth)]), f)
            g = multiply_add(values, splat(batch[np.uintp(pixel + 6 * depth)]), g)
            h = multiply_add(values, splat(batch[np.uintp(pixel + 7 * depth)]), h)
        for block, sums in enumerate((a, b, c, d, e, f, g, h)):
            store(correlation, block * width + atom, sums)


@inlined
def _keep_best(gain: Any, atom: int, best: Any, where: Any) -> tuple[Any, Any]:
    """Each lane's greatest gain so far, and minus the first atom of the vector that had it."""
    return if_greater(gain, best, gain, best), if_greater(gain, best, splat(-atom), where)


@inlined
def _best_atom(best: Any, where: Any) -> int:
    """The first of the atoms that have the greatest gain."""
    return int(-largest(if_greater(splat(largest(best)), best, splat(-1e9), where - counting())))


@kernel("void(f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1], i4[:, ::1], f4[:, ::1], f4[::1])")
def pursue(
    blocks: Floats, rows: Floats, columns: Floats, gram: Floats, chosen: Array, weights: Floats, errors: Floats
) -> None:
    """Fill `chosen` and `weights` (blocks, sparsity), and `errors`, the squared norms of the residuals.

    `rows` (atoms, pixels), `columns` (pixels, atoms) and `gram` (atoms, atoms) are padded on the right with zeros
    to whole vectors.
    """
    count, size = blocks.shape
    depth, width, sparsity = rows.shape[1], columns.shape[1], chosen.shape[1]
    batch, correlation, outside = _scratch(BATCH * depth), _scratch(BATCH * width), _scratch(BATCH * width)
    components = _scratch(BATCH * sparsity * width)
    picks = np.zeros((BATCH, sparsity), np.uintp)
    scales = np.zeros((BATCH, sparsity), np.float32)
    amounts = np.zeros((BATCH, sparsity), np.float32)
    for first in range(0, count, BATCH):
        present = min(BATCH, count - first)
        for block in range(present):
            for pixel in range(size):
                batch[np.uintp(block * depth + pixel)] = blocks[np.uintp(first + block), pixel]
        _correlate(batch, depth, columns, correlation)

        for block in range(present):
            best = where = splat(0)
            for atom in range(0, width, LANES):
                match = load(correlation, block * width + atom)
                best, where = _keep_best(match * match, atom, best, where)
            picks[block, 0] = _best_atom(best, where)

        for step in range(sparsity):
            for block in range(present):
                at = block * width + np.intp(picks[block, step])
                length = outside[np.uintp(at)] if step else np.float32(1)
                scales[block, step] = np.float32(1) / np.sqrt(length) if length > LEAST_OUTSIDE else np.float32(0)
                amounts[block, step] = correlation[np.uintp(at)] * scales[block, step]
            if step == sparsity - 1:
                break
            for block in range(present):
                pick, own, past = np.intp(picks[block, step]), block * width, block * sparsity * width
                scale, amount = splat(scales[block, step]), splat(-amounts[block, step])
                best = where = splat(0)
                for atom in range(0, width, LANES):
                    along = load(gram, pick * width + atom)
                    for earlier in range(step):
                        start = past + earlier * width
                        shared = splat(-components[np.uintp(start + pick)])
                        along = multiply_add(shared, load(components, start + atom), along)
                    along = along * scale
                    match = multiply_add(amount, along, load(correlation, own + atom))
                    left = multiply_add(splat(0) - along, along, load(outside, own + atom) if step else splat(1))
                    store(components, past + step * width + atom, along)
                    store(correlation, own + atom, match)
                    store(outside, own + atom, left)
                    left = if_greater(left, splat(LEAST_OUTSIDE), left, splat(LEAST_OUTSIDE))
                    best, where = _keep_best(match * match / left, atom, best, where)
                picks[block, step + 1] = _best_atom(best, where)

        # Back-substitution turns amounts along the directions into weights of the atoms.
        for step in range(sparsity - 1, -1, -1):
            for block in range(present):
                weight = amounts[block, step]
                for later in range(step + 1, sparsity):
                    at = (block * sparsity + step) * width + np.intp(picks[block, later])
                    weight -= components[np.uintp(at)] * amounts[block, later]
                amounts[block, step] = weights[np.uintp(first + block), step] = weight * scales[block, step]
                chosen[np.uintp(first + block), step] = picks[block, step]

        # The residual is formed outright: a difference of energies would lose a smooth block's to rounding.
        for block in range(present):
            squares = splat(0)
            for pixel in range(0, depth, LANES):
                residual = load(batch, block * depth + pixel)
                for step in range(sparsity):
                    values = load(rows, np.intp(picks[block, step]) * depth + pixel)
                    residual = multiply_add(splat(-amounts[block, step]), values, residual)
                squares = multiply_add(residual, residual, squares)
            errors[np.uintp(first + block)] = total(squares)
