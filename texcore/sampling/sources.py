"""A bounded sample of the references, held in memory."""

import functools
import math
import statistics
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from texcore.arrays import Array, Floats, Mask
from texcore.features.resampling import halve, rescale
from texcore.kernels.threads import spread
from texcore.protocol import TrainingSet
from texcore.references import Reference
from texcore.region import Box, Region
from texcore.sampling.holdout import hold_out
from texcore.stages import Progress

MAX_VALUES = 180_000_000
MAX_LABELLED = 4000
MAX_UNLABELLED = 2048
UNLABELLED = -1
WINDOW = 256
MAX_WINDOWS = 1200
UNLABELLED_WINDOW = 128
"""A large picture with no label may show several textures, so each window of it stands alone."""
MAX_REDUCTION, MAX_ENLARGEMENT = 16, 3
MIN_REDUCED_AREA = 256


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
    """Held out for validation."""
    channels: int
    turning: bool
    pixel_size: float | None = None
    """In metres: the size that the sources which state one were brought to."""

    @classmethod
    def gather(cls, data: TrainingSet[Any], progress: Progress, *, to_scale: bool = False) -> Self:
        """With `to_scale`, references that state a pixel size are resampled to the median one."""
        rng = np.random.default_rng([data.seed, 0])

        def some(group: Sequence[Reference], most: int) -> list[Reference]:
            return [group[index] for index in np.sort(rng.permutation(len(group))[:most])]

        chosen = [
            (reference, label, held)
            for label, group in enumerate(data.by_class)
            for held, share in enumerate(hold_out(some(group, MAX_LABELLED // len(data.classes)), most_fitted=None))
            for reference in share
        ]
        unlabelled = some([reference for reference in data.references if reference.label is None], MAX_UNLABELLED)
        chosen += [(reference, UNLABELLED, False) for reference in unlabelled]
        quota = _fair_share([r.shape[0] * r.shape[1] for r, *_ in chosen], MAX_VALUES // data.intensities.channels)

        def load(number: int) -> list[tuple[Floats, int, float | None]]:
            progress(number / len(chosen))
            reference, label, _ = chosen[number]
            region, rng = reference.load(), np.random.default_rng([data.seed, 1, zlib.crc32(reference.id.encode())])
            if not region.area:
                return []
            if label == UNLABELLED:
                most = max(1, MAX_WINDOWS // len(unlabelled))
                parts = _varied(_windows(region.trimmed(), UNLABELLED_WINDOW, 8 * quota, 8 * most, rng), most, quota)
            else:
                parts = [region.trimmed()] if region.mask.size <= quota else _windows(region, WINDOW, quota, quota, rng)
            return [(part.planes(np.nan), part.area, part.pixel_size) for part in parts]

        loaded = spread(load, range(len(chosen)))
        found = [part for parts in loaded for part in parts]
        stated = [size for *_, size in found if size and to_scale]
        pixel_size = statistics.median_low(stated) if stated else None
        planes = [rescale(part, scale_factor(area, size, pixel_size)) for part, area, size in found]
        labels, held = np.repeat([entry[1:] for entry in chosen], [len(parts) for parts in loaded], axis=0).T
        return cls(
            *_packed(planes),
            np.array([np.count_nonzero(~np.isnan(part[0])) for part in planes]),
            labels,
            held.astype(bool) & np.isin(labels, labels[held == 0]),
            data.intensities.channels,
            data.params.rotation_invariant,
            pixel_size,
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

    @functools.cached_property
    def halved(self) -> tuple[Floats, Array]:
        """`pixels` and `frames` at half the size, for views from further away, which would otherwise alias."""
        return _packed([halve(self.planes(source)) for source in range(len(self.frames))])

    @functools.cached_property
    def checksums(self) -> Array:
        """A 32-bit hash of each source's pixels."""
        return np.array([zlib.crc32(self.planes(source).data) for source in range(len(self.frames))])

    def planes(self, source: int) -> Floats:
        start, height, width = self.frames[source]
        return self.pixels[start : start + self.channels * height * width].reshape(-1, height, width)


def _packed(planes: list[Floats]) -> tuple[Floats, Array]:
    starts = np.cumsum([0, *(part.size for part in planes[:-1])])
    frames = np.array([(start, *part.shape[1:]) for start, part in zip(starts, planes, strict=True)])
    return np.concatenate([part.ravel() for part in planes]), frames


def scale_factor(area: int, pixel_size: float | None, wanted: float | None) -> float:
    """What brings a region to the wanted pixel size, within limits. It is 1 unless both sizes are known and differ."""
    if not (pixel_size and wanted) or math.isclose(pixel_size, wanted, rel_tol=0.03):
        return 1
    floor = max(1 / MAX_REDUCTION, min(1, math.sqrt(MIN_REDUCED_AREA / area)))
    return min(max(pixel_size / wanted, floor), MAX_ENLARGEMENT)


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


def _varied(windows: list[Region], most: int, pixels: int) -> list[Region]:
    """At most `most` of them, with about `pixels` in all, by farthest-point sampling: rare textures are kept too."""
    most = max(1, min(most, pixels // windows[0].mask.size))
    if len(windows) <= most:
        return windows
    points = np.array([_statistics(window) for window in windows])
    points /= points.std(axis=0) + 1e-6
    distances, chosen = np.full(len(points), np.inf), []
    for _ in range(most):
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.abs(points - points[chosen[-1]]).sum(axis=1))
        distances[chosen[-1]] = -1
    return [windows[index] for index in chosen]


def _statistics(window: Region) -> Array:
    """Each channel's mean, and the logarithm of the contrast at three distances."""
    planes = window.planes(np.nan)
    grey = planes.mean(axis=0).ravel()
    contrasts = [np.nansum(np.abs(grey[step:] - grey[:-step])) / window.area for step in (1, 3, 9)]
    return np.array([*np.nanmean(planes, axis=(1, 2)), *np.log(np.add(contrasts, 1e-3))])
