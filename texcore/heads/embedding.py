"""The retrieval embedding. Each source gets a unit-length prototype, and a region is regressed onto its source's.

No label is needed. Prototypes are the sources' mean features, whitened by the covariance among views of one source,
and then diffused along the graph of their nearest neighbours, which most likely show the same texture.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse

from texcore.arrays import Array, Floats, Mask
from texcore.heads.algebra import class_means, principal_axes, solve_ridge, solve_scatter, unit
from texcore.sampling.sources import UNLABELLED

LENGTH = 128
SHRINKAGE = 0.3
RECAPTURED_WEIGHT = 0.2
"""Of a recaptured crop, beside an aligned one. More suits other photographs, and less suits parts of the same one."""
WHITENING_POWER = 0.4
"""Axes are divided by this power of their deviation, so that a few do not decide everything."""
SPARE_SHARE = 0.3
NEIGHBOURS = 10
MIN_SIMILARITY = 0.4
"""The cosine under which a neighbour has no weight."""
LINEAR_RIDGE = 0.3
KERNEL_RIDGE = 0.3
KERNEL_SHARPNESS = 8
MAX_EXEMPLARS = 6000


@dataclass(frozen=True, eq=False)
class Prototypes:
    vectors: Floats
    """(sources, axes)"""
    seen: Mask
    """The sources that had a crop. The others' vectors are 0."""
    gains: Floats
    """Standardises the features."""
    spare_axes: Floats
    """A few sources span only a few axes. These fill `LENGTH`, and let textures that are added later differ."""

    @classmethod
    def fit(cls, centred: Floats, origins: Array, recaptured: Mask, labels: Array) -> Self:
        """From crops' features, each crop's source and kind, and each source's label."""
        deviation = centred.std(axis=0)
        gains = (1 / (deviation + 0.1 * deviation.mean() + 1e-4)).astype(np.float32)
        seen, origins = np.unique(origins, return_inverse=True)
        rows: Floats = centred * gains
        shares = _shares(recaptured)
        means = class_means(rows * shares, origins, len(seen)) / class_means(shares, origins, len(seen))
        rows -= means[origins]
        rows *= np.sqrt(shares)
        freedom = max(1, len(rows) - len(seen))
        gram = freedom * means @ solve_scatter(rows, means.T, SHRINKAGE * freedom)  # of the whitened means
        axes = principal_axes(gram, min(LENGTH, len(seen) - 1))
        points = axes * np.sqrt((axes * (gram @ axes)).sum(axis=0).clip(0))
        points = unit(np.asarray(points / (points.std(axis=0) + 1e-6) ** WHITENING_POWER, np.float32))
        vectors = np.zeros((len(labels), points.shape[1]), np.float32)
        vectors[seen] = _diffused(points, labels[seen])
        spare = _spare_axes(rows[:: -(-len(rows) // 1024)], LENGTH - points.shape[1])
        return cls(vectors, np.isin(np.arange(len(labels)), seen), gains, spare)


@dataclass(frozen=True, eq=False)
class Embedding:
    """A linear map with a kernel correction near its training crops. A new texture gets the linear map alone."""

    centre: Floats
    weights: Floats
    exemplars: Floats
    corrections: Floats

    @classmethod
    def fit(cls, features: Floats, origins: Array, recaptured: Mask, prototypes: Prototypes) -> Self:
        centre, seen = features.mean(axis=0), prototypes.seen[origins]
        rows, targets = (features[seen] - centre) * prototypes.gains, prototypes.vectors[origins[seen]]
        roots = np.sqrt(_shares(recaptured[seen]) / len(rows))
        weighted = rows * roots
        weights = solve_scatter(weighted, weighted.T @ (targets * roots), LINEAR_RIDGE)
        weights = np.hstack([weights, prototypes.spare_axes])
        exemplars = unit(rows[:MAX_EXEMPLARS] @ weights)
        residuals = np.zeros_like(exemplars)
        residuals[:, : targets.shape[1]] = targets[:MAX_EXEMPLARS] - exemplars[:, : targets.shape[1]]
        corrections = solve_ridge(_kernel(exemplars, exemplars), residuals, KERNEL_RIDGE)
        return cls(centre, weights * prototypes.gains[:, None], exemplars, corrections)

    def describe(self, features: Floats) -> Floats:
        linear = unit((features - self.centre) @ self.weights)
        return unit(linear + _kernel(linear, self.exemplars) @ self.corrections)


def clusters(vectors: Floats, count: int, rng: np.random.Generator) -> Array:
    """Spherical k-means: a number from 0 for each row."""
    centres = vectors[rng.permutation(len(vectors))[:count]]
    for _ in range(10):
        nearest = np.unique((vectors @ centres.T).argmax(axis=1), return_inverse=True)[1]
        centres = unit(class_means(vectors, nearest, int(nearest.max()) + 1))
    return nearest


def _shares(recaptured: Mask) -> Floats:
    """A column of the crops' weights, whose mean is 1."""
    shares = np.where(recaptured, RECAPTURED_WEIGHT, 1)[:, None]
    return np.asarray(shares / shares.mean(), np.float32)


def _kernel(rows: Floats, exemplars: Floats) -> Floats:
    values: Floats = KERNEL_SHARPNESS * rows @ exemplars.T
    values -= KERNEL_SHARPNESS
    return np.exp(values, out=values)


def _spare_axes(residuals: Floats, count: int) -> Floats:
    axes = principal_axes(residuals, count)
    axes /= (residuals @ axes).std(axis=0) + np.float32(0.1)
    axes *= SPARE_SHARE / np.sqrt(LENGTH)
    return np.pad(axes, ((0, 0), (0, count - axes.shape[1])))


def _diffused(points: Floats, labels: Array) -> Floats:
    """Along the graph of close, mostly mutual neighbours. A label draws its sources together too."""
    known = labels != UNLABELLED
    if labels.max() > 0:
        centres = unit(class_means(points[known], labels[known], labels.max() + 1))
        points[known] = unit(points[known] + 0.5 * centres[labels[known]])
    count, most = len(points), min(NEIGHBOURS, len(points) - 1)
    cosines = points @ points.T
    np.fill_diagonal(cosines, -1)
    own, near = np.arange(count).repeat(most), np.argpartition(-cosines, most, axis=1)[:, :most].ravel()
    weights = ((cosines[own, near] - MIN_SIMILARITY) / (1 - MIN_SIMILARITY)).clip(0) ** 2
    weights *= np.where(np.isin(near * count + own, own * count + near), 1.1, 0.1)
    weights *= (labels[own] == labels[near]) | ~known[own] | ~known[near]
    graph, diffused = scipy.sparse.csr_array((weights, (own, near)), (count, count)), points
    for _ in range(4):
        diffused = unit(0.2 * points + 0.8 * (graph @ diffused + 0.1 * diffused) / (graph.sum(axis=1)[:, None] + 0.1))
    return diffused.astype(np.float32)
