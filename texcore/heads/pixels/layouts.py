"""The shapes of a training mosaic's cells."""

import functools

import numpy as np

from texcore.arrays import Array
from texcore.nn.augmentation import rotations
from texcore.sampling.random_regions import random_shape

CELLS = (5, 18)
ISLANDS = 1.0
BAND_SHARE = 0.35


@functools.cache
def layout(side: int, number: int) -> tuple[Array, int]:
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
        cos, sin = rotations(rng.uniform(0, 7, 1))[0, 0].tolist()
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
