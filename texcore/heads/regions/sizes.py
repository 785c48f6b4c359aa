"""Region sizes. Each has its own enlargement for the backbone and its own heads, trained at just that enlargement."""

import functools
import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from texcore.arrays import Array
from texcore.region import Box, Region

MOST_WINDOWS = 6


@dataclass(frozen=True)
class Size:
    radius: int
    """Of a disc with the typical area."""
    zoom: float
    samples: int
    """Training regions at full effort."""
    samples_a_source: float
    """The least for each source that has no label."""

    @property
    def area(self) -> float:
        return math.pi * self.radius**2


SIZES = (
    Size(8, 3.2, 2000, 1),
    Size(16, 2.2, 3000, 2.25),
    Size(32, 1.45, 2400, 2),
    Size(64, 1.0, 700, 1),
    Size(112, 1.0, 400, 0),
)


def size_of(area: float, count: int = len(SIZES)) -> int:
    """The index of the nearest among the first `count` sizes."""
    return min(range(count), key=lambda index: abs(math.log(max(area, 1) / SIZES[index].area)))


@functools.lru_cache(512)
def even_marks(count: int) -> Array:
    """One number from each of `count` equal runs of 0 to 1. Golden-ratio offsets keep them out of one column."""
    steps = np.arange(count)
    return np.asarray((steps + (0.5 + steps * 0.618) % 1) / count)


def windows_of(region: Region, size: Size) -> list[Region]:
    """A trimmed region itself or, if it is too large or long for that size, an even sample of windows from it."""
    height, width = region.mask.shape
    if region.area <= 2.2 * size.area and max(height, width) <= 4.5 * size.radius:
        return [region]
    rows, columns = (np.linspace(0, n, math.ceil(n / (2.1 * size.radius)) + 1).astype(int) for n in (height, width))
    bands = [region.mask[top:bottom].sum(axis=0, dtype=np.uint16) for top, bottom in pairwise(rows)]
    areas = np.add.reduceat(np.array(bands, np.int64), columns[:-1], axis=1).ravel()
    chosen = np.flatnonzero(areas)
    if len(chosen) > MOST_WINDOWS:
        chosen = np.unique(np.searchsorted(areas.cumsum(), even_marks(MOST_WINDOWS) * region.area, side="right"))
    boxes = (
        Box(int(columns[x]), int(rows[y]), int(columns[x + 1] - columns[x]), int(rows[y + 1] - rows[y]))
        for y, x in zip(*np.divmod(chosen, len(columns) - 1), strict=True)
    )
    return [region.crop(box).trimmed() for box in boxes]
