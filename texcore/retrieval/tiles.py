"""What is indexed for a reference: the whole of it and, if it is large, overlapping tiles."""

import math

import numpy as np
from numpy.typing import NDArray

from texcore.arrays import Floats
from texcore.errors import InputError
from texcore.kernels.threads import spread
from texcore.model import Model
from texcore.region import Box, Region

LARGEST_UNTILED = 256
LEAST_TILE = 128
MOST_TILES = 25
OVERLAP = 1 / 5
LEAST_INSIDE = 0.5


def describe_tiles(model: Model, region: Region) -> tuple[Floats, NDArray[np.int32]]:
    """Descriptors (rows, D) and their boxes (rows, 4) as x, y, width and height in the image.

    The first row is the whole reference. If that is too small for the method, there are no rows.
    """

    def describe(part: Region) -> list[tuple[Floats, Box]]:
        try:
            return [(model.describe(part), part.box)]
        except InputError as error:
            if error.code != "region_too_small":
                raise
            return []

    region = region.trimmed()
    rows = describe(region)
    if not rows:
        return np.empty((0, 0), np.float32), np.empty((0, 4), np.int32)
    tiles = [region.crop(box) for box in _grid(region.box.width, region.box.height)]
    tiles = [tile.trimmed() for tile in tiles if tile.area > LEAST_INSIDE * tile.mask.size]
    rows += [row for found in spread(describe, tiles) for row in found]
    return np.array([vector for vector, _ in rows], np.float32), np.array([box for _, box in rows], np.int32)


def _grid(width: int, height: int) -> list[Box]:
    """The smallest tiles of which `MOST_TILES` cover that extent."""
    if max(width, height) <= LARGEST_UNTILED:
        return []

    def starts(length: int, side: int) -> list[int]:
        spare = max(0, length - side)
        steps = math.ceil(spare / (side * (1 - OVERLAP)))
        return [spare * step // max(1, steps) for step in range(steps + 1)]

    side = LEAST_TILE
    while len(starts(width, side)) * len(starts(height, side)) > MOST_TILES:
        side += side // 16
    return [Box(x, y, min(side, width), min(side, height)) for y in starts(height, side) for x in starts(width, side)]
