"""Filter responses of a tile: statistics for each cell, and fine detail for each pixel."""

import functools

import numpy as np
from scipy import ndimage

from texcore.arrays import Floats
from texcore.heads.anomalies.tiles import Tile

SCALES = (0.8, 1.5, 3, 6, 16)
"""Standard deviations of the Gaussian blurs, in pixels. The last gives the background."""
NOISE = 0.002
"""Contrast of about half a grey level, under which nothing is amplified."""


def blur(planes: Floats, sigma: float) -> Floats:
    """Gaussian, on the last two axes. On a tile, two matrix products are quicker than a convolution."""
    return _gaussian(planes.shape[-2], sigma) @ planes @ _gaussian(planes.shape[-1], sigma).T


@functools.lru_cache(64)
def _gaussian(length: int, sigma: float) -> Floats:
    weights = ndimage.gaussian_filter1d(np.eye(1, 2 * length - 1, length - 1, np.float32)[0], sigma, mode="constant")
    matrix: Floats = np.lib.stride_tricks.sliding_window_view(weights, length)[::-1]
    return matrix / matrix.sum(axis=1, keepdims=True)


class Responses:
    def __init__(self, tile: Tile) -> None:
        self._tile = tile
        self._grey = tile.planes.mean(axis=0)
        self._tints = blur(tile.planes[1:] - self._grey, SCALES[1])
        self._levels = np.stack([blur(self._grey, sigma) for sigma in SCALES])

    def cell_statistics(self) -> Floats:
        """(rows, columns, features): colour, gradient energy by scale and direction, and the extremes of each band."""
        pooled, levels = self._tile.pooled, np.concatenate([self._grey[None], self._levels])
        down, across = np.gradient(levels[[0, 2, 3]], axis=(1, 2))
        bands, tints = levels[:4] - levels[1:5], self._tints
        slopes = (down, across, down + across, down - across, bands)
        energies = np.log(np.concatenate([pooled(np.abs(slope)) for slope in slopes]) + NOISE / 4)
        detail = levels[1:4] - levels[-1]
        extremes = [pooled(part, reduce) for part in (detail, tints) for reduce in (np.minimum, np.maximum)]
        return np.concatenate([energies, pooled(self._grey[None]), pooled(tints), *extremes]).transpose(1, 2, 0)

    def pixel_features(self) -> list[Floats]:
        """Each pixel against the rest of its tile: contrast at four scales, ridges, roughness and tint."""
        detail = [self._standardised(level - self._levels[-1]) for level in self._levels[:-1]]
        ridges = [self._standardised(part) for index in (1, 2) for part in _ridges(self._levels[index], SCALES[index])]
        roughness = np.abs(self._grey - self._levels[1])
        energy = [self._standardised(np.log(blur(roughness, sigma) + NOISE), 0.05) for sigma in SCALES[2:4]]
        tint = np.sqrt(sum((self._standardised(plane) ** 2 for plane in self._tints), np.zeros_like(roughness)))
        return [*detail, *ridges, *energy, tint]

    def _standardised(self, plane: Floats, floor: float = NOISE / 4) -> Floats:
        """By the tile's median and median deviation, which a defect hardly moves, with long tails compressed."""
        sample = plane[self._tile.mask][:: 1 + self._area // 2000]
        centre = np.median(sample)
        standard: Floats = np.arcsinh((plane - centre) / (3 * np.median(np.abs(sample - centre)) + np.float32(floor)))
        return standard

    @functools.cached_property
    def _area(self) -> int:
        return int(np.count_nonzero(self._tile.mask))


def _ridges(level: Floats, sigma: float) -> tuple[Floats, Floats]:
    """The Hessian's eigenvalues, with its anisotropy averaged nearby, so that a line stands out from grain."""
    down, across = np.gradient(level * np.float32(sigma**2))
    (yy, xy), xx = np.gradient(down), np.gradient(across, axis=1)
    mean, anisotropy = (xx + yy) / 2, np.sqrt(blur((xx - yy) / 2, sigma) ** 2 + blur(xy, sigma) ** 2) * 2
    return mean + anisotropy, mean - anisotropy
