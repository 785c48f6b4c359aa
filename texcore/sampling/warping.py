"""Making and turning cuts: regions as (cuts, channels, height, width) arrays that are NaN outside the mask."""

import numpy as np

from texcore.arrays import Array, Floats, Mask
from texcore.kernels.compiling import inlined, kernel

AS_LIT = np.array([[0, 1, 0]], np.float32)


def turns(angles: Array) -> Array:
    """Rotation matrices for (y, x)."""
    cos, sin = np.cos(angles), np.sin(angles)
    return np.stack([cos, sin, -sin, cos], axis=-1).reshape(-1, 2, 2)


def warp(
    pixels: Floats, frames: Array, channels: int, shapes: Mask, centres: Array, matrices: Array, light: Floats
) -> Floats:
    """Cut `shapes` out of pictures that lie end to end in `pixels`; `frames` has each cut's (start, height, width).

    A shape's pixel (height // 2, width // 2) falls on its centre, and steps from there go through its matrix.
    `light` holds polynomials of degree 2 for the values. Whole-number maps copy pixels exactly.
    """
    cuts = np.full((len(shapes), channels, *shapes.shape[1:]), np.nan, np.float32)
    _warp(pixels, frames, shapes, centres.astype(float), np.ascontiguousarray(matrices, float), light, cuts)
    return cuts


def upright(cuts: Floats) -> Floats:
    """Each cut turned so that its grain lies level, which leaves only a half turn unknown."""
    count, channels, height, width = cuts.shape
    angles, reach = np.empty(count), np.empty(count)
    _measure_grain(cuts, angles, reach)
    side = 2 * int(reach.max()) + 3
    frames = np.array([(n * cuts[0].size, height, width) for n in range(count)])
    centres = np.tile([height // 2, width // 2], (count, 1))
    shapes = np.ones((count, side, side), bool)
    return warp(cuts.ravel(), frames, channels, shapes, centres, turns(angles), AS_LIT.repeat(count, axis=0))


@inlined
def _cubic(t: float) -> tuple[float, float, float, float]:
    """Weights of the samples at -1, 0, 1 and 2 for a point at t."""
    s = 1 - t
    return -0.75 * t * s * s, (1.25 * t - 2.25) * t * t + 1, (1.25 * s - 2.25) * s * s + 1, -0.75 * s * t * t


@kernel("void(f4[::1], i8[:, ::1], b1[:, :, ::1], f8[:, ::1], f8[:, :, ::1], f4[:, ::1], f4[:, :, :, ::1])")
def _warp(
    pixels: Floats, frames: Array, shapes: Mask, centres: Array, matrices: Array, light: Floats, cuts: Floats
) -> None:
    count, channels, rows, columns = cuts.shape
    for n in range(count):
        start, height, width = frames[n, 0], frames[n, 1], frames[n, 2]
        a, b, c, d = matrices[n, 0, 0], matrices[n, 0, 1], matrices[n, 1, 0], matrices[n, 1, 1]
        for row in range(rows):
            for column in range(columns):
                if not shapes[n, row, column]:
                    continue
                y = centres[n, 0] + a * (row - rows // 2) + b * (column - columns // 2)
                x = centres[n, 1] + c * (row - rows // 2) + d * (column - columns // 2)
                if not (-0.5 < y < height - 0.5 and -0.5 < x < width - 0.5):
                    continue
                top, left = int(y + 1) - 1, int(x + 1) - 1
                for channel in range(channels):
                    plane = start + channel * height * width
                    value = nearest = pixels[plane + int(y + 0.5) * width + int(x + 0.5)]
                    if nearest == nearest and (y != top or x != left):
                        down, across, total = _cubic(y - top), _cubic(x - left), 0.0
                        for i in range(4):
                            line, part = plane + min(max(top + i - 1, 0), height - 1) * width, 0.0
                            for j in range(4):
                                tap = pixels[np.uint64(line + min(max(left + j - 1, 0), width - 1))]
                                part += across[j] * (tap if tap == tap else nearest)
                            total += down[i] * part
                        value = np.float32(total)
                    cuts[n, channel, row, column] = light[n, 0] + value * (light[n, 1] + value * light[n, 2])


@kernel("void(f4[:, :, :, ::1], f8[::1], f8[::1])")
def _measure_grain(cuts: Floats, angles: Array, reach: Array) -> None:
    """The direction of the strongest gradients, and how far the mask reaches from the centre.

    Weaves have two such directions at right angles, which cancel in the doubled angle and agree in the quadrupled.
    """
    count, channels, height, width = cuts.shape
    for n in range(count):
        plane, twofold, fourfold, farthest = cuts[n, channels // 2], 0j, 0j, 0
        for y in range(height):
            for x in range(width):
                if plane[y, x] != plane[y, x]:
                    continue
                farthest = max(farthest, (y - height // 2) ** 2 + (x - width // 2) ** 2)
                if 0 < y < height - 1 and 0 < x < width - 1:
                    rising, falling = (
                        plane[y + 1, x - 1] - plane[y - 1, x + 1],
                        plane[y + 1, x + 1] - plane[y - 1, x - 1],
                    )
                    down = 10 * (plane[y + 1, x] - plane[y - 1, x]) + 3 * (falling + rising)
                    across = 10 * (plane[y, x + 1] - plane[y, x - 1]) + 3 * (falling - rising)
                    energy = down * down + across * across
                    if energy > 0:
                        doubled = complex(down * down - across * across, -2 * down * across)
                        twofold += doubled
                        fourfold += doubled * doubled * (1 / energy)
        angle = np.angle(twofold) / 2
        if abs(fourfold) > abs(twofold):
            square = np.angle(fourfold) / 4
            angle = square + np.rint((angle - square) / (np.pi / 2)) * np.pi / 2
        angles[n], reach[n] = angle, np.sqrt(farthest)
