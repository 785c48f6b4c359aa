"""Dealing references into folds that share no pixel, within a budget of images and pixels."""

import itertools
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from texcore.errors import InputError
from texcore.references import Reference
from texcore.region import Box, Region
from texcore.sampling.holdout import MIN_SIDE
from texcore.studies.samples import Cut, Sample

MAX_IMAGES = 4000
MAX_PIXELS = 48_000_000
MAX_SIDE = 1024

Dealt = list[list[tuple[Reference, int | None]]]
"""For each class, references with their folds. One with no fold is cut into a strip for each."""


def window(region: Region, side: int) -> Region:
    """At most side × side pixels: the middle, unless the mask fills another place better."""
    rows, columns = region.mask.shape
    height, width = min(rows, side), min(columns, side)
    boxes = [Box((columns - width) // 2, (rows - height) // 2, width, height)]
    if region.area < region.mask.size:
        corners = itertools.product(range(0, columns, width), range(0, rows, height))
        boxes += [Box(min(x, columns - width), min(y, rows - height), width, height) for x, y in corners]
    return max(map(region.crop, boxes), key=lambda piece: piece.area).trimmed()


def deal(by_label: Mapping[str, Sequence[Reference]], folds: int, group_by: str | None, most: int, seed: int) -> Dealt:
    """At most `most` references per class. Whichever fold is left out, every class has something to train on."""
    rng = np.random.default_rng(seed)
    most = max(2, min(most, MAX_IMAGES // len(by_label)))
    fold_of = _deal_groups(by_label, folds, group_by) if group_by is not None else {}
    dealt: Dealt = []
    for label, references in by_label.items():
        shuffled = [references[index] for index in rng.permutation(len(references))]
        if group_by is not None:
            members = [[r for r in shuffled if fold_of[_group(r, group_by)] == fold] for fold in range(folds)]
            in_turn = [(r, fold) for rank in itertools.zip_longest(*members) for fold, r in enumerate(rank) if r]
            dealt.append(list(in_turn[:most]))
        elif len(references) > 1:
            dealt.append([(reference, index % folds) for index, reference in enumerate(shuffled[:most])])
        elif min(*references[0].shape, references[0].area // min(references[0].shape) // folds) >= MIN_SIDE:
            dealt.append([(references[0], None)])
        else:
            raise InputError(
                "too_little_data",
                f"The class {label!r} has one distinct image, too small to cut into {folds} strips of {MIN_SIDE} "
                "pixels. Add a second image, or a larger one.",
            )
    return dealt


def fold_cuts(dealt: Dealt, folds: int) -> list[Cut]:
    side = window_side(dealt)
    return [partial(_cut, r, label, fold, folds, side) for label, members in enumerate(dealt) for r, fold in members]


def window_side(dealt: Dealt) -> int:
    """The largest that keeps all the windows within `MAX_PIXELS`."""
    shapes = np.array([reference.shape for members in dealt for reference, _ in members])
    fitting = (s for s in range(MAX_SIDE, 0, -16) if shapes.clip(max=s).prod(axis=1).sum() <= MAX_PIXELS)
    return next(fitting)


def budget_notes(by_label: Mapping[str, Sequence[Reference]], dealt: Dealt) -> list[str]:
    used, there, side = sum(map(len, dealt)), sum(map(len, by_label.values())), window_side(dealt)
    notes = [f"A random {used} of the {there} labelled images were used."] if used < there else []
    if any(max(reference.shape) > side for members in dealt for reference, _ in members):
        notes.append(f"Larger images were cropped to {side}×{side} pixels.")
    if stripped := sum(members[0][1] is None for members in dealt):
        notes.append(
            f"Classes with one image ({stripped} of {len(dealt)}) were trained and tested on different strips of it. "
            "Expect more errors on new pictures, whose light and scale differ."
        )
    return notes


def _cut(reference: Reference, label: int, fold: int | None, folds: int, side: int) -> list[Sample]:
    region = window(reference.load(), side)
    if fold is not None:
        return [Sample(reference.id, label, fold, region)]
    height, width = region.mask.shape
    filled = region.mask.sum(axis=1 if height >= width else 0).cumsum()
    edges = [0, *(np.searchsorted(filled, np.arange(1, folds + 1) * region.area / folds) + 1).tolist()]
    boxes = [
        Box(0, a, width, b - a) if height >= width else Box(a, 0, b - a, height) for a, b in itertools.pairwise(edges)
    ]
    strips = enumerate(map(region.crop, boxes))
    return [Sample(reference.id, label, number, strip.trimmed()) for number, strip in strips if strip.area]


def _group(reference: Reference, key: str) -> str:
    value = reference.metadata.get(key)
    if value is None:
        raise InputError(
            "missing_metadata", f"The image {reference.id!r} has no {key!r} in its metadata, so it cannot be grouped."
        )
    # Spreadsheets and forms turn 7 into 7.0 or "7". Splitting one slide over two folds would leak.
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return value.strip() if isinstance(value, str) else json.dumps(value, sort_keys=True)


def _deal_groups(by_label: Mapping[str, Sequence[Reference]], folds: int, key: str) -> dict[str, int]:
    """Each group goes to the fold that has least of its classes. Groups of the classes that have fewest go first."""
    groups: dict[str, Counter[int]] = {}
    choices = []
    for index, (label, references) in enumerate(by_label.items()):
        names = [_group(reference, key) for reference in references]
        choices.append(len(set(names)))
        if choices[-1] < 2:
            raise InputError(
                "too_little_data",
                f"All images of the class {label!r} have one value of {key!r}. It needs two: to train on and to test.",
            )
        for name in names:
            groups.setdefault(name, Counter())[index] += 1
    sizes = np.array([len(references) for references in by_label.values()])
    held, totals, fold_of = np.zeros((folds, len(by_label))), np.zeros(folds), {}
    for name in sorted(groups, key=lambda n: (min(choices[index] for index in groups[n]), -groups[n].total(), n)):
        present, counts = list(groups[name]), np.array(list(groups[name].values()))
        completes = (held[:, present] + counts == sizes[present]).any(axis=1)
        crowding = held[:, present] @ (counts / sizes[present] ** 2)
        fold_of[name] = fold = int(np.lexsort((totals, crowding, completes))[0])
        if completes[fold]:
            raise InputError(
                "too_little_data",
                f"Grouped by {key!r}, {folds} folds leave a class with nothing to train on. Ask for more folds.",
            )
        held[fold, present] += counts
        totals[fold] += counts.sum()
    return fold_of
