"""Random training regions of each size. They are cut again whenever they are needed, the same each time."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from texcore.arrays import Array, Floats
from texcore.heads.regions.sizes import SIZES, Size, size_of
from texcore.kernels.threads import spread
from texcore.sampling.sources import UNLABELLED, Sources, draw
from texcore.stages import Progress

REGIONS_A_BATCH = 16
LEAST_A_CLASS = 6
MOST_COVERED = 1600
"""Up to this many labelled sources, every size has at least as many regions as there are sources."""
LEAST_A_SIZE = 64
"""Labelled regions: a quarter of them are enough trials to calibrate on."""
RADIUS_FACTORS = (1.0, 0.87, 1.15, 1.3, 0.76)


class Batch(NamedTuple):
    size: int
    radius: int
    chosen: Array
    seed: int


@dataclass(frozen=True, eq=False)
class Samples:
    sources: Sources
    batches: list[Batch]

    @classmethod
    def plan(cls, sources: Sources, effort: float, rng: np.random.Generator) -> Self:
        unlabelled = int(np.count_nonzero(sources.labels == UNLABELLED))
        labelled = max(LEAST_A_CLASS * sources.class_count, min(len(sources.labels) - unlabelled, MOST_COVERED))
        floor = LEAST_A_SIZE * (2 if labelled and unlabelled else 1)
        batches = []
        for index, size in enumerate(_fillable_sizes(sources)):
            least = max(floor, labelled + math.ceil(size.samples_a_source * unlabelled))
            chosen = draw(sources.shares, max(round(effort * size.samples), least), rng)
            for number, part in enumerate(np.array_split(chosen, math.ceil(len(chosen) / REGIONS_A_BATCH))):
                radius = round(size.radius * RADIUS_FACTORS[number % len(RADIUS_FACTORS)])
                batches.append(Batch(index, radius, part, int(rng.integers(1 << 62))))
        return cls(sources, batches)

    @cached_property
    def origins(self) -> list[Array]:
        """For each size, the source of each region."""
        return self.by_size([batch.chosen for batch in self.batches])

    def measure(self, describe: Callable[[Floats, Size], Array], batch: Batch) -> Array:
        cuts = self.sources.cut(batch.chosen, batch.radius, np.random.default_rng(batch.seed))
        return describe(cuts, SIZES[batch.size])

    def measure_all(self, describe: Callable[[Floats, Size], Array], progress: Progress) -> list[Array]:
        """For each size, a row for each region."""

        def measure(number: int) -> Array:
            progress(number / len(self.batches))
            return self.measure(describe, self.batches[number])

        return self.by_size(spread(measure, range(len(self.batches))))

    def by_size(self, values: list[Array]) -> list[Array]:
        """Join one array for each batch into one for each size."""
        return [
            np.concatenate([value for batch, value in zip(self.batches, values, strict=True) if batch.size == size])
            for size in range(self.batches[-1].size + 1)
        ]


def _fillable_sizes(sources: Sources) -> tuple[Size, ...]:
    """Past the size that nearly every class can fill, a head would learn to tell classes by their references' size."""
    labels, areas = sources.labels[~sources.held], sources.areas[~sources.held]
    typical = [np.average(areas[labels == label], weights=areas[labels == label]) for label in np.unique(labels)]
    low, middle = np.quantile(typical, [0.1, 0.5], method="lower")
    # The largest size is costly, and only pays for classes that have several pictures.
    several = 0 < 4 * sources.class_count <= np.count_nonzero(sources.labels != UNLABELLED)
    return SIZES[: size_of(min(middle, 4 * low), len(SIZES) if several else len(SIZES) - 1) + 1]
