"""The random crops that the heads learn from.

A crop depends only on its source's pixels and its number there. So when the database changes, most crops stay the
same, and their features come from the cache.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import batched
from typing import Self

import numpy as np

from texcore.arrays import Array, Floats
from texcore.heads.regions.domains import ALIGNED, DOMAINS
from texcore.heads.regions.sizes import SIZES, is_one_window, size_of
from texcore.kernels.threads import spread
from texcore.sampling.sources import UNLABELLED, Sources
from texcore.stages import Progress

MIN_PER_CLASS = 6
MAX_COVERED = 1600
"""Up to this many labelled sources, the largest size has an aligned crop for each."""
MIN_PER_SIZE = 64
"""Labelled crops per domain: a quarter of them are enough to calibrate on."""
RADIUS_FACTORS = (1.0, 0.87, 1.15, 1.3, 0.76)


@dataclass(frozen=True, eq=False)
class Samples:
    """Each array has an entry per crop. They are in random order."""

    sources: Sources
    seed: int
    domains: Array
    sizes: Array
    origins: Array
    """The crop's source."""
    numbers: Array

    @classmethod
    def plan(cls, sources: Sources, effort: float, seed: int) -> Self:
        unlabelled = int(np.count_nonzero(sources.labels == UNLABELLED))
        labelled, count = min(len(sources.labels) - unlabelled, MAX_COVERED), _fillable_sizes(sources)
        rows = []
        for size in range(count):
            for index, domain in enumerate(DOMAINS):
                each = 1 if domain is ALIGNED and size == count - 1 else domain.samples_per_labelled[size]
                least = max(MIN_PER_CLASS * sources.class_count, each * labelled)
                least += domain.samples_per_unlabelled[size] * unlabelled
                least = max(least, MIN_PER_SIZE * (2 if labelled and unlabelled else 1))
                expected = sources.shares / sources.shares.sum() * max(effort * domain.samples[size], least)
                rounding = (sources.checksums / 2**32 + 0.618 * (size + index * len(SIZES))) % 1
                counts = (expected + rounding).astype(int)
                rows += [(index, size, origin, n) for origin, count in enumerate(counts) for n in range(count)]
        return cls(sources, seed, *np.random.default_rng(seed).permutation(rows).T)

    @property
    def labels(self) -> Array:
        return np.asarray(self.sources.labels[self.origins])

    @property
    def held(self) -> Array:
        return np.asarray(self.sources.held[self.origins])

    def crop(self, row: int) -> Floats:
        """(1, channels, height, width). A source of the right size is its own first crop, which indexing reuses."""
        domain, size, origin, number = self.domains[row], self.sizes[row], self.origins[row], self.numbers[row]
        if DOMAINS[domain] is ALIGNED and number == 0 and not self.sources.turning:
            whole, area = self.sources.planes(origin), self.sources.areas[origin]
            if size == size_of(area, self.sizes.max() + 1) and is_one_window(whole.shape[1:], area, SIZES[size].radius):
                return whole[None]
        rng = np.random.default_rng([self.seed, self.sources.checksums[origin], domain, size, number])
        radius = round(SIZES[size].radius * RADIUS_FACTORS[rng.integers(len(RADIUS_FACTORS))])
        return DOMAINS[domain].crops(self.sources, origin[None], radius, rng)

    def measure(self, describe: Callable[[Floats, int], Floats], progress: Progress) -> Floats:
        """A row for each crop, from the crop and its size."""

        def measure(rows: tuple[int, ...]) -> list[Floats]:
            progress(rows[0] / len(self.sizes))
            return [describe(self.crop(row), self.sizes[row]) for row in rows]

        batches = spread(measure, batched(range(len(self.sizes)), 16, strict=False))
        return np.array([row for batch in batches for row in batch])


def _fillable_sizes(sources: Sources) -> int:
    """Past the size that nearly every class can fill, a head would learn to tell classes by their references' size."""
    labels, areas = sources.labels[~sources.held], sources.areas[~sources.held]
    typical = [np.average(areas[labels == label], weights=areas[labels == label]) for label in np.unique(labels)]
    low, middle = np.quantile(typical, [0.1, 0.5], method="lower")
    # The largest size is costly, and only pays for classes that have several pictures.
    several = 0 < 3 * sources.class_count <= np.count_nonzero(sources.labels != UNLABELLED)
    return size_of(min(middle, 4 * low), len(SIZES) if several else len(SIZES) - 1) + 1
