"""Regions as 8-bit pictures, for people to look at."""

import io

import numpy as np
import PIL.Image

from texcore.arrays import Array
from texcore.images.raster import strips
from texcore.region import Intensities, Region

SAMPLED_PIXELS = 1 << 16


def preview(region: Region, longest: int | None) -> bytes:
    """A PNG that is transparent outside the mask, scaled down if a side is over `longest`."""
    height, width = region.mask.shape
    scale = min(1.0, longest / max(height, width)) if longest else 1.0
    step = max(1, int(1 / scale / 4))  # four samples a side for each pixel shown are enough against aliasing
    mask = region.mask[::step, ::step]
    pixels = visible(Region(region.pixels[::step, ::step], mask))
    if not mask.all():
        pixels = np.dstack([pixels, mask * np.uint8(255)])
    picture = PIL.Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    if scale < 1:
        size = max(1, round(width * scale)), max(1, round(height * scale))
        picture = picture.resize(size, PIL.Image.Resampling.HAMMING)
    return to_png(picture)


def visible(region: Region) -> Array:
    """(height, width, 1 or 3) in 8 bits, and 0 outside the mask. Deeper pixels are stretched over their own range."""
    if region.pixels.dtype == np.uint8:
        return region.pixels if region.area == region.mask.size else region.pixels * region.mask[..., None]
    window = Intensities(colour=region.pixels.shape[2] == 3)
    shown = np.empty(region.pixels.shape, np.uint8)
    with np.errstate(all="ignore"):  # floats may be of any size
        if region.area:
            low, high = np.percentile(region.sample(SAMPLED_PIXELS).astype(float), [0.1, 99.9])
            window = Intensities(low, high, window.colour) if low < high else window
        for rows in strips(*region.mask.shape):
            strip = Region(region.pixels[rows], region.mask[rows], intensities=window)
            shown[rows] = np.rint(strip.planes() * 255).transpose(1, 2, 0)
    return shown


def to_png(picture: PIL.Image.Image, **options: object) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", compress_level=1, **options)
    return buffer.getvalue()
