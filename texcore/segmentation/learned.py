"""The learned segmenter: a network's costs and boundaries, labelled by the Potts model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import Field

from texcore.arrays import Array, Arrays, Floats, Mask, nest, under
from texcore.kernels import kernel
from texcore.learned.sources import UNLABELLED, Sources
from texcore.methods.protocol import PixelLabels, Segmenter, TrainingSet
from texcore.parallel import spread
from texcore.params import Params
from texcore.region import Region
from texcore.segmentation.descent import Descent
from texcore.segmentation.mincut import STEPS
from texcore.segmentation.mosaics import Mosaic, Palette
from texcore.segmentation.novelty import CELL, features, fit_novelty, strangeness
from texcore.segmentation.potts import minimise
from texcore.segmentation.smoothing import gaussian_labels
from texcore.segmentation.unet import GRID, Pass, head_scores, picture
from texcore.stages import Progress, no_progress, portion

MARGIN = 128
FULL_BUDGET, LEAST_BUDGET = 3500, 160
"""How many mosaics training studies."""
FULL_AREA = 250_000
"""References with fewer pixels than this get a smaller budget."""
HOLDING_SHARE = 0.5
"""The share of training after which smoothness is chosen, and the pixels held out for that join the rest."""
UNKNOWN_WEIGHT = 2.0
STRANGE = 0.2
"""The `strangeness` past which pixels lean towards unknown."""
TRIAL_SIDE = 192
WEIGHTS = (16.0, 32.0, 64.0)
GREATEST_COST = 5.0
SUREST_EDGE = 3.0
SEED_SIGMAS = (1.0, 6.0)
LOYALTY = 4.0
"""How much a pixel prefers the labels of the cells nearest to it, against their costs."""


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
    effort = min(1, (area / FULL_AREA) ** 2) * float(np.interp(classes, [16, 112], [1, 1.7]))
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
        reading = Reading.of(self.layers, region.values().transpose(2, 0, 1), region.mask)
        found = reading.labelled(self.weight * params.smoothness, portion(progress, 0.3, 0.9))
        if not params.reject_unknown:
            return found
        known = reading.doubting(found.labels, self.balls).labelled(UNKNOWN_WEIGHT * params.smoothness).labels == 1
        return PixelLabels(found.labels * known, found.confidence * known)


@dataclass(frozen=True, eq=False)
class Reading:
    """What the network makes of a picture, in cells of 2×2 pixels."""

    mask: Mask
    inside: Mask
    costs: Floats
    """(classes, rows, columns): negative log probabilities."""
    edges: Floats
    """(4, rows, columns): from 0 across a certain boundary to 1 where there is surely none."""
    run: Pass

    @classmethod
    def of(cls, layers: Arrays, values: Floats, mask: Mask) -> "Reading":
        padding = [(0, -n % GRID) for n in mask.shape]
        padded = np.pad(mask, padding)
        run = Pass(layers, picture(np.pad(values, [(0, 0), *padding]), padded))

        def scores(head: str) -> Floats:
            source = run.maps[head].values[1:-1, 1:-1]
            return head_scores(layers, head, source.reshape(-1, source.shape[2])).reshape(-1, *source.shape[:2])

        inside = padded[::2] | padded[1::2]
        inside = inside[:, ::2] | inside[:, 1::2]
        costs, boundaries = np.split(scores("fine"), [-len(STEPS)])
        for plane, near in zip(costs, scores("near"), strict=True):
            plane += near.repeat(2, axis=0).repeat(2, axis=1)
        costs -= costs.max(axis=0)
        costs *= -0.5
        costs += np.log(sum(np.exp(-plane) for plane in costs))
        np.minimum(costs, GREATEST_COST, out=costs)
        edges = np.log1p(np.exp(-boundaries.clip(-SUREST_EDGE, 30))) / SUREST_EDGE
        return cls(mask, inside, costs, edges, run)

    def doubting(self, labels: Array, balls: Array) -> "Reading":
        """The same picture as two classes: pixels like the class in their `labels`, and pixels unlike it."""
        labels = np.pad(labels, [(0, -n % GRID) for n in labels.shape])[CELL // 2 :: CELL, CELL // 2 :: CELL]
        excess = (strangeness(balls, features(self.run), labels) - np.float32(STRANGE)).clip(-1, 1)
        excess = excess.repeat(2, axis=0).repeat(2, axis=1)
        return replace(self, costs=np.stack([excess.clip(0), (-excess).clip(0)]))

    def labelled(self, weight: float, progress: Progress = no_progress) -> PixelLabels:
        seeds = [gaussian_labels(self.costs, self.inside, sigma).labels for sigma in SEED_SIGMAS]
        cells = minimise(self.costs, seeds, self.edges * np.float32(weight), progress)
        labels, confidence = np.zeros(self.mask.shape, np.uint16), np.zeros(self.mask.shape, np.uint8)
        _enlarge(cells, self.costs, self.mask, labels, confidence)
        return PixelLabels(labels, confidence)


@kernel("void(u2[:,:], f4[:,:,::1], Array(b1, 2, 'A', readonly=True), u2[:,::1], u1[:,::1])")
def _enlarge(cells: Array, costs: Floats, mask: Mask, labels: Array, confidence: Array) -> None:
    """Give each pixel the best label of its four nearest cells, by their interpolated costs."""
    for y in range(mask.shape[0]):
        v = min(max(y // 2 + 2 * (y & 1) - 1, 0), cells.shape[0] - 1)
        for x in range(mask.shape[1]):
            if not mask[y, x]:
                continue
            u = min(max(x // 2 + 2 * (x & 1) - 1, 0), cells.shape[1] - 1)
            around = ((y // 2, x // 2, 9 / 16), (y // 2, u, 3 / 16), (v, x // 2, 3 / 16), (v, u, 1 / 16))
            least = np.inf
            for row, column, _ in around:
                label = cells[row, column]
                if label and label != labels[y, x]:
                    cost = support = 0.0
                    for other_row, other_column, share in around:
                        cost += share * costs[label - 1, other_row, other_column]
                        support += share * (cells[other_row, other_column] == label)
                    if cost - LOYALTY * support < least:
                        least, labels[y, x] = cost - LOYALTY * support, label
                        confidence[y, x] = round(255 * np.exp(-cost))
