"""Square blocks of a region's grey values, each as one row of pixels."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import distance_transform_edt

from texcore.arrays import Array, Floats, Mask
from texcore.kernels.compiling import kernel
from texcore.region import Region

GOLDEN_RATIO = (1 + 5**0.5) / 2


def sample_blocks(region: Region, side: int, most: int, phase: float = 0.0) -> Floats:
    """Up to `most` of the blocks that lie wholly inside the mask, evenly spread. Only their pixels are read.

    Another `phase`, from 0 to 1, gives another sample.
    """
    height, width = region.mask.shape
    if min(height, width) < side:
        return np.empty((0, side * side), np.float32)
    if region.area == region.mask.size:
        corners = _even_ranks((height - side + 1) * (width - side + 1), most, phase)
    else:
        whole = _whole_blocks(region.mask, side).ravel()
        corners = _even_ranks(int(np.count_nonzero(whole)), most, phase)
        _ranks_to_positions(whole, corners)
    windows = sliding_window_view(region.pixels, (side, side), (0, 1))[np.divmod(corners, width - side + 1)]
    pixels = windows.reshape(len(corners), region.pixels.shape[2], side * side).swapaxes(1, 2)
    return replace(region, pixels=pixels, mask=np.ones(pixels.shape[:2], bool)).grey()


class PixelBlocks:
    """A block for each pixel inside the mask, in reading order.

    It is the block around the pixel or, at an edge, the nearest one that is wholly inside. Where the mask is too thin
    to have one near, the nearest pixels inside stand in for those outside.
    """

    def __init__(self, region: Region, side: int) -> None:
        grey, mask, half = region.grey(), region.mask, side // 2
        height, width = mask.shape
        padding = (half, side - 1 - half)
        self._side, self._stride = side, width + side - 1
        if region.area == mask.size and min(height, width) >= side:
            rows, columns = (np.arange(length).clip(half, length - side + half) for length in mask.shape)
            self._corners = (rows[:, None] * self._stride + columns).ravel()
        else:
            centres, thin = np.indices(mask.shape), mask
            if (whole := _whole_blocks(np.pad(mask, padding), side)).any():
                distance, nearest = distance_transform_edt(~whole, return_indices=True)
                centres, thin = np.where(distance <= side, nearest, centres), mask & (distance > side)
            if thin.any():
                grey = grey[tuple(distance_transform_edt(~mask, return_distances=False, return_indices=True))]
            self._corners = centres[0][mask] * self._stride + centres[1][mask]
        self._grey = np.pad(grey, padding, "edge").ravel()

    def __getitem__(self, pixels: slice) -> Floats:
        corners = self._corners[pixels]
        blocks = np.empty((len(corners), self._side**2), np.float32)
        offsets = np.arange(self._side)[:, None] * self._stride + np.arange(self._side)
        _gather(self._grey, corners, offsets.ravel(), blocks)
        return blocks


def _whole_blocks(mask: Mask, side: int) -> Mask:
    """By top left corner, whether a block lies wholly inside the mask."""
    height, width = mask.shape[0] - side + 1, mask.shape[1] - side + 1
    tall = mask[:height].copy()
    for offset in range(1, side):
        tall &= mask[offset : offset + height]
    whole = tall[:, :width].copy()
    for offset in range(1, side):
        whole &= tall[:, offset : offset + width]
    return whole


def _even_ranks(total: int, most: int, phase: float) -> Array:
    """One number from each of `most` equal runs of 0 to `total`. Its place in the run varies, to avoid aliasing."""
    if total <= most:
        return np.arange(total)
    edges = np.arange(most + 1) * total // most
    ranks: Array = edges[:-1] + ((phase + np.arange(most) * GOLDEN_RATIO) % 1 * np.diff(edges)).astype(np.int64)
    return ranks


@kernel("void(b1[::1], i8[::1])")
def _ranks_to_positions(flags: Mask, ranks: Array) -> None:
    """`ranks[:] = flatnonzero(flags)[ranks]` for rising ranks, without eight bytes a flag."""
    position, seen = -1, -1
    for index in range(len(ranks)):
        while seen < ranks[index]:
            position += 1
            seen += flags[position]
        ranks[index] = position


@kernel("void(f4[::1], i8[::1], i8[::1], f4[:, ::1])")
def _gather(values: Floats, corners: Array, offsets: Array, blocks: Floats) -> None:
    for block in range(len(corners)):
        for pixel in range(len(offsets)):
            blocks[block, pixel] = values[np.uintp(corners[block] + offsets[pixel])]
