"""Scoring segmentation against the labelled regions of pictures."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from texcore.errors import InputError
from texcore.model import Model
from texcore.references import Reference
from texcore.region import Box
from texcore.segmentation.tiling import segment
from texcore.stages import Progress
from texcore.studies.findings import Json, percent

MAX_WHOLE_PIXELS = 25_000_000
"""A larger picture is segmented only in its regions' boxes."""

Counts = list[tuple[str, str | None, int]]
"""Pixels by true label and given label, which is None where there is none."""


def scenes_of(references: Iterable[Reference]) -> list[list[Reference]]:
    """Grouped by picture."""
    scenes: dict[str, list[Reference]] = {}
    for reference in references:
        if reference.placement:
            scenes.setdefault(reference.placement.picture, []).append(reference)
    return list(scenes.values())


def pixel_confusion(model: Model, scene: Sequence[Reference], progress: Progress) -> Counts:
    """The model sees the picture without the masks. Where regions overlap, the smaller one's label holds."""
    assert scene[0].placement
    height, width = scene[0].placement.picture_shape()[:2]
    if height * width <= MAX_WHOLE_PIXELS:
        return _counts(model, scene, Box(0, 0, width, height), progress)
    return [row for r in scene if r.placement for row in _counts(model, [r], r.placement.box, progress)]


def iou_scores(scenes: Iterable[Counts]) -> Json | None:
    """Over all labelled pixels together, for each class that some mask shows."""
    true, given, right = Counter[str](), Counter[str | None](), Counter[str]()
    for label, answer, count in (row for counts in scenes for row in counts):
        true[label] += count
        given[answer] += count
        right[label] += count * (label == answer)
    if not true:
        return None
    ious = {label: right[label] / (true[label] + given[label] - right[label]) for label in sorted(true)}
    return {
        "mean_iou": percent(np.mean(list(ious.values()))),
        "pixel_accuracy": percent(right.total() / true.total()),
        "classes": [{"label": label, "iou": percent(iou), "pixels": true[label]} for label, iou in ious.items()],
    }


def _counts(model: Model, references: Sequence[Reference], box: Box, progress: Progress) -> Counts:
    labels = sorted({reference.label or "" for reference in references})
    truth, given = np.zeros((2, box.height, box.width), np.uint16)
    for reference in sorted(references, key=lambda reference: -reference.area):
        assert reference.placement
        place = reference.placement
        truth[place.box.relative_to(box).slices][reference.load().mask] = labels.index(reference.label or "") + 1
    with suppress(InputError):  # a picture that the model refuses has no pixel right
        found = segment(model, place.read(box), None, progress)
        given[found.box.relative_to(box).slices] = found.labels
    answers = [None, *model.classes]
    pairs = np.bincount((truth[truth > 0].astype(int) - 1) * len(answers) + given[truth > 0])
    return [
        (labels[pair // len(answers)], answers[pair % len(answers)], int(pairs[pair]))
        for pair in np.flatnonzero(pairs).tolist()
    ]
