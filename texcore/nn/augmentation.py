"""Data augmentation: how a crop changes between one photograph of a surface and another.

Crops are (crops, channels, height, width) arrays from 0 to 1 that are NaN outside their masks.
"""

import functools

import imagecodecs
import numpy as np

from texcore.arrays import Array, Floats
from texcore.kernels.compiling import kernel

MAX_ZOOM = 2.2
MAX_TILT = np.radians(45)
UNCHANGED_SHARE = 0.12
"""How often a view keeps its direction, and how often its scale, so that these still tell look-alikes apart."""
EXPOSURE = 0.17
GAMMA = 0.16
CONTRAST = 0.12
WHITE_BALANCE = 0.04
SHADING = 0.001
"""These five are standard deviations of logarithms; that of shading is per pixel."""
MAX_DEFOCUS = 2.0
DEFOCUS_SHARE = 0.15
"""Most views are nearly sharp, but this share is out of focus, by a deviation of up to `MAX_DEFOCUS` pixels."""
MAX_NOISE = 0.02
JPEG_SHARE = 0.6
JPEG_QUALITIES = (55, 96)


def rotations(angles: Array) -> Array:
    """Rotation matrices for (y, x)."""
    cos, sin = np.cos(angles), np.sin(angles)
    return np.stack([cos, sin, -sin, cos], axis=-1).reshape(-1, 2, 2)


def viewpoints(count: int, rng: np.random.Generator) -> Array:
    """Matrices that take a step in a new view to a step in the picture: nearer or further, turned and tilted."""
    zoomed, turned = np.where(rng.random((2, count)) < UNCHANGED_SHARE, 0.04, 1)
    steps = MAX_ZOOM ** (zoomed * rng.uniform(-1, 1, count))
    foreshortening = np.zeros((count, 2, 2))
    foreshortening[:, 0, 0] = steps
    foreshortening[:, 1, 1] = steps / np.cos(MAX_TILT * rng.random(count) ** 1.5)
    axes = rotations(rng.uniform(0, np.pi, count))
    return np.asarray(rotations(turned * rng.uniform(-np.pi, np.pi, count)) @ axes @ foreshortening @ axes.mT)


def rephotograph(crops: Floats, rng: np.random.Generator) -> None:
    """Change the focus, light, white balance, noise and compression of each crop, in place."""
    count, channels = len(crops), int(crops.shape[1])
    sharpened, sharpening, softness = rng.random((3, count))
    defocus = 0.7 * softness**3 + (MAX_DEFOCUS**2 / 2 - 0.7) * (1 + (softness - 1) / DEFOCUS_SHARE).clip(0)
    blur = np.where(sharpened < 0.25, 0.2 * sharpening - 0.2, defocus)  # half the variance of the point spread
    strengths = rng.uniform(0.4, 1.3, count)
    exposure, gamma, contrast = np.exp(strengths * rng.normal(0, [[EXPOSURE], [GAMMA], [CONTRAST]], (3, count)))
    tints = np.exp(strengths[:, None] * rng.normal(0, WHITE_BALANCE * (channels > 1), (count, channels)))
    gains = 0.96 * exposure[:, None] * tints
    curves = np.linspace(0, 1, 65) ** gamma[:, None]
    settings = np.c_[blur, contrast, MAX_NOISE * rng.random(count) ** 2, rng.normal(0, SHADING, (count, 2))]
    starts = rng.integers(len(_noise()), size=count)
    settings, gains, curves = (array.astype(np.float32) for array in (settings, gains, curves))
    _rephotograph(crops, settings, gains, curves, _noise(), starts)
    for index in np.flatnonzero(rng.random(count) < JPEG_SHARE * (channels in (1, 3))):
        _compress(crops[index], int(rng.integers(*JPEG_QUALITIES)))


@functools.cache
def _noise() -> Floats:
    return np.random.default_rng(0).standard_normal(1 << 16, np.float32)


def _compress(crop: Floats, quality: int) -> None:
    levels = np.empty((*crop.shape[1:], len(crop)), np.uint8)
    _quantise(crop, levels)
    decoded = imagecodecs.jpeg8_decode(imagecodecs.jpeg8_encode(levels, level=quality)).reshape(levels.shape)
    crop *= 0  # keeps the NaNs
    crop += decoded.transpose(2, 0, 1) * np.float32(1 / 255)


@kernel("void(f4[:, :, ::1], u1[:, :, ::1])")
def _quantise(crop: Floats, levels: Array) -> None:
    """Outside the mask goes the mean, so that the outline does not ring."""
    for channel, plane in enumerate(crop):
        mean = np.nanmean(plane)
        for y, row in enumerate(plane):
            for x, value in enumerate(row):
                levels[y, x, channel] = 255 * (value if value == value else mean) + 0.5


@kernel("void(f4[:, :, :, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[::1], i8[::1])")
def _rephotograph(crops: Floats, settings: Floats, gains: Floats, curves: Floats, noise: Floats, starts: Array) -> None:
    count, channels, height, width = crops.shape
    scratch, last = np.empty((height, width), np.float32), curves.shape[1] - 1
    for n in range(count):
        blur, contrast, deviation, down, across = settings[n]
        passes, at = 1 + int(blur * 4), starts[n]
        for channel in range(channels):
            plane = crops[n, channel]
            for _ in range(passes):
                for source, target, dy, dx in ((plane, scratch, 0, 1), (scratch, plane, 1, 0)):
                    for y in range(height):
                        above, below = source[max(y - dy, 0)], source[min(y + dy, height - 1)]
                        for x in range(width):
                            value = source[y, x]
                            curvature = above[max(x - dx, 0)] + below[min(x + dx, width - 1)] - value - value
                            target[y, x] = value + blur / passes * curvature if curvature == curvature else value
            mean = np.float32(np.nanmean(plane))
            for y in range(height):
                for x in range(width):
                    if plane[y, x] == plane[y, x]:
                        level = min(max(mean + contrast * (plane[y, x] - mean), 0), 0.9999) * last
                        low, share = int(level), level - int(level)
                        value = curves[n, low] + share * (curves[n, low + 1] - curves[n, low])
                        value *= gains[n, channel] * (1 + down * (y - height // 2) + across * (x - width // 2))
                        at = (at + 1) & (len(noise) - 1)
                        plane[y, x] = min(max(value + deviation * noise[at], 0), 1)
