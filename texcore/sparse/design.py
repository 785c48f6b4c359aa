"""Frame design by the method of optimal directions: Skretting and Husøy (2006), section 4."""

import math

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from texcore.arrays import Array, Floats
from texcore.kernels.compiling import kernel
from texcore.sparse.ormp import Frame
from texcore.stages import Progress, no_progress

ANCHOR = 1e-6
"""How firmly an update holds each atom to its old value, which keeps equation 5 solvable on degenerate textures."""
MOMENTUM = 0.75
ACCELERATED_SHARE = 0.75
SETTLING_ROUNDS = 2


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

    If `accelerated`, only `ACCELERATED_SHARE` of the rounds run, and all but the last few start a step further along
    the atoms' last move. That leaves a lower residual, but the atoms stray a little further from the texture.
    """
    blocks = blocks[rng.permutation(len(blocks))].astype(np.float32, copy=False)
    frame = previous = _unit(blocks[np.arange(atoms) % len(blocks)])
    rounds = math.ceil(rounds * ACCELERATED_SHARE) if accelerated else rounds
    for done in range(rounds):
        progress(done / rounds)
        if accelerated and done < rounds - SETTLING_ROUNDS:
            frame, previous = _unit(frame + MOMENTUM * (frame - previous)), frame
        frame = _improved(frame, blocks, sparsity)
    return frame.astype(np.float32, order="C")


def _improved(frame: Array, blocks: Floats, sparsity: int) -> Array:
    code = Frame(frame).code(blocks, sparsity)
    products, targets = np.zeros((len(frame), len(frame))), np.zeros(frame.shape)
    _add_products(blocks, code.chosen, code.weights, products, targets)
    usage = products.diagonal().copy()
    anchors = np.where(usage > 0, ANCHOR * usage, 1)
    products[np.diag_indices(len(frame))] += anchors
    factors = cho_factor(products.T, lower=True, overwrite_a=True, check_finite=False)
    frame = cho_solve(factors, targets + anchors[:, None] * frame, check_finite=False)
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
