"""A bounded sample of the references, held in memory, and random regions cut from it under varied light."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from texcore.arrays import Array, Floats, Mask
from texcore.kernels.threads import spread
from texcore.protocol import TrainingSet
from texcore.references import Reference
from texcore.region import Box, Region
from texcore.sampling.holdout import hold_out
from texcore.sampling.random_regions import random_shape
from texcore.sampling.warping import turns, upright, warp
from texcore.stages import Progress

MOST_VALUES = 180_000_000
MOST_LABELLED = 4000
MOST_UNLABELLED = 2048
UNLABELLED = -1
WINDOW = 256
UNLABELLED_WINDOW = 160
"""A large picture with no label may show several textures, so each window of it stands alone."""
SHAPES = 48
LIGHT = 0.06
"""The typical change of gain, contrast and offset. Most regions change less, and a few much more."""
TURNED_LIGHT = 0.14
"""A surface that turns also meets the light differently."""


@dataclass(frozen=True, eq=False)
class Sources:
    pixels: Floats
    """Every source's planes, end to end."""
    frames: Array
    """(sources, 3): where each starts in `pixels`, its height and its width."""
    areas: Array
    labels: Array
    """A class's index, or `UNLABELLED`."""
    held: Mask
    """Kept out of the trial fit."""
    channels: int
    turning: bool

    @classmethod
    def gather(cls, data: TrainingSet[Any], progress: Progress) -> Self:
        rng = np.random.default_rng([data.seed, 0])

        def some(group: Sequence[Reference], most: int) -> list[Reference]:
            return [group[index] for index in np.sort(rng.permutation(len(group))[:most])]

        chosen = [
            (reference, label, held)
            for label, group in enumerate(data.by_class)
            for held, share in enumerate(hold_out(some(group, MOST_LABELLED // len(data.classes)), most_fitted=None))
            for reference in share
        ]
        unlabelled = some([reference for reference in data.references if reference.label is None], MOST_UNLABELLED)
        chosen += [(reference, UNLABELLED, False) for reference in unlabelled]
        quota = _fair_share([r.shape[0] * r.shape[1] for r, *_ in chosen], MOST_VALUES // data.intensities.channels)

        def load(number: int) -> list[Floats]:
            progress(number / len(chosen))
            reference, label, _ = chosen[number]
            region, rng = reference.load(), np.random.default_rng([data.seed, 1, number])
            if not region.area:
                return []
            if label == UNLABELLED:
                parts = _windows(region.trimmed(), UNLABELLED_WINDOW, quota, MOST_UNLABELLED // len(unlabelled), rng)
            else:
                parts = [region.trimmed()] if region.mask.size <= quota else _windows(region, WINDOW, quota, quota, rng)
            return [part.planes(np.nan) for part in parts]

        loaded = spread(load, range(len(chosen)))
        planes = [part for parts in loaded for part in parts]
        labels, held = np.repeat([entry[1:] for entry in chosen], [len(parts) for parts in loaded], axis=0).T
        starts = np.cumsum([0, *(part.size for part in planes[:-1])])
        return cls(
            np.concatenate([part.ravel() for part in planes]),
            np.array([(start, *part.shape[1:]) for start, part in zip(starts, planes, strict=True)]),
            np.array([np.count_nonzero(~np.isnan(part[0])) for part in planes]),
            labels,
            held.astype(bool) & np.isin(labels, labels[held == 0]),
            data.intensities.channels,
            data.params.rotation_invariant,
        )

    @property
    def class_count(self) -> int:
        return int(self.labels.max()) + 1

    @functools.cached_property
    def shares(self) -> Array:
        """How often to draw each source: classes equally, and by area within one."""
        totals = np.bincount(self.labels - UNLABELLED, self.areas)
        shares: Array = self.areas / totals[self.labels - UNLABELLED]
        unlabelled = self.labels == UNLABELLED
        if unlabelled.any() and not unlabelled.all():
            shares[unlabelled] *= shares[~unlabelled].sum() * min(1, totals[0] / totals[1:].sum())
        return shares

    def cut(self, chosen: Array, radius: int, rng: np.random.Generator) -> Floats:
        """One random region from each of the `chosen` sources. None is empty."""
        count, frames = len(chosen), self.frames[chosen]
        matrices = turns(rng.uniform(0, 2 * np.pi, count) if self.turning else np.zeros(count))
        strength = (TURNED_LIGHT if self.turning else LIGHT) * rng.exponential(size=count).clip(0, 3)
        gain, curve, offset = rng.normal(0, strength, (3, count))
        light = np.stack([0.2 * offset, np.exp(gain) * (1 + 2 * curve), -2 * np.exp(gain) * curve], axis=1)
        shapes = _shapes(radius)[rng.integers(SHAPES, size=count)]
        centres = self._centres(frames, radius, rng)
        cuts = warp(self.pixels, frames, self.channels, shapes, centres, matrices, light.astype(np.float32))
        if self.channels > 1:
            cuts *= np.exp(rng.normal(0, 0.15 * strength, (self.channels, count))).T[..., None, None].astype(np.float32)
        cuts.clip(0, 1, out=cuts)
        return upright(cuts) if self.turning else cuts

    def _centres(self, frames: Array, radius: int, rng: np.random.Generator) -> Array:
        """Pixels inside their masks, away from the edges where there is room."""
        margins = np.minimum(radius, (frames[:, 1:] - 1) // 2)
        centres = np.zeros_like(margins)
        missed = np.arange(len(frames))
        for _attempt in range(8):
            centres[missed] = rng.integers(margins[missed], frames[missed, 1:] - margins[missed])
            missed = np.flatnonzero(np.isnan(self.pixels[frames[:, 0] + centres[:, 0] * frames[:, 2] + centres[:, 1]]))
            if not len(missed):
                break
        for index in missed:
            start, height, width = frames[index]
            inside = np.flatnonzero(~np.isnan(self.pixels[start : start + height * width]))
            centres[index] = divmod(rng.choice(inside), width)
        return np.asarray(centres)


def draw(shares: Array, count: int, rng: np.random.Generator) -> Array:
    """`count` indices in random order, each as near to its share as whole numbers allow."""
    edges = np.cumsum(shares)
    marks = (np.arange(count) + rng.random()) * (edges[-1] / count)
    return np.asarray(np.searchsorted(edges, rng.permutation(marks), side="right"))


def _fair_share(needs: Sequence[int], total: int) -> int:
    """The largest cap on each need under which all fit in `total`."""
    ordered = np.sort(needs)
    caps = (total - (np.cumsum(ordered) - ordered)) // np.arange(len(ordered), 0, -1)
    over = np.flatnonzero(caps < ordered)
    return int(caps[over[0]]) if len(over) else total


def _windows(region: Region, side: int, pixels: int, most: int, rng: np.random.Generator) -> list[Region]:
    """At most `most` random cells of a grid, with about `pixels` in all, from those that the mask fills well."""
    side = min(side, math.isqrt(pixels))
    height, width = region.mask.shape
    rows, columns = max(1, round(height / side)), max(1, round(width / side))
    boxes = [
        Box(x * width // columns, y * height // rows, -(-width // columns), -(-height // rows))
        for y in range(rows)
        for x in range(columns)
    ]
    cells = [region.crop(boxes[index]) for index in rng.permutation(len(boxes))]
    fullest = max(cell.area for cell in cells)
    return [cell.trimmed() for cell in cells if 3 * cell.area >= fullest][: min(most, pixels // side**2)]


@functools.cache
def _shapes(radius: int) -> Mask:
    """Lobed outlines and, one in four, boxes, all of about a disc's area."""
    rng, reach = np.random.default_rng(radius), math.ceil(1.2 * radius)
    shapes = np.zeros((SHAPES, 2 * reach + 1, 2 * reach + 1), bool)
    for number, canvas in enumerate(shapes):
        stretch = np.exp(rng.uniform(-0.3, 0.3) * np.array([1, -1]))
        shape = random_shape(radius, rng) if number % 4 else np.ones(np.rint(1.77 * radius * stretch).astype(int), bool)
        shape = shape[: len(canvas), : len(canvas)]
        top, left = (reach - n // 2 for n in shape.shape)
        canvas[top : top + shape.shape[0], left : left + shape.shape[1]] = shape
    return shapes
