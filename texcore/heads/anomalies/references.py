"""Which references are sound and which faulty, and the tiles that are taken from them."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from texcore.arrays import Mask
from texcore.errors import InputError
from texcore.heads.anomalies.tiles import MAX_SIDE, MIN_SIDE, Tile, tile_boxes
from texcore.references import Reference
from texcore.region import Box, Region

SOUND_LABEL = "good"
MIN_PICTURES = 3
MAX_PIXELS = 8_000_000
"""How much sound material is studied, if it has up to four channels."""
MIN_SHARES = 64
"""No reference takes more than this fraction of `MAX_PIXELS`, if there are that many."""
MAX_REFERENCES = 512


def sound_classes(classes: Sequence[str], chosen: Sequence[str] | None) -> list[str]:
    """Those chosen, or else the class `good`, or else all."""
    if chosen is None:
        return [label for label in classes if label.casefold() == SOUND_LABEL] or list(classes)
    if unknown := sorted(set(chosen) - set(classes)):
        raise InputError("invalid_params", f"sound_classes names {unknown[0]!r}, but no reference has that label.")
    return list(chosen)


def is_for_testing(reference: Reference) -> bool:
    return str(reference.metadata.get("split")).casefold().startswith("test")


def by_picture(references: Iterable[Reference]) -> list[list[Reference]]:
    groups: dict[str, list[Reference]] = {}
    for reference in references:
        groups.setdefault(reference.placement.picture if reference.placement else reference.id, []).append(reference)
    return list(groups.values())


def faulty_picture(references: Sequence[Reference], margin: int | None = None) -> tuple[Region, Mask | None]:
    """The picture that faulty references come from, and the defects that their masks mark, unless they cover it all.

    With a margin, only that much of the picture around them is read.
    """
    places = [reference.placement for reference in references if reference.placement]
    if not places:
        return references[0].load(), None
    height, width = places[0].picture_shape()[:2]
    x, y, across, down = Box.covering([place.box for place in places])
    margin = margin or max(height, width)
    left, top = max(0, x - margin), max(0, y - margin)
    window = Box(left, top, min(width, x + across + margin) - left, min(height, y + down + margin) - top)
    region, defects = places[0].read(window), np.zeros((window.height, window.width), bool)
    for reference, place in zip(references, places, strict=True):
        defects[place.box.relative_to(window).slices] |= reference.load().mask
    return region, defects if (region.mask & ~defects).any() else None


@dataclass(frozen=True, eq=False)
class Sample:
    """Sound tiles that are held out together: those of one picture or, if its class has few, of a quarter of one."""

    label: str | None
    tiles: list[Tile]

    @property
    def area(self) -> int:
        return sum(int(tile.mask.sum()) for tile in self.tiles)


def sound_samples(references: Sequence[Reference], channels: int, rng: np.random.Generator) -> Iterator[Sample]:
    """From each class in turn, until there is enough."""
    by_class: dict[str | None, list[Reference]] = {}
    for index in rng.permutation(len(references)):
        by_class.setdefault(references[index].label, []).append(references[index])
    pictures = [by_picture(group) for group in by_class.values()]
    queue = [
        (picture, len(group) < MIN_PICTURES)
        for turn in itertools.zip_longest(*pictures)
        for picture, group in zip(turn, pictures, strict=True)
        if picture
    ]
    budget = MAX_PIXELS * min(1, 4 / channels)
    share = budget / max(len(by_class), min(len(queue), MIN_SHARES))
    for number, (picture, quartered) in enumerate(queue[: max(MAX_REFERENCES, len(by_class))]):
        if budget <= 0 and number >= len(by_class):
            return
        regions = [reference.load() for reference in picture[:MIN_SHARES]]
        groups = [[part] for region in regions for part in _quarters(region)] if quartered else [regions]
        for group in groups:
            sample = Sample(picture[0].label, list(_tiles(group, share / len(groups), rng)))
            budget -= sum(tile.mask.size for tile in sample.tiles)
            yield sample


def _quarters(region: Region) -> list[Region]:
    down, across = ([(0, n // 2), (n // 2, n - n // 2)] if n >= MIN_SIDE else [(0, n)] for n in region.mask.shape)
    parts = (region.crop(Box(x, y, width, height)) for y, height in down for x, width in across)
    return [part for part in parts if part.area]


def _tiles(regions: Sequence[Region], pixels: float, rng: np.random.Generator) -> Iterator[Tile]:
    """At random, until they hold that many pixels."""
    side = int(np.clip(math.sqrt(2 * pixels), 3 * MIN_SIDE, MAX_SIDE))
    boxes = [(region, box) for region in regions for box in tile_boxes(region.mask, side)]
    for index in rng.permutation(len(boxes)):
        region, box = boxes[index]
        yield Tile.of(region.crop(box))
        if (pixels := pixels - box.width * box.height) <= 0:
            return
