"""Hypercolumns (Hariharan et al., 2015): each pixel's filter responses and pretrained features, as one row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from texcore.arrays import Array, Floats, Mask
from texcore.heads.algebra import principal_axes
from texcore.heads.pixels.pretrained import Backbones
from texcore.heads.pixels.unet import chroma, padded, standardised
from texcore.kernels.compiling import kernel
from texcore.kernels.threads import spread

FINE_SIGMAS = (0.7, 1.5)
FILTER_GAINS = (3.0, 2.0, 0.4, 0.15, 0.1)
"""For the fine filters, and for each level of a pyramid. Training adds the same noise to all features, so those
with a larger gain are relied on more."""
BACKBONE_GAINS = (0.5, 0.7, 0.7, 0.9, 1.2)
COMPONENTS = (16, 32, 32, 32, 32)
PROJECTION_CELLS = 6000
BRIGHTNESS = slice(3, 5)
"""The features of the first map that are a pixel's brightness: against its surround, and as it is."""


def feature_maps(planes: Floats, backbones: Backbones | None) -> list[Floats]:
    """(rows, columns, channels) maps of planes that are NaN outside the mask. They cover the `padded` planes."""
    planes = padded(planes)
    return _filter_maps(planes) + (backbones.maps(planes) if backbones else [])


def fit_projections(pictures: Sequence[Sequence[Floats]]) -> list[Floats]:
    """A matrix over a bias for each of the `feature_maps`: filters are standardised, and the rest reduced by PCA."""

    def fit(number: int) -> Floats:
        rng, count = np.random.default_rng(0), -(-PROJECTION_CELLS // len(pictures))
        rows = np.vstack([rng.choice(maps[number].reshape(-1, maps[number].shape[2]), count) for maps in pictures])
        mean, deep = rows.mean(axis=0), number - len(FILTER_GAINS)
        axes = principal_axes(rows - mean, COMPONENTS[deep]) if deep >= 0 else np.eye(len(mean), dtype=np.float32)
        spreads = ((rows - mean) @ axes).std(axis=0) + np.float32(2e-3)
        axes *= (*FILTER_GAINS, *BACKBONE_GAINS)[number] / (np.sqrt(spreads * spreads.mean()) if deep >= 0 else spreads)
        return np.vstack([axes, -mean @ axes])

    return spread(fit, range(len(pictures[0])))


@dataclass(frozen=True, eq=False)
class Hypercolumns:
    """One picture's projected maps, each at its own resolution."""

    mask: Mask
    maps: list[Floats]

    @classmethod
    def of(cls, planes: Floats, maps: Sequence[Floats], projections: Sequence[Floats]) -> Self:
        return cls(~np.isnan(planes[0]), [m @ p[:-1] + p[-1] for m, p in zip(maps, projections, strict=True)])

    @property
    def pretrained(self) -> list[Floats]:
        return self.maps[len(FILTER_GAINS) :]

    @property
    def width(self) -> int:
        return sum(cells.shape[2] for cells in self.maps)

    @property
    def nbytes(self) -> int:
        return sum(cells.nbytes for cells in self.maps)

    def rows(self, pixels: Array) -> Floats:
        """(pixels, features), given indices into the flattened picture."""
        y, x = np.divmod(pixels, self.mask.shape[1])
        rows, start = np.empty((len(pixels), self.width), np.float32), 0
        for cells in self.maps:
            _interpolate(cells, len(cells) / len(self.maps[0]), y, x, rows, start)
            start += cells.shape[2]
        return rows


def _filter_maps(planes: Floats) -> list[Floats]:
    mask = ~np.isnan(planes[0])
    planes = np.where(mask, planes, planes.mean(axis=(1, 2), where=mask, keepdims=True))
    grey = planes.mean(axis=0)
    planes = np.stack([standardised(grey * mask, mask), grey, *chroma(planes)])
    fine = [_responses(planes[:2], FINE_SIGMAS[0]), _responses(planes, FINE_SIGMAS[1])]
    maps = [np.dstack([*fine[0], *fine[1]])]
    energies = np.stack([*(np.abs(plane) for plane in fine[0][:4]), *oriented_energy(planes[0])])
    for _ in FILTER_GAINS[1:]:
        planes, energies = (ndimage.uniform_filter(p, (1, 2, 2))[:, 1::2, 1::2] for p in (planes, energies))
        texture = ndimage.gaussian_filter(energies, (0, 1, 1))
        maps.append(np.dstack([*_responses(planes, FINE_SIGMAS[-1]), *texture]))
    return maps


def _responses(planes: Floats, sigma: float) -> list[Floats]:
    """The first plane's slope, Hessian eigenvalues, mean and variance, and the other planes' means."""
    means = ndimage.gaussian_filter(planes, (0, sigma, sigma))
    down, across = _slopes(means[0])
    (yy, xy), xx = _slopes(down), _slopes(across)[1]
    middle, gap = (yy + xx) / 2, np.hypot((yy - xx) / 2, xy)
    variance = ndimage.gaussian_filter(np.square(planes[0] - means[0]), sigma)
    return [np.sqrt(np.hypot(down, across)), middle + gap, middle - gap, *means, np.log(variance + np.float32(1e-3))]


def oriented_energy(plane: Floats) -> list[Floats]:
    """The gradient at twice its angle, so that opposite slopes add up: its mean shows the direction of a grain."""
    down, across = _slopes(plane)
    size = np.hypot(down, across) + np.float32(1e-6)
    return [(down**2 - across**2) / size, 2 * down * across / size]


def _slopes(plane: Floats) -> list[Floats]:
    return [ndimage.correlate1d(plane, [-0.5, 0, 0.5], axis) for axis in (0, 1)]


@kernel("void(f4[:,:,::1], f8, i8[::1], i8[::1], f4[:,::1], i8)", fastmath={"contract"})
def _interpolate(cells: Floats, scale: float, ys: Array, xs: Array, rows: Floats, start: int) -> None:
    """Write the map's bilinear values at each pixel into its row, from column `start`."""
    height, width, channels = cells.shape
    for n in range(len(ys)):
        y, x = max((ys[n] + 0.5) * scale - 0.5, 0), max((xs[n] + 0.5) * scale - 0.5, 0)
        top, left = int(y), int(x)
        bottom, right, v, u = min(top + 1, height - 1), min(left + 1, width - 1), y - top, x - left
        a, b, c, d = cells[top, left], cells[top, right], cells[bottom, left], cells[bottom, right]
        p, q, r, s = np.float32((1 - v) * (1 - u)), np.float32((1 - v) * u), np.float32(v * (1 - u)), np.float32(v * u)
        row = rows[n, start : start + channels]
        for k in range(channels):
            row[k] = p * a[k] + q * b[k] + r * c[k] + s * d[k]
