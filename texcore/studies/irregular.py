"""The five experiments of García-Sevilla and Petrou (2001), on four squares of every class."""

import bisect
import functools
import itertools
from collections.abc import Sequence
from functools import cached_property, partial
from statistics import fmean
from typing import Annotated

import numpy as np
from pydantic import Field

from texcore.arrays import Array, Mask, pack, unpack
from texcore.errors import InputError
from texcore.kernels.threads import spread
from texcore.model import Model
from texcore.params import Params
from texcore.references import Reference
from texcore.region import Box, Region
from texcore.stages import Progress, portion
from texcore.studies.findings import Json, leaders, percent, recommend, refusal_notes
from texcore.studies.folds import window
from texcore.studies.masks import FRAME, HARMONICS, RADII, fourier_masks, recognisable
from texcore.studies.samples import Cut, Sample
from texcore.studies.study import CLASSICAL_METHODS, REFUSED, Study

QUADRANTS = 4
MIN_SIDE = 32
MAX_SHIFT = 38
MAX_EXTRA_IMAGES = 600
EXTRA = -1
"""The fold of an image that is only ever a model."""


class IrregularParams(Params):
    """How small and how ragged a region of each class may be, by the protocol of García-Sevilla and Petrou."""

    experiments: list[Annotated[int, Field(ge=1, le=5)]] = Field([1, 2, 3, 4, 5], min_length=1, max_length=5)
    """1: symmetric masks on the models themselves. 2: on other squares. 3: skew masks. 4: displaced. 5: no mask."""
    classes: int = Field(120, ge=2, le=1000)
    """The most that are used. Each costs 540 queries an experiment."""


class Irregular(Study[IrregularParams]):
    params_type = IrregularParams
    default_methods = CLASSICAL_METHODS

    @cached_property
    def classes(self) -> list[str]:
        labels = list(self.by_label)
        drawn = np.random.default_rng(self.seed).permutation(len(labels))[: self.params.classes]
        return [labels[index] for index in sorted(drawn)]

    @cached_property
    def _side(self) -> int:
        """The largest, up to the paper's, at which every class has room for four squares."""
        side = FRAME
        for label in self.classes:
            if not _has_room(self.by_label[label], MIN_SIDE):
                raise InputError(
                    "too_little_data",
                    f"The class {label!r} has no room for four squares of {MIN_SIDE} pixels. It needs one image "
                    f"of {2 * MIN_SIDE}×{2 * MIN_SIDE}, or four of {MIN_SIDE}×{MIN_SIDE}.",
                )
            side -= bisect.bisect_left(range(side, MIN_SIDE, -1), True, key=partial(_has_room, self.by_label[label]))
        return side

    @cached_property
    def _plan(self) -> list[tuple[Reference, int, range]]:
        """References with their class, and the quadrants that they give. Those that give none are extra models."""
        plan = []
        for index, label in enumerate(self.classes):
            references = self.by_label[label]
            roomy = [reference for reference in references if _room(reference, self._side)]
            roomy = [roomy[k] for k in np.unique(np.arange(QUADRANTS) * len(roomy) // QUADRANTS)]
            turns = [r for turn in range(QUADRANTS) for r in roomy if _room(r, self._side) > turn][:QUADRANTS]
            edges = itertools.pairwise(itertools.accumulate(map(turns.count, roomy), initial=0))
            plan += [(reference, index, range(*pair)) for reference, pair in zip(roomy, edges, strict=True)]
            rest, most = [r for r in references if r not in roomy], MAX_EXTRA_IMAGES // len(self.classes)
            count = min(len(rest), most)
            plan += [(rest[k * len(rest) // count], index, range(0)) for k in range(count)]
        return plan

    @cached_property
    def _series(self) -> list[list[int]]:
        """Experiments that share their models."""
        wanted = sorted(set(self.params.experiments))
        return [list(group) for _, group in itertools.groupby(wanted, lambda experiment: experiment > 1)]

    def cuts(self) -> list[Cut]:
        return [partial(_cut, *planned, self._side) for planned in self._plan]

    def trial_parts(self) -> int:
        return len(self.settings) * len(self._series) * QUADRANTS

    def run_trials(self, part: int, samples: list[Sample], progress: Progress) -> bytes:
        number, quadrant = divmod(part, QUADRANTS)
        setting, experiments = self.settings[number // len(self._series)], self._series[number % len(self._series)]
        tests = [sample for sample in samples if sample.fold == quadrant]
        models = tests if experiments == [1] else [sample for sample in samples if sample.fold != quadrant]
        model = self.train(setting, models, portion(progress, 0, 0.2))
        work = list(itertools.product(experiments, tests))

        def test(index: int) -> Array:
            return self._answers(model, *work[index], lambda _: progress(0.2 + 0.8 * index / len(work)))

        answers = iter(spread(test, range(len(work))))
        return pack({str(e): np.array([next(answers) for _ in tests], np.int16) for e in experiments})

    def _answers(self, model: Model, experiment: int, sample: Sample, progress: Progress) -> Array:
        if experiment == 5:
            progress(0)
            return np.array([[self.answer(model, sample.region)]])
        reach = round(MAX_SHIFT * self._side / FRAME) if experiment == 4 else 0
        dx, dy = np.random.default_rng([self.seed, sample.label, sample.fold]).integers(-reach, reach + 1, 2).tolist()
        answers = []
        for box, mask in _trimmed_masks(experiment <= 2, self._side):
            progress(0)
            x, y = box.x + dx, box.y + dy
            inside = mask[max(-y, 0) : max(self._side - y, 0), max(-x, 0) : max(self._side - x, 0)]
            region = sample.region.crop(Box(max(x, 0), max(y, 0), inside.shape[1], inside.shape[0])).within(inside)
            answers.append(self.answer(model, region))
        return np.reshape(answers, (len(HARMONICS), len(RADII)))

    def summarise(self, trials: Sequence[bytes]) -> Json:
        rows, outputs = [], iter(trials)
        radii = [round(radius * self._side / FRAME, 1) for radius in RADII]
        for setting, experiments in itertools.product(self.settings, self._series):
            quadrants = [unpack(next(outputs)) for _ in range(QUADRANTS)]
            for experiment in experiments:
                answers = np.array([quadrant[str(experiment)] for quadrant in quadrants])
                rows.append({**setting.row, "experiment": experiment, **_scores(answers, radii)})
        notes = [*self._notes(), *refusal_notes(rows)]
        return {"rows": rows, "recommendation": _recommend(rows), "notes": notes, "side": self._side, "radii": radii}

    def _notes(self) -> list[str]:
        notes = []
        if len(self.classes) < len(self.by_label):
            notes.append(f"A random {len(self.classes)} of the {len(self.by_label)} classes were used.")
        if self._side < FRAME:
            notes.append(f"The images leave room for squares of {self._side} pixels, so the masks were scaled to fit.")
        if extra := sum(not quadrants for _, _, quadrants in self._plan):
            notes.append(f"In experiments 2 to 5, {extra} more images joined the other three squares as models.")
        if any(r.area < r.shape[0] * r.shape[1] for r, _, quadrants in self._plan if quadrants):
            notes.append("Some references are masked, so some regions are smaller than their radius says.")
        return notes


def _scores(answers: Array, radii: Sequence[float]) -> Json:
    """From answers as [quadrant, class, harmonics, radius]. Whole squares have no boundary, only an accuracy."""
    correct = answers == np.arange(answers.shape[1])[:, None, None]
    accuracy, refused = percent(correct.mean()), int((answers == REFUSED).sum())
    if answers.shape[-1] == 1:
        return {"boundary_score": accuracy, "accuracy": accuracy, "refused": refused}
    cells = recognisable(correct.all(axis=0))
    sizes = zip(radii, correct.mean(axis=(0, 1, 2)), strict=True)
    return {
        "boundary_score": percent(cells.mean()),
        "accuracy": accuracy,
        "refused": refused,
        "by_radius": [{"radius": radius, "accuracy": percent(share)} for radius, share in sizes][::-1],
        "by_harmonics": [percent(share) for share in correct.mean(axis=(0, 1, 3))],
        "boundaries": cells.sum(axis=2).tolist(),
    }


def by_setting(rows: Sequence[Json]) -> list[list[Json]]:
    """Each setting's rows, one per experiment."""
    return [list(own) for own in itertools.batched(rows, len({row["experiment"] for row in rows}), strict=True)]


def judged(own: Sequence[Json]) -> Sequence[Json]:
    """Of a setting's rows, those that are like real use, masks on unseen pixels, if any ran."""
    return [row for row in own if 2 <= row["experiment"] <= 4] or own


def standing(own: Sequence[Json]) -> tuple[float, ...]:
    """What settings are ranked by: the mean boundary score of the judged rows, then their accuracy."""
    return tuple(round(fmean(row[key] for row in judged(own)), 6) for key in ("boundary_score", "accuracy"))


def _recommend(rows: list[Json]) -> Json:
    best = leaders(by_setting(rows), standing)
    *first, last = (str(row["experiment"]) for row in judged(best[0]))
    which = f"experiments {', '.join(first)} and {last}" if first else f"experiment {last}"
    reason = f"It has the best boundary score in {which}: {standing(best[0])[0]:.1f}%."
    sizes = zip(*(row["by_radius"] for row in best[0] if 2 <= row["experiment"] <= 4), strict=True)
    by_radius = [{**size[0], "accuracy": fmean(one["accuracy"] for one in size)} for size in sizes]
    return recommend([own[0] for own in best], reason, by_radius)


@functools.lru_cache(4)
def _trimmed_masks(symmetric: bool, side: int) -> list[tuple[Box, Mask]]:
    masks = fourier_masks(symmetric=symmetric, side=side).reshape(-1, side, side)
    return [(box, mask[box.slices].copy()) for mask in masks for box in [Box.around(mask)]]


def _room(reference: Reference, side: int) -> int:
    """How many squares a reference can give."""
    return min((reference.shape[0] // side) * (reference.shape[1] // side), reference.area // side**2)


def _has_room(references: Sequence[Reference], side: int) -> bool:
    return any(room >= QUADRANTS for room in itertools.accumulate(_room(reference, side) for reference in references))


def _cut(reference: Reference, label: int, quadrants: range, side: int) -> list[Sample]:
    region = reference.load()
    if not quadrants:
        return [Sample(reference.id, label, EXTRA, window(region, side))]
    squares = _squares(region, side, len(quadrants))
    return [Sample(reference.id, label, *pair) for pair in zip(quadrants, squares, strict=True)]


def _squares(region: Region, side: int, count: int) -> list[Region]:
    """Squares that do not overlap: a block in the middle, unless the mask fills others better."""
    height, width = region.mask.shape

    def grid(rows: int, columns: int, across: float, down: float) -> list[Region]:
        x, y = int((width - columns * side) * across), int((height - rows * side) * down)
        cells = [Box(x + side * column, y + side * row, side, side) for row, column in np.ndindex(rows, columns)]
        return sorted(map(region.crop, cells), key=lambda square: -square.area)[:count]

    columns = min(width // side, count, 2 if height >= 2 * side else count)
    options = [grid(-(-count // columns), columns, 0.5, 0.5)]
    if region.area < region.mask.size:
        options += [grid(height // side, width // side, *at) for at in itertools.product((0.5, 0, 1), repeat=2)]
    return max(options, key=lambda squares: squares[-1].area)
