"""What the patch network sees: at each of many points, a few detail bands of the pixels around it.

The bands come from blurs that weigh only pixels inside the mask, and are 0 outside it. So a patch may overhang the
edge, and even a tiny region uses every pixel.
"""

import numpy as np

from texcore.arrays import Array, Floats
from texcore.kernels.compiling import inlined, kernel

BANDS = 3
"""Band k holds detail about 2**k pixels across, and is sampled that far apart."""
PAD = 2 << (BANDS - 1)
NOISE = np.float32(0.004)
"""Contrast of about one grey level, under which a patch is not amplified."""


def row_length(channels: int) -> int:
    """Brightness has 5×5 samples a band and each colour axis 3×3; every band adds its contrast."""
    return BANDS * (27 + 10 * (channels - 1)) + 2 * channels


def patch_rows(cuts: Floats, places: Array) -> Floats:
    """(cuts, points, `row_length`) from (cuts, channels, height, width) that are NaN outside their masks.

    `places` is (cuts, points), from 0 to 1 along a cut's own pixels in reading order.
    """
    rows = np.zeros((*places.shape, row_length(cuts.shape[1])), np.float32)
    _fill_rows(np.ascontiguousarray(cuts), np.ascontiguousarray(places, np.float64), rows)
    return rows


@inlined
def _blur(plane: Floats, step: int, stride: int, scratch: Floats, out: Floats) -> None:
    """[1 2 1] both ways, `step` pixels apart, on a flattened and padded plane."""
    left, centre, right, across = plane[: -2 * step], plane[step:], plane[2 * step :], scratch[step:]
    for i in range(len(left)):
        across[i] = left[i] + centre[i] + centre[i] + right[i]
    jump = step * stride
    above, centre, below, down = scratch[: -2 * jump], scratch[jump:], scratch[2 * jump :], out[jump:]
    for i in range(len(above)):
        down[i] = above[i] + centre[i] + centre[i] + below[i]


@inlined
def _sample(band: Floats, point: int, reach: int, step: int, stride: int, row: Floats, at: int) -> int:
    """Write a square of samples scaled to unit contrast, then the logarithm of that contrast."""
    start, energy = at, np.float32(0)
    for y in range(-reach, reach + 1):
        for x in range(-reach, reach + 1):
            value = band[np.uint64(point + (y * stride + x) * step)]
            row[np.uint64(at)] = value
            energy += value * value
            at += 1
    contrast = np.sqrt(energy / np.float32(at - start)) + NOISE
    gain = np.float32(1) / contrast
    for i in range(start, at):
        row[np.uint64(i)] *= gain
    row[at] = np.log(contrast)
    return at + 1


@kernel("void(f4[:, :, :, ::1], f8[:, ::1], f4[:, :, ::1])", fastmath={"contract", "reassoc", "arcp"})
def _fill_rows(cuts: Floats, places: Array, rows: Floats) -> None:
    count, channels, height, width = cuts.shape
    stride = width + PAD
    size = (height + 2 * PAD + 1) * stride
    levels = np.zeros((BANDS + 1, channels, size), np.float32)
    cover = np.zeros((BANDS, size), np.float32)
    inside, scratch = np.zeros(size, np.float32), np.zeros(size, np.float32)
    pixels = np.empty(height * width, np.int64)
    for n in range(count):
        area = 0
        for y in range(height):
            for x in range(width):
                at, first = (y + PAD) * stride + x + PAD, cuts[n, 0, y, x]
                known = first == first
                inside[at], pixels[area] = known, at
                area += known
                if channels == 1:
                    levels[0, 0, at] = first if known else 0
                else:
                    green, blue = cuts[n, 1, y, x], cuts[n, 2, y, x]
                    levels[0, 0, at] = (first + green + blue) * np.float32(1 / 3) if known else 0
                    levels[0, 1, at] = first - blue if known else 0
                    levels[0, 2, at] = green - (first + blue) * np.float32(0.5) if known else 0
        if area == 0:
            continue
        points = pixels[(places[n] * area).astype(np.int64)]
        for p, point in enumerate(points):
            for c in range(channels):
                rows[n, p, c] = levels[0, c, point]
        for k in range(BANDS):
            weights = cover[k]
            _blur(inside, 1 << k, stride, scratch, weights)
            for i in range(size):
                weights[i] = inside[i] / (weights[i] + np.float32(1e-9))
            for c in range(channels):
                fine, coarse = levels[k, c], levels[k + 1, c]
                _blur(fine, 1 << k, stride, scratch, coarse)
                for i in range(size):
                    coarse[i] *= weights[i]
                    fine[i] -= coarse[i]
        for p, point in enumerate(points):
            row, at = rows[n, p], 2 * channels
            for c in range(channels):
                row[channels + c] = levels[BANDS, c, point]
            for k in range(BANDS):
                row[at] = cover[k, point] * 16
                at = _sample(levels[k, 0], point, 2, 1 << k, stride, row, at + 1)
                for c in range(1, channels):
                    at = _sample(levels[k, c], point, 1, 1 << k, stride, row, at)
