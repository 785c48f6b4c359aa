"""What is indexed for a reference: the whole of it and, if it is large, tiles."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from texcore.arrays import Floats
from texcore.errors import InputError
from texcore.features.cache import NO_CACHE, FeatureCache
from texcore.features.resampling import halve
from texcore.kernels.threads import spread
from texcore.model import Model
from texcore.region import Box, Intensities, Region

MAX_UNTILED_SIDE = 256
TILE = 112
OVERLAP = 1 / 4
MAX_OVERLAPPED_AREA = 1_000_000
"""Larger references' tiles only abut, which nearly halves the cost."""
MAX_PLAIN_TILES = 25
MIN_INSIDE = 0.5
STRIP_ROWS = 256

type Tile = tuple[Region, Box]
"""As the method reads it, and where it lies in the image."""


def describe_tiles(model: Model, region: Region, cache: FeatureCache = NO_CACHE) -> tuple[Floats, NDArray[np.int32]]:
    """Descriptors (rows, D) and their boxes (rows, 4) as x, y, width and height in the image.

    The first row is the whole reference. If the method cannot measure that, there are no rows.
    """

    def describe(tile: Tile) -> list[tuple[Floats, Box]]:
        try:
            return [(model.fitted.describe(tile[0], cache), tile[1])]
        except InputError as error:
            if error.code != "region_too_small":
                raise
            return []

    try:
        region = model.view_of(region)
        rows = describe((region, region.box))
    except InputError as error:
        if error.code != "channel_mismatch":
            raise
        rows = []
    if not rows:
        return np.empty((0, 0), np.float32), np.empty((0, 4), np.int32)
    if max(region.mask.shape) > MAX_UNTILED_SIDE:
        tiles = _pyramid_tiles(region) if model.method.metric == "cosine" else _plain_tiles(region)
        rows += [row for found in spread(describe, tiles) for row in found]
    return np.array([vector for vector, _ in rows], np.float32), np.array([box for _, box in rows], np.int32)


def _pyramid_tiles(region: Region) -> Iterator[Tile]:
    """Tiles of one size on each level of an image pyramid, so that a texture is found at any scale."""
    level, factor, overlap = region, 1, OVERLAP * (region.mask.size <= MAX_OVERLAPPED_AREA)
    while True:
        for tile in _tiles(level, TILE, overlap):
            x, y, width, height = (factor * n for n in tile.box.relative_to(level.box))
            width, height = min(width, region.box.width - x), min(height, region.box.height - y)
            yield tile, Box(region.box.x + x, region.box.y + y, width, height)
        if min(level.mask.shape) < 1.5 * TILE:
            return
        level, factor = _halved(level), 2 * factor


def _plain_tiles(region: Region) -> Iterator[Tile]:
    """A few large tiles, for the papers' methods, whose descriptors are long and hold at one scale."""
    side = 128
    while math.prod(len(_starts(length, side, 1 / 5)) for length in region.mask.shape) > MAX_PLAIN_TILES:
        side += side // 16
    return ((tile, tile.box) for tile in _tiles(region, side, 1 / 5))


def _tiles(region: Region, side: int, overlap: float) -> Iterator[Region]:
    height, width = region.mask.shape
    for y in _starts(height, side, overlap):
        for x in _starts(width, side, overlap):
            tile = region.crop(Box(x, y, min(side, width), min(side, height)))
            if tile.area > MIN_INSIDE * tile.mask.size:
                yield tile.trimmed()


def _starts(length: int, side: int, overlap: float) -> list[int]:
    spare = max(0, length - side)
    steps = math.ceil(spare / (side * (1 - overlap)))
    return [spare * step // max(1, steps) for step in range(steps + 1)]


def _halved(region: Region) -> Region:
    """Already in the model's window, and with no pixel size, which would undo the halving."""
    height, width = region.mask.shape
    strips = (region.crop(Box(0, y, width, min(STRIP_ROWS, height - y))) for y in range(0, height, STRIP_ROWS))
    planes = np.concatenate([halve(strip.planes(np.nan)) for strip in strips], axis=1)
    window = Intensities(colour=region.intensities.colour, channel_names=region.intensities.channel_names)
    return Region(planes.transpose(1, 2, 0), ~np.isnan(planes[0]), intensities=window)
