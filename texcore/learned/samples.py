"""Random training regions of each size. They are cut again whenever they are needed, the same each time."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from texcore.arrays import Array, Floats
from texcore.learned.sizes import SIZES, Size, size_of
from texcore.learned.sources import UNLABELLED, Sources, draw
from texcore.parallel import spread
from texcore.stages import Progress

REGIONS_A_BATCH = 16
LEAST_A_CLASS = 6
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
        """For every size that the sources can fill. The largest is costly, and is kept for classes of many pictures."""
        class_count, unlabelled = int(sources.labels.max()) + 1, np.count_nonzero(sources.labels == UNLABELLED)
        usable = len(SIZES) if 0 < 4 * class_count <= len(sources.labels) - unlabelled else len(SIZES) - 1
        sizes = SIZES[: size_of(float(np.median(sources.areas[~sources.held])), usable) + 1]
        floor = LEAST_A_SIZE * (2 if class_count and unlabelled else 1)
        batches = []
        for index, size in enumerate(sizes):
            least = max(floor, LEAST_A_CLASS * class_count + math.ceil(size.samples_a_source * unlabelled))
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
