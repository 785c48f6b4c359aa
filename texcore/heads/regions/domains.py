"""The two kinds of query. Each has its own training crops, patch network and class heads.

Training on varied views alone would give up the scale, direction and colour that tell aligned queries apart.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from texcore.arrays import Array, Floats
from texcore.sampling.crops import cut, recapture
from texcore.sampling.sources import Sources


@dataclass(frozen=True)
class Domain:
    crops: Callable[[Sources, Array, int, np.random.Generator], Floats]
    bands: int
    steered: bool
    bags: tuple[tuple[int, int], ...]
    """A crop's radius, and how many of its patches make one training example."""
    bags_per_crop: int
    """More spread the cost of making a crop."""
    max_steps: int
    samples: tuple[int, ...]
    """For each size, the crops that the heads learn from at full effort."""
    samples_per_labelled: tuple[float, ...]
    samples_per_unlabelled: tuple[float, ...]
    """For each size, the minimum per source."""


ALIGNED = Domain(
    cut,
    bands=3,
    steered=False,
    bags=((6, 4), (8, 4), (11, 8), (20, 16)),
    bags_per_crop=4,
    max_steps=8000,
    samples=(1400, 1800, 1500, 500, 300),
    samples_per_labelled=(0.5, 1, 0.6, 0.2, 0),
    samples_per_unlabelled=(0.5, 1.5, 1.5, 0.75, 0),
)
"""Taken as the references were, under about the same light."""

RECAPTURED = Domain(
    recapture,
    bands=4,
    steered=True,
    bags=((11, 8), (14, 16), (14, 8), (20, 16)),
    bags_per_crop=8,
    max_steps=4500,
    samples=(400, 1200, 2600, 1600, 400),
    samples_per_labelled=(0, 0.5, 0.8, 0.4, 0),
    samples_per_unlabelled=(0, 0.5, 1.75, 1, 0),
)
"""Another photograph: nearer or further, turned, tilted and under other light."""

DOMAINS = (ALIGNED, RECAPTURED)
