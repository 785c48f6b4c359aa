"""Resampling masked images, and preparing them for networks that were trained on ImageNet's photographs."""

import functools

import numpy as np

from texcore.arrays import Array, Floats, Mask

MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]


def network_input(planes: Floats, mask: Mask, height: int, width: int) -> Floats:
    """(3, height, width), standardised, with the region's mean outside its mask. Other bands than RGB are averaged."""
    if len(planes) not in (1, 3):
        planes = planes.mean(axis=0, keepdims=True)
    return (resize(_filled(planes, mask), height, width) - MEAN) / DEVIATION


def resize(planes: Floats, height: int, width: int) -> Floats:
    """Bicubic, on the last two axes, as PyTorch's `interpolate` does it."""
    if planes.shape[-2:] == (height, width):
        return planes
    return _cubic(planes.shape[-2], height) @ (planes @ _cubic(planes.shape[-1], width).T)


def coverage(mask: Mask, rows: int, columns: int) -> Floats:
    """The share of each cell of a grid that the mask covers."""
    return _overlaps(mask.shape[0], rows) @ mask.astype(np.float32) @ _overlaps(mask.shape[1], columns).T


@functools.lru_cache(256)
def _cubic(old: int, new: int) -> Floats:
    places = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(places).astype(int) + np.arange(-1, 3)
    gap = np.abs(places - taps)
    weights = np.where(gap <= 1, (1.25 * gap - 2.25) * gap**2 + 1, -0.75 * (gap - 1) * (gap - 2) ** 2)
    matrix = np.zeros((new, old), np.float32)
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1)), weights)
    return matrix


@functools.lru_cache(1024)
def _overlaps(old: int, new: int) -> Floats:
    before = (np.linspace(0, old, new + 1)[:, None] - np.arange(old)).clip(0, 1)
    return np.asarray(np.diff(before, axis=0) * new / old, np.float32)


@functools.lru_cache(512)
def stratified(count: int) -> Array:
    """One number from each of `count` equal runs of 0 to 1. Golden-ratio offsets keep them out of one column."""
    steps = np.arange(count)
    return np.asarray((steps + (0.5 + steps * 0.618) % 1) / count)


def halve(planes: Floats) -> Floats:
    """The mean of each 2 × 2 block's pixels that are not NaN."""
    padded = np.pad(planes, ((0, 0), (0, planes.shape[1] % 2), (0, planes.shape[2] % 2)), "edge")
    quarters = np.array([padded[:, y::2, x::2] for y in (0, 1) for x in (0, 1)])
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(quarters, axis=0) / (quarters == quarters).sum(axis=0, dtype=np.float32))


def rescale(planes: Floats, factor: float) -> Floats:
    """(channels, height, width) values that are NaN outside their mask, enlarged by a factor, or reduced."""
    height, width = (max(1, round(n * factor)) for n in planes.shape[1:])
    while min(planes.shape[1] / height, planes.shape[2] / width) > 1.45:
        planes = halve(planes)
    if planes.shape[1:] == (height, width):
        return planes
    mask = ~np.isnan(planes[0])
    shares, filled = coverage(mask, height, width), resize(_filled(planes, mask), height, width)
    return np.where(shares >= shares.max() / 2, filled.clip(0, 1), np.float32(np.nan))


def _filled(planes: Floats, mask: Mask) -> Floats:
    """With the region's mean outside its mask."""
    mean = np.where(mask, planes, 0).sum(axis=(1, 2), keepdims=True) / np.float32(np.count_nonzero(mask))
    return np.where(mask, planes, mean)
