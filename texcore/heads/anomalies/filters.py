"""Filter responses of a tile: statistics for each cell, and fine detail for each pixel."""

import functools

import numpy as np
from scipy import ndimage

from texcore.arrays import Floats
from texcore.heads.anomalies.tiles import Tile

SCALES = (0.8, 1.5, 3, 6, 16)
"""Standard deviations of the Gaussian blurs, in pixels. The last gives the background."""
NOISE = 0.0005
"""Contrast of an eighth of a grey level, under which nothing is amplified."""
DARK = 0.05
"""Added to the brightness, so that noise in black is not amplified."""
MAX_SAMPLED_PIXELS = 2000


def blur(planes: Floats, sigma: float) -> Floats:
    """Gaussian, on the last two axes. On a tile, two matrix products are quicker than a convolution."""
    return _gaussian(planes.shape[-2], sigma) @ planes @ _gaussian(planes.shape[-1], sigma).T


@functools.lru_cache(64)
def _gaussian(length: int, sigma: float) -> Floats:
    weights = ndimage.gaussian_filter1d(np.eye(1, 2 * length - 1, length - 1, np.float32)[0], sigma, mode="constant")
    matrix: Floats = np.lib.stride_tricks.sliding_window_view(weights, length)[::-1]
    return matrix / matrix.sum(axis=1, keepdims=True)


def cell_statistics(tile: Tile) -> Floats:
    """(rows, columns, features): gradient energy by scale and direction, colour, and the extremes of each band.

    All but the brightness are relative to it, so that a change of light moves little else.
    """
    levels, tints = _scale_space(tile)
    brightness = tile.pooled(levels[:1]) + np.float32(DARK)
    down, across = np.gradient(levels[[0, 2, 3]], axis=(1, 2))
    slopes = (down, across, down + across, down - across, levels[:4] - levels[1:5])
    energies = np.log((np.concatenate([tile.pooled(np.abs(slope)) for slope in slopes]) + NOISE) / brightness)
    detail = levels[1:4] - levels[-1]
    extremes = [tile.pooled(part, reduce) for part in (detail, tints) for reduce in (np.minimum, np.maximum)]
    contrasts = np.concatenate([tile.pooled(tints), *extremes]) / brightness / 2
    return np.concatenate([energies, np.log(brightness) / 4, contrasts], dtype=np.float32).transpose(1, 2, 0)


def pixel_features(tile: Tile) -> list[Floats]:
    """Each pixel against the rest of its tile: contrast at four scales, ridges, roughness and tint."""
    (grey, *levels), tints = _scale_space(tile)
    inside = np.flatnonzero(tile.mask)
    sampled = inside[:: 1 + len(inside) // MAX_SAMPLED_PIXELS]

    def standardised(plane: Floats, floor: float = NOISE) -> Floats:
        """By the median and the median deviation, which a defect hardly moves, with long tails compressed."""
        centre = np.median(sample := plane.take(sampled))
        standard: Floats = np.arcsinh((plane - centre) / (3 * np.median(np.abs(sample - centre)) + np.float32(floor)))
        return standard

    detail = [standardised(level - levels[-1]) for level in levels[:-1]]
    ridges = [standardised(part) for index in (1, 2) for part in _ridges(levels[index], SCALES[index])]
    roughness = np.abs(grey - levels[1])
    energy = [standardised(np.log(blur(roughness, sigma) + 4 * NOISE), 0.05) for sigma in SCALES[2:4]]
    tint = np.sqrt(sum((standardised(plane) ** 2 for plane in tints), np.zeros_like(grey)))
    return [*detail, *ridges, *energy, tint]


def _scale_space(tile: Tile) -> tuple[Floats, Floats]:
    """The mean of the channels, followed by its blurs; and the smoothed differences of the channels from it."""
    grey = tile.planes.mean(axis=0)
    return np.stack([grey, *(blur(grey, sigma) for sigma in SCALES)]), blur(tile.planes[1:] - grey, SCALES[1])


def _ridges(level: Floats, sigma: float) -> tuple[Floats, Floats]:
    """The Hessian's eigenvalues, with its anisotropy averaged nearby, so that a line stands out from grain."""
    down, across = np.gradient(level * np.float32(sigma**2))
    (yy, xy), xx = np.gradient(down), np.gradient(across, axis=1)
    mean, anisotropy = (xx + yy) / 2, np.sqrt(blur((xx - yy) / 2, sigma) ** 2 + blur(xy, sigma) ** 2) * 2
    return mean + anisotropy, mean - anisotropy
