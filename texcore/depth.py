"""Telling that a region is of another bit depth or range than its window was made for, and converting it."""

import math
from dataclasses import replace

import numpy as np

from texcore.region import Intensities, Region, unit_scale

CHECKED_PIXELS = 256
SAMPLED_PIXELS = 4096
PEAK_OF_14_BITS = 0.25
"""On the unit scale of a 16-bit file."""


def mostly_clips(region: Region) -> bool:
    if region.pixels.dtype.kind != "f" and not region.intensities.stretched:
        return False
    low, high = region.intensities.bounds
    sample = region.sample(CHECKED_PIXELS)
    return bool(np.mean((sample < low) | (sample > high)) > 0.5)


def is_nearly_black(region: Region) -> bool:
    """Whether a deep picture uses only the bottom of the window, as 12-bit data does in a 16-bit file."""
    pixels, window = region.pixels, region.intensities
    if pixels.dtype.itemsize == 1 or (window.min_peak is None and (window.stretched or pixels.dtype.kind == "f")):
        return False
    zero = 0.5 if pixels.dtype.kind == "i" and not window.stretched else 0.0
    floor = (PEAK_OF_14_BITS if window.min_peak is None else window.min_peak) * (1 - zero)
    if max(region.picture_peak - zero, np.abs(region.sample(CHECKED_PIXELS) - zero).max()) >= floor:
        return False
    values = pixels[region.mask]
    if values.dtype == np.uint16 and not ((values % 257).any() and (values % 256).any()):
        return False  # it is a copy of a dark 8-bit picture
    return bool(values.min() < values.max() and np.abs(unit_scale(values) - zero).max() < floor)


def is_of_other_depth(region: Region) -> bool:
    return bool(region.area) and (mostly_clips(region) or is_nearly_black(region))


def own_window(region: Region) -> Intensities:
    """From 0 to the power of two that holds its values, or over their range if they do not start near 0."""
    window = region.intensities
    low, high = np.percentile(region.sample(SAMPLED_PIXELS), [0.1, 99.9]).tolist()
    if low >= high:
        return window
    if 0 <= low < high / 2:
        low, high = 0.0, 2.0 ** math.ceil(math.log2(high))
    ends = low + (np.array(window.channel_windows) - window.low) * (high - low) / (window.high - window.low)
    return replace(window, low=low, high=high, channel_windows=ends.tolist())
