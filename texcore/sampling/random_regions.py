"""Random lobed regions, to train on and to test with."""

from collections.abc import Iterator

import numpy as np

from texcore.arrays import Mask
from texcore.region import Box, Region


def random_shape(radius: float, rng: np.random.Generator) -> Mask:
    """A lobed outline of that mean radius, in its bounding box."""
    reach = int(np.ceil(1.5 * radius))
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    angles = np.linspace(-np.pi, np.pi, 181)
    orders = np.arange(2, 8)[:, None]
    lobes = rng.normal(0, 0.25, orders.shape) / orders * np.cos(orders * angles + rng.uniform(0, 7, orders.shape))
    outline = radius * (1 + lobes.sum(axis=0)).clip(0.5, 1.5)
    shape: Mask = np.hypot(x, y) <= np.interp(np.arctan2(y, x), angles, outline)
    return shape[Box.around(shape).slices]


def random_regions(region: Region, radius: float, count: int, rng: np.random.Generator) -> Iterator[Region]:
    """Up to `count` random shapes cut from a region, each at least half inside it."""
    for _ in range(count):
        shape = random_shape(radius, rng)
        wanted = np.count_nonzero(shape) / 2
        height, width = np.minimum(shape.shape, region.mask.shape).tolist()
        shape = shape[Box((shape.shape[1] - width) // 2, (shape.shape[0] - height) // 2, width, height).slices]
        for _attempt in range(8):
            y, x = rng.integers(0, np.subtract(region.mask.shape, shape.shape) + 1).tolist()
            cut = region.crop(Box(x, y, width, height)).within(shape)
            if cut.area >= wanted:
                yield cut.trimmed()
                break
