"""How unlike its class a place is: a Mahalanobis distance of the network's features (Defard et al., 2021)."""

import numpy as np
from scipy import ndimage

from texcore.arrays import Array, Arrays, Floats, Mask
from texcore.parallel import spread
from texcore.segmentation.mosaics import Palette
from texcore.segmentation.unet import HEADS, Pass, picture
from texcore.stages import Progress

MAPS = ("near", "far")
CELL = HEADS["near"]
SWATCH_SIDE = 96
USUAL_SHARE = 0.95
MIXED_CELLS = 4
"""How far from a boundary between classes the features of both are mixed."""


def fit_novelty(layers: Arrays, palette: Palette, swatches: int, seed: int, progress: Progress) -> Array:
    """For each class and map, a mean and a matrix that take most of its `swatches` pictures inside a unit ball."""

    def fit_class(index: int) -> list[Array]:
        progress(index / len(palette.classes))
        rng, rows = np.random.default_rng([seed, index]), []
        for _ in range(swatches):
            swatch = palette.swatch(SWATCH_SIDE, index, rng)
            inside = _touched(swatch.mask)
            rows.append([found[inside] for found in features(Pass(layers, picture(swatch.values, swatch.mask)))])
        return [_ball(list(samples)) for samples in zip(*rows, strict=True)]

    balls = np.zeros(
        (len(layers["near/bias"]), len(MAPS), layers["near"].shape[2] + 1, layers["near"].shape[2]), np.float16
    )
    balls[palette.classes] = spread(fit_class, range(len(palette.classes)))
    return balls


def features(run: Pass) -> list[Floats]:
    """One (rows, columns, channels) array for each of `MAPS`, in cells of `CELL` pixels."""
    near, far = (run.maps[name].values[1:-1, 1:-1] for name in MAPS)
    return [ndimage.uniform_filter(near, (3, 3, 1), mode="nearest"), far.repeat(2, axis=0).repeat(2, axis=1)]


def strangeness(balls: Array, maps: list[Floats], labels: Array) -> Floats:
    """The log of each cell's squared distance from the class that `labels` gives it: under 0 for most usual cells.

    Between usual cells of two classes, features are a mixture of both, so they count as usual too.
    """
    result, side = np.zeros(labels.shape, np.float32), 2 * MIXED_CELLS + 1
    for label in np.unique(labels[labels > 0]):
        members = labels == label
        pairs = zip(maps, balls[label - 1].astype(np.float32), strict=True)
        result[members] = np.mean([np.log(_distances(rows[members], ball)) for rows, ball in pairs], axis=0)
    usual = (ndimage.uniform_filter(result, 3) < 0) & (labels > 0)
    highest = ndimage.maximum_filter(np.where(usual, labels, 0), side)
    lowest = ndimage.minimum_filter(np.where(usual, labels, labels.max()), side)
    return np.minimum(result, 0, out=result, where=highest > lowest)


def _touched(mask: Mask) -> Mask:
    return np.asarray(mask.reshape(len(mask) // CELL, CELL, -1, CELL).any(axis=(1, 3)))


def _ball(samples: list[Floats]) -> Array:
    """A matrix over a mean. Its scale is set on samples that its shape was not fitted to."""
    checked, fitted = np.concatenate(samples[2::3]), np.concatenate(samples[::3] + samples[1::3])
    mean = fitted.mean(axis=0)
    scatter = ((fitted - mean).T @ (fitted - mean)).astype(float) / len(fitted)
    scatter += np.eye(len(mean)) * ((0.01 + 100 / len(fitted)) * scatter.diagonal().mean() + 1e-4)
    ball = np.vstack([np.linalg.inv(np.linalg.cholesky(scatter)).T, mean]).astype(np.float32)
    ball[:-1] /= np.sqrt(max(1, np.quantile(_distances(checked, ball), USUAL_SHARE)))
    return ball


def _distances(rows: Floats, ball: Floats) -> Floats:
    distances: Floats = np.square((rows - ball[-1]) @ ball[:-1]).sum(axis=1) + np.float32(1e-6)
    return distances
