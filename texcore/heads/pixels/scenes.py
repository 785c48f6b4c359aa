"""References put back in their pictures: a bounded set of scenes, each with whatever labels it has."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise, product, zip_longest
from typing import Any

import numpy as np
from scipy import ndimage

from texcore.arrays import Array, Floats
from texcore.kernels.threads import spread
from texcore.protocol import TrainingSet
from texcore.references import Placement, Reference
from texcore.region import Box
from texcore.stages import Progress

MAX_SIDE = 640
MAX_PICTURES = 128
MAX_VALUES = 36_000_000
"""Pixels times channels, of which a picture counts as having at least 3."""
MIN_SWATCH_SIDE = 8


@dataclass(frozen=True, eq=False)
class Scene:
    planes: Floats
    """(channels, height, width), NaN where the picture has no value."""
    labels: Array
    """A class's index plus 1, or 0."""


def are_swatches(data: TrainingSet[Any]) -> bool:
    """Whether most classes lie in pictures that show no other class, and in pieces wide enough to cut mosaics from."""
    labels = {key: {reference.label for reference in group} for key, group in _by_picture(data).items()}
    together = {label for found in labels.values() if len(found) > 1 for label in found}

    def is_swatch(group: list[Reference]) -> bool:
        largest = max(group, key=lambda reference: reference.area)
        if largest.label in together:
            return False
        whole = largest.area == largest.shape[0] * largest.shape[1]
        mask = np.ones(np.minimum(largest.shape, MIN_SWATCH_SIDE), bool) if whole else largest.load().mask
        return bool(ndimage.minimum_filter(mask, MIN_SWATCH_SIDE, mode="constant").any())

    return 2 * sum(spread(is_swatch, data.by_class)) > len(data.classes)


def gather_scenes(data: TrainingSet[Any], rng: np.random.Generator, progress: Progress) -> list[Scene]:
    """Parts of the pictures that hold labels. The classes take turns to choose, so the first few show them all."""
    groups, indices = list(_by_picture(data).values()), {label: n for n, label in enumerate(data.classes, 1)}
    order = _in_turns([{indices[r.label or ""] for r in group} for group in groups], rng)
    groups = [groups[n] for n in order[: max(MAX_PICTURES, len(indices))]]

    def survey(number: int) -> list[tuple[Placement, Box, list[tuple[int, Box, Array]]]]:
        progress(number / len(groups))
        largest_first = sorted(groups[number], key=lambda reference: -reference.area)
        place, parts = _placement(largest_first[0]), defaultdict(list)
        cells = _cells(*place.picture_shape()[:2])
        for reference in largest_first:
            box, mask = _placement(reference).box, reference.load().mask
            for cell in cells:
                if (shared := box.intersection(cell)) and (part := mask[shared.relative_to(box).slices]).any():
                    parts[cell].append((indices[reference.label or ""], shared.relative_to(cell), np.packbits(part)))
        return [(place, cell, found) for cell, found in parts.items()]

    def read(number: int) -> Scene:
        progress(1)
        place, cell, parts = candidates[number]
        planes, labels = place.read(cell).planes(np.nan), np.zeros((cell.height, cell.width), np.uint16)
        for label, box, bits in parts:
            mask = np.unpackbits(bits, count=box.height * box.width).reshape(box.height, box.width)
            labels[box.slices][mask > 0] = label
        return Scene(planes, labels * ~np.isnan(planes[0]))

    candidates = [candidate for found in spread(survey, range(len(groups))) for candidate in found]
    order = _in_turns([{label for label, *_ in parts} for *_, parts in candidates], rng)
    values = np.cumsum([candidates[n][1].width * candidates[n][1].height for n in order])
    count = int(np.searchsorted(values * max(3, data.intensities.channels), MAX_VALUES))
    return spread(read, order[: max(count, len(indices))])


def _by_picture(data: TrainingSet[Any]) -> dict[object, list[Reference]]:
    groups = defaultdict[object, list[Reference]](list)
    for reference in data.references:
        if reference.label is not None:
            groups[reference.placement.picture if reference.placement else reference].append(reference)
    return groups


def _placement(reference: Reference) -> Placement:
    """A reference that has none is a picture by itself."""
    whole = Box(0, 0, *reference.shape[::-1])
    return reference.placement or Placement("", lambda: reference.shape, whole, lambda box: reference.load().crop(box))


def _in_turns(classes: Sequence[Iterable[int]], rng: np.random.Generator) -> list[int]:
    """Every index once, in a random order in which each class in turn gets an item that shows it."""
    queues = defaultdict(list)
    for index in rng.permutation(len(classes)).tolist():
        for label in sorted(classes[index]):
            queues[label].append(index)
    return list(dict.fromkeys(index for turn in zip_longest(*queues.values()) for index in turn if index is not None))


def _cells(height: int, width: int) -> list[Box]:
    rows, columns = (pairwise(np.linspace(0, n, -(-n // MAX_SIDE) + 1, dtype=int).tolist()) for n in (height, width))
    return [Box(x, y, right - x, bottom - y) for (y, bottom), (x, right) in product(rows, columns)]
