"""Training the segmenter: its network, the price of a boundary, and what is usual for each class."""

from typing import Any

import numpy as np

from texcore.arrays import Arrays, nest
from texcore.heads.pixels.costs import CellCosts
from texcore.heads.pixels.descent import Descent
from texcore.heads.pixels.mosaics import Mosaic, Palette
from texcore.heads.pixels.novelty import fit_novelty
from texcore.kernels.threads import spread
from texcore.protocol import TrainingSet
from texcore.sampling.sources import UNLABELLED, Sources
from texcore.stages import Progress, portion

FULL_BUDGET, LEAST_BUDGET = 3500, 160
"""How many mosaics training studies."""
FULL_AREA = 250_000
"""References with fewer pixels than this get a smaller budget, unless there are many classes."""
HOLDING_SHARE = 0.5
"""The share of training after which smoothness is chosen, and the pixels held out for that join the rest."""
TRIAL_SIDE = 192
WEIGHTS = (20.0, 40.0, 80.0)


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


def _budget(area: int, classes: int) -> int:
    effort = min(1, max((area / FULL_AREA) ** 2, (classes - 4) / 16)) * float(np.interp(classes, [16, 112], [1, 1.1]))
    return max(LEAST_BUDGET, round(FULL_BUDGET * effort))


def _best_weight(layers: Arrays, trials: list[Mosaic], progress: Progress) -> float:
    """A geometric mean of `WEIGHTS` that favours those with fewer errors. The best alone would be a noisy choice."""

    def errors_of(trial: Mosaic) -> list[int]:
        costs = CellCosts.of(layers, trial.values, trial.mask)
        found = (costs.labelled(weight, progress).labels for weight in WEIGHTS)
        return [int(np.count_nonzero((labels != trial.truth + 1) & trial.mask)) for labels in found]

    errors = np.sum(spread(errors_of, trials), axis=0) + TRIAL_SIDE
    return float(np.exp(np.average(np.log(WEIGHTS), weights=(errors.min() / errors) ** 20)))
