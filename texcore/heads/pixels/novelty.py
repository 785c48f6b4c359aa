"""How unlike its class a place is: a Mahalanobis distance of the network's features (Defard et al., 2021).

Each class's pixels are shown to the network alone, or every boundary between known classes would look strange.
Features still change near the edge of a mask, so that zone has statistics of its own.
"""

import numpy as np
from scipy import ndimage

from texcore.arrays import Array, Arrays, Floats, Mask
from texcore.heads.pixels.mosaics import Palette
from texcore.heads.pixels.unet import GRID, HEADS, Pass, picture
from texcore.kernels.threads import spread
from texcore.region import Box
from texcore.sampling.random_regions import random_shape
from texcore.stages import Progress

CELL = HEADS["near"]
EDGE_CELLS = 3
SWATCH_SIDE = 80
USUAL_SHARE = 0.95
LEAST_SAMPLES = 32


def fit_novelty(layers: Arrays, palette: Palette, swatches: int, seed: int, progress: Progress) -> Array:
    """Balls by class, zone and map, each of which holds most features of `swatches` pictures; at least 3."""

    def fit_class(index: int) -> list[list[Array]]:
        progress(index / len(palette.classes))
        rng, found = np.random.default_rng([seed, index]), []
        for number in range(swatches):
            swatch = palette.swatch(SWATCH_SIDE, index, rng)
            shape = random_shape(rng.uniform(8, 50), rng)[:SWATCH_SIDE, :SWATCH_SIDE]
            mask = swatch.mask & np.pad(shape, [(0, SWATCH_SIDE - n) for n in shape.shape])
            found.append(_features(layers, swatch.values, mask if number % 2 and mask.any() else swatch.mask))
        checked = np.concatenate([np.full(len(edge), n % 3 == 2) for n, (_, edge, _) in enumerate(found)])
        edge, rows = np.concatenate([f[1] for f in found]), np.concatenate([f[2] for f in found], axis=1)
        zones = [z | (min(np.sum(z & checked), np.sum(z & ~checked)) < LEAST_SAMPLES) for z in (~edge, edge)]
        return [[_ball(part[zone & ~checked], part[zone & checked]) for part in rows] for zone in zones]

    fitted = np.array(spread(fit_class, range(len(palette.classes))), np.float16)
    balls = np.zeros((len(layers["near/bias"]), *fitted.shape[1:]), np.float16)
    balls[palette.classes] = fitted
    return balls


def strangeness(layers: Arrays, balls: Array, values: Floats, labels: Array, progress: Progress) -> Floats:
    """For cells of `CELL` pixels, the log of the squared distance from their class: under 0 for most usual ones."""
    padding = [(0, -n % GRID) for n in labels.shape]
    values, labels = np.pad(values, [(0, 0), *padding]), np.pad(labels, padding)
    result = np.full((labels.shape[0] // CELL, labels.shape[1] // CELL), -np.inf, np.float32)
    for label in np.unique(labels[labels > 0]):
        progress(label / len(balls))
        x, y, width, height = Box.around(labels == label)
        rows, columns = (slice(a - a % GRID, b + -b % GRID) for a, b in ((y, y + height), (x, x + width)))
        inside, edge, features = _features(layers, values[:, rows, columns], labels[rows, columns] == label)
        found = np.zeros(len(edge), np.float32)
        for zone, zone_balls in zip((~edge, edge), balls[label - 1].astype(np.float32), strict=True):
            for part, ball in zip(features, zone_balls, strict=True):
                found[zone] += np.log(_distances(part[zone], ball)) / len(features)
        target = result[rows.start // CELL : rows.stop // CELL, columns.start // CELL : columns.stop // CELL]
        target[inside] = np.maximum(target[inside], found)
    return result


def _features(layers: Arrays, values: Floats, mask: Mask) -> tuple[Mask, Mask, Floats]:
    """The cells that the mask touches, which of those are near its edge, and their (maps, cells, channels)."""
    maps = Pass(layers, picture(np.pad(values * mask, [(0, 0), (GRID, GRID), (GRID, GRID)]), np.pad(mask, GRID))).maps
    near, far = (maps[name].values[1:-1, 1:-1] for name in ("near", "far"))
    planes = (ndimage.uniform_filter(near, (3, 3, 1)), far.repeat(2, axis=0).repeat(2, axis=1))
    cells, rim = mask.reshape(len(mask) // CELL, CELL, -1, CELL), GRID // CELL
    inside = np.asarray(cells.any(axis=(1, 3)))
    deep = ndimage.minimum_filter(cells.all(axis=(1, 3)), 2 * EDGE_CELLS + 1, mode="constant")
    return inside, ~deep[inside], np.stack([plane[rim:-rim, rim:-rim][inside] for plane in planes])


def _ball(fitted: Floats, checked: Floats) -> Array:
    """A matrix over a mean. Its scale is set on samples that its shape was not fitted to."""
    mean = fitted.mean(axis=0)
    scatter = ((fitted - mean).T @ (fitted - mean)).astype(float) / len(fitted)
    scatter += np.eye(len(mean)) * ((0.01 + 100 / len(fitted)) * scatter.diagonal().mean() + 1e-4)
    ball = np.vstack([np.linalg.inv(np.linalg.cholesky(scatter)).T, mean]).astype(np.float32)
    ball[:-1] /= np.sqrt(max(1.0, float(np.quantile(_distances(checked, ball), USUAL_SHARE))))
    return ball


def _distances(rows: Floats, ball: Floats) -> Floats:
    distances: Floats = np.square((rows - ball[-1]) @ ball[:-1]).sum(axis=1) + np.float32(1e-6)
    return distances
