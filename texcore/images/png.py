"""PNG. libpng reads it at full depth, but it would expand a palette, and it knows nothing of animations."""

import io
import struct
from contextlib import suppress

import imagecodecs
from PIL.PngImagePlugin import PngImageFile

from texcore.images.pillow import orientation_of, raster_of
from texcore.images.raster import Raster, check_size, choose_page, from_array
from texcore.limits import Limits

BANDS = {0: 1, 2: 3, 4: 2, 6: 4}
"""By colour type, for all but a palette."""
MAY_HOLD_EXIF = {b"eXIf", b"tEXt", b"zTXt", b"iTXt"}


def read_png(data: bytes, page: int | None, limits: Limits) -> Raster:
    width, height, depth, kind = struct.unpack_from(">IIBB", data, 16)
    chunks, orientation = _chunks(data), 1
    if kind not in BANDS or b"acTL" in chunks:
        return raster_of(_opened(data, chunks), page, limits)
    check_size(width, height, (BANDS[kind] + (b"tRNS" in chunks)) * (2 if depth == 16 else 1), limits)
    choose_page(page, 1)
    if MAY_HOLD_EXIF & chunks.keys():
        with suppress(ValueError):  # Pillow refuses very long text
            orientation = orientation_of(_opened(data, chunks))
    return Raster(width, height, "image/png", lambda: from_array(imagecodecs.png_decode(data)), orientation)


def _opened(data: bytes, chunks: dict[bytes, slice]) -> PngImageFile:
    """With its EXIF, which Pillow would only find behind the pixels by decoding them."""
    picture = PngImageFile(io.BytesIO(data))
    if b"eXIf" in chunks:
        picture.info.setdefault("exif", data[chunks[b"eXIf"]])
    return picture


def _chunks(data: bytes) -> dict[bytes, slice]:
    """Where the first chunk of each kind has its content."""
    chunks: dict[bytes, slice] = {}
    at = 8
    while at + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        if not kind.isalpha():
            break
        chunks.setdefault(kind, slice(at + 8, at + 8 + length))
        at += length + 12
    return chunks
