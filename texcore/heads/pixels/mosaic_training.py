"""Training the segmenter on mosaics of swatches: its network, and the price of a boundary."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from texcore.arrays import Arrays, json_array, nest
from texcore.heads.pixels import unet
from texcore.heads.pixels.costs import HEADS, CellCosts, head_maps
from texcore.heads.pixels.mosaics import Mosaic, Palette
from texcore.heads.pixels.validation import class_ious, validation_arrays
from texcore.kernels.mincut import STEPS
from texcore.kernels.threads import spread
from texcore.nn import operations
from texcore.nn.tape import Tape
from texcore.protocol import PixelLabels, TrainingSet
from texcore.sampling.sources import UNLABELLED, Sources
from texcore.stages import Progress, portion

SIDE = 96
MAX_MOSAICS, MIN_MOSAICS = 3500, 160
FULL_AREA = 250_000
"""References with fewer pixels than this get fewer mosaics, unless there are many classes."""
CLASSES_PER_MOSAIC = 20
HEAD_WEIGHTS = {"fine": 1.0, "near": 0.5, "far": 0.5}
LABEL_SMOOTHING = 0.02
MAX_SCORES_PER_HEAD = 80_000
"""With many classes, only some cells of a mosaic are scored."""
VALIDATION_POINT = 0.5
"""The share of training after which smoothness is chosen, and the pixels held out for that join the rest."""
VALIDATION_SIDE = 192
WEIGHTS = (20.0, 40.0, 80.0)


def fit_on_mosaics(data: TrainingSet[Any], progress: Progress) -> Arrays:
    sources = Sources.gather(data, portion(progress, 0, 0.05))
    labelled, classes = sources.labels != UNLABELLED, len(data.classes)
    rng, progress = np.random.default_rng(data.seed), portion(progress, 0.05, 1)
    fitted, everything = (Palette.of(sources, usable, rng) for usable in (labelled & ~sources.held, labelled))
    held = Palette.of(sources, sources.held, rng) if len(np.unique(sources.labels[sources.held])) > 1 else everything
    budget = _budget(int(sources.areas[labelled].sum()), classes)
    layers, batch = random_layers(fitted, classes, rng), 2 if budget < 1600 else 4
    trainer = unet.trainer(layers, budget, batch, (batch / 4) ** 0.5)

    def loss(palette: Palette, tape: Tape, step: int, example: int) -> None:
        order = np.random.default_rng([data.seed, step, batch]).permutation(len(palette.classes))
        order = np.roll(order, -example * min(CLASSES_PER_MOSAIC, len(order) // batch))
        rng = np.random.default_rng([data.seed, step, example])
        mosaic_loss(tape, palette.mosaic(SIDE, order, rng), rng)

    trainer.run(partial(loss, fitted), progress, until=VALIDATION_POINT)
    count = min(8, budget // 100)
    mosaics = [held.mosaic(VALIDATION_SIDE, rng.permutation(len(held.classes)), rng) for _ in range(count)]
    validation = _validate(data.classes, layers, mosaics, portion(progress, VALIDATION_POINT, VALIDATION_POINT))
    if held is everything:
        validation["validation"] = json_array({"iou": dict.fromkeys(data.classes)})
    trainer.run(partial(loss, everything), progress)
    return nest("layers", layers) | validation


def random_layers(palette: Palette, classes: int, rng: np.random.Generator) -> Arrays:
    mosaics = [palette.mosaic(SIDE, rng.permutation(len(palette.classes)), rng) for _ in range(16)]
    layers = unet.random_layers([unet.framed(unet.input_map(mosaic.values, mosaic.mask)) for mosaic in mosaics], rng)
    for head, width in zip(HEADS, unet.WIDTHS, strict=False):
        layers[head] = np.zeros((width + 1, classes + len(STEPS) * (head == "fine")), np.float32)
    layers["fine"][-1, classes:] = -3
    return layers


def mosaic_loss(tape: Tape, mosaic: Mosaic, rng: np.random.Generator) -> None:
    """Every head's cross-entropy against the four quarters of each cell, and that of the boundaries."""
    side, classes = len(mosaic.mask), tape.weights["near"].values.shape[1]
    truth, maps = np.pad(mosaic.truth, 2, "edge").ravel(), head_maps(tape.weights, mosaic.values, mosaic.mask)
    for head, cell in HEADS.items():
        rows, columns = np.nonzero(mosaic.mask[cell // 2 :: cell, cell // 2 :: cell])
        if len(rows) * classes > MAX_SCORES_PER_HEAD:
            chosen = rng.permutation(len(rows))[: max(MAX_SCORES_PER_HEAD // classes, 400)]
            rows, columns = rows[chosen], columns[chosen]
        offsets, count = (cell // 4, 3 * cell // 4), len(rows)
        quarters = np.array([(2 + y) * (side + 4) + 2 + x for y in offsets for x in offsets])
        pixels = cell * (rows * (side + 4) + columns) + quarters[:, None]
        logits = operations.linear(operations.cells(maps[head], rows, columns), tape.weights[head])
        errors, wanted = logits.values.T.copy(), truth.take(pixels)
        errors[:classes] = operations.softmax(errors[:classes], axis=0) - LABEL_SMOOTHING / classes
        for labels in wanted * count + np.arange(count):
            errors.reshape(-1)[labels] -= (1 - LABEL_SMOOTHING) / 4
        for scores, (y, x) in zip(errors[classes:], STEPS, strict=False):
            crossing = (truth.take(pixels + cell * (y * (side + 4) + x)) != wanted).mean(axis=0, dtype=np.float32)
            scores[:] = expit(scores.clip(-30, 30)) - crossing
        errors *= HEAD_WEIGHTS[head] * np.count_nonzero(mosaic.mask) / side**2 / max(count, 1)
        logits.accumulate(errors.T)


def _budget(area: int, classes: int) -> int:
    effort = min(1, max((area / FULL_AREA) ** 2, (classes - 4) / 16)) * float(np.interp(classes, [16, 112], [1, 1.1]))
    return max(MIN_MOSAICS, round(MAX_MOSAICS * effort))


def _validate(classes: Sequence[str], layers: Arrays, mosaics: list[Mosaic], progress: Progress) -> Arrays:
    """The weight is a geometric mean of `WEIGHTS` that favours those with fewer errors: the best alone is noisy."""

    def labelled(mosaic: Mosaic) -> list[PixelLabels]:
        costs = CellCosts.of(layers, mosaic.values, mosaic.mask)
        return [costs.labelled(weight, progress) for weight in WEIGHTS]

    trials, truth = spread(labelled, mosaics), np.array([(mosaic.truth + 1) * mosaic.mask for mosaic in mosaics])
    labels = np.array([[found.labels for found in trial] for trial in trials]).swapaxes(0, 1)
    errors = np.count_nonzero(labels != truth, axis=(1, 2, 3)) + VALIDATION_SIDE
    weight, best = np.exp(np.average(np.log(WEIGHTS), weights=(errors.min() / errors) ** 20)), errors.argmin()
    confidence, right = np.array([trial[best].confidence for trial in trials]), labels[best] == truth
    ious = class_ious(truth, labels[best], len(classes))
    return validation_arrays(classes, ious, confidence[truth > 0], right[truth > 0]) | {"weight": np.array(weight)}
