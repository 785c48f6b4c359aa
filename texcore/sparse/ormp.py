"""Order recursive matching pursuit (ORMP): approximating each block by a few atoms of a frame.

Each step takes the atom that leaves the least residual once the block is projected onto all the atoms taken.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from texcore.arrays import Array, Floats
from texcore.kernels.threads import serial_blas, spread, thread_count
from texcore.kernels.vector_code import LANES, aligned_zeros
from texcore.sparse.pursuit import pursue

MIN_BLOCKS_PER_TASK = 1024
MAX_BLOCKS_PER_TASK = 8192


class Code(NamedTuple):
    chosen: NDArray[np.int32]
    """(blocks, sparsity): atoms in the order taken. One that could add nothing has weight 0, and may repeat."""
    weights: Floats
    """(blocks, sparsity)"""
    errors: Floats
    """(blocks,): the squared norms of the residuals."""


class Frame:
    """Atoms of unit length, given as the rows of (atoms, pixels), laid out for the kernel."""

    @serial_blas
    def __init__(self, atoms: Array) -> None:
        exact = atoms.astype(float)
        self._size, self._tables = atoms.shape[1], [_padded(table) for table in (atoms, atoms.T, exact @ exact.T)]

    def code(self, blocks: Array, sparsity: int) -> Code:
        """Approximate the rows of (blocks, pixels) with `sparsity` atoms each, on all cores."""
        if blocks.shape[1:] != (self._size,) or sparsity < 1:
            raise ValueError(f"Blocks need {self._size} pixels each, and at least one atom.")
        blocks, shape = np.require(blocks, np.float32, ["C", "W"]), (len(blocks), sparsity)
        code = Code(np.empty(shape, np.int32), np.empty(shape, np.float32), np.empty(len(blocks), np.float32))
        turns = thread_count() * max(1, -(-len(blocks) // (MAX_BLOCKS_PER_TASK * thread_count())))
        step = max(MIN_BLOCKS_PER_TASK, -(-len(blocks) // turns))

        def code_some(start: int) -> None:
            some = slice(start, start + step)
            pursue(blocks[some].ravel(), self._size, *self._tables, *(output[some] for output in code))

        spread(code_some, range(0, len(blocks), step))
        return code


def _padded(matrix: Array) -> Floats:
    """A flat float32 copy with zeros on the right, up to a whole number of vectors."""
    padded = aligned_zeros((len(matrix), -(-matrix.shape[1] // LANES) * LANES), np.float32)
    padded[:, : matrix.shape[1]] = matrix
    return padded.ravel()
