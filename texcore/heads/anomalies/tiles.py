"""Overlapping tiles at full resolution, and the grid of cells on each."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from texcore.arrays import Array, Floats, Mask
from texcore.features.dinov2 import PATCH
from texcore.features.resampling import coverage
from texcore.region import Box, Region

CELL = PATCH
MAX_SIDE = 32 * CELL
"""The cost of attention per pixel grows with a tile's area."""
MIN_SIDE = 2 * CELL
OVERLAP = 2 * CELL
MIN_COVERAGE = 0.5


def tile_boxes(mask: Mask, max_side: int = MAX_SIDE) -> list[Box]:
    """Boxes that cover a mask, each trimmed to the part of it that it holds."""

    def spans(length: int) -> list[tuple[int, int]]:
        count = max(1, math.ceil((length - OVERLAP) / (max_side - OVERLAP)))
        side = math.ceil((length - OVERLAP) / count) + OVERLAP
        return [(round(start), side) for start in np.linspace(0, length - side, count)]

    grid = [Box(x, y, width, height) for y, height in spans(mask.shape[0]) for x, width in spans(mask.shape[1])]
    held = [(box, Box.around(mask[box.slices])) for box in grid if mask[box.slices].any()]
    return [inner._replace(x=box.x + inner.x, y=box.y + inner.y) for box, inner in held]


def blending_weights(box: Box) -> Floats:
    """Weights that fall towards a tile's edges, so that overlapping tiles join without a seam."""
    down, across = (np.minimum(np.arange(n), np.arange(n)[::-1]).clip(0, OVERLAP) + 0.5 for n in box[:1:-1])
    return np.outer(down, across).astype(np.float32) ** 2


@dataclass(frozen=True, eq=False)
class Tile:
    planes: Floats
    """(channels, height, width). Outside the mask is its mirror image, since a blank would be an anomaly."""
    mask: Mask

    @classmethod
    def of(cls, region: Region) -> Self:
        return cls.masked(region.planes(), region.mask)

    @classmethod
    def masked(cls, planes: Floats, mask: Mask) -> Self:
        """A mask under `MIN_SIDE` is extended to the right and downwards."""
        padding = [(0, max(0, MIN_SIDE - n)) for n in mask.shape]
        planes, mask = np.pad(planes, [(0, 0), *padding]), np.pad(mask, padding)
        if not mask.all():
            nearest = _nearest_inside(mask)
            rows, columns = (2 * nearest - np.indices(mask.shape)).clip(0, np.reshape(mask.shape, (2, 1, 1)) - 1)
            planes = planes[:, nearest[0, rows, columns], nearest[1, rows, columns]]
        return cls(np.ascontiguousarray(planes), mask)

    @cached_property
    def grid(self) -> tuple[int, int]:
        """The rows and columns of cells. They divide the tile evenly, as a backbone's do."""
        return round(self.mask.shape[0] / CELL), round(self.mask.shape[1] / CELL)

    @cached_property
    def inside(self) -> Mask:
        """The cells that count: those that are mostly inside the mask, or the fullest of a thin one."""
        shares = coverage(self.mask, *self.grid)
        return np.asarray(shares >= MIN_COVERAGE * shares.max())

    def extended(self, mask: Mask) -> Mask:
        """A mask of the tile's region, at the tile's size."""
        return np.pad(mask, [(0, own - n) for own, n in zip(self.mask.shape, mask.shape, strict=True)])

    def cells_only(self) -> Floats:
        """The planes with NaN in the cells that do not count, so that a backbone neither sees nor pays for them."""
        rows, columns = ((np.arange(n) + 0.5) * count // n for n, count in zip(self.mask.shape, self.grid, strict=True))
        return np.where(self.inside[np.ix_(rows.astype(int), columns.astype(int))], self.planes, np.float32(np.nan))

    def on_grid(self, values: Floats) -> Floats:
        """(..., rows, columns) from (..., cells inside). Every other cell takes the value of the nearest."""
        order = self.inside.cumsum().reshape(self.grid) - 1
        return values[..., order[*_nearest_inside(self.inside)]]

    def pooled(self, planes: Floats, reduce: np.ufunc = np.add) -> Floats:
        """(..., rows, columns): each cell's mean, or its `np.maximum` or `np.minimum`."""
        for axis, count in zip((-1, -2), self.grid[::-1], strict=True):
            edges = np.linspace(0, planes.shape[axis], count + 1).round().astype(int)
            planes = reduce.reduceat(planes, edges[:-1], axis)
            if reduce is np.add:
                planes /= np.diff(edges).reshape(-1, *[1] * (-1 - axis))
        return planes


def _nearest_inside(mask: Mask) -> Array:
    indices: Array = ndimage.distance_transform_edt(~mask, return_distances=False, return_indices=True)
    return indices
