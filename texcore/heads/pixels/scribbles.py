"""Labelling the rest of some pictures from a few strokes. It is quick enough to run after every stroke."""

from collections.abc import Sequence

import numpy as np

from texcore.arrays import Array, Arrays, Floats
from texcore.heads.pixels import perceptron
from texcore.heads.pixels.hypercolumns import Hypercolumns
from texcore.nn.training_loop import Trainer

HIDDEN, STEPS, RATE = 64, 70, 0.01
NOISE = 1.0
SIGMA = 0.8
"""For smoothing the logits, in pixels."""
EXAMPLES = 12_000
PRIOR_PIXELS = 12_000
PRIOR_ROUNDS = 10
PRIOR_POWER = 1.0
MIN_RECALL = 0.85
"""However rare a class is, its prior leaves it this share of its own strokes."""


def fit_strokes(pictures: Sequence[Hypercolumns], labels: Sequence[Array], classes: int, seed: int = 0) -> Arrays:
    """A perceptron's layers, from labels that count from 1, with 0 for none."""
    rng = np.random.default_rng(seed)
    rows, truth = perceptron.sample(pictures, labels, EXAMPLES, rng)
    layers = perceptron.random_layers(rows.shape[1], HIDDEN, classes, rng)
    Trainer(layers, dict.fromkeys(layers, RATE), STEPS).run(perceptron.noisy_loss(rows, truth, NOISE, rng))
    anywhere, _ = perceptron.sample(pictures, [picture.mask for picture in pictures], PRIOR_PIXELS, rng)
    layers["output"][-1] += _log_priors(perceptron.logits(layers, anywhere), perceptron.logits(layers, rows), truth)
    return layers


def _log_priors(anywhere: Floats, painted: Floats, truth: Array) -> Array:
    """Classes were learned as equally common. Their real shares are found by iteration (Saerens et al., 2002)."""
    classes = anywhere.shape[1]
    priors, own = np.zeros(classes), np.eye(classes, dtype=bool)[truth]
    for _ in range(PRIOR_ROUNDS):
        shares = np.bincount((anywhere + priors).argmax(axis=1), minlength=classes) / len(anywhere)
        wanted = PRIOR_POWER * np.log(shares + 1e-3)
        margins = painted[own] - np.where(own, -np.inf, painted + priors).max(axis=1)
        for label in np.unique(truth):
            wanted[label] = min(0, max(wanted[label], -np.quantile(margins[truth == label], 1 - MIN_RECALL)))
        priors += (wanted - priors) / 2
    return priors
