"""Training the segmenting network on mosaics.

Each step is orthogonalised momentum (Muon; Jordan et al., 2024), taken as if every layer's inputs were centred and
partly whitened. In the few seconds that training may take, that leaves far fewer errors than either idea alone.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit

from texcore.arrays import Array, Arrays, Floats
from texcore.parallel import spread
from texcore.segmentation.mincut import STEPS
from texcore.segmentation.mosaics import Mosaic, Palette
from texcore.segmentation.unet import FILTER_SIDE, HEADS, Pass, head_scores, layer_shapes, picture

SIDE = 96
CLASSES_A_MOSAIC = 20
RATE, FILTER_RATE, HEAD_RATE, BIAS_RATE = 0.028, 0.14, 0.008, 0.005
MOMENTUM = 0.92
DECAY = 0.004
WARMING_STEPS = 20
COOLING_SHARE = 0.7
STEPS_A_WHITENING = 24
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
            optimiser = self._optimisers[name] = _Optimiser(name, shape, rng, windows if name == "filters" else None)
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


class _Optimiser:
    """Owns one layer's weights, as (taps, inputs, outputs), and its bias.

    The filters are whitened once, over whole `windows`; other layers by running statistics of their channels.
    """

    def __init__(self, name: str, shape: tuple[int, ...], rng: np.random.Generator, windows: Floats | None) -> None:
        self._head, self._fixed, self._steps = name in HEADS, windows is not None, 0
        self._rate = HEAD_RATE if self._head else FILTER_RATE if self._fixed else RATE
        inputs, outputs = shape[2:] if windows is None else (windows.shape[1], shape[3])
        left, _, right = np.linalg.svd(rng.normal(size=(np.prod(shape[:3]), outputs)), full_matrices=False)
        weights = left @ right
        residual = shape[0] == 3 and inputs == outputs
        gain = 0 if self._head else 0.3 if residual else 0.7 if name.startswith("across") else 1 if self._fixed else 1.4
        self.weights = (
            (gain * weights / weights.std() / len(weights) ** 0.5).astype(np.float32).reshape(-1, inputs, outputs)
        )
        self.bias = np.zeros(outputs, np.float32)
        self._mean, self._scatter = np.zeros(inputs, np.float32), np.zeros((inputs, inputs), np.float32)
        self._whitening = np.eye(inputs, dtype=np.float32)
        if windows is not None:
            self._mean, scatter = windows.mean(axis=0), np.cov(windows.T)
            self._whitening = _whitening(scatter, 0.05, 0.4) / np.float32(np.sqrt(scatter.diagonal().mean()) + 1e-3)
            self.weights = self._whitening @ self.weights
            self.bias -= self._mean @ self.weights[0]
        self._momentum, self._bias_momentum = np.zeros_like(self.weights), np.zeros_like(self.bias)
        self._energy, self._bias_energy = np.zeros_like(self.bias), np.zeros_like(self.bias)

    def step(self, source: Floats, gradient: Floats, bias_gradient: Floats, pace: float) -> None:
        if not self._fixed and self._steps % 2 == 0:
            self._observe(source)
        self._steps += 1
        gradient = gradient.reshape(self.weights.shape) - np.outer(self._mean, bias_gradient)
        self._momentum *= MOMENTUM
        self._momentum += gradient
        direction = self._whitening @ (gradient + MOMENTUM * self._momentum)
        memory = max(0.01, 1 / self._steps)
        if self._head:
            self._energy += memory * (np.square(self._whitening @ gradient[0]).mean(axis=0) - self._energy)
            direction *= (1 - MOMENTUM) / (np.sqrt(self._energy) + 1e-9)
        else:
            direction = _orthogonal(direction.reshape(-1, len(self.bias))).reshape(direction.shape)
        change = (pace * self._rate * self._whitening) @ direction + pace * DECAY * self.weights
        self.weights -= change
        self._bias_momentum += (1 - MOMENTUM) * (bias_gradient - self._bias_momentum)
        self._bias_energy += memory * (bias_gradient**2 - self._bias_energy)
        self.bias += (self._mean @ change).sum(axis=0)
        self.bias -= pace * BIAS_RATE * self._bias_momentum / (np.sqrt(self._bias_energy) + 1e-9)

    def _observe(self, source: Floats) -> None:
        skip, memory = max(1, (len(source) - 2) // 10), max(0.07, 2 / (self._steps + 2))
        rows = source[1:-1:skip, 1:-1:skip].reshape(-1, source.shape[2])
        self._mean += memory * (rows.mean(axis=0) - self._mean)
        rows = rows - self._mean
        self._scatter += memory * (rows.T @ rows / len(rows) - self._scatter)
        if self._steps % STEPS_A_WHITENING == 0 or self._steps in (4, 10):
            self._whitening = _whitening(self._scatter, 0.1, 0.25)


def _windows(picture: Floats) -> Floats:
    windows = sliding_window_view(picture, (FILTER_SIDE, FILTER_SIDE, picture.shape[2]))[::5, ::5]
    return windows.reshape(-1, FILTER_SIDE**2 * picture.shape[2])


def _whitening(scatter: Array, ridge: float, power: float) -> Floats:
    """The scatter to the negative power, scaled to keep the mean variance."""
    variances, axes = np.linalg.eigh(scatter.astype(float))
    variances = variances.clip(1e-12) / variances.clip(1e-12).mean()
    factors = (variances + ridge) ** -power
    whitening: Floats = (axes * factors / np.sqrt(np.mean(factors**2 * variances)) @ axes.T).astype(np.float32)
    return whitening


def _orthogonal(matrix: Floats) -> Floats:
    """The matrix with its larger singular values brought near 1, by Newton–Schulz steps on its Gram matrix."""
    matrix = matrix / np.float32(np.abs(matrix).max() + 1e-30)
    gram = matrix.T @ matrix
    size, identity = np.linalg.norm(gram) + np.float32(1e-9), np.eye(len(gram), dtype=np.float32)
    gram, total = gram / size, identity / np.sqrt(size)
    for remaining in (3, 2, 1, 0):
        factor = 3.4445 * identity - 4.775 * gram + 2.0315 * (gram @ gram)
        total = total @ factor
        if remaining:
            gram = factor @ gram @ factor
    result: Floats = matrix @ total
    return result
