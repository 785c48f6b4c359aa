"""Four features of grey-level co-occurrence matrices (Haralick et al. 1973; Ohanian and Dubes 1992)."""

import numpy as np
from numpy.typing import ArrayLike

from texcore.arrays import Array
from texcore.kernels.compiling import kernel
from texcore.methods.nearest import NearestReference, plain_region
from texcore.methods.pairs import Distances, GreyLevels, count_pairs
from texcore.params import Params
from texcore.region import Region


class CooccurrenceParams(Params):
    levels: GreyLevels = 8
    distances: Distances = 3


def cooccurrence_features(image: ArrayLike, mask: ArrayLike | None = None, **params: object) -> Array:
    """Energy, contrast, correlation and entropy of the symmetric, normalised matrix P at each offset.

    They are ΣP², Σ(i − j)²P, Σ(i − μ)(j − μ)P / σ² (1 if σ is 0) and −ΣP ln P. `params` are `CooccurrenceParams`.
    Returns (distances, 4 directions, 4 features). Directions are 0°, 45°, 90° and 135°; one with no pair gives NaN.

    >>> cooccurrence_features(np.uint8([[0, 255], [0, 255]]), levels=2, distances=1)[0, 0].round(3).tolist()
    [0.5, 1.0, -1.0, 0.693]
    """
    return Cooccurrence.measure(plain_region(image, mask), CooccurrenceParams.parse(params)).reshape(-1, 4, 4)


class Cooccurrence(NearestReference[CooccurrenceParams]):
    @staticmethod
    def measure(region: Region, params: CooccurrenceParams) -> Array:
        return _features(count_pairs(region, params.levels, params.distances)).ravel()


@kernel("f8[:, ::1](i8[:, :, ::1])")
def _features(counts: Array) -> Array:
    offsets, levels, _ = counts.shape
    features = np.full((offsets, 4), np.nan)
    for offset in range(offsets):
        pairs = level_sum = 0
        for i in range(levels):
            for j in range(levels):
                pairs += counts[offset, i, j]
                level_sum += (i + j) * counts[offset, i, j]
        if not pairs:
            continue
        mean = level_sum / (2 * pairs)
        energy = contrast = covariance = entropy = 0.0
        for i in range(levels):
            for j in range(i + 1):
                p = (counts[offset, i, j] + counts[offset, j, i]) / (2 * pairs)
                if p:
                    mass = p if i == j else 2 * p
                    energy += mass * p
                    contrast += mass * (i - j) ** 2
                    covariance += mass * (i - mean) * (j - mean)
                    entropy -= mass * np.log(p)
        variance = covariance + contrast / 2
        features[offset, 0], features[offset, 1] = energy, contrast
        features[offset, 2], features[offset, 3] = covariance / variance if variance else 1.0, entropy
    return features


METHOD = Cooccurrence.method(
    "cooccurrence",
    "Energy, contrast, correlation and entropy of grey-level co-occurrence matrices.",
    CooccurrenceParams,
    "standardised-euclidean",
)
