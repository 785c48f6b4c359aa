"""Whole sum and difference histograms, classified by maximum likelihood (Unser 1986)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from texcore.arrays import Array, Floats
from texcore.methods.nearest import NearestReference, plain_region
from texcore.methods.pairs import Distances, GreyLevels, count_pairs, sums_and_differences
from texcore.params import Params
from texcore.region import Region


class SumDiffParams(Params):
    levels: GreyLevels = 16
    distances: Distances = 1


def sumdiff_histograms(image: ArrayLike, mask: ArrayLike | None = None, **params: object) -> Array:
    """Counts of a + b, from 0, and of a − b, from 1 − levels, where b is the level at an offset from a.

    `params` are `SumDiffParams`. Returns (distances, 4 directions, 2, 2 × levels − 1), for 0°, 45°, 90° and 135°.

    >>> sumdiff_histograms(np.uint8([[0, 0, 255]]), levels=2)[0, 0].tolist()
    [[1, 1, 0], [1, 1, 0]]
    """
    chosen = SumDiffParams.parse(params)
    return _histograms(plain_region(image, mask), chosen).reshape(chosen.distances, 4, 2, -1)


def log_frequencies(histograms: Array) -> Array:
    """With one added to every bin, so that no sum or difference is impossible."""
    logs: Array = np.log((histograms + 1) / (histograms + 1).sum(axis=-1, keepdims=True))
    return logs


def _histograms(region: Region, params: SumDiffParams) -> Array:
    return sums_and_differences(count_pairs(region, params.levels, params.distances))


class SumDiff(NearestReference[SumDiffParams]):
    """A reference is its log frequencies. A query is its counts over their total."""

    @staticmethod
    def measure(region: Region, params: SumDiffParams) -> Array:
        return log_frequencies(_histograms(region, params)).ravel()

    def query(self, region: Region) -> Array:
        histograms = _histograms(region, self.params).ravel()
        shares: Array = histograms / histograms.sum()
        return shares

    def distances(self, query: Floats, references: Floats) -> Floats:
        """Minus the log-likelihood, less the least that it could be: a Kullback–Leibler divergence, ranked alike."""
        totals = query.reshape(8 * self.params.distances, -1).sum(axis=1)
        divergences: Floats = xlogy(query, query).sum() - xlogy(totals, totals).sum() - references @ query
        return divergences


METHOD = SumDiff.method(
    "sumdiff",
    "Whole histograms of the sums and differences of neighbouring pixels, by maximum likelihood.",
    SumDiffParams,
    "kullback-leibler",
)
