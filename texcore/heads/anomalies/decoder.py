"""From scores for cells to a map at full resolution, by two small networks that learn from defects with masks.

One network knows only thin defects, which larger ones would otherwise outweigh. Their probabilities are added to the
smoothed anomaly score and never replace it, because real defects are often unlike those that they learned from.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage, special

from texcore.arrays import Array, Floats, Mask
from texcore.features.resampling import coverage, resize
from texcore.heads.algebra import solve_ridge
from texcore.heads.anomalies.features import Cells
from texcore.heads.anomalies.filters import blur, pixel_features
from texcore.heads.anomalies.tiles import OVERLAP, Tile
from texcore.kernels.threads import spread
from texcore.stages import Progress

NETWORK_WEIGHT = 0.2
"""What a network that is certain adds to the logarithm of the distance ratio."""
MAX_THIN_WIDTH = 8
THIN_GAIN = 5
"""A thin defect covers little of a cell, so its share is multiplied by this to make the probe's target."""
RIDGE = 1.0
HIDDEN_UNITS = 32
EPOCHS = 6
BATCH = 512
MIN_STEPS = 300
BACKGROUND_RATE = 0.01
"""The share of pixels far from any defect that the networks learn from."""
PIXELS_PER_BLOCK = 4096


@dataclass(frozen=True, eq=False)
class Example:
    tile: Tile
    cells: Cells
    scores: Floats
    """`Memory.scores`, from a bank that lacks the tile's picture."""
    defects: list[Mask]

    @cached_property
    def thin(self) -> list[bool]:
        return [not ndimage.minimum_filter(defect, MAX_THIN_WIDTH + 1).any() for defect in self.defects]

    @cached_property
    def targets(self) -> Mask:
        """(2, height, width): every defect, and the thin ones."""
        targets = np.zeros((2, *self.tile.mask.shape), bool)
        for defect, thin in zip(self.defects, self.thin, strict=True):
            targets[: 1 + thin] |= defect
        return targets


@dataclass(frozen=True, eq=False)
class Decoder:
    probe: Floats
    """(features + 1, 2): a linear regression from a cell's features to its share of each of `Example.targets`."""
    hidden: Floats
    """(2, inputs + 1, units). The last row of each matrix is its bias."""
    output: Floats
    """(2, units + 1)"""

    @classmethod
    def fit(cls, examples: Sequence[Example], seed: int, progress: Progress) -> Self:
        probe = _fit_probe(examples)

        def sample(number: int) -> list[tuple[Array, Array]]:
            progress(0.5 * number / len(examples))
            example, rng = examples[number], np.random.default_rng([seed, number])
            inputs = _inputs(example.tile, example.cells, example.scores, pixel_features(example.tile), probe)
            chosen = (rng.random(rates.shape, np.float32) < rates for rates in _sampling_rates(example))
            return [(inputs[:, kept].T, target[kept]) for kept, target in zip(chosen, example.targets, strict=True)]

        samples = spread(sample, range(len(examples)))

        def fit_network(index: int) -> tuple[Floats, Floats]:
            rows, targets = (np.concatenate([found[index][part] for found in samples]) for part in (0, 1))
            return _fit_network(rows, targets, seed, lambda share: progress(0.5 + share / 2))

        hidden, output = zip(*spread(fit_network, range(2)), strict=True)
        return cls(probe, np.stack(hidden), np.stack(output))

    def map(self, tile: Tile, cells: Cells, scores: Floats, detail: list[Floats]) -> Floats:
        """(height, width), on the scale of the anomaly score. `detail` is the tile's `pixel_features`."""
        inputs = _inputs(tile, cells, scores, detail, self.probe).reshape(-1, tile.mask.size)
        logits = np.empty((2, tile.mask.size), np.float32)
        for start in range(0, tile.mask.size, PIXELS_PER_BLOCK):
            block = slice(start, start + PIXELS_PER_BLOCK)
            units = self.hidden[:, :-1].mT @ inputs[:, block]
            units += self.hidden[:, -1, :, None]
            logits[:, block] = (self.output[:, None, :-1] @ np.maximum(units, 0, out=units))[:, 0]
        added = special.expit(logits + self.output[:, -1:]).sum(axis=0).reshape(tile.mask.shape)
        result: Floats = resize(blur(tile.on_grid(scores[0]), 1), *tile.mask.shape) + NETWORK_WEIGHT * added
        return result


def _inputs(tile: Tile, cells: Cells, scores: Floats, detail: list[Floats], probe: Floats) -> Floats:
    """(inputs, height, width)"""
    grids = tile.on_grid(np.concatenate([scores, (np.hstack(cells) @ probe[:-1] + probe[-1]).T]))
    coarse = resize(np.concatenate([grids, blur(grids[:1], 2)]), *tile.mask.shape)
    return np.stack([*coarse, *detail])


def _fit_probe(examples: Sequence[Example]) -> Floats:
    rows = np.concatenate([np.hstack(example.cells) for example in examples])
    shares = np.hstack([[coverage(t, *e.tile.grid)[e.tile.inside] for t in e.targets] for e in examples]).T
    targets = (shares * [1, THIN_GAIN]).clip(0, 1).astype(np.float32)
    mean, scale = _standardise(rows)
    weights = solve_ridge(rows.T @ rows / len(rows), rows.T @ targets / len(rows), RIDGE) / scale[:, None]
    return np.vstack([weights, targets.mean(axis=0) - mean @ weights])


def _sampling_rates(example: Example) -> Floats:
    """(2, height, width). A defect and its surroundings share one rate, which keeps the odds at its edge true.

    The rate falls with the root of its area, so that small defects count. The thin network skips wide ones.
    """
    rates = np.full(example.targets.shape, BACKGROUND_RATE, np.float32)
    kept = np.stack([example.tile.mask] * 2)
    for defect, thin in zip(example.defects, example.thin, strict=True):
        near = ndimage.maximum_filter(defect, OVERLAP + 1)
        rates[:, near] = rates[:, near].clip(min(0.25, 5 / np.sqrt(1 + defect.sum())))
        kept[1] &= thin | ~near
    return rates * kept


def _fit_network(rows: Floats, targets: Mask, seed: int, progress: Progress) -> tuple[Floats, Floats]:
    from sklearn.neural_network import MLPClassifier  # slow to import, and queries never need it

    if not targets.any():  # The tiles were too small to hold such a defect.
        silent = np.r_[np.zeros(HIDDEN_UNITS), -np.inf].astype(np.float32)
        return np.zeros((rows.shape[1] + 1, HIDDEN_UNITS), np.float32), silent
    mean, scale = _standardise(rows)
    batch = min(BATCH, len(rows) // 16 + 1)
    network = MLPClassifier(
        (HIDDEN_UNITS,), alpha=0.1, batch_size=batch, learning_rate_init=0.005, random_state=np.random.RandomState(seed)
    )
    epochs = max(EPOCHS, MIN_STEPS * batch // len(rows))
    for epoch in range(epochs):
        progress(epoch / epochs)
        network.partial_fit(rows, targets, classes=[False, True])
    weights, biases = network.coefs_[0] / scale[:, None], network.intercepts_
    return np.vstack([weights, biases[0] - mean @ weights]), np.r_[network.coefs_[1][:, 0], biases[1]]


def _standardise(rows: Floats) -> tuple[Array, Array]:
    """In place. Returns the mean and the scale."""
    mean, scale = rows.mean(axis=0), rows.std(axis=0) + np.float32(1e-3)
    rows -= mean
    rows /= scale
    return mean, scale
