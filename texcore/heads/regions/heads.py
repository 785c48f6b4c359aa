"""Heads on one network's features at one region size, all fitted in closed form."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from texcore.arrays import Array, Floats, Mask
from texcore.heads.algebra import class_means, principal_axes, solve_ridge, squared_distances

SHRINKAGE = 0.6
COMPONENTS = 256
DAMPING = 10.0
"""Principal components with more variance than this many features are scaled down to about it."""
MOST_EXEMPLARS = 3000
KERNEL_RIDGE = 0.03
MOST_KERNEL_CLASSES = 200
DISTANCE_WEIGHT = 0.3


@dataclass(frozen=True, eq=False)
class Head:
    """Two experts: a linear discriminant, and kernel ridge regression, which suits classes that have several looks."""

    centre: Floats
    projection: Floats
    """(features, classes + components): the discriminant, then the space in which the exemplars lie."""
    offsets: Floats
    exemplars: Floats
    votes: Floats
    """(exemplars, classes), or no columns when classes are too many for the exemplars to cover."""

    @classmethod
    def fit(cls, features: Floats, labels: Array, class_count: int, subsets: list[Mask]) -> list[Self]:
        """One head for each subset of the rows."""
        centre = features.mean(axis=0)
        spread = (features - class_means(features, labels, class_count)[labels]).std(axis=0)
        spread += 0.1 * spread.mean() + 1e-4
        standard = (features - centre) / spread
        axes = principal_axes(standard, COMPONENTS)
        points = standard @ axes
        axes /= np.sqrt((points - class_means(points, labels, class_count)[labels]).var(axis=0) + DAMPING)
        axes /= np.sqrt(2 * (standard @ axes).var(axis=0).sum() + np.float32(1e-6))
        heads = []
        for subset in subsets:
            weights, offsets = _discriminant(standard[subset], labels[subset], class_count)
            exemplars = standard[subset][:MOST_EXEMPLARS] @ axes
            targets = np.eye(class_count, dtype=np.float32)[labels[subset][:MOST_EXEMPLARS]]
            votes = targets[:, :0]
            if class_count <= MOST_KERNEL_CLASSES:
                votes = solve_ridge(
                    np.exp(-squared_distances(exemplars, exemplars)), targets - 1 / class_count, KERNEL_RIDGE
                )
            heads.append(cls(centre, np.hstack([weights, axes]) / spread[:, None], offsets, exemplars, votes))
        return heads

    def judge(self, features: Floats) -> tuple[Floats, Floats]:
        """Each row's (2, classes) scores, and its familiarity: high if a class claims it and an exemplar is near."""
        projected = (features - self.centre) @ self.projection
        linear, points = projected[:, : len(self.offsets)], projected[:, len(self.offsets) :]
        distances = (points**2).sum(axis=1, keepdims=True) + self._lengths - 2 * points @ self.exemplars.T
        linear += self.offsets
        kernel = np.exp(-np.minimum(distances, 30)) @ self.votes if self.votes.size else np.zeros_like(linear)
        claim = (kernel if self.votes.size else linear).max(axis=1)
        return np.stack([linear, kernel], axis=1), claim - DISTANCE_WEIGHT * np.log(distances.min(axis=1).clip(1e-3))

    @cached_property
    def _lengths(self) -> Floats:
        lengths: Floats = (self.exemplars**2).sum(axis=1)
        return lengths


def _discriminant(rows: Floats, labels: Array, class_count: int) -> tuple[Floats, Floats]:
    """Shrinkage LDA, scaled so that a class's mean scores about 1: sizes then differ only in how far to trust it."""
    means = class_means(rows, labels, class_count)
    residuals = rows - means[labels]
    weights = solve_ridge(residuals.T @ residuals / len(rows), means.T, SHRINKAGE)
    peaks = (means.T * weights).sum(axis=0) / 2
    scale = peaks.mean() + np.float32(1e-6)
    return weights / scale, -peaks / scale
