"""The steps that train the segmenting network on mosaics, and the loss that they lower."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit

from texcore.arrays import Arrays, Floats
from texcore.heads.pixels.mosaics import Mosaic, Palette
from texcore.heads.pixels.optimiser import (
    Optimiser,
)
from texcore.heads.pixels.unet import FILTER_SIDE, HEADS, Pass, head_scores, layer_shapes, picture
from texcore.kernels.mincut import STEPS
from texcore.kernels.threads import spread

SIDE = 96
CLASSES_A_MOSAIC = 20
WARMING_STEPS = 20
COOLING_SHARE = 0.7
HEAD_SHARES = {"fine": 1.0, "near": 0.5, "far": 0.5}
DOUBT = 0.02
"""The share of each target that is spread over all classes."""
SCORES_A_HEAD = 80_000
"""With many classes, only some cells of a mosaic are scored."""


class Descent:
    """A network, in `layers`, that improves with each of `steps` steps. They study about `budget` mosaics in all."""

    def __init__(self, palette: Palette, classes: int, budget: int, seed: int) -> None:
        self._batch = 2 if budget < 1600 else 4
        self.steps, self._seed = budget // self._batch, seed
        rng = np.random.default_rng([seed, self.steps])
        mosaics = [palette.mosaic(SIDE, rng.permutation(len(palette.classes)), rng) for _ in range(16)]
        windows = np.concatenate([_windows(picture(mosaic.values, mosaic.mask)) for mosaic in mosaics])
        self.layers: Arrays = {}
        self._optimisers = {}
        for name, shape in layer_shapes(palette.sources.channels, classes).items():
            optimiser = self._optimisers[name] = Optimiser(name, shape, rng, windows if name == "filters" else None)
            self.layers[name], self.layers[f"{name}/bias"] = optimiser.weights.reshape(shape), optimiser.bias
        self.layers["fine/bias"][classes:] = -3

    def step(self, number: int, palette: Palette) -> None:
        order = np.random.default_rng([self._seed, number, self._batch]).permutation(len(palette.classes))

        def study(part: int) -> Pass:
            rng = np.random.default_rng([self._seed, number, part])
            mosaic = palette.mosaic(SIDE, np.roll(order, -part * min(CLASSES_A_MOSAIC, len(order) // self._batch)), rng)
            return gradients_of(self.layers, mosaic, rng)

        passes = spread(study, range(self._batch))
        pace = min((number + 1) / min(WARMING_STEPS, self.steps / 10), 1, (1 - number / self.steps) / COOLING_SHARE)
        pace *= (self._batch / 4) ** 0.5

        def update(name: str) -> None:
            weights, bias = (np.add.reduce([run.gradients[key] for run in passes]) for key in (name, f"{name}/bias"))
            self._optimisers[name].step(passes[0].sources[name], weights, bias, pace)

        spread(update, self._optimisers)


def gradients_of(layers: Arrays, mosaic: Mosaic, rng: np.random.Generator) -> Pass:
    """A finished pass, whose `gradients` are those of every head's cross-entropy."""
    run, side = Pass(layers, picture(mosaic.values, mosaic.mask), learning=True), len(mosaic.mask)
    truth = np.pad(mosaic.truth, 2, "edge").ravel()
    for head, cell in HEADS.items():
        source, classes = run.maps[head].values, len(layers["near/bias"])
        rows, columns = np.nonzero(mosaic.mask[cell // 2 :: cell, cell // 2 :: cell])
        if len(rows) * classes > SCORES_A_HEAD:
            chosen = rng.permutation(len(rows))[: max(SCORES_A_HEAD // classes, 400)]
            rows, columns = rows[chosen], columns[chosen]
        places, count = (rows + 1) * source.shape[1] + columns + 1, len(rows)
        features = source.reshape(-1, source.shape[2]).take(places, axis=0)
        quarters = [
            (2 + y) * (side + 4) + 2 + x for y in (cell // 4, 3 * cell // 4) for x in (cell // 4, 3 * cell // 4)
        ]
        pixels = cell * (rows * (side + 4) + columns) + np.array(quarters)[:, None]
        errors, wanted = head_scores(layers, head, features), truth.take(pixels)

        shares = errors[:classes]
        np.exp(np.maximum(shares - shares.max(axis=0), -30), out=shares)
        shares /= shares.sum(axis=0)
        shares -= DOUBT / classes
        for labels in wanted * count + np.arange(count):
            shares.reshape(-1)[labels] -= (1 - DOUBT) / 4
        for scores, (y, x) in zip(errors[classes:], STEPS, strict=False):
            crossing = (truth.take(pixels + cell * (y * (side + 4) + x)) != wanted).mean(axis=0, dtype=np.float32)
            scores[:] = expit(scores.clip(-30, 30)) - crossing
        errors *= HEAD_SHARES[head] * np.count_nonzero(mosaic.mask) / side**2 / max(count, 1)

        run.sources[head] = source
        run.gradients[head], run.gradients[f"{head}/bias"] = (errors @ features).T, errors.sum(axis=1)
        gradient = np.zeros_like(source)
        gradient.reshape(-1, source.shape[2])[places] = errors.T @ layers[head][0, 0].T
        run.maps[head].receive(gradient)
    run.backward()
    return run


def _windows(picture: Floats) -> Floats:
    windows = sliding_window_view(picture, (FILTER_SIDE, FILTER_SIDE, picture.shape[2]))[::5, ::5]
    return windows.reshape(-1, FILTER_SIDE**2 * picture.shape[2])
