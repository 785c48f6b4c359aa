"""Frame design by the method of optimal directions: Skretting and Husøy (2006), section 4."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from texcore.arrays import Array, Floats
from texcore.kernels import kernel
from texcore.sparse.ormp import Frame
from texcore.stages import Progress, no_progress

ANCHOR = 1e-6
"""How firmly an update holds each atom to its old value, which keeps equation 5 solvable on degenerate textures."""
STRIDE = 1.5
SETTLING_ROUNDS = 3
FIRST_BLOCKS_AN_ATOM = 10


def design_frame(
    blocks: Floats,
    atoms: int,
    sparsity: int,
    rounds: int,
    rng: np.random.Generator,
    progress: Progress = no_progress,
    *,
    accelerated: bool = False,
) -> Floats:
    """Unit atoms, (atoms, pixels), of which `sparsity` approximate each row of `blocks` well.

    It starts from random blocks. Each round codes the blocks by ORMP, solves for the frame that suits those weights
    best, and replaces the atoms that nothing used by the blocks that were fitted worst.

    If `accelerated`, rounds take changing samples that grow to all the blocks, and all but the last few move the atoms
    `STRIDE` times as far. That is quicker and leaves a lower residual, but the atoms stray further from the texture.
    """
    blocks = blocks[rng.permutation(len(blocks))].astype(np.float32, copy=False)
    frame, start = _unit(blocks[np.arange(atoms) % len(blocks)]), 0
    least = min(len(blocks), FIRST_BLOCKS_AN_ATOM * atoms) if accelerated else len(blocks)
    for done, count in enumerate(np.geomspace(len(blocks), least, rounds).round().astype(int)[::-1]):
        progress(done / rounds)
        sample = blocks.take(np.arange(start, start + count), axis=0, mode="wrap")
        start = (start + count) % len(blocks)
        frame = _improved(frame, sample, sparsity, STRIDE if accelerated and done < rounds - SETTLING_ROUNDS else 1)
    return frame.astype(np.float32, order="C")


def _improved(frame: Array, blocks: Floats, sparsity: int, stride: float) -> Array:
    code = Frame(frame).code(blocks, sparsity)
    products, targets = np.zeros((len(frame), len(frame))), np.zeros(frame.shape)
    _add_products(blocks, code.chosen, code.weights, products, targets)
    usage = products.diagonal().copy()
    anchors = np.where(usage > 0, ANCHOR * usage, 1)
    products[np.diag_indices(len(frame))] += anchors
    factors = cho_factor(products.T, lower=True, overwrite_a=True, check_finite=False)
    solved = cho_solve(factors, targets + anchors[:, None] * frame, check_finite=False)
    frame = frame + stride * (_unit(solved) - frame)
    if len(unused := np.flatnonzero(usage == 0)[: len(blocks)]):
        frame[unused] = blocks[np.argpartition(-code.errors, len(unused) - 1)[: len(unused)]]
    return _unit(frame)


def _unit(rows: Array) -> Array:
    """Rows scaled to unit length. A black one becomes flat."""
    rows = np.where(rows.any(axis=1, keepdims=True), rows, 1).astype(float)
    unit: Array = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return unit


@kernel("void(f4[:, ::1], i4[:, ::1], f4[:, ::1], f8[:, ::1], f8[:, ::1])")
def _add_products(blocks: Floats, chosen: Array, weights: Floats, products: Array, targets: Array) -> None:
    """Add W Wᵀ to `products` and W Xᵀ to `targets`."""
    for block in range(len(blocks)):
        for step in range(chosen.shape[1]):
            atom, weight = np.uintp(chosen[block, step]), np.float64(weights[block, step])
            for other in range(chosen.shape[1]):
                products[atom, np.uintp(chosen[block, other])] += weight * weights[block, other]
            for pixel in range(blocks.shape[1]):
                targets[atom, pixel] += weight * blocks[block, pixel]
