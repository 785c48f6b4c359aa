"""The patch network's input: at each of many points, samples of a Laplacian pyramid around it.

The pyramid's blurs weigh only pixels inside the mask (normalised convolution), and its bands are 0 outside it. So a
patch may overhang the edge, and even a tiny region uses every pixel.
"""

import functools

import numpy as np

from texcore.arrays import Array, Floats
from texcore.kernels.compiling import inlined, kernel

NOISE = np.float32(0.004)
"""Contrast of about one grey level, under which a patch is not amplified."""


@functools.cache
def opponent_axes(channels: int) -> Floats:
    """(planes, channels): brightness, and then two colour axes for RGB, or else each channel less the brightness."""
    brightness = np.full((1, channels), 1 / channels)
    others = {1: np.zeros((0, 1)), 3: np.array([[1, 0, -1], [-0.5, 1, -0.5]])}
    return np.vstack([brightness, others.get(channels, np.eye(channels) - brightness)]).astype(np.float32)


def patch_rows(crops: Floats, places: Array, bands: int, *, steered: bool) -> Floats:
    """(crops, points, features) from (crops, channels, height, width) that are NaN outside their masks.

    `places` is (crops, points), from 0 to 1 along a crop's own pixels in reading order. Band k holds detail about 2**k
    pixels across, and is sampled that far apart: 5×5 times for brightness and 3×3 for each other plane. A `steered`
    patch is turned to follow the gradient at its centre, which makes it invariant to rotation.
    """
    axes = opponent_axes(crops.shape[1])
    rows = np.zeros((*places.shape, bands * (27 + 10 * (len(axes) - 1)) + 2 * len(axes)), np.float32)
    _fill_rows(np.ascontiguousarray(crops), np.ascontiguousarray(places, np.float64), axes, bands, steered, rows)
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
def _sample(band: Floats, point: int, reach: int, cos: np.float32, sin: np.float32, stride: int, row: Floats) -> int:
    """Write a square of samples scaled to unit contrast, then the logarithm of that contrast. Returns their count.

    (`cos`, `sin`) is the step between samples.
    """
    at, energy, step = 0, np.float32(0), int(cos)
    for y in range(-reach, reach + 1):
        for x in range(-reach, reach + 1):
            if sin == 0:
                value = band[np.uint64(point + (y * stride + x) * step)]
            else:
                down, across = cos * np.float32(y) + sin * np.float32(x), cos * np.float32(x) - sin * np.float32(y)
                top, left = np.floor(down), np.floor(across)
                corner = point + int(top) * stride + int(left)
                above, below = band[np.uint64(corner)], band[np.uint64(corner + stride)]
                above += (across - left) * (band[np.uint64(corner + 1)] - above)
                below += (across - left) * (band[np.uint64(corner + stride + 1)] - below)
                value = above + (down - top) * (below - above)
            row[np.uint64(at)] = value
            energy += value * value
            at += 1
    contrast = np.sqrt(energy / np.float32(at)) + NOISE
    gain = np.float32(1) / contrast
    for i in range(at):
        row[np.uint64(i)] *= gain
    row[at] = np.log(contrast)
    return at + 1


@inlined
def _gradient_direction(fine: Floats, coarse: Floats, point: int, stride: int) -> tuple[np.float32, np.float32]:
    across = fine[point + 1] - fine[point - 1] + coarse[point + 2] - coarse[point - 2]
    down = fine[point + stride] - fine[point - stride] + coarse[point + 2 * stride] - coarse[point - 2 * stride]
    length = np.sqrt(across * across + down * down)
    return (across / length, down / length) if length > 1e-9 else (np.float32(1), np.float32(0))


@kernel(
    "void(f4[:, :, :, ::1], f8[:, ::1], f4[:, ::1], i8, b1, f4[:, :, ::1])", fastmath={"contract", "reassoc", "arcp"}
)
def _fill_rows(crops: Floats, places: Array, axes: Floats, bands: int, steered: bool, rows: Floats) -> None:
    count, channels, height, width = crops.shape
    planes, pad = len(axes), (2 + steered) << (bands - 1)
    stride = width + pad
    size = (height + 2 * pad + 2) * stride
    levels = np.zeros((bands + 1, planes, size), np.float32)
    cover = np.zeros((bands, size), np.float32)
    inside, scratch = np.zeros(size, np.float32), np.zeros(size, np.float32)
    pixels = np.empty(height * width, np.int64)
    for n in range(count):
        area = 0
        for y in range(height):
            start = (y + pad) * stride + pad
            for x, value in enumerate(crops[n, 0, y]):
                inside[start + x], pixels[area] = value == value, start + x
                area += value == value
            for plane in range(planes):
                line = levels[0, plane, start : start + width]
                line[:] = 0
                for channel in range(channels):
                    weight, values = axes[plane, channel], crops[n, channel, y]
                    for x in range(width):
                        line[x] += weight * values[x] if values[x] == values[x] else np.float32(0)
        if area == 0:
            continue
        points = pixels[(places[n] * area).astype(np.int64)]
        for p, point in enumerate(points):
            for plane in range(planes):
                rows[n, p, plane] = levels[0, plane, point]
        for k in range(bands):
            weights = cover[k]
            _blur(inside, 1 << k, stride, scratch, weights)
            for i in range(size):
                weights[i] = inside[i] / (weights[i] + np.float32(1e-9))
            for plane in range(planes):
                fine, coarse = levels[k, plane], levels[k + 1, plane]
                _blur(fine, 1 << k, stride, scratch, coarse)
                for i in range(size):
                    coarse[i] *= weights[i]
                    fine[i] -= coarse[i]
        for p, point in enumerate(points):
            row, at, cos, sin = rows[n, p], 2 * planes, np.float32(1), np.float32(0)
            if steered:
                cos, sin = _gradient_direction(levels[1, 0], levels[2, 0], point, stride)
            for plane in range(planes):
                row[planes + plane] = levels[bands, plane, point]
            for k in range(bands):
                row[at], step = cover[k, point] * 16, np.float32(1 << k)
                at += 1 + _sample(levels[k, 0], point, 2, cos * step, sin * step, stride, row[at + 1 :])
                for plane in range(1, planes):
                    at += _sample(levels[k, plane], point, 1, cos * step, sin * step, stride, row[at:])
