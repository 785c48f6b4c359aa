"""Counting pairs of grey levels at fixed offsets, with both pixels inside the region."""

from typing import Annotated

import numpy as np
from pydantic import Field

from texcore.arrays import Array, Mask
from texcore.kernels import kernel
from texcore.methods.nearest import tiles
from texcore.methods.protocol import too_small
from texcore.region import Box, Region

TILE = 1024

GreyLevels = Annotated[int, Field(ge=2, le=256, description="Equal ranges that the 256 grey values are put into.")]
Distances = Annotated[int, Field(ge=1, le=16, description="Pairs are 1 to this many pixels apart, in four directions.")]


def count_pairs(region: Region, levels: int, distances: int) -> Array:
    """(4 × distances, levels, levels): how often a pixel has level i and the pixel at an offset from it has level j.

    For d = 1, 2, … the offsets, as (row, column), are (0, d), (−d, d), (−d, 0) and (−d, −d).
    """
    counts = np.zeros((4 * distances, levels, levels), np.int64)
    if region.mask.size <= TILE * TILE:
        found = _add_pairs(region.levels(), np.ascontiguousarray(region.mask), 0, 0, region.mask.shape[1], counts)
    else:
        found = 0
        for x, y, width, height in tiles(region, TILE, TILE):
            top, left = min(y, distances), min(x, distances)
            piece = region.crop(Box(x - left, y - top, left + width + distances, top + height))
            found += _add_pairs(piece.levels(), np.ascontiguousarray(piece.mask), top, left, left + width, counts)
    if not found:
        raise too_small("two neighbouring pixels")
    return counts


@kernel("i8(Array(u1, 2, 'C', True), Array(b1, 2, 'C', True), i8, i8, i8, i8[:, :, ::1])")
def _add_pairs(grey: Array, mask: Mask, top: int, left: int, right: int, counts: Array) -> int:
    """Add the pairs that start at or below row `top`, in columns `left` to `right`. Returns how many there were.

    Outside pixels and a margin get one extra level, which is counted and thrown away, so the loop never branches.
    Indices are unsigned, which spares the test for negative ones.
    """
    height, width = grey.shape
    reach, levels = len(counts) // 4, counts.shape[1]
    stride, side = width + reach, levels + 1
    padded = np.full((height + reach + 1) * stride + reach, levels, np.uint16)
    spans = np.empty((height, 2), np.uint64)
    for y in range(height):
        start = (y + reach) * stride + reach
        line = padded[start : start + width]
        for x in range(width):
            line[x] = (np.uint16(grey[y, x]) * np.uint16(levels)) >> 8 if mask[y, x] else levels
        first, last = left, right
        while first < last and not mask[y, first]:
            first += 1
        while first < last and not mask[y, last - 1]:
            last -= 1
        spans[y, 0], spans[y, 1] = start + first, start + last

    found = 0
    for d in range(1, reach + 1):
        tables = np.zeros((4, side * side), np.uint32)
        east, north_east, north, north_west = tables[0], tables[1], tables[2], tables[3]
        step, rise = np.uint64(d), np.uint64(d * stride)
        for y in range(top, height):
            for at in range(spans[y, 0], spans[y, 1]):
                row = np.uint64(padded[at]) * np.uint64(side)
                east[row + padded[at + step]] += 1
                north_east[row + padded[at - rise + step]] += 1
                north[row + padded[at - rise]] += 1
                north_west[row + padded[at - rise - step]] += 1
        for direction in range(4):
            for i in range(levels):
                for j in range(levels):
                    counts[4 * d - 4 + direction, i, j] += tables[direction, i * side + j]
                    found += tables[direction, i * side + j]
    return found


@kernel("i8[:, :, ::1](i8[:, :, ::1])")
def sums_and_differences(counts: Array) -> Array:
    """(offsets, 2, 2 × levels − 1) from `count_pairs`: histograms of i + j, and of i − j + levels − 1."""
    offsets, levels, _ = counts.shape
    histograms = np.zeros((offsets, 2, 2 * levels - 1), np.int64)
    for offset in range(offsets):
        for i in range(levels):
            for j in range(levels):
                histograms[offset, 0, i + j] += counts[offset, i, j]
                histograms[offset, 1, i - j + levels - 1] += counts[offset, i, j]
    return histograms
