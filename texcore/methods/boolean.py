"""One-dimensional Boolean models of an image's binary planes (García-Sevilla, Petrou and Kamata 1999)."""

import functools
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from texcore.arrays import Array, Arrays, Floats, Mask
from texcore.kernels.compiling import kernel
from texcore.methods.boolean_law import LONGEST_RUN, SHAPES, Lengths, fit_on_grid, log_laws, overlap_distances, refine
from texcore.methods.nearest import NearestReference, plain_region, tiles
from texcore.params import Params
from texcore.protocol import too_small
from texcore.region import Region

BAND_PIXELS = 1 << 20


class BooleanParams(Params):
    splitting: Literal["bit-slicing", "quantisation"] = "bit-slicing"
    """A binary plane is one bit of the grey value, from the highest down, or one of several equal grey ranges."""
    planes: int = Field(8, ge=1, le=8)
    """Low bits follow the exact grey values: use 3 planes if brightness or contrast varies between images."""
    lengths: Lengths = "rayleigh"
    """The family of laws for the length of a mark."""


def run_lengths(image: ArrayLike, mask: ArrayLike | None = None, **params: object) -> Array:
    """Counts of complete runs, whose two neighbours are in the region too, as [direction, plane, colour, length].

    `params` are `BooleanParams`. Direction 0 is along rows. Runs longer than 255 count as 255.

    >>> run_lengths(255 * np.uint8([[1, 1, 0, 0, 0, 1, 0, 1, 1]]), planes=1)[0, 0, :, :4].tolist()
    [[0, 1, 0, 1], [0, 1, 0, 0]]
    """
    return _count_runs(plain_region(image, mask), BooleanParams.parse(params))


def boolean_features(image: ArrayLike, mask: ArrayLike | None = None, **params: object) -> Array:
    """The fitted models as [direction, plane, foreground colour]: (p, σ), or (p, μ, s) for normal lengths.

    `params` are `BooleanParams`. A plane without a complete run of each colour gives zeros.
    """
    lengths, runs = BooleanParams.parse(params).lengths, run_lengths(image, mask, **params)
    fits = fit_on_grid(runs.reshape(-1, *runs.shape[2:]), lengths).reshape(*runs.shape[:3], 2)
    features = np.zeros((*runs.shape[:3], 1 + SHAPES[lengths].shape[1]))
    for index in map(tuple, np.argwhere(fits[..., 0])):
        p, start = fits[index]
        features[index] = p, *refine(p, int(start), runs[index], lengths)
    return features


@functools.cache
def _plane_bits(splitting: str, planes: int) -> Array:
    """For each grey value, a byte whose bits from the highest down are its colours in the planes."""
    values = np.arange(256)
    return (values if splitting == "bit-slicing" else 128 >> (values * planes // 256)).astype(np.uint8)


def _count_runs(region: Region, params: BooleanParams) -> Array:
    runs = np.zeros((2, params.planes, 2, LONGEST_RUN + 1), np.int64)
    bits, (height, width) = _plane_bits(params.splitting, params.planes), region.mask.shape
    longest = 0
    for direction, band in enumerate([(-(-BAND_PIXELS // width), width), (height, -(-BAND_PIXELS // height))]):
        for piece in [region] if region.mask.size <= BAND_PIXELS else map(region.crop, tiles(region, *band)):
            grey, mask = (piece.levels().T, piece.mask.T) if direction else (piece.levels(), piece.mask)
            longest = max(longest, _add_runs(grey, mask, bits, runs[direction]))
    if longest < 3:
        raise too_small("three pixels in a row or a column")
    return runs


class BooleanModel(NearestReference[BooleanParams]):
    def __init__(self, arrays: Arrays, params: BooleanParams) -> None:
        super().__init__(arrays, params)
        log_laws(params.lengths)  # a quarter of a second, which the first query should not wait for

    @staticmethod
    def measure(region: Region, params: BooleanParams) -> Array:
        return fit_on_grid(_count_runs(region, params).reshape(-1, 2, LONGEST_RUN + 1), params.lengths).ravel()

    def distances(self, query: Floats, references: Floats) -> Floats:
        return overlap_distances(query, references, self.params.lengths)


@kernel("i8(Array(u1, 2, 'A', True), Array(b1, 2, 'A', True), u1[::1], i8[:, :, ::1])")
def _add_runs(grey: Array, mask: Mask, bits: Array, runs: Array) -> int:
    """Add the complete runs along rows. Returns the longest unbroken stretch of the mask.

    Noisy planes defeat branch prediction, so every position is written down, and kept only if the colour changes there.
    """
    height, width = grey.shape
    stretch, changes = np.empty(width, np.uint8), np.empty(width, np.uint8)
    edges, longest = np.empty(width, np.uint32), 0
    for y in range(height):
        x = 0
        while x < width:
            length = 0
            while x + length < width and mask[y, x + length]:
                stretch[length] = bits[grey[y, x + length]]
                length += 1
            x += length + 1
            longest = max(longest, length)
            if length < 3:
                continue
            for k in range(length - 1):
                changes[k] = stretch[k] ^ stretch[k + 1]
            for plane in range(len(runs)):
                shift, count = np.uint64(7 - plane), np.uint64(0)
                for k in range(length - 1):
                    edges[count] = k
                    count += (changes[k] >> shift) & np.uint64(1)
                colour = (stretch[0] >> shift) & np.uint64(1)
                for k in range(np.int64(count) - 1):
                    colour ^= np.uint64(1)
                    runs[plane, colour, np.uint64(min(edges[k + 1] - edges[k], LONGEST_RUN))] += 1
    return longest


METHOD = BooleanModel.method(
    "boolean", "One-dimensional Boolean models of the runs in each binary plane.", BooleanParams, "probability-overlap"
)
