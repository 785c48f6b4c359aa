"""Setting pixels aside from training, and cutting trial regions out of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from texcore.arrays import Mask
from texcore.references import Reference
from texcore.region import Box, Region

HELD_SHARE = 0.25
LEAST_SIDE = 16
MOST_FITTED_A_CLASS = 48


def part_of(reference: Reference, box: Box) -> Reference:
    """A box of a reference. Its area is estimated, and a masked reference may leave it empty."""
    area = round(reference.area * box.width * box.height / (reference.shape[0] * reference.shape[1]))
    return replace(reference, shape=(box.height, box.width), area=area, load=lambda: reference.load().crop(box))


def hold_out(
    group: Sequence[Reference], most_fitted: int | None = MOST_FITTED_A_CLASS
) -> tuple[list[Reference], list[Reference]]:
    """One class's references as (fitted, held), sharing no pixel: whole images if there are four, else strips."""
    if len(group) >= 4:
        fitted = [reference for index, reference in enumerate(group) if index % 4 != 3]
        return fitted[:: -(-len(fitted) // (most_fitted or len(fitted)))], list(group[3::4])
    fitted, held = [], []
    for reference in group:
        height, width = reference.shape
        strip = int(max(height, width) * HELD_SHARE)
        if min(strip, height, width) < LEAST_SIDE:
            fitted.append(reference)
        elif height >= width:
            fitted.append(part_of(reference, Box(0, 0, width, height - strip)))
            held.append(part_of(reference, Box(0, height - strip, width, strip)))
        else:
            fitted.append(part_of(reference, Box(0, 0, width - strip, height)))
            held.append(part_of(reference, Box(width - strip, 0, strip, height)))
    return fitted, held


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
