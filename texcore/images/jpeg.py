"""JPEG. Regions are often small parts of large photographs, so decoding can stop below the rows that are wanted."""

import io
import struct
from dataclasses import replace

import imagecodecs
from PIL.JpegImagePlugin import JpegImageFile

from texcore.images.pillow import raster_of
from texcore.images.raster import Decoded, Raster, from_array
from texcore.limits import Limits

END_MARKER = b"\xff\xd9"
CONTEXT_ROWS = 64
"""Colours are interpolated between blocks, so the last rows that are decoded differ from those of the whole picture."""


def read_jpeg(data: bytes, page: int | None, limits: Limits) -> Raster:
    """The previews, depth maps and gain maps that phones append are not pages."""
    file = io.BytesIO(data)
    picture, scan_start = JpegImageFile(file), file.tell()
    raster = raster_of(picture, page, limits, lossy=True)
    if picture.mode == "CMYK" or data.rfind(END_MARKER, scan_start) < 0:
        return raster  # only Pillow reads inks rightly, and tells when a file is cut short

    def frame_header(height: int) -> bytes:
        return struct.pack(">HBHHB", 8 + 3 * picture.layers, 8, height, picture.width, picture.layers)

    def decode_top(rows: int) -> Decoded:
        """libjpeg stops at the height that the header states."""
        if rows + CONTEXT_ROWS >= picture.height:
            return _decode(data)
        before, _, after = data[:scan_start].rpartition(frame_header(picture.height))
        return _decode(b"".join((before, frame_header(rows + CONTEXT_ROWS), after, memoryview(data)[scan_start:])))

    return replace(raster, decode=lambda: _decode(data), decode_top=decode_top)


def _decode(data: bytes) -> Decoded:
    return from_array(imagecodecs.jpeg8_decode(data))
