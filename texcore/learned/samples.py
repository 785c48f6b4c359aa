"""Random training regions of each size, and what the networks make of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from texcore.arrays import Array, Floats
from texcore.learned.sizes import SIZES, Size, size_of
from texcore.learned.sources import UNLABELLED, Sources, draw

REGIONS_A_BATCH = 16
LEAST_A_CLASS = 8
RADIUS_FACTORS = (0.76, 0.87, 1.0, 1.15, 1.3)


@dataclass(frozen=True, eq=False)
class Batch:
    """Regions that are cut again whenever they are needed, the same each time."""

    size: int
    radius: int
    chosen: Array
    seed: int

    def cuts(self, sources: Sources) -> Floats:
        return sources.cut(self.chosen, self.radius, np.random.default_rng(self.seed))


Describe = Callable[[Floats, Size], list[Floats]]
"""From a batch's cuts to some blocks of features, each (cuts, width)."""


def plan(sources: Sources, effort: float, rng: np.random.Generator) -> list[Batch]:
    """Batches for every size that the sources can fill, smallest first."""
    class_count = int(sources.labels.max()) + 1
    unlabelled = np.count_nonzero(sources.labels == UNLABELLED)
    sizes = SIZES[: size_of(np.quantile(sources.areas[~sources.held], 0.5)) + 1]
    if len(sources.labels) < 4 * class_count or not class_count:
        sizes = sizes[:4]
    batches = []
    for index, size in enumerate(sizes):
        least = LEAST_A_CLASS * class_count + unlabelled * (1 if size.radius in (8, 64, 112) else 2)
        chosen = draw(sources.shares, max(round(effort * size.samples), least, 48), rng)
        for number, part in enumerate(np.array_split(chosen, -(-len(chosen) // REGIONS_A_BATCH))):
            factors = RADIUS_FACTORS[1:] if index == len(sizes) - 1 else RADIUS_FACTORS
            radius = round(size.radius * factors[number % len(factors)])
            batches.append(Batch(index, radius, part, int(rng.integers(1 << 62))))
    return batches


def by_size(batches: list[Batch], values: list[Array]) -> list[Array]:
    """Join one array for each batch into one for each size."""
    return [
        np.concatenate([value for batch, value in zip(batches, values, strict=True) if batch.size == size])
        for size in range(batches[-1].size + 1)
    ]
