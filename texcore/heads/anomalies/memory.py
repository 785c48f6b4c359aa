"""A memory bank of sound cells, as in PatchCore (Roth et al., 2022) and AnomalyDINO (Damm et al., 2025).

Neighbours are searched along the principal axes only. What is left of a feature outside them is a distance of its own.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from texcore.arrays import Arrays, Floats, nest, under
from texcore.heads.anomalies.features import Cells
from texcore.kernels.threads import spread

MAX_CELLS = 6000
MAX_AXES = 96
MAX_WHITENED = 256
"""Up to this many features are filter statistics in assorted units, which are all kept and whitened."""
POINTS_PER_BLOCK = 256
MIN_DEVIATION = 0.03
SHRINKAGE = 0.05
MIN_SQUARED_RATIO = 0.05
"""Added to every ratio, so that a cell which is in the bank itself has a finite logarithm."""
FAULTY_WEIGHT = 0.5
FAULTY_MARGIN = 0.2
"""A cell's score is raised once its log distance from a faulty example is within this of that from sound ones."""
MIN_USUAL = 0.1
"""The least usual squared distance. Without it, any noise on a perfectly even material would be infinitely unusual."""


@dataclass(frozen=True, eq=False)
class LayerMemory:
    mean: Floats
    projection: Floats
    """(features, axes). Orthonormal for a backbone's features."""
    points: Floats
    """(cells, axes)"""

    @classmethod
    def of(cls, cells: Floats) -> Self:
        mean = cells.mean(axis=0)
        centred = cells - mean
        if centred.shape[1] > MAX_WHITENED:
            projection = np.linalg.eigh(centred.T @ centred)[1][:, -MAX_AXES:]
        else:
            scale = centred.std(axis=0) + MIN_DEVIATION
            variances, axes = np.linalg.eigh((centred / scale).T @ (centred / scale) / len(cells))
            projection = axes / scale[:, None] / np.sqrt(variances + SHRINKAGE)
        return cls(mean, np.ascontiguousarray(projection), centred @ projection)

    def distances(self, cells: Floats) -> Floats:
        """(2, cells), squared: to the nearest sound cell, and a second opinion that needs no neighbour.

        That is the residual outside the principal axes or, where there is none, the Mahalanobis distance.
        """
        centred = cells - self.mean
        queries = centred @ self.projection
        nearest, lengths = nearest_distances(queries, self.points), np.vecdot(queries, queries)
        if len(self.mean) <= MAX_WHITENED:
            return np.stack([nearest, lengths])
        residual = (np.vecdot(centred, centred) - lengths).clip(0)
        return np.stack([nearest + residual, residual])

    def distances_from(self, others: Floats, cells: Floats) -> Floats:
        """Squared, to the nearest of some other cells, in the units of `distances`."""
        if len(self.mean) <= MAX_WHITENED:
            return nearest_distances(cells @ self.projection, others @ self.projection)
        return nearest_distances(cells, others)


def nearest_distances(queries: Floats, points: Floats) -> Floats:
    """Squared. It works in blocks that fit in the processor's cache."""
    halves, best = np.vecdot(points, points)[:, None] / 2, np.full(len(queries), -np.inf, np.float32)
    for start in range(0, len(points), POINTS_PER_BLOCK):
        products = points[start : start + POINTS_PER_BLOCK] @ queries.T
        products -= halves[start : start + POINTS_PER_BLOCK]
        np.maximum(best, products.max(axis=0), out=best)
    distances: Floats = (np.vecdot(queries, queries) - 2 * best).clip(0)
    return distances


@dataclass(frozen=True, eq=False)
class Memory:
    layers: list[LayerMemory]
    usual: Floats
    """(layers, 2): the median distances of held-out sound cells."""

    @classmethod
    def of(cls, tiles: list[Cells], rng: np.random.Generator) -> Self:
        """From a random sample of the tiles' cells. Its usual distances are 1 until it is `scaled_to` real ones."""
        kept = rng.permutation(sum(len(cells[0]) for cells in tiles))[:MAX_CELLS]
        layers = spread(lambda parts: LayerMemory.of(np.concatenate(parts)[kept]), zip(*tiles, strict=True))
        return cls(layers, np.ones((len(layers), 2), np.float32))

    def scaled_to(self, held_out: Floats) -> Self:
        """`held_out` is `distances` of sound cells from banks that lack their pictures."""
        return replace(self, usual=np.maximum(np.median(held_out, axis=-1), MIN_USUAL))

    def distances(self, cells: Cells) -> Floats:
        """(layers, 2, cells): see `LayerMemory.distances`."""
        return np.stack(spread(lambda index: self.layers[index].distances(cells[index]), range(len(cells))))

    def scores(self, distances: Floats) -> Floats:
        """(2, cells): the logarithms of two ratios to the usual distance, so about 0 for sound cells.

        The first is the anomaly score, from the nearest neighbours in all layers. The second is noisier but sharper,
        from the second opinions of the two shallowest layers.
        """
        ratios = _ratios(distances, self.usual)
        return np.log(np.stack([ratios[:, 0].mean(axis=0), ratios[:2, 1].mean(axis=0)]))

    def raised(self, scores: Floats, cells: Cells, faulty: Cells) -> Floats:
        """The cells' anomaly scores, raised where they resemble faulty ones. No other kind of defect loses by it."""
        if not faulty:
            return scores
        distances = np.stack(list(map(LayerMemory.distances_from, self.layers, faulty, cells, strict=True)))
        lead = scores - np.log(_ratios(distances, self.usual[:, 0]).mean(axis=0))
        return np.asarray(scores + FAULTY_WEIGHT * (lead + FAULTY_MARGIN).clip(0), np.float32)

    def to_arrays(self) -> Arrays:
        arrays: Arrays = {"usual": self.usual}
        for index, layer in enumerate(self.layers):
            arrays |= nest(str(index), vars(layer) | {"points": layer.points.astype(np.float16)})
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        floats = {name: array.astype(np.float32) for name, array in arrays.items()}
        usual = floats["usual"]
        return cls([LayerMemory(**under(str(index), floats)) for index in range(len(usual))], usual)


def _ratios(distances: Floats, usual: Floats) -> Floats:
    ratios: Floats = np.sqrt(distances / usual[..., None] + np.float32(MIN_SQUARED_RATIO))
    return ratios
