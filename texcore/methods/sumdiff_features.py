"""Nine global features of the sum and difference histograms, under a Gaussian likelihood (Unser 1986)."""

import numpy as np
from numpy.typing import ArrayLike

from texcore.arrays import Array
from texcore.kernels.compiling import kernel
from texcore.methods.nearest import NearestReference, plain_region, tiles
from texcore.methods.pairs import Distances, GreyLevels, count_pairs, sums_and_differences
from texcore.params import Params
from texcore.region import Region

SCATTER_TILE = 64
MAX_SCATTER_TILES = 256


class SumDiffFeaturesParams(Params):
    levels: GreyLevels = 8
    distances: Distances = 10


def sumdiff_features(image: ArrayLike, mask: ArrayLike | None = None, **params: object) -> Array:
    """Mean, variance, energy, covariance, entropy, contrast, homogeneity, cluster shade and cluster prominence.

    `params` are `SumDiffFeaturesParams`. Returns (distances, 4 directions, 9 features).
    Directions are 0°, 45°, 90° and 135°; one with no pair gives NaN.

    >>> sumdiff_features(np.uint8([[0, 255]]), levels=2, distances=1)[0, 0].tolist()
    [0.5, 0.5, 1.0, -0.5, 0.0, 1.0, 0.5, 0.0, 0.0]
    """
    return SumDiffFeatures.measure(plain_region(image, mask), SumDiffFeaturesParams.parse(params)).reshape(-1, 4, 9)


class SumDiffFeatures(NearestReference[SumDiffFeaturesParams]):
    @staticmethod
    def measure(region: Region, params: SumDiffFeaturesParams) -> Array:
        return _features(sums_and_differences(count_pairs(region, params.levels, params.distances))).ravel()

    @staticmethod
    def scatter(region: Region, params: SumDiffFeaturesParams) -> Array | None:
        """Over tiles. Variances across references would give huge weights to whatever they all share."""
        cells = map(region.crop, tiles(region, SCATTER_TILE, SCATTER_TILE))
        usable = [cell for cell in cells if 2 * cell.area >= SCATTER_TILE**2]
        if len(usable) < 2:
            return None
        usable = usable[:: -(-len(usable) // MAX_SCATTER_TILES)]
        variances: Array = np.var([SumDiffFeatures.measure(cell, params) for cell in usable], axis=0, ddof=1)
        return variances


@kernel("f8[:, ::1](i8[:, :, ::1])")
def _features(histograms: Array) -> Array:
    offsets, _, bins = histograms.shape
    features = np.full((offsets, 9), np.nan)
    for offset in range(offsets):
        pairs = total = 0
        for k in range(bins):
            pairs += histograms[offset, 0, k]
            total += k * histograms[offset, 0, k]
        if not pairs:
            continue
        spread = shade = prominence = sum_energy = contrast = homogeneity = difference_energy = entropy = 0.0
        for k in range(bins):
            p = histograms[offset, 0, k] / pairs
            if p > 0:
                deviation = k - total / pairs
                spread += p * deviation**2
                shade += p * deviation**3
                prominence += p * deviation**4
                sum_energy += p * p
                entropy -= p * np.log(p)
            p = histograms[offset, 1, k] / pairs
            if p > 0:
                contrast += p * (k - bins // 2) ** 2
                homogeneity += p / (1 + (k - bins // 2) ** 2)
                difference_energy += p * p
                entropy -= p * np.log(p)
        row = features[offset]
        row[0], row[1], row[2] = total / pairs / 2, (spread + contrast) / 2, sum_energy * difference_energy
        row[3], row[4], row[5] = (spread - contrast) / 2, entropy, contrast
        row[6], row[7], row[8] = homogeneity, shade, prominence
    return features


METHOD = SumDiffFeatures.method(
    "sumdiff-features",
    "Nine global features of the sum and difference histograms at each offset.",
    SumDiffFeaturesParams,
    "standardised-euclidean",
)
