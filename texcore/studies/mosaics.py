"""Pixel error of segmentation, on mosaics of held-out parts of the references."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from pydantic import Field

from texcore.arrays import Array, Mask
from texcore.params import Params
from texcore.region import Region, unit_scale
from texcore.segmentation.tiling import segment
from texcore.stages import Progress, portion
from texcore.studies.findings import Json, leaders, percent, recommend
from texcore.studies.folds import Dealt, budget_notes, deal, fold_cuts
from texcore.studies.grids import Candidate
from texcore.studies.samples import Cut, Sample
from texcore.studies.study import Study

FOLDS = 3
"""The first is held out."""
MIN_SIDE = 64


class MosaicParams(Params):
    """Pixel error on mosaics of held-out textures: for choosing a method and its settings for segmentation."""

    mosaics: int = Field(6, ge=1, le=64)
    textures: int = Field(5, ge=2, le=16)
    """Classes in each mosaic, if there are that many."""
    side: int = Field(256, ge=MIN_SIDE, le=1024)
    """The most pixels along a mosaic's side. It shrinks to suit small references."""
    images_per_class: int = Field(60, ge=2, le=2000)
    """The most that are used. There are also at most 4,000 in all."""


def mosaic(sources: Sequence[Sequence[Region]], side: int, rng: np.random.Generator) -> tuple[Region, Array]:
    """Cells with wavy borders, one for each source, and every pixel's source.

    A cell that is larger than a source's pieces is paved with several. They are never mirrored, which would turn
    one diagonal texture into another.
    """
    cells = _cells(len(sources), side, rng)
    widest = max((piece for pieces in sources for piece in pieces), key=lambda piece: piece.pixels.shape[2])
    pixels, mask = np.zeros((side, side, widest.pixels.shape[2]), np.float32), np.zeros((side, side), bool)
    for index, pieces in enumerate(sources):
        bare = np.argwhere(cells == index)
        for _ in range(side):
            if not len(bare):
                break
            piece = pieces[int(rng.integers(len(pieces)))]
            within = _placed(bare, piece.mask, rng)
            covered = np.all((within >= 0) & (within < piece.mask.shape), axis=1)
            covered[covered] = piece.mask[*within[covered].T]
            pixels[*bare[covered].T], mask[*bare[covered].T] = unit_scale(piece.pixels[*within[covered].T]), True
            bare = bare[~covered]
    return replace(widest, pixels=pixels, mask=mask), cells


def _placed(bare: Array, piece: Mask, rng: np.random.Generator) -> Array:
    """Where bare pixels, as (row, column), fall in a piece that covers them all if it can, and the first for sure."""
    spare = piece.shape - np.ptp(bare, axis=0) - 1
    corner = np.maximum(bare.min(axis=0), bare[0] - np.where(spare < 0, np.array(piece.shape) // 2, piece.shape))
    within: Array = bare - corner + rng.integers(spare.clip(0) + 1)
    if not piece[*within[0]]:
        within += rng.choice(np.argwhere(piece)) - within[0]
    return within


def _cells(count: int, side: int, rng: np.random.Generator) -> Array:
    y, x = (np.indices((side, side)) + 0.5) / side
    phases = rng.uniform(0, 2 * np.pi, 2)
    y, x = y + 0.03 * np.sin(11 * x + phases[0]), x + 0.03 * np.sin(11 * y + phases[1])
    centres = rng.uniform(0.1, 0.9, (1, 2))
    while len(centres) < count:
        tried = rng.uniform(0.1, 0.9, (16, 1, 2))
        centres = np.vstack([centres, tried[np.linalg.norm(tried - centres, axis=2).min(axis=1).argmax()]])
    cells: Array = np.argmin([np.hypot(y - row, x - column) for row, column in centres], axis=0)
    return cells


class Mosaics(Study[MosaicParams]):
    params_type = MosaicParams
    default_methods = (Candidate(method="ftcm", grid={"sigma": [2, 4, 8, 12, 16]}), "patchnet")
    segments = True

    @cached_property
    def _dealt(self) -> Dealt:
        return deal(self.by_label, FOLDS, None, self.params.images_per_class, self.seed)

    @cached_property
    def _trainings(self) -> list[list[int]]:
        """Indices of settings that differ only in how they segment, and so share a model."""
        shared: dict[tuple[str, str], list[int]] = {}
        for index, setting in enumerate(self.settings):
            shared.setdefault((setting.method.name, setting.training.model_dump_json()), []).append(index)
        return list(shared.values())

    def cuts(self) -> list[Cut]:
        return fold_cuts(self._dealt, FOLDS)

    def trial_parts(self) -> int:
        return len(self._trainings)

    def run_trials(self, part: int, samples: list[Sample], progress: Progress) -> bytes:
        indices = self._trainings[part]
        model = self.train(self.settings[indices[0]], [s for s in samples if s.fold], portion(progress, 0, 0.5))
        held: list[list[Region]] = [[] for _ in self.classes]
        for sample in samples:
            if not sample.fold:
                held[sample.label].append(sample.region)
        typical = np.median([max(min(piece.mask.shape) for piece in pieces) for pieces in held])
        side = int(np.clip(2 * typical, MIN_SIDE, self.params.side))
        rng, count = np.random.default_rng(self.seed), min(self.params.textures, len(self.classes))
        order = itertools.cycle(rng.permutation(len(self.classes)).tolist())
        errors: list[list[float]] = [[] for _ in indices]
        for number in range(self.params.mosaics):
            shown = np.array(list(itertools.islice(order, count)))
            region, cells = mosaic([held[label] for label in shown], side, rng)
            step = 0.5 / self.params.mosaics / len(indices)
            for turn, index in enumerate(indices):
                done = 0.5 + step * (number * len(indices) + turn)
                found = segment(model, region, self.settings[index].segmenting, portion(progress, done, done + step))
                wrong = found.labels != shown[cells[found.box.slices]] + 1
                errors[turn].append(float(wrong[region.mask[found.box.slices]].mean()))
        return json.dumps({"side": side, "errors": list(zip(indices, errors, strict=True))}).encode()

    def summarise(self, trials: Sequence[bytes]) -> Json:
        parts = [json.loads(trial) for trial in trials]
        errors = {index: shares for part in parts for index, shares in part["errors"]}
        rows = [
            {**setting.row, "pixel_error": percent(np.mean(errors[i])), "by_mosaic": list(map(percent, errors[i]))}
            for i, setting in enumerate(self.settings)
        ]
        best = leaders(rows, lambda row: -row["pixel_error"])
        notes = budget_notes(self.by_label, self._dealt)
        if (shown := self.params.mosaics * self.params.textures) < len(self.classes):
            notes.append(f"The mosaics show {shown} of the {len(self.classes)} classes, though the models know all.")
        recommendation = recommend(best, f"It labels the fewest pixels wrongly, {best[0]['pixel_error']:.1f}%.")
        return {"rows": rows, "recommendation": recommendation, "notes": notes, "side": parts[0]["side"]}
