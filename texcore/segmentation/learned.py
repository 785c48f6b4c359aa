"""The segmenter of `patchnet` and the default method: its options, its training and its use."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from texcore.arrays import Array, Arrays, nest, under
from texcore.learned.sources import UNLABELLED, Sources
from texcore.methods.protocol import PixelLabels, Segmenter, TrainingSet
from texcore.parallel import spread
from texcore.params import Params
from texcore.region import Region
from texcore.segmentation.descent import Descent
from texcore.segmentation.mosaics import Mosaic, Palette
from texcore.segmentation.novelty import fit_novelty, strangeness
from texcore.segmentation.reading import Reading
from texcore.stages import Progress, portion

MARGIN = 128
FULL_BUDGET, LEAST_BUDGET = 3500, 160
"""How many mosaics training studies."""
FULL_AREA = 250_000
"""References with fewer pixels than this get a smaller budget, unless there are many classes."""
HOLDING_SHARE = 0.5
"""The share of training after which smoothness is chosen, and the pixels held out for that join the rest."""
UNKNOWN_WEIGHT = 2.0
TRIAL_SIDE = 192
WEIGHTS = (20.0, 40.0, 80.0)


class SegmentParams(Params):
    smoothness: float = Field(1.0, ge=0, le=16)
    """A factor on the smoothness chosen at training: less keeps small regions, more removes specks."""
    reject_unknown: bool = False
    """Leave pixels that are unlike every class unlabelled."""


def fit_segmenter(data: TrainingSet[Any], progress: Progress) -> Arrays:
    """`data` must have at least two classes, and its params a `rotation_invariant`."""
    sources = Sources.gather(data, portion(progress, 0, 0.05))
    labelled, classes = sources.labels != UNLABELLED, len(data.classes)
    rng = np.random.default_rng(data.seed)
    fitted, everything = (Palette.of(sources, usable, rng) for usable in (labelled & ~sources.held, labelled))
    held = Palette.of(sources, sources.held, rng) if len(np.unique(sources.labels[sources.held])) > 1 else everything
    budget = _budget(int(sources.areas[labelled].sum()), classes)
    descent = Descent(fitted, classes, budget, data.seed)

    def study(palette: Palette, steps: range) -> None:
        for number in steps:
            progress(0.05 + 0.9 * number / descent.steps)
            descent.step(number, palette)

    pause = int(HOLDING_SHARE * descent.steps)
    study(fitted, range(pause))
    trials = [held.mosaic(TRIAL_SIDE, rng.permutation(len(held.classes)), rng) for _ in range(min(8, budget // 100))]
    weight = _best_weight(descent.layers, trials, portion(progress, 0.5, 0.5))
    study(everything, range(pause, descent.steps))
    swatches = int(np.clip(budget / 8 / classes, 3, 48))
    balls = fit_novelty(descent.layers, everything, swatches, data.seed, portion(progress, 0.95, 1))
    return {**nest("layers", descent.layers), "balls": balls, "weight": np.array(weight)}


def load_segmenter(arrays: Arrays) -> Segmenter:
    return _LearnedSegmenter(under("layers", arrays), arrays["balls"], float(arrays["weight"]))


def _budget(area: int, classes: int) -> int:
    effort = min(1, max((area / FULL_AREA) ** 2, (classes - 4) / 16)) * float(np.interp(classes, [16, 112], [1, 1.1]))
    return max(LEAST_BUDGET, round(FULL_BUDGET * effort))


def _best_weight(layers: Arrays, trials: list[Mosaic], progress: Progress) -> float:
    """A geometric mean of `WEIGHTS` that favours those with fewer errors. The best alone would be a noisy choice."""

    def errors_of(trial: Mosaic) -> list[int]:
        reading = Reading.of(layers, trial.values, trial.mask)
        found = (reading.labelled(weight, progress).labels for weight in WEIGHTS)
        return [int(np.count_nonzero((labels != trial.truth + 1) & trial.mask)) for labels in found]

    errors = np.sum(spread(errors_of, trials), axis=0) + TRIAL_SIDE
    return float(np.exp(np.average(np.log(WEIGHTS), weights=(errors.min() / errors) ** 20)))


@dataclass(frozen=True, eq=False)
class _LearnedSegmenter:
    layers: Arrays
    balls: Array
    weight: float

    def margin(self, params: SegmentParams) -> int:
        return MARGIN

    def segment(self, region: Region, params: SegmentParams, progress: Progress) -> PixelLabels:
        values, share = region.values().transpose(2, 0, 1), 0.5 if params.reject_unknown else 1
        reading = Reading.of(self.layers, values, region.mask)
        found = reading.labelled(self.weight * params.smoothness, portion(progress, 0, share))
        if not params.reject_unknown:
            return found
        doubts = reading.doubting(
            strangeness(self.layers, self.balls, values, found.labels, portion(progress, share, 1))
        )
        known = doubts.labelled(UNKNOWN_WEIGHT * params.smoothness).labels == 1
        return PixelLabels(found.labels * known, found.confidence * known)
