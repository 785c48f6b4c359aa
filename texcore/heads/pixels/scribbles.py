"""Labelling the rest of some pictures from a few strokes. It is quick enough to run after every stroke."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from texcore.arrays import Array, Arrays, Floats
from texcore.heads.algebra import class_means
from texcore.heads.pixels import perceptron
from texcore.heads.pixels.hypercolumns import BRIGHTNESS, Hypercolumns
from texcore.labelling.softmax import softmax_labels
from texcore.nn.training_loop import Trainer
from texcore.protocol import PixelLabels

HIDDEN, STEPS, RATE = 64, 90, 0.01
NOISE = 1.0
SIGMA = 0.8
"""For smoothing the logits, in pixels."""
BRIGHTNESS_WEIGHT, MAX_BRIGHTNESS_LOGIT, RIDGE = 0.8, 5.0, 0.3
EXAMPLES = 12_000
PRIOR_PIXELS = 12_000
PRIOR_ROUNDS = 10
MIN_RECALL = 0.85
"""However rare a class is, its prior leaves it this share of its own strokes."""


@dataclass(frozen=True, eq=False)
class StrokeClassifier:
    """A perceptron on hypercolumns, plus a linear discriminant of each pixel's own brightness.

    Strokes avoid boundaries, so context alone draws thin classes too wide. Brightness puts the edge where it is.
    """

    layers: Arrays
    discriminant: Floats
    """(classes, `BRIGHTNESS` features + 1), with the bias last."""

    @classmethod
    def fit(cls, pictures: Sequence[Hypercolumns], labels: Sequence[Array], classes: int, seed: int = 0) -> Self:
        """From labels that count from 1, with 0 for none."""
        rng = np.random.default_rng(seed)
        rows, truth = perceptron.sample(pictures, labels, EXAMPLES, rng)
        layers = perceptron.random_layers(rows.shape[1], HIDDEN, classes, rng)
        Trainer(layers, dict.fromkeys(layers, RATE), STEPS).run(perceptron.noisy_loss(rows, truth, NOISE, rng))
        means = class_means(rows[:, BRIGHTNESS], truth, classes)
        covariance = np.cov((rows[:, BRIGHTNESS] - means[truth]).T) + RIDGE * np.eye(means.shape[1])
        weights = np.linalg.solve(covariance, means.T).T
        fitted = cls(layers, np.c_[weights, -np.vecdot(weights, means) / 2].astype(np.float32))
        anywhere, _ = perceptron.sample(pictures, [picture.mask for picture in pictures], PRIOR_PIXELS, rng)
        logits = (perceptron.logits(layers, own) + fitted._by_brightness(own).T for own in (anywhere, rows))
        layers["output"][-1] += _log_priors(next(logits), next(logits), truth)
        return fitted

    def labelled(self, picture: Hypercolumns, smoothness: float = 1) -> PixelLabels:
        logits, (height, width) = perceptron.logit_planes(self.layers, picture), picture.mask.shape
        logits += self._by_brightness(picture.maps[0][:height, :width]).reshape(logits.shape)
        return softmax_labels(logits, picture.mask, SIGMA * smoothness)

    def _by_brightness(self, features: Floats) -> Floats:
        """(classes, pixels). It is bounded, so that context can overrule it."""
        values = features[..., BRIGHTNESS].reshape(-1, self.discriminant.shape[1] - 1)
        logits = self.discriminant[:, :-1] @ values.T + self.discriminant[:, -1:]
        bounded: Floats = BRIGHTNESS_WEIGHT * np.maximum(logits - logits.max(axis=0), -MAX_BRIGHTNESS_LOGIT)
        return bounded


def _log_priors(anywhere: Floats, painted: Floats, truth: Array) -> Array:
    """Classes were learned as equally common. Their real shares are found by iteration (Saerens et al., 2002)."""
    classes = anywhere.shape[1]
    priors, own = np.zeros(classes), np.eye(classes, dtype=bool)[truth]
    for _ in range(PRIOR_ROUNDS):
        shares = np.bincount((anywhere + priors).argmax(axis=1), minlength=classes) / len(anywhere)
        wanted = np.log(shares + 1e-3)
        margins = painted[own] - np.where(own, -np.inf, painted + priors).max(axis=1)
        for label in np.unique(truth):
            wanted[label] = min(0, max(wanted[label], -np.quantile(margins[truth == label], 1 - MIN_RECALL)))
        priors += (wanted - priors) / 2
    return priors
