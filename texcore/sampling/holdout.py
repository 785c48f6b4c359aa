"""Setting pixels aside from training, so that a model can be tried on what it has not seen."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from texcore.references import Reference
from texcore.region import Box
from texcore.sampling.overlap import merge_overlapping

HELD_SHARE = 0.25
MIN_SIDE = 16
MAX_FITTED_PER_CLASS = 48


def part_of(reference: Reference, box: Box) -> Reference:
    """A box of a reference. Its area is estimated, and a masked reference may leave it empty."""
    area = round(reference.area * box.width * box.height / (reference.shape[0] * reference.shape[1]))
    if place := reference.placement:
        place = replace(place, box=box._replace(x=place.box.x + box.x, y=place.box.y + box.y))
    shape = box.height, box.width
    return replace(reference, shape=shape, area=area, load=lambda: reference.load().crop(box), placement=place)


def hold_out(
    group: Sequence[Reference], most_fitted: int | None = MAX_FITTED_PER_CLASS
) -> tuple[list[Reference], list[Reference]]:
    """One class's references as (fitted, held), sharing no pixel: whole images if there are several, else a strip.

    Another image shows how much a class varies, which a strip of the same one cannot. Copies and overlapping regions
    come back as their union.
    """
    group = merge_overlapping(group)
    if len(group) >= 4:
        fitted = [reference for index, reference in enumerate(group) if index % 4 != 3]
        return fitted[:: -(-len(fitted) // (most_fitted or len(fitted)))], list(group[3::4])
    smallest = min(group, key=lambda reference: reference.area)
    if len(group) > 1 and smallest.area >= HELD_SHARE / 2 * sum(reference.area for reference in group):
        return [reference for reference in group if reference is not smallest], [smallest]
    splits = [_split(reference) for reference in group]
    return [parts[0] for parts in splits], [parts[1] for parts in splits if len(parts) > 1]


def _split(reference: Reference) -> list[Reference]:
    """The most of a reference and the strip at its far end, or only the whole if it is too small to spare one."""
    height, width = reference.shape
    tall, length = height >= width, max(height, width)
    mask = reference.load().mask if reference.area < height * width else None
    cut = length - int(length * HELD_SHARE)
    if mask is not None:
        filled = mask.sum(axis=int(tall)).cumsum()
        cut = int(np.searchsorted(filled, (1 - HELD_SHARE) * filled[-1])) + 1
    if min(cut, length - cut, height, width) < MIN_SIDE:
        return [reference]
    boxes = [Box(0, at, width, n) if tall else Box(at, 0, n, height) for at, n in ((0, cut), (cut, length - cut))]
    parts = [part_of(reference, box) for box in boxes]
    if mask is None:
        return parts
    insides = [mask[box.slices] for box in boxes]
    if not all(inside.any() for inside in insides):
        return [reference]
    return [
        replace(part_of(part, Box.around(inside)), area=int(np.count_nonzero(inside)))
        for part, inside in zip(parts, insides, strict=True)
    ]
