"""Random mosaics of the references, with their true labels: what the segmenting network learns from."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from texcore.arrays import Array, Floats, Mask
from texcore.kernels import kernel
from texcore.learned.sources import Sources, draw
from texcore.learned.warping import AS_LIT, turns, warp
from texcore.random_regions import random_shape

LAYOUTS = 384
CELLS = (5, 18)
ISLANDS = 1.0
BAND_SHARE = 0.35
MASKED_SHARE = 0.15
ANCHORS = 2048
PIECES = 6
"""A cell that no reference can fill is patched from at most this many pieces; the rest of it is masked out."""
UNFILLED_SHARE = 0.01
TRIES = 8
PROBES = 24
WARPED_SHARE = 0.35
TURN, SHEAR, ZOOM = 0.06, 0.04, 0.1
CONTRAST, GAIN, TINT, SHARPENING = 0.15, 0.12, 0.02, 0.07
RELIT_SHARE = 0.3
BLURRED_SHARE = 0.12
FADED_SHARE = 0.12
FADED_CLASSES = 5


@dataclass(frozen=True, eq=False)
class Mosaic:
    values: Floats
    """(channels, side, side), and 0 outside the mask."""
    mask: Mask
    truth: Array


@dataclass(frozen=True, eq=False)
class Palette:
    """Places in the sources to cut each class from."""

    sources: Sources
    classes: Array
    anchors: Array
    """(classes, `ANCHORS`, 3): a source, and a pixel (y, x) inside its mask."""

    @classmethod
    def of(cls, sources: Sources, usable: Mask, rng: np.random.Generator) -> Self:
        """From the `usable` sources. A class with none of them is left out."""
        classes = np.unique(sources.labels[usable])
        anchors = np.empty((len(classes), ANCHORS, 3), np.int64)
        for label, found in zip(classes, anchors, strict=True):
            members = np.flatnonzero(usable & (sources.labels == label))
            found[:, 0] = members[draw(sources.areas[members], ANCHORS, rng)]
            for member in members:
                start, height, width = sources.frames[member]
                inside = np.flatnonzero(~np.isnan(sources.pixels[start : start + height * width]))
                chosen = found[:, 0] == member
                found[chosen, 1], found[chosen, 2] = np.divmod(rng.choice(inside, chosen.sum()), width)
        return cls(sources, classes, anchors)

    def mosaic(self, side: int, order: Array, rng: np.random.Generator) -> Mosaic:
        """Cells take the classes at the places `order` in `classes`, in turn and round again."""
        cells, count = _layout(side, int(rng.integers(LAYOUTS)))
        cells = np.rot90(cells if rng.random() < 0.5 else cells.T, int(rng.integers(4))).astype(np.intp, order="C")
        if rng.random() < FADED_SHARE:
            return self._faded(cells % FADED_CLASSES, np.resize(order, FADED_CLASSES), rng)
        whole = self._painted(cells, np.resize(order, count), rng)
        kept = whole.mask & (cells != rng.integers(count))
        if rng.random() < MASKED_SHARE and 2 * np.count_nonzero(kept) > kept.size:
            return Mosaic(whole.values * kept, kept, whole.truth)
        return whole

    def swatch(self, side: int, index: int, rng: np.random.Generator) -> Mosaic:
        """One cell, of the class at that place in `classes`."""
        return self._painted(np.zeros((side, side), np.intp), np.array([index]), rng)

    def _faded(self, cells: Array, chosen: Array, rng: np.random.Generator) -> Mosaic:
        """Classes that fade into each other, as they do in photographs, where no cut gives a boundary away."""
        swatches, sigma = [self.swatch(len(cells), index, rng) for index in chosen], rng.uniform(0.6, 3)
        owned, masks = cells == np.arange(len(chosen))[:, None, None], np.array([swatch.mask for swatch in swatches])
        shares, mask = (
            ndimage.gaussian_filter(owned.astype(np.float32), (0, sigma, sigma)) * masks,
            (owned & masks).any(axis=0),
        )
        shares *= mask / np.maximum(shares.sum(axis=0), np.float32(1e-6))
        values = np.einsum("nyx,ncyx->cyx", shares, np.array([swatch.values for swatch in swatches]))
        return Mosaic(values, mask, self.classes[chosen][cells])

    def _painted(self, cells: Array, chosen: Array, rng: np.random.Generator) -> Mosaic:
        values = self._filled(cells, chosen, rng)
        mask = ~np.isnan(values[0])
        np.copyto(values, 0, where=~mask)
        return Mosaic(_relit(values, mask, cells, len(chosen), rng) * mask, mask, self.classes[chosen][cells])

    def _filled(self, cells: Array, chosen: Array, rng: np.random.Generator) -> Floats:
        sources, side, matrices = self.sources, len(cells), _distortions(len(chosen), self.sources.turning, rng)
        values = np.full((sources.channels, side, side), np.nan, np.float32)
        for _piece in range(PIECES):
            places = np.flatnonzero(np.isnan(values[0]))
            if len(places) < UNFILLED_SHARE * cells.size:
                break
            owners = cells.ravel()[places].astype(np.uint8)
            sizes = np.bincount(owners)
            active = np.flatnonzero(sizes)
            ranks = (np.cumsum(sizes) - sizes)[active, None] + rng.integers(
                0, sizes[active, None], (len(active), PROBES)
            )
            probes = np.stack(np.divmod(places[np.argsort(owners, kind="stable")[ranks]], side), axis=-1) - side // 2
            frames, centres = self._placed(chosen[active], probes @ matrices[active].transpose(0, 2, 1), rng)
            shapes = np.where(np.isnan(values[0]), cells, -1).astype(np.int8) == active.astype(np.int8)[:, None, None]
            light = AS_LIT.repeat(len(active), axis=0)
            cuts = warp(sources.pixels, frames, sources.channels, shapes, centres, matrices[active], light)
            np.fmax(values, np.fmax.reduce(cuts), out=values)
        return values

    def _placed(self, chosen: Array, probes: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """For each cell, the frame and the shift, of a few at random, that put most of its probes inside a mask."""
        count, probes = len(chosen), np.rint(probes).astype(int)
        anchors = self.anchors[chosen[:, None], rng.integers(ANCHORS, size=(count, TRIES))]
        frames, shifts = self.sources.frames[anchors[..., 0]], anchors[..., 1:] - probes[:, :1]
        y, x = np.moveaxis(shifts[:, :, None] + probes[:, None], -1, 0)
        start, height, width = np.moveaxis(frames, -1, 0)[..., None]
        within = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        hits = within & ~np.isnan(self.sources.pixels[start + (y * width + x) * within])
        best = np.arange(count), hits.sum(axis=2).argmax(axis=1)
        return frames[best], shifts[best]


@functools.cache
def _layout(side: int, number: int) -> tuple[Array, int]:
    """Each pixel's cell, and their number: boxes, straight or wavy polygons, perhaps a band, and islands."""
    rng, y = np.random.default_rng(number), np.arange(side, dtype=np.float32)[:, None]
    x, kind = y.T, rng.random()
    if kind < 0.2:
        cuts = rng.uniform(0, side, 3)
        cells, count = 3 * (y > cuts[0]) + (x > cuts[1]) + (x > cuts[2]), 6
    else:
        count, sway = int(rng.integers(*CELLS)), 12 * (kind > 0.5)
        v, u = (
            a + rng.uniform(0, sway) * np.sin(b / rng.uniform(12, 35) + rng.uniform(0, 7)) for a, b in ((y, x), (x, y))
        )
        sites = rng.uniform(0, side, (count, 2)).astype(np.float32)
        cells = (np.stack([v, u], axis=-1) @ sites.T - (sites * sites).sum(axis=1) / 2).argmax(axis=2)
    if rng.random() < BAND_SHARE:
        cos, sin = turns(rng.uniform(0, 7, 1))[0, 0].tolist()
        across, along = (y - side / 2) * sin + (x - side / 2) * cos, y * cos - x * sin
        middle = rng.uniform(-side / 3, side / 3) + rng.uniform(0, 20) * np.sin(
            along / rng.uniform(25, 60) + rng.uniform(0, 7)
        )
        cells[abs(across - middle) < rng.uniform(5, 18)] = count
        count += 1
    for _ in range(min(4, rng.poisson(ISLANDS))):
        island = random_shape(rng.uniform(8, 28), rng)
        top, left = (rng.integers(-n // 2, side - n // 2) for n in island.shape)
        island = island[max(0, -top) : side - top, max(0, -left) : side - left]
        cells[max(0, top) :, max(0, left) :][: island.shape[0], : island.shape[1]][island] = count
        count += 1
    return cells.astype(np.uint8), count


def _distortions(count: int, turning: bool, rng: np.random.Generator) -> Array:
    """Most cells copy their pixels exactly, since resampling changes the finest grain."""
    matrices = turns(rng.normal(0, TURN, count)) @ (np.eye(2) + rng.normal(0, SHEAR, (count, 2, 2)))
    matrices *= np.exp(rng.normal(0, ZOOM, (count, 1, 1)))
    matrices[rng.random(count) >= WARPED_SHARE] = np.eye(2)
    if turning:
        angles = np.where(
            rng.random(count) < 0.2, rng.integers(4, size=count) * np.pi / 2, rng.uniform(0, 2 * np.pi, count)
        )
        matrices = turns(angles) @ matrices
    return matrices


def _relit(values: Floats, mask: Mask, cells: Array, count: int, rng: np.random.Generator) -> Floats:
    """Each cell with its own contrast, gain, tint and sharpness; at times, the whole blurred or under other light."""

    def noise(spread: float, planes: int = 1) -> Floats:
        return rng.normal(0, spread, (planes, count)).astype(np.float32)

    areas = np.maximum(np.bincount(cells[mask], minlength=count), 1)
    means = np.array([np.bincount(cells.ravel(), plane.ravel(), count) / areas for plane in values], np.float32)
    contrast, gain = np.exp(noise(CONTRAST)), np.exp(noise(GAIN) + noise(TINT, len(values)))
    values = _adjusted(values, cells, noise(SHARPENING)[0], contrast * gain, means * (1 - contrast) * gain)
    if rng.random() < BLURRED_SHARE:
        sigma = rng.uniform(0.4, 0.9)
        share = ndimage.gaussian_filter(mask.astype(np.float32), sigma)
        values = ndimage.gaussian_filter(values * mask, (0, sigma, sigma)) / np.maximum(share, np.float32(1e-6))
    if rng.random() < RELIT_SHARE:
        gamma, light = np.exp(rng.normal([0, -0.05], 0.15)).astype(np.float32)
        values = values**gamma * light
    return values.clip(0, 1)


@kernel("f4[:,:,::1](f4[:,:,::1], i8[:,::1], f4[::1], f4[:,::1], f4[:,::1])")
def _adjusted(values: Floats, cells: Array, sharpening: Floats, factors: Floats, offsets: Floats) -> Floats:
    """Sharpen, scale and shift each pixel as its cell says, within 0 to 1."""
    result, last = np.empty_like(values), len(cells) - 1
    for channel in range(len(values)):
        plane = values[channel]
        for y in range(last + 1):
            for x in range(last + 1):
                around = plane[max(y - 1, 0), x] + plane[min(y + 1, last), x]
                around += plane[y, max(x - 1, 0)] + plane[y, min(x + 1, last)]
                cell = cells[y, x]
                value = plane[y, x] + sharpening[cell] * (plane[y, x] - around / 4)
                result[channel, y, x] = min(max(value * factors[channel, cell] + offsets[channel, cell], 0), 1)
    return result
