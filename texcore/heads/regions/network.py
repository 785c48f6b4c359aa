"""The patch network: a few dense layers on each patch, the mean over a region, and a linear layer that names it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from texcore.arrays import Array, Arrays, Floats
from texcore.features.patches import patch_rows
from texcore.heads.regions.sizes import even_marks
from texcore.kernels.gemm import dense
from texcore.kernels.vector_code import aligned_copy
from texcore.nn.optimiser import Optimiser
from texcore.sampling.sources import Sources, draw
from texcore.stages import Progress

WIDTHS = (128, 128, 192)
PATCHES_A_STEP = 1024
BAGS = ((6, 4), (8, 4), (11, 8), (20, 16))
"""A region's radius, and how many of its patches make one training example."""
REUSES = 4
"""Examples taken from each region, which spreads the cost of cutting it."""


@dataclass(frozen=True, eq=False)
class Network:
    centre: Floats
    scale: Floats
    """With `centre`, standardises the input."""
    layers: list[Floats]
    """Each is (inputs + 1, outputs), with the bias last. The last layer follows the mean."""

    @classmethod
    def random(cls, sources: Sources, rng: np.random.Generator) -> Self:
        """Untrained, and with no outputs."""
        rows = patch_rows(sources.cut(draw(sources.shares, 512, rng), 12, rng), rng.random((512, 8)))
        layers = [_random_layer(*shape, rng) for shape in pairwise((rows.shape[2], *WIDTHS, 0))]
        return cls(rows.mean(axis=(0, 1)), 1 / (rows.std(axis=(0, 1)) + np.float32(0.01)), layers)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(
            arrays["centre"], arrays["scale"], [aligned_copy(arrays[str(depth)]) for depth in range(len(arrays) - 2)]
        )

    def arrays(self) -> Arrays:
        return {"centre": self.centre, "scale": self.scale} | {str(n): layer for n, layer in enumerate(self.layers)}

    def rows(self, cuts: Floats, places: Array) -> Floats:
        rows = patch_rows(cuts, places)
        rows -= self.centre
        rows *= self.scale
        return rows

    def features(self, cuts: Floats, points: int) -> Floats:
        """Square roots of the means of the last two hidden layers over evenly spread points of each cut."""
        rows = self.rows(cuts, even_marks(points)[None].repeat(len(cuts), axis=0))
        even = np.full(points, 1 / points, np.float32)
        hidden = _forward(self.layers[:-1], rows.reshape(-1, rows.shape[2]))[-2:]
        means: Floats = np.concatenate([even @ values.reshape(len(cuts), points, -1) for values in hidden], axis=1)
        return np.sqrt(means)

    def logits(self, features: Floats) -> Floats:
        last = self.layers[-1]
        logits: Floats = features[:, 1 - len(last) :] ** 2 @ last[:-1] + last[-1]
        return logits


@dataclass(frozen=True, eq=False)
class Task:
    """One round of training. Classes compete among themselves, and so do groups of other sources."""

    targets: Array
    """Each source's output. Classes come first."""
    shares: Array
    class_count: int
    steps: int
    rate: float


def train_network(
    start: Network, sources: Sources, task: Task, rng: np.random.Generator, progress: Progress
) -> Network:
    """Go on from `start`, keeping its outputs for the classes."""
    layers = [aligned_copy(layer) for layer in start.layers[:-1]]
    layers.append(_random_layer(WIDTHS[-1], int(task.targets.max()) + 1, rng))
    kept = start.layers[-1][:, : task.class_count]
    layers[-1][:, : kept.shape[1]] = kept
    network = Network(start.centre, start.scale, layers)
    optimisers = [Optimiser(layer) for layer in layers]
    for step, (rows, targets) in zip(range(task.steps), _batches(network, sources, task, rng), strict=False):
        if step % 32 == 0:
            progress(step / task.steps)
        rate = task.rate * min((step + 1) / 30, 1, 1.5 * (1 - step / task.steps))
        for optimiser, gradient in zip(optimisers, gradients(layers, rows, targets, task.class_count), strict=True):
            optimiser.step(gradient, rate)
    return network


def gradients(layers: list[Floats], rows: Floats, targets: Array, class_count: int) -> list[Floats]:
    """Of the summed cross-entropy of (examples, patches, inputs), for each layer."""
    count, patches, _ = rows.shape
    inputs = _forward(layers[:-1], rows.reshape(count * patches, -1))
    last = inputs.pop().reshape(count, patches, -1)
    means = np.full(patches, 1 / patches, np.float32) @ last
    error = means @ layers[-1][:-1] + layers[-1][-1]
    if 0 < class_count < error.shape[1]:
        error[(targets[:, None] < class_count) != (np.arange(error.shape[1]) < class_count)] = -np.inf
    # The floor keeps denormal numbers, which are very slow, out of the products below.
    error = np.exp(np.maximum(error - error.max(axis=1, keepdims=True), -20))
    error /= error.sum(axis=1, keepdims=True)
    error[np.arange(count), targets] -= 1

    found = [np.vstack([means.T @ error, error.sum(axis=0)])]
    error = ((last > 0) * (error @ layers[-1][:-1].T / patches)[:, None]).reshape(count * patches, -1)
    for depth in reversed(range(len(inputs))):
        found.append(np.vstack([dense(inputs[depth].T, error), np.ones(len(error), np.float32) @ error]))
        if depth:
            error = dense(error, layers[depth][:-1].T)
            error *= inputs[depth] > 0
    return found[::-1]


def _forward(layers: list[Floats], rows: Floats) -> list[Floats]:
    """The input, and each layer's output."""
    values = [rows]
    for layer in layers:
        values.append(dense(values[-1], layer[:-1], layer[-1], rectify=True))
    return values


def _batches(
    network: Network, sources: Sources, task: Task, rng: np.random.Generator
) -> Iterator[tuple[Floats, Array]]:
    while True:
        stock = []
        for radius, patches in BAGS * 2:
            chosen = draw(task.shares, PATCHES_A_STEP // patches, rng)
            rows = network.rows(sources.cut(chosen, radius, rng), rng.random((len(chosen), patches * REUSES)))
            stock.append((np.split(rows, REUSES, axis=1), task.targets[chosen]))
        for use in range(REUSES):
            yield from ((rows[use], targets) for rows, targets in stock)


def _random_layer(inputs: int, outputs: int, rng: np.random.Generator) -> Floats:
    return np.vstack([rng.normal(0, inputs**-0.5, (inputs, outputs)), np.zeros(outputs)]).astype(np.float32)
