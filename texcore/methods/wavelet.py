"""Channel energies of the tree-structured wavelet transform (Chang and Kuo 1993), on PyWavelets' filters."""

import functools
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pywt
from numpy.typing import ArrayLike
from pydantic import Field

from texcore.arrays import Array, Floats, Mask
from texcore.kernels.compiling import inlined, kernel
from texcore.methods.nearest import NearestReference, plain_region, squared_distances, tiles
from texcore.params import Params
from texcore.protocol import too_small
from texcore.region import Region

MAX_SQUARE = 2048


class WaveletParams(Params):
    filter: Literal["haar", "db2", "db3", "db4", "db5", "db6", "db7", "db8", "db9", "db10"] = "db2"
    """By PyWavelets' name. The Daubechies filters of 4, 12 and 20 taps are db2, db6 and db10."""
    depth: int = Field(4, ge=1, le=4)
    """How many times channels are split."""
    channels: int = Field(175, ge=1, le=255)
    """How many of the query's strongest channels are compared."""
    split_threshold: float = Field(0.0, ge=0, le=1)
    """The adaptive tree: a channel is split only if it has this share of the most energy at its depth. 0 splits all."""


def wavelet_energies(image: ArrayLike, mask: ArrayLike | None = None, **params: object) -> Array:
    """Each channel's sum of absolute coefficients, times the number of channels, over the region's area.

    The region is centred in the smallest square whose side is a power of 2, filled with its mean, and transformed
    with periodic extension. Of `WaveletParams`, `filter` and `depth` matter. Returns (2^depth, 2^depth): the bits of
    the two indices say, first split first, where the high-pass filter ran down the columns and along the rows.
    The mean is taken off, so [0, 0], the low-pass channel, says nothing of brightness.

    >>> wavelet_energies(np.uint8([[0, 8], [0, 8]]), filter="haar", depth=1).round(6).tolist()
    [[0.0, 8.0], [0.0, 0.0]]
    """
    chosen = WaveletParams.parse(params)
    return _energies(plain_region(image, mask).trimmed(), chosen, [chosen.depth])[0]


def _energies(region: Region, params: WaveletParams, depths: Sequence[int]) -> list[Array]:
    if max(region.mask.shape) <= MAX_SQUARE:
        pieces = [region]
    else:
        pieces = [region.crop(box).trimmed() for box in tiles(region, MAX_SQUARE // 4, MAX_SQUARE // 4)]
    sums, joined = [np.zeros((1 << depth, 1 << depth)) for depth in depths], False
    for piece in pieces:
        grey, mask = piece.levels(), np.ascontiguousarray(piece.mask)
        side = 1 << max(params.depth, (max(mask.shape) - 1).bit_length())
        joined = joined or _has_neighbours(mask)
        for total in sums:
            _add_magnitudes(grey, mask, side, _filter_bank(params.filter), total)
    if not joined:
        raise too_small("two neighbouring pixels")
    return [total * (total.size / region.area) for total in sums]


@functools.cache
def _filter_bank(name: str) -> Array:
    return np.array(pywt.Wavelet(name).filter_bank[:2])


def _leaves(energies: Sequence[Array], threshold: float) -> list[Mask]:
    """For each depth, the channels where the adaptive tree stops. The low-pass channel is always split."""
    leaves, reached = [], np.ones((2, 2), bool)
    for level in energies[:-1]:
        split = reached & (level >= threshold * level[reached].max())
        split[0, 0] = True
        leaves.append(reached & ~split)
        reached = split.repeat(2, axis=0).repeat(2, axis=1)
    return [*leaves, reached]


def _depths(params: WaveletParams) -> range:
    return range(1 if params.split_threshold else params.depth, params.depth + 1)


def _without_low_pass(levels: Sequence[Array]) -> Array:
    return np.concatenate([level.ravel()[1:] for level in levels])


class Wavelet(NearestReference[WaveletParams]):
    """A reference keeps its full tree, and each query picks the channels to compare."""

    @staticmethod
    def measure(region: Region, params: WaveletParams) -> Array:
        return _without_low_pass(_energies(region, params, _depths(params)))

    def query(self, region: Region) -> Array:
        levels = _energies(region, self.params, _depths(self.params))
        energies = _without_low_pass(levels)
        if len(levels) > 1:
            energies[~_without_low_pass(_leaves(levels, self.params.split_threshold))] = np.nan
        energies[np.argsort(-energies, kind="stable")[self.params.channels :]] = np.nan
        return energies

    def distances(self, query: Floats, references: Floats) -> Floats:
        return squared_distances(query, references, np.ones_like(query))


@kernel("b1(Array(b1, 2, 'C', True))")
def _has_neighbours(mask: Mask) -> bool:
    height, width = mask.shape
    for y in range(height):
        for x in range(width):
            if mask[y, x]:
                if x and mask[y, x - 1]:
                    return True
                for above in range(max(x - 1, 0), min(x + 2, width) if y else 0):
                    if mask[y - 1, above]:
                        return True
    return False


@inlined
def _split_columns(source: Array, target: Array, length: int, bank: Array) -> None:
    """Each band of `length` rows becomes a low-pass and a high-pass band, in PyWavelets' periodization phase."""
    taps, half = bank.shape[1], length // 2
    for start in range(0, len(source), length):
        for k in range(half):
            low, high = target[start + k], target[start + half + k]
            for tap in range(0, taps, 2):
                a = source[start + ((2 * k + taps // 2 - tap) & (length - 1))]
                b = source[start + ((2 * k + taps // 2 - tap - 1) & (length - 1))]
                low_a, low_b, high_a, high_b = bank[0, tap], bank[0, tap + 1], bank[1, tap], bank[1, tap + 1]
                if tap:
                    for x in range(len(low)):
                        first, second = a[x], b[x]
                        low[x] += low_a * first + low_b * second
                        high[x] += high_a * first + high_b * second
                else:
                    for x in range(len(low)):
                        first, second = a[x], b[x]
                        low[x] = low_a * first + low_b * second
                        high[x] = high_a * first + high_b * second


@kernel("void(Array(u1, 2, 'C', True), Array(b1, 2, 'C', True), i8, f8[:, ::1], f8[:, ::1])")
def _add_magnitudes(grey: Array, mask: Mask, side: int, bank: Array, sums: Array) -> None:
    """The full tree is separable, so all splits run down the columns, and then again on the transpose.

    That keeps every inner loop contiguous. Columns go through in strips that stay in cache.
    """
    height, width = grey.shape
    top, left, band = (side - height) // 2, (side - width) // 2, side // len(sums)
    total = area = 0
    for y in range(height):
        for x in range(width):
            total += grey[y, x] * mask[y, x]
            area += mask[y, x]
    mean, strip = total / area, min(side, 64)
    turned = np.zeros((side // strip, side, strip))
    source, target = np.empty((side, strip)), np.empty((side, strip))
    first_passes = -(-width // strip)
    for step in range(first_passes + len(turned)):
        start = step * strip
        if step < first_passes:
            source.fill(0)
            for y in range(height):
                values, inside, line = grey[y, start:], mask[y, start:], source[top + y]
                for x in range(min(strip, width - start)):
                    line[x] = (values[x] - mean) * inside[x]
        else:
            source = turned[step - first_passes]
        length = side
        while length > band:
            _split_columns(source, target, length, bank)
            source, target, length = target, source, length // 2
        if step < first_passes:
            for block in range(len(turned)):
                for x in range(min(strip, width - start)):
                    line, column = turned[block, left + start + x], source[block * strip :, x]
                    for y in range(strip):
                        line[y] = column[y]
        else:
            for across in range(len(sums)):
                magnitudes = np.zeros(strip)
                for y in range(band):
                    line = source[across * band + y]
                    for x in range(strip):
                        magnitudes[x] += abs(line[x])
                for x in range(strip):
                    sums[((step - first_passes) * strip + x) // band, across] += magnitudes[x]


METHOD = Wavelet.method(
    "wavelet", "Energies of the strongest channels of a wavelet packet transform.", WaveletParams, "euclidean"
)
