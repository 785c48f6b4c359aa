"""Cross-validation: accuracy by region size on pixels that the model never saw."""

import time
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from texcore.arrays import Array, pack, unpack
from texcore.kernels.threads import spread
from texcore.params import Params
from texcore.sampling.random_regions import random_regions
from texcore.stages import Progress, portion
from texcore.studies.findings import Json, leaders, percent, recommend, refusal_notes, shortlist
from texcore.studies.folds import Dealt, budget_notes, deal, fold_cuts
from texcore.studies.grids import Setting
from texcore.studies.samples import Cut, Sample
from texcore.studies.study import CLASSICAL_METHODS, REFUSED, Study

WHOLE = 0
"""The radius that stands for a whole held-out image or strip."""


class CrossValidationParams(Params):
    """Accuracy by region size, confusion and speed, on pixels that the model never saw: the usual way to choose."""

    folds: int = Field(4, ge=2, le=10)
    group_by: str | None = Field(None, min_length=1, max_length=200)
    """A metadata key, such as a slide or batch. Images that share its value stay in one fold."""
    radii: list[Annotated[int, Field(ge=3, le=256)]] = Field([8, 16, 32, 64], max_length=12)
    """Mean radii of the random test regions, in pixels. Whole images are always tested too."""
    regions: int = Field(600, ge=10, le=10_000)
    """Test regions of each radius, shared evenly among the classes."""
    images_per_class: int = Field(60, ge=2, le=2000)
    """The most that are used. There are also at most 4,000 in all."""


class CrossValidation(Study[CrossValidationParams]):
    params_type = CrossValidationParams
    default_methods = (*CLASSICAL_METHODS, "ftcm")

    @cached_property
    def _dealt(self) -> Dealt:
        return deal(self.by_label, self.params.folds, self.params.group_by, self.params.images_per_class, self.seed)

    @cached_property
    def _folds(self) -> list[int]:
        """Those that hold anything."""
        used = {fold for members in self._dealt for _, fold in members}
        return [fold for fold in range(self.params.folds) if fold in used or None in used]

    def cuts(self) -> list[Cut]:
        return fold_cuts(self._dealt, self.params.folds)

    def trial_parts(self) -> int:
        return len(self.settings) * len(self._folds)

    def run_trials(self, part: int, samples: list[Sample], progress: Progress) -> bytes:
        setting, fold = self.settings[part // len(self._folds)], self._folds[part % len(self._folds)]
        start = time.perf_counter()
        model = self.train(setting, [s for s in samples if s.fold != fold], portion(progress, 0, 0.5))
        seconds = time.perf_counter() - start
        by_class: list[list[Sample]] = [[] for _ in self.classes]
        for sample in samples:
            by_class[sample.label].append(sample)
        quota, radii = -(-self.params.regions // len(self.classes)), self._radii(by_class)
        held = [(s, number) for members in by_class for number, s in enumerate(members) if s.fold == fold]

        def test(index: int) -> list[tuple[int, int, int, float]]:
            sample, number = held[index]
            count = len(range(number, quota, len(by_class[sample.label])))
            rng, found = np.random.default_rng([self.seed, sample.label, number]), []
            for radius in [*radii, WHOLE]:
                for region in random_regions(sample.region, radius, count, rng) if radius else [sample.region]:
                    progress(0.5 + 0.5 * index / len(held))
                    asked = time.perf_counter()
                    found.append((radius, sample.label, self.answer(model, region), time.perf_counter() - asked))
            return found

        trials = [trial for found in spread(test, range(len(held))) for trial in found]
        return pack({"trials": np.array(trials, float).reshape(-1, 4), "seconds": np.array([seconds])})

    def _radii(self, by_class: list[list[Sample]]) -> list[int]:
        """Those that fit in the typical class's largest sample."""
        area = np.median([max(sample.region.area for sample in members) for members in by_class])
        return [radius for radius in sorted(set(self.params.radii)) if np.pi * radius**2 <= area]

    def summarise(self, trials: Sequence[bytes]) -> Json:
        rows, count = [], len(self._folds)
        for number, setting in enumerate(self.settings):
            parts = [unpack(trials[number * count + fold]) for fold in range(count)]
            seconds = float(np.median([part["seconds"] for part in parts]))
            rows.append(self._row(setting, np.concatenate([part["trials"] for part in parts]), seconds))
        best = leaders(rows, lambda row: row["accuracy"])
        sizes = best[0]["by_radius"]
        notes = [*budget_notes(self.by_label, self._dealt), *refusal_notes(rows)]
        if unfit := sorted(set(self.params.radii) - {size["radius"] for size in sizes}):
            notes.append(f"These radii do not fit in the held-out images: {', '.join(map(str, unfit))}.")
        notes += [
            f"The figures for radius {size['radius']} leave out the classes whose images are too small for it: "
            f"{shortlist([repr(self.classes[index]) for index in size['missing_classes']])}."
            for size in sizes
            if size["missing_classes"]
        ]
        reason = f"It has the best accuracy over all region sizes, {best[0]['accuracy']:.1f}%."
        recommendation = recommend(best, reason, [size for size in sizes if not size["missing_classes"]])
        return {"rows": rows, "recommendation": recommendation, "notes": notes, "folds": count}

    def _row(self, setting: Setting, trials: Array, training_seconds: float) -> Json:
        radii, truth, answers = trials[:, :3].astype(int).T
        sizes, places = np.unique(radii, return_inverse=True)
        tried, right = np.zeros((2, len(sizes), len(self.classes)))
        np.add.at(tried, (places, truth), 1)
        np.add.at(right, (places, truth), truth == answers)
        shares = np.ma.masked_array(right / tried.clip(1), tried == 0)
        by_size = {
            radius: {
                "radius": radius,
                "accuracy": percent(own.mean()),
                "missing_classes": own.mask.nonzero()[0].tolist(),
            }
            for radius, own in zip(sizes.tolist(), shares, strict=True)
        }
        confusion = sorted(Counter(zip(truth.tolist(), answers.tolist(), strict=True)).items())
        return {
            **setting.row,
            "accuracy": percent(shares.mean(axis=0).mean()),
            "by_radius": [size for radius, size in by_size.items() if radius != WHOLE],
            "whole_accuracy": by_size[WHOLE]["accuracy"],
            "trials": len(trials),
            "refused": int((answers == REFUSED).sum()),
            "training_seconds": round(training_seconds, 3),
            "query_milliseconds": round(1000 * float(np.median(trials[:, 3])), 3),
            "confusion": [[label, None if answer == REFUSED else answer, n] for (label, answer), n in confusion],
        }
