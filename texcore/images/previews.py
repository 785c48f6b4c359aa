"""Regions, and windows of a picture at any zoom, as 8-bit pictures for people to look at."""

import io
import itertools
import math
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import PIL.Image

from texcore.arrays import Array
from texcore.images.image import Image
from texcore.images.raster import strips
from texcore.region import Box, Intensities, Region, numbered_channels

SAMPLED_PIXELS = 1 << 16
BLOCK_SIDE = 1024
MAX_DECODED_PIXELS = 1 << 26
"""For one preview. Past this, a picture with no level that is small enough is shown by each block's middle."""
MAX_BLOCKS_PER_SIDE = 24
PATCH_SIDE = 64

_stretches: WeakKeyDictionary[Image, Intensities] = WeakKeyDictionary()


def preview(region: Region, longest: int | None, window: Intensities | None = None) -> bytes:
    """A PNG that is transparent outside the mask, scaled down if a side is over `longest`."""
    return _drawn(region, fitted(region.box, longest), window)


def preview_window(image: Image, box: Box, longest: int | None) -> bytes:
    """`preview` of a box, from the smallest level that has the detail. All of a picture's boxes are stretched alike."""
    size = fitted(box, longest)
    image.check_window(Box(0, 0, *size))
    region = _reduced(image, box, size)
    if region.pixels.dtype != np.uint8 and image not in _stretches:
        _stretches[image] = _stretch(region if box == image.box else _reduced(image, image.box, fitted(image.box, 512)))
    return _drawn(region, size, _stretches.get(image))


def visible(region: Region, window: Intensities | None = None) -> Array:
    """(height, width, 1 or 3) in 8 bits, and 0 outside the mask. Deeper pixels are stretched over their own range."""
    window = window or _stretch(region)
    region = _displayed(region)
    if region.pixels.dtype == np.uint8:
        return region.pixels if region.area == region.mask.size else region.pixels * region.mask[..., None]
    shown = np.empty(region.pixels.shape, np.uint8)
    with np.errstate(all="ignore"):  # floats may be of any size
        for rows in strips(*region.mask.shape):
            strip = Region(region.pixels[rows], region.mask[rows], intensities=window)
            shown[rows] = np.rint(strip.planes() * 255).transpose(1, 2, 0)
    return shown


def to_png(picture: PIL.Image.Image, **options: object) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", compress_level=1, **options)
    return buffer.getvalue()


def _displayed(region: Region) -> Region:
    """Two channels are magenta and green. Of more than three, those named red, green and blue, or else the first."""
    if (count := region.pixels.shape[2]) in (1, 3):
        return region
    names, rgb = [name.lower() for name in region.channel_names], ("red", "green", "blue")
    chosen = [names.index(name) for name in rgb] if set(rgb) <= set(names) else [0, 1, 2 % count]
    return replace(region, pixels=region.pixels[..., chosen])


def _stretch(region: Region) -> Intensities:
    """Grey and RGB are stretched as one, and other channels each alone."""
    plain = Intensities(colour=region.pixels.shape[2] > 1)
    if region.pixels.dtype == np.uint8 or not region.area:
        return plain
    apart = region.pixels.shape[2] not in (1, 3)
    with np.errstate(all="ignore"):
        sample = _displayed(region).sample(SAMPLED_PIXELS).astype(float)
        low, high = np.percentile(sample, [0.1, 99.9], axis=0 if apart else None)
    if apart:
        windows = tuple((start, end) if start < end else (0, 1) for start, end in zip(low, high, strict=True))
        return Intensities(channel_names=numbered_channels(3), channel_windows=windows)
    return replace(plain, low=low, high=high) if low < high else plain


def fitted(box: Box, longest: int | None) -> tuple[int, int]:
    scale = min(1.0, longest / max(box.width, box.height)) if longest else 1.0
    return max(1, round(box.width * scale)), max(1, round(box.height * scale))


def _drawn(region: Region, size: tuple[int, int], window: Intensities | None) -> bytes:
    step = max(1, max(region.mask.shape) // max(size) // 4)  # four samples a side are enough against aliasing
    mask = region.mask[::step, ::step]
    pixels = visible(replace(region, pixels=region.pixels[::step, ::step], mask=mask), window)
    if not mask.all():
        pixels = np.dstack([pixels, mask * np.uint8(255)])
    picture = PIL.Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    return to_png(picture if picture.size == size else picture.resize(size, PIL.Image.Resampling.HAMMING))


def _reduced(image: Image, box: Box, size: tuple[int, int]) -> Region:
    """The box in at least `size` pixels, but without holding many more."""
    level = [one for one in image.levels if one is image or one.width * box.width >= size[0] * image.width][-1]
    across, down = level.width / image.width, level.height / image.height
    x, y = min(round(box.x * across), level.width - 1), min(round(box.y * down), level.height - 1)
    box = Box(x, y, max(1, round(box.width * across)), max(1, round(box.height * down)))
    box = box.intersection(level.box) or box
    if not level.windowed or box.width <= 2 * size[0]:
        return level.window(box)
    patchy = box.width * box.height > MAX_DECODED_PIXELS
    rows, columns = _runs(box.y, box.height, 2 * size[1], patchy), _runs(box.x, box.width, 2 * size[0], patchy)
    pixels: list[list[Array]] = [[] for _ in rows]
    masks: list[list[Array]] = [[] for _ in rows]
    for (row, ys), xs in itertools.product(enumerate(rows), columns):
        part = level.window(Box(int(xs[0]), int(ys[0]), int(xs[-1] - xs[0] + 1), int(ys[-1] - ys[0] + 1)))
        kept = np.ix_(ys - ys[0], xs - xs[0])
        pixels[row].append(part.pixels[kept])
        masks[row].append(part.mask[kept])
    return replace(part, pixels=np.vstack(list(map(np.hstack, pixels))), mask=np.block(masks), origin=(x, y))


def _runs(start: int, length: int, count: int, patchy: bool) -> list[Array]:
    """`count` places along one side, in runs that are each read at once."""
    places = start + ((np.arange(count) + 0.5) * length / count).astype(int)
    if not patchy:
        return np.array_split(places, min(count, math.ceil(length / BLOCK_SIDE)))
    runs = ((run, run[len(run) // 2]) for run in np.array_split(places, min(count, MAX_BLOCKS_PER_SIDE)))
    return [middle + (run - middle) * PATCH_SIDE // max(PATCH_SIDE, run[-1] - run[0]) for run, middle in runs]
