"""WebP, AVIF, BMP and GIF, and the rarer kinds of PNG and JPEG. Pillow reads them, except where it would lose depth."""

import io
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import imagecodecs
import numpy as np
import PIL.Image
from PIL import AvifImagePlugin, BmpImagePlugin, GifImagePlugin, WebPImagePlugin
from PIL.ImageFile import ImageFile

from texcore.arrays import Array
from texcore.images.raster import Decoded, Raster, check_size, choose_page, from_array, full_range, inks_to_rgb, strips
from texcore.limits import Limits
from texcore.region import Box

ORIENTATION_TAG = 0x0112


def read_webp(data: bytes, page: int | None, limits: Limits) -> Raster:
    return raster_of(WebPImagePlugin.WebPImageFile(io.BytesIO(data)), page, limits, lossy=b"VP8L" not in data)


def read_avif(data: bytes, page: int | None, limits: Limits) -> Raster:
    picture = AvifImagePlugin.AvifImageFile(io.BytesIO(data))
    flags = data[data.index(b"av1C") + 6]
    if not flags & 0x40 or picture.n_frames > 1:  # imagecodecs overruns its buffer on a sequence
        return raster_of(picture, page, limits, lossy=True)
    top = 4095 if flags & 0x20 else 1023

    def decode() -> Decoded:
        samples = imagecodecs.avif_decode(data, 0, numthreads=1)
        return from_array(full_range(samples, top) if samples.dtype == np.uint16 else samples)

    check_size(*picture.size, 2 * len(picture.getbands()), limits)
    return raster_of(picture, page, limits, lossy=True, decode=decode)


def read_bmp(data: bytes, page: int | None, limits: Limits) -> Raster:
    if data[14] >= 40 and data[28] in (4, 8) and data[46:50] == b"\2\0\0\0":
        data = data[:46] + b"\3" + data[47:]  # Pillow unpacks any black and white palette as one bit a pixel
    return raster_of(BmpImagePlugin.BmpImageFile(io.BytesIO(data)), page, limits)


def read_gif(data: bytes, page: int | None, limits: Limits) -> Raster:
    width, height = struct.unpack_from("<HH", data, 6)
    check_size(width, height, 1, limits)  # opening may already allocate the canvas
    return raster_of(GifImagePlugin.GifImageFile(io.BytesIO(data)), page, limits)


def raster_of(
    picture: ImageFile,
    page: int | None,
    limits: Limits,
    *,
    lossy: bool = False,
    decode: Callable[[], Decoded] | None = None,
) -> Raster:
    width, height = picture.size
    check_size(width, height, len(picture.getbands()), limits)
    frame_count = getattr(picture, "n_frames", 1)
    frame = choose_page(page, frame_count)
    if frame:  # a frame is painted over all those before it
        drawn = (frame + 1) * width * height
        limits.check("max_pixels", drawn, f"Reaching that frame takes {drawn:,} pixels", "Save the frame alone")
    media_type = f"image/{picture.format}".lower()
    decode = decode or partial(_decode, picture, frame)
    return Raster(width, height, media_type, decode, orientation_of(picture), lossy, page_count=frame_count)


def orientation_of(picture: ImageFile) -> int:
    """Viewers show a picture with damaged EXIF as it is stored, so we do too."""
    if picture.info:
        with suppress(Exception):
            # The base method, since PNG's own decodes the pixels to look for EXIF behind them.
            return int(PIL.Image.Image.getexif(picture).get(ORIENTATION_TAG, 1))
    return 1


def _decode(picture: ImageFile, frame: int) -> Decoded:
    size = picture.size
    if frame:
        picture.seek(frame)
    if picture.size != size:
        raise ValueError("a frame is larger than the image")
    picture.load()
    return Decoded(partial(_cut, picture), _palette(picture) if picture.mode == "P" else None)


def _palette(picture: ImageFile) -> Array:
    palette = np.zeros((256, 4), np.uint8)
    colours = np.array(picture.getpalette("RGBA") or [], np.uint8).reshape(-1, 4)
    palette[:, 3], palette[: len(colours)] = 255, colours
    clear = picture.info.get("transparency")
    if isinstance(clear, bytes):
        palette[: len(clear), 3] = np.frombuffer(clear, np.uint8)
    elif isinstance(clear, int):
        palette[clear, 3] = 0
    return palette


def _cut(picture: ImageFile, box: Box) -> Array:
    """Strip by strip, since Pillow copies what it hands over twice."""

    def strip(rows: slice) -> Array:
        part = picture.crop((box.x, box.y + rows.start, box.x + box.width, box.y + rows.stop))
        if part.mode in ("L", "RGB") and "transparency" in part.info:
            part = part.convert(f"{part.mode}A")
        samples = np.atleast_3d(np.asarray(part.convert("L") if part.mode == "1" else part))
        return inks_to_rgb(samples) if part.mode == "CMYK" else samples

    first, *rest = strips(box.height, box.width)
    top = strip(first)
    samples = np.empty((box.height, *top.shape[1:]), top.dtype)
    samples[first] = top
    for rows in rest:
        samples[rows] = strip(rows)
    return samples
