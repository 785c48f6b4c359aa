"""The retrieval descriptor: every source gets a place on a sphere, and a region is mapped to its source's place.

No label is needed. Sources are placed by what regions of one source have in common, then drawn towards their close
neighbours, which most likely show the same texture.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.sparse

from texcore.arrays import Array, Floats
from texcore.heads.algebra import class_means, principal_axes, solve_ridge, unit
from texcore.sampling.sources import UNLABELLED

LENGTH = 128
SHRINKAGE = 0.3
EVENING = 0.4
"""Axes are divided by this power of their spread, so that a few do not decide everything."""
SPARE_SHARE = 0.3
NEIGHBOURS = 10
LEAST_LIKENESS = 0.4
"""The cosine under which a neighbour has no pull."""
LINEAR_RIDGE = 1.0
KERNEL_RIDGE = 0.3
KERNEL_SHARPNESS = 8
MOST_EXEMPLARS = 4096


@dataclass(frozen=True, eq=False)
class Projection:
    """A linear map, corrected near its training regions. A texture that it never saw gets the linear map alone."""

    centre: Floats
    weights: Floats
    exemplars: Floats
    corrections: Floats

    def describe(self, features: Floats) -> Floats:
        rough = unit((features - self.centre) @ self.weights)
        return unit(rough + _likeness(rough, self.exemplars) @ self.corrections)


class Atlas:
    """The places of the sources, from each size's features and the source that each row came from."""

    def __init__(self, features: list[Floats], emphasis: Floats, origins: list[Array], labels: Array) -> None:
        self._features, self._origins = features, origins
        self._centres = [rows.mean(axis=0) for rows in features]
        spreads = [rows.std(axis=0) for rows in features]
        self._gains = [emphasis / (spread + 0.1 * spread.mean() + np.float32(1e-4)) for spread in spreads]
        # The smallest regions say little about their source, and would only blur the places.
        sizes = range(len(features))[-3:]
        rows = np.vstack([self._standard(size) for size in sizes])
        self._seen, origin = np.unique(np.concatenate([origins[size] for size in sizes]), return_inverse=True)
        places, self._spare = _whitened_means(rows, origin, len(self._seen))
        self.places = np.zeros((len(labels), places.shape[1]), np.float32)
        self.places[self._seen] = _drawn_together(places, labels[self._seen])

    def projection(self, size: int) -> Projection:
        placed = np.isin(self._origins[size], self._seen)
        rows, targets = self._standard(size)[placed], self.places[self._origins[size][placed]]
        weights = solve_ridge(rows.T @ rows / len(rows), rows.T @ targets / len(rows), LINEAR_RIDGE)
        weights = np.hstack([weights, self._spare])
        exemplars = unit(rows[:MOST_EXEMPLARS] @ weights)
        misses = np.zeros_like(exemplars)
        misses[:, : targets.shape[1]] = targets[:MOST_EXEMPLARS] - exemplars[:, : targets.shape[1]]
        corrections = solve_ridge(_likeness(exemplars, exemplars), misses, KERNEL_RIDGE)
        return Projection(self._centres[size], weights * self._gains[size][:, None], exemplars, corrections)

    def _standard(self, size: int) -> Floats:
        rows: Floats = (self._features[size] - self._centres[size]) * self._gains[size]
        return rows


def clusters(places: Floats, count: int, rng: np.random.Generator) -> Array:
    """Spherical k-means: a number from 0 for each row."""
    centres = places[rng.permutation(len(places))[:count]]
    for _ in range(10):
        nearest = np.unique((places @ centres.T).argmax(axis=1), return_inverse=True)[1]
        centres = unit(class_means(places, nearest, nearest.max() + 1))
    return nearest


def _likeness(rows: Floats, exemplars: Floats) -> Floats:
    likeness: Floats = KERNEL_SHARPNESS * rows @ exemplars.T
    likeness -= KERNEL_SHARPNESS
    return np.exp(likeness, out=likeness)


def _whitened_means(rows: Floats, origins: Array, count: int) -> tuple[Floats, Floats]:
    """Each source's mean, as a unit vector on the axes that best tell sources apart, and axes to fill up `LENGTH`.

    A few sources span only a few axes. The spare ones let textures that are added later differ from each other.
    """
    means = class_means(rows, origins, count)
    rows -= means[origins]
    scatter = rows.T @ rows / max(1, len(rows) - count)
    scatter.flat[:: len(scatter) + 1] += SHRINKAGE
    root = scipy.linalg.cholesky(scatter, lower=True, check_finite=False)
    white = scipy.linalg.solve_triangular(root, means.T, lower=True, check_finite=False).T
    places = white @ principal_axes(white, min(LENGTH, count - 1))
    places = unit(places / (places.std(axis=0) + np.float32(1e-6)) ** EVENING)
    sample = rows[:: -(-len(rows) // 1024)]
    axes = principal_axes(sample, LENGTH - places.shape[1])
    axes /= (sample @ axes).std(axis=0) + np.float32(0.1)
    axes *= SPARE_SHARE / np.sqrt(LENGTH)
    return places, np.pad(axes, ((0, 0), (0, LENGTH - places.shape[1] - axes.shape[1])))


def _drawn_together(places: Floats, labels: Array) -> Floats:
    """Diffuse along the graph of close, mostly mutual neighbours. A label draws its sources together too."""
    known = labels != UNLABELLED
    if labels.max() > 0:
        places[known] = unit(
            places[known] + 0.5 * unit(class_means(places[known], labels[known], labels.max() + 1))[labels[known]]
        )
    count, most = len(places), min(NEIGHBOURS, len(places) - 1)
    likeness = places @ places.T
    np.fill_diagonal(likeness, -1)
    own, near = np.arange(count).repeat(most), np.argpartition(-likeness, most, axis=1)[:, :most].ravel()
    pulls = ((likeness[own, near] - LEAST_LIKENESS) / (1 - LEAST_LIKENESS)).clip(0) ** 2
    pulls *= np.where(np.isin(near * count + own, own * count + near), 1.1, 0.1)
    pulls *= (labels[own] == labels[near]) | ~known[own] | ~known[near]
    graph, drawn = scipy.sparse.csr_array((pulls, (own, near)), (count, count)), places
    for _ in range(4):
        drawn = unit(0.2 * places + 0.8 * (graph @ drawn + 0.1 * drawn) / (graph.sum(axis=1)[:, None] + 0.1))
    return drawn.astype(np.float32)
