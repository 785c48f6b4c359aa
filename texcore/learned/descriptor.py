"""The retrieval descriptor."""

from dataclasses import dataclass

import numpy as np

from texcore.arrays import Array, Floats
from texcore.learned.heads import class_means, principal_axes, solve_ridge

LENGTH = 128


@dataclass(frozen=True, eq=False)
class Projection:
    centre: Floats
    weights: Floats

    def describe(self, features: Floats) -> Floats:
        return unit((features - self.centre) @ self.weights)


def unit(rows: Floats) -> Floats:
    scaled: Floats = rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + np.float32(1e-20))
    return scaled


def fit_projections(features: list[Floats], origins: list[Array], labels: Array) -> list[Projection]:
    """Map each size's features to the place of the source that they were cut from."""
    centres = [rows.mean(axis=0) for rows in features]
    spreads = [rows.std(axis=0) + 0.1 * rows.std(axis=0).mean() + 1e-4 for rows in features]
    standard = [(rows - centre) / spread for rows, centre, spread in zip(features, centres, spreads, strict=True)]
    means = class_means(np.vstack(standard[-2:]), np.concatenate(origins[-2:]), len(labels))
    places = means @ principal_axes(means, LENGTH)
    places = unit(places / np.sqrt(places.std(axis=0) + 1))
    places = np.pad(places, ((0, 0), (0, LENGTH - places.shape[1])))
    return [
        Projection(
            centre, solve_ridge(rows.T @ rows / len(rows), rows.T @ places[origin] / len(rows), 1) / spread[:, None]
        )
        for rows, origin, centre, spread in zip(standard, origins, centres, spreads, strict=True)
    ]
