"""Random mosaics of the references, with their true labels: what the segmenting network learns from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from texcore.arrays import Array, Floats, Mask
from texcore.heads.pixels.layouts import layout
from texcore.heads.pixels.variation import distortions, relit
from texcore.sampling.crops import draw
from texcore.sampling.sources import Sources
from texcore.sampling.warping import AS_LIT, warp

LAYOUTS = 384
MASKED_SHARE = 0.15
ANCHORS = 2048
PIECES = 6
"""A cell that no reference can fill is patched from at most this many pieces; the rest of it is masked out."""
UNFILLED_SHARE = 0.01
TRIES = 8
PROBES = 24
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
        cells, count = layout(side, int(rng.integers(LAYOUTS)))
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
        return Mosaic(relit(values, mask, cells, len(chosen), rng) * mask, mask, self.classes[chosen][cells])

    def _filled(self, cells: Array, chosen: Array, rng: np.random.Generator) -> Floats:
        sources, side, matrices = self.sources, len(cells), distortions(len(chosen), self.sources.turning, rng)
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
