"""Counting pairs of grey levels at fixed offsets, with both pixels inside the region."""

from typing import Annotated

import numpy as np
from pydantic import Field

from texcore.arrays import Array, Mask
from texcore.kernels.compiling import inlined, kernel
from texcore.methods.nearest import tiles
from texcore.protocol import too_small
from texcore.region import Box, Region

TILE = 512
MAX_JOINT_BINS = 8192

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


@inlined
def _pad(grey: Array, mask: Mask, levels: int, reach: int) -> Array:
    """Levels as one flat array, in which pixels outside the mask and a margin of `reach` have the extra level."""
    height, width = grey.shape
    padded = np.full((height + reach + 1) * (width + reach) + reach, levels, np.uint16)
    for y in range(height):
        line = padded[(y + reach) * (width + reach) + reach :]
        for x in range(width):
            line[x] = (np.uint16(grey[y, x]) * np.uint16(levels)) >> 8 if mask[y, x] else levels
    return padded


@inlined
def _add_margins(table: Array, counts: Array) -> int:
    """From a table of [second neighbour, pixel, first neighbour] to the counts of one offset or two."""
    levels, found = counts.shape[1], 0
    for k in range(len(table)):
        for i in range(levels):
            total = 0
            for j in range(levels):
                counts[0, i, j] += table[k, i, j]
                total += table[k, i, j]
            found += total
            if len(counts) > 1 and k < levels:
                counts[1, i, k] += total + table[k, i, levels]
                found += total + table[k, i, levels]
    return found


@kernel("i8(Array(u1, 2, 'C', True), Array(b1, 2, 'C', True), i8, i8, i8, i8[:, :, ::1])")
def _add_pairs(grey: Array, mask: Mask, top: int, left: int, right: int, counts: Array) -> int:
    """Add the pairs that start at or below row `top`, in columns `left` to `right`. Returns how many there were.

    The extra level is counted and thrown away, so no loop branches. Increments are the cost: while its table stays
    small, one counts a pixel with two neighbours at once, and two tables take turns so that neither waits on itself.
    Indices are unsigned, which spares the test for negative ones.
    """
    height, width = grey.shape
    reach, side = len(counts) // 4, counts.shape[1] + 1
    stride, padded = width + reach, _pad(grey, mask, side - 1, reach)
    origin, spans = reach * stride + reach, np.empty((height, 2), np.uint64)
    for y in range(height):
        first, last = left, right
        while first < last and not mask[y, first]:
            first += 1
        while first < last and not mask[y, last - 1]:
            last -= 1
        spans[y, 0], spans[y, 1] = y * stride + first, y * stride + last

    group = 2 if side**3 <= min(2 * height * width, MAX_JOINT_BINS) else 1
    starts = [origin + d * step for d in range(1, reach + 1) for step in (1, 1 - stride, -stride, -1 - stride)]
    codes, tables = np.empty((2, height * stride), np.uint32), np.empty((2, side ** (group + 1)), np.uint32)
    middle, high, found = np.uint32(side), np.uint32(side * side * (group - 1)), 0
    for offset in range(0, len(counts), 2 * group):
        for turn in range(2):
            code, here, one = codes[turn], padded[origin:], offset + turn * group
            there, further = padded[starts[one] :], padded[starts[one + group - 1] :]
            for at in range(len(code)):
                code[at] = further[at] * high + here[at] * middle + there[at]
        tables.fill(0)
        for y in range(top, height):
            for place in range(spans[y, 0], spans[y, 1]):
                tables[0, codes[0, place]] += 1
                tables[1, codes[1, place]] += 1
        for turn in range(2):
            one = offset + turn * group
            found += _add_margins(tables[turn].reshape(-1, side, side), counts[one : one + group])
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
