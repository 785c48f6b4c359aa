"""A frame's atoms, for people to look at."""

import math

import numpy as np
from numpy.typing import NDArray

from texcore.arrays import Floats


def atoms_picture(atoms: Floats) -> NDArray[np.uint8]:
    """A grey contact sheet. Each atom is enlarged and stretched to full contrast."""
    side, columns = math.isqrt(atoms.shape[1]), math.ceil(math.sqrt(2 * len(atoms)))
    atoms = atoms * np.where(atoms.sum(axis=1, keepdims=True) < 0, -1, 1)
    levels = (atoms - atoms.min(axis=1, keepdims=True)) / np.ptp(atoms, axis=1, keepdims=True).clip(min=1e-6)
    zoom = -(-24 // side)
    cells = np.rint(255 * levels).astype(np.uint8).reshape(-1, side, side).repeat(zoom, 1).repeat(zoom, 2)
    cells = np.pad(cells, ((0, -len(cells) % columns), (1, 1), (1, 1)), constant_values=255)
    return np.block([list(row) for row in cells.reshape(-1, columns, *cells.shape[1:])])
