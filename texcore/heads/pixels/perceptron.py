"""A perceptron of one hidden layer, which classifies each pixel by its hypercolumn."""

from collections.abc import Mapping, Sequence

import numpy as np

from texcore.arrays import Array, Arrays, Floats
from texcore.heads.pixels.hypercolumns import Hypercolumns
from texcore.kernels.threads import spread
from texcore.nn import operations
from texcore.nn.tape import Tape, Tensor, constants
from texcore.nn.training_loop import Loss
from texcore.sampling.crops import draw

BATCH = 384
LABEL_SMOOTHING = 0.01
PIXELS_PER_TASK = 2048


def random_layers(inputs: int, hidden: int, classes: int, rng: np.random.Generator) -> Arrays:
    return {"hidden": operations.random_layer(inputs, hidden, rng), "output": np.zeros((hidden + 1, classes), "f4")}


def _forward(layers: Mapping[str, Tensor], rows: Floats) -> Tensor:
    return operations.linear(operations.dense_relu(Tensor(rows), layers["hidden"]), layers["output"])


def logits(layers: Arrays, rows: Floats) -> Floats:
    return _forward(constants(layers), rows).values


def logit_planes(layers: Arrays, picture: Hypercolumns) -> Floats:
    """(classes, height, width)"""
    planes = np.empty((layers["output"].shape[1], picture.mask.size), np.float32)

    def run(start: int) -> None:
        pixels = np.arange(start, min(start + PIXELS_PER_TASK, picture.mask.size))
        planes[:, start : start + len(pixels)] = logits(layers, picture.rows(pixels)).T

    spread(run, range(0, picture.mask.size, PIXELS_PER_TASK))
    return planes.reshape(-1, *picture.mask.shape)


def sample(
    pictures: Sequence[Hypercolumns], labels: Sequence[Array], count: int, rng: np.random.Generator, balance: float = 1
) -> tuple[Floats, Array]:
    """The rows and class indices of labelled pixels. A `balance` of 1 draws classes equally, and 0 by their areas."""
    pixels = [np.flatnonzero(own) for own in labels]
    truth = np.concatenate([own.ravel()[found] for own, found in zip(labels, pixels, strict=True)]).astype(int) - 1
    chosen = np.sort(draw((np.bincount(truth).clip(1) ** -float(balance))[truth], count, rng))
    parts = np.split(np.concatenate(pixels)[chosen], np.searchsorted(chosen, np.cumsum([len(p) for p in pixels[:-1]])))
    return np.vstack([picture.rows(part) for picture, part in zip(pictures, parts, strict=True)]), truth[chosen]


def noisy_loss(rows: Floats, truth: Array, noise: float, rng: np.random.Generator) -> Loss:
    """Cross-entropy on a batch of the rows, regularised by Gaussian noise. For a `Trainer` whose batch is 1."""
    draws = noise * rng.standard_normal((4 * BATCH, rows.shape[1]), np.float32)

    def loss(tape: Tape, step: int, example: int) -> None:
        chosen = rng.integers(len(rows), size=BATCH)
        scores = _forward(tape.weights, rows[chosen] + draws[rng.integers(3 * BATCH) :][:BATCH])
        errors = operations.softmax(scores.values) - np.float32(LABEL_SMOOTHING / scores.values.shape[1])
        errors[np.arange(BATCH), truth[chosen]] -= 1 - LABEL_SMOOTHING
        scores.accumulate(errors)

    return loss
