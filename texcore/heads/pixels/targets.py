"""What the networks learn of each scene: its labels and, where it has only strokes, pseudo-labels for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from texcore.arrays import Array, Floats, Mask
from texcore.heads.pixels.hypercolumns import Hypercolumns
from texcore.heads.pixels.scribbles import StrokeClassifier
from texcore.sampling.crops import draw

SPARSE_SHARE = 0.5
"""A scene with fewer of its pixels labelled gets pseudo-labels."""
STROKE_WEIGHT = 4.0
"""Against a pseudo-label's 1."""
CLASS_WEIGHT_POWER = 0.25
"""A class's pixels weigh its share of the area to minus this power. Pseudo-labels already favour rare classes."""
BALANCED_SHARE = 0.5
"""Of the views and crops, these are centred on each class alike, and the rest on any labelled pixel."""
HELD_SHARE, MAX_HELD_SHARE, BLOCK = 0.125, 0.4, 64


@dataclass(frozen=True, eq=False)
class Targets:
    """One scene's flattened labels and their weights in the loss. Both end in a 0, for pixels outside it."""

    labels: Array
    weights: Floats
    class_weight_power: float

    def without(self, held: Mask) -> Targets:
        kept = np.append(~held, False)
        return Targets(self.labels * kept, self.weights * kept, self.class_weight_power)


def class_areas(labels: Sequence[Array], classes: int) -> Array:
    """(pictures, classes)"""
    return np.array([np.bincount(own.ravel(), minlength=classes + 1)[1:] for own in labels])


def targets_of(labels: Sequence[Array], first: Sequence[Hypercolumns], classes: int, seed: int) -> list[Targets]:
    """Only the `first` scenes can get pseudo-labels."""
    labels, weights = list(labels), [(own > 0).astype(np.float32) for own in labels]
    sparse = [n for n, own in enumerate(first) if np.count_nonzero(labels[n]) < SPARSE_SHARE * own.mask.sum()]
    teacher = StrokeClassifier.fit(first, labels[: len(first)], classes, seed) if sparse else None
    for n in sparse:
        assert teacher
        pseudo = teacher.labelled(first[n]).labels
        weights[n] = np.where(labels[n] > 0, np.float32(STROKE_WEIGHT), pseudo > 0)
        labels[n] = np.where(labels[n] > 0, labels[n], pseudo)
    areas = class_areas(labels, classes).sum(axis=0)
    power = CLASS_WEIGHT_POWER * (1 - len(sparse) / len(first))
    balance = np.append(0, np.maximum(areas / areas.sum(), 1e-3) ** -power).astype(np.float32)
    return [
        Targets(np.pad(own.ravel(), (0, 1)), np.pad((weight * balance[own]).ravel(), (0, 1)), power)
        for own, weight in zip(labels, weights, strict=True)
    ]


def held_blocks(labels: Sequence[Array], classes: int, rng: np.random.Generator) -> list[Mask]:
    """Random square blocks with about `HELD_SHARE` of each class, as far as no class loses over `MAX_HELD_SHARE`."""
    blocks, count = [], 0
    for own in labels:
        y, x = np.arange(len(own))[:, None], np.arange(own.shape[1])
        side = int(np.clip(min(own.shape) // 4, 1, BLOCK))
        blocks.append(count + y // side * -(-own.shape[1] // side) + x // side)
        count = int(blocks[-1].max()) + 1
    shares = np.zeros((count, classes + 1))
    for own, numbers in zip(labels, blocks, strict=True):
        np.add.at(shares, (numbers, own), 1)
    shares = shares[:, 1:] / shares[:, 1:].sum(axis=0).clip(1)
    held, total = np.zeros(count, bool), np.zeros(classes)
    for block in rng.permutation(count):
        if (total[shares[block] > 0] < HELD_SHARE).any() and (total + shares[block]).max() <= MAX_HELD_SHARE:
            held[block] = True
            total += shares[block]
    return [held[numbers] for numbers in blocks]


def random_centres(labels: Sequence[Array], classes: int, count: int, rng: np.random.Generator) -> Array:
    """(count, 2) labelled pixels: an index into `labels`, and one into that flattened array."""
    areas = class_areas(labels, classes)
    balanced = areas / areas.sum(axis=0).clip(1)
    shares = BALANCED_SHARE * balanced / balanced.sum() + (1 - BALANCED_SHARE) * areas / areas.sum()
    cases = draw(shares.ravel(), count, rng)
    pixels = np.empty(count, int)
    for case in np.unique(cases).tolist():
        (number, index), chosen = divmod(case, classes), cases == case
        pixels[chosen] = rng.choice(np.flatnonzero(labels[number] == index + 1), chosen.sum())
    return np.column_stack([cases // classes, pixels])
