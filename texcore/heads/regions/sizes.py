"""Region sizes. Each has its own zoom for the backbone, and its own calibration."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from texcore.features.resampling import stratified
from texcore.region import Box, Region

MAX_WINDOWS = 6


@dataclass(frozen=True)
class Size:
    radius: int
    """Of a disc with the typical area."""
    zoom: float
    group: int
    """The sizes of a group share their heads, which so learn from more crops."""

    @property
    def area(self) -> float:
        return math.pi * self.radius**2


SIZES = (Size(8, 3.2, 0), Size(16, 2.2, 0), Size(32, 1.45, 1), Size(64, 1.0, 1), Size(112, 0.75, 1))


def size_of(area: float, count: int = len(SIZES)) -> int:
    """The index of the nearest among the first `count` sizes."""
    return min(range(count), key=lambda index: abs(math.log(max(area, 1) / SIZES[index].area)))


def is_one_window(shape: tuple[int, ...], area: int, radius: float) -> bool:
    return area <= 2.2 * math.pi * radius**2 and max(shape) <= 4.5 * radius


def windows_of(region: Region, radius: float) -> list[Region]:
    """A trimmed region itself or, if it is too large or long for that radius, an even sample of windows from it."""
    height, width = region.mask.shape
    if is_one_window(region.mask.shape, region.area, radius):
        return [region]
    rows, columns = (np.linspace(0, n, math.ceil(n / (2.1 * radius)) + 1).astype(int) for n in (height, width))
    bands = [region.mask[top:bottom].sum(axis=0, dtype=np.uint16) for top, bottom in pairwise(rows)]
    areas = np.add.reduceat(np.array(bands, np.int64), columns[:-1], axis=1).ravel()
    chosen = np.flatnonzero(areas)
    if len(chosen) > MAX_WINDOWS:
        chosen = np.unique(np.searchsorted(areas.cumsum(), stratified(MAX_WINDOWS) * region.area, side="right"))
    boxes = (
        Box(int(columns[x]), int(rows[y]), int(columns[x + 1] - columns[x]), int(rows[y + 1] - rows[y]))
        for y, x in zip(*np.divmod(chosen, len(columns) - 1), strict=True)
    )
    return [region.crop(box).trimmed() for box in boxes]
