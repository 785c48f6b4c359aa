"""Resampling and rotating crops: regions as (crops, channels, height, width) arrays that are NaN outside the mask."""

import numpy as np

from texcore.arrays import Array, Floats, Mask
from texcore.kernels.compiling import inlined, kernel
from texcore.nn.augmentation import rotations

AS_LIT = np.array([[0, 1, 0]], np.float32)


def warp(
    pixels: Floats,
    frames: Array,
    channels: int,
    shapes: Mask,
    centres: Array,
    matrices: Array,
    light: Floats,
    *,
    reflect: bool = False,
) -> Floats:
    """Cut `shapes` out of pictures that lie end to end in `pixels`; `frames` has each crop's (start, height, width).

    A shape's pixel (height // 2, width // 2) falls on its centre, and steps from there go through its matrix.
    `light` holds polynomials of degree 2 for the values. Whole-number maps copy pixels exactly. Beyond a picture's
    edges is NaN or, with `reflect`, its mirror image.
    """
    crops = np.full((len(shapes), channels, *shapes.shape[1:]), np.nan, np.float32)
    _warp(pixels, frames, shapes, centres.astype(float), np.ascontiguousarray(matrices, float), light, reflect, crops)
    return crops


def upright(crops: Floats) -> Floats:
    """Each crop normalised by its dominant orientation, which leaves only a half turn unknown."""
    count, channels, height, width = crops.shape
    angles, reach = np.empty(count), np.empty(count)
    _dominant_orientations(crops, angles, reach)
    side = 2 * int(reach.max()) + 3
    frames = np.array([(n * crops[0].size, height, width) for n in range(count)])
    centres = np.tile([height // 2, width // 2], (count, 1))
    shapes = np.ones((count, side, side), bool)
    return warp(crops.ravel(), frames, channels, shapes, centres, rotations(angles), AS_LIT.repeat(count, axis=0))


@inlined
def _cubic(t: float) -> tuple[float, float, float, float]:
    """Weights of the samples at -1, 0, 1 and 2 for a point at t."""
    s = 1 - t
    return -0.75 * t * s * s, (1.25 * t - 2.25) * t * t + 1, (1.25 * s - 2.25) * s * s + 1, -0.75 * s * t * t


@inlined
def _reflected(place: float, length: int) -> float:
    place = abs(place) % max(2 * length - 2, 1e-9)
    return min(place, 2 * length - 2 - place) if length > 1 else 0.0


@kernel(
    "void(f4[::1], i8[:, ::1], b1[:, :, ::1], f8[:, ::1], f8[:, :, ::1], f4[:, ::1], b1, f4[:, :, :, ::1])",
    fastmath={"contract", "reassoc"},
)
def _warp(
    pixels: Floats,
    frames: Array,
    shapes: Mask,
    centres: Array,
    matrices: Array,
    light: Floats,
    reflect: bool,
    crops: Floats,
) -> None:
    count, channels, rows, columns = crops.shape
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
                    if not reflect:
                        continue
                    y, x = _reflected(y, height), _reflected(x, width)
                top, left = int(y + 1) - 1, int(x + 1) - 1
                down, across = _cubic(y - top), _cubic(x - left)
                xs = max(left - 1, 0), max(left, 0), min(left + 1, width - 1), min(left + 2, width - 1)
                for channel in range(channels):
                    plane = start + channel * height * width
                    value = nearest = pixels[np.uint64(plane + int(y + 0.5) * width + int(x + 0.5))]
                    if nearest == nearest and (y != top or x != left):
                        total = 0.0
                        for i in range(4):
                            line, part = plane + min(max(top + i - 1, 0), height - 1) * width, 0.0
                            for j in range(4):
                                tap = pixels[np.uint64(line + xs[j])]
                                part += across[j] * (tap if tap == tap else nearest)
                            total += down[i] * part
                        value = np.float32(total)
                    crops[n, channel, row, column] = light[n, 0] + value * (light[n, 1] + value * light[n, 2])


@kernel("void(f4[:, :, :, ::1], f8[::1], f8[::1])")
def _dominant_orientations(crops: Floats, angles: Array, reach: Array) -> None:
    """The direction of the strongest gradients, and how far the mask reaches from the centre.

    Weaves have two such directions at right angles, which cancel in the doubled angle and agree in the quadrupled.
    """
    count, channels, height, width = crops.shape
    for n in range(count):
        plane, twofold, fourfold, farthest = crops[n, channels // 2], 0j, 0j, 0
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
