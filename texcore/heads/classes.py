"""The class head: two classifiers on pooled features, both fitted in closed form."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from texcore.arrays import Array, Floats
from texcore.heads.algebra import class_means, principal_axes, solve_ridge, solve_scatter, unit

SHRINKAGE = 0.6
COMPONENTS = 96
DAMPING = 10.0
"""Principal components with more variance than this many features are scaled down to about it."""
MAX_EXEMPLARS = 5600
KERNEL_RIDGE = 0.05
MAX_KERNEL_CLASSES = 200
DISTANCE_WEIGHT = 1.0


@dataclass(frozen=True, eq=False)
class ClassHead:
    """A shrinkage linear discriminant, and kernel ridge regression, which suits classes that have several looks."""

    centre: Floats
    projection: Floats
    """(features, classes + axes): the discriminant, then the space of the kernel."""
    offsets: Floats
    normalised: Array
    """Whether the kernel compares points in that space by their angle, and not their distance."""
    exemplars: Floats
    coefficients: Floats
    """(exemplars, classes), or no columns when classes are too many for the exemplars to cover."""
    distance_weight: Array
    """In the in-distribution score, of the logarithm of the squared distance to the nearest exemplar."""

    @classmethod
    def fit(cls, features: Floats, labels: Array, class_count: int, importance: Floats | float = 1) -> Self:
        """The kernel's space has the discriminant axes and the principal components, with equal weight."""
        centre = features.mean(axis=0)
        rows = features - centre
        means = class_means(rows, labels, class_count)
        residuals = rows - means[labels]
        deviation = residuals.std(axis=0)
        deviation += 0.1 * deviation.mean() + 1e-4
        deviation /= importance
        for array in (rows, means, residuals):
            array /= deviation
        weights = len(rows) * solve_scatter(residuals, means.T, SHRINKAGE * len(rows))

        variances, directions = np.linalg.eigh(means @ weights)
        strongest = slice(-min(max(1, class_count - 1), MAX_KERNEL_CLASSES), None)
        discriminant = weights @ (directions[:, strongest] / np.sqrt(variances[strongest].clip(1e-6)))
        principal = principal_axes(rows, COMPONENTS)
        principal /= np.sqrt((residuals @ principal).var(axis=0) + DAMPING)
        axes = np.hstack(
            [a / np.sqrt((rows @ a).var(axis=0).sum() + np.float32(1e-6)) for a in (discriminant, principal)]
        )

        exemplars = rows[:MAX_EXEMPLARS] @ axes
        coefficients = np.zeros((len(exemplars), 0), np.float32)
        if class_count <= MAX_KERNEL_CLASSES:
            targets = np.eye(class_count, dtype=np.float32)[labels[:MAX_EXEMPLARS]] - 1 / class_count
            directions = unit(exemplars)
            coefficients = solve_ridge(_angular_kernel(directions @ directions.T), targets, KERNEL_RIDGE)
        # A class's mean scores about 1, so that heads differ only in how far to trust them.
        peaks = (means.T * weights).sum(axis=0) / 2
        scale = peaks.mean() + np.float32(1e-6)
        projection = np.hstack([weights / scale, axes]) / deviation[:, None]
        return cls(
            centre,
            projection,
            (-peaks / scale).astype(np.float32),
            np.array(True),
            exemplars,
            coefficients,
            np.array(DISTANCE_WEIGHT, np.float32),
        )

    def predict(self, features: Floats) -> tuple[Floats, Floats]:
        """Each row's (2, classes) scores, and its in-distribution score: high near a class and near an exemplar."""
        projected = (features - self.centre) @ self.projection
        linear, points = projected[:, : len(self.offsets)], projected[:, len(self.offsets) :]
        products, squares = points @ self.exemplars.T, (points**2).sum(axis=1, keepdims=True)
        distances = squares + self._squares - 2 * products
        linear += self.offsets
        kernel = np.zeros_like(linear)
        if self.coefficients.size and self.normalised:
            kernel = (
                _angular_kernel(products / np.sqrt(squares * self._squares + np.float32(1e-20))) @ self.coefficients
            )
        elif self.coefficients.size:
            kernel = np.exp(-np.minimum(distances, 30)) @ self.coefficients
        best = (kernel if self.coefficients.size else linear).max(axis=1)
        return np.stack([linear, kernel], axis=1), best - self.distance_weight * np.log(
            distances.min(axis=1).clip(1e-3)
        )

    @cached_property
    def _squares(self) -> Floats:
        squares: Floats = (self.exemplars**2).sum(axis=1)
        return squares


def _angular_kernel(cosines: Floats) -> Floats:
    """The Gaussian kernel of unit vectors. It overwrites `cosines`."""
    cosines *= 2
    cosines -= 2
    return np.exp(cosines, out=cosines)
