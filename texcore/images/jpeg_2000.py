"""JPEG 2000, as a JP2 file or a bare codestream."""

import io
import math

import imagecodecs
import tifffile

from texcore.images.georeference import Georeference, read_georeference
from texcore.images.raster import Decoded, Raster, check_size, choose_page, from_array, full_range
from texcore.limits import Limits
from texcore.region import is_alpha

GEOJP2_BOX = b"uuid" + bytes.fromhex("b14bf8bd083d4b43a5ae8cd7d5a6ce03")
"""It holds a GeoTIFF of one pixel."""


def read_jpeg_2000(data: bytes, page: int | None, limits: Limits) -> Raster:
    info = imagecodecs.jpeg2k_info(data)
    height, width, *bands = info["shape"]
    check_size(width, height, 4 * math.prod(bands), limits)  # the decoder holds every sample in 32 bits
    choose_page(page, 1)

    def decode() -> Decoded:
        samples = imagecodecs.jpeg2k_decode(data)
        if samples.dtype.kind == "u" and samples.shape == info["shape"]:  # a palette changes the shape and depth
            samples = full_range(samples, (1 << info["bitspersample"]) - 1)
        return from_array(samples, alpha=samples.shape[2:] in ((2,), (4,)) and is_alpha(samples[..., -1]))

    def georeference() -> Georeference | None:
        if (start := data.find(GEOJP2_BOX, 0, 1 << 20)) < 0:
            return None
        box = data[start + len(GEOJP2_BOX) : start - 4 + int.from_bytes(data[start - 4 : start])]
        return read_georeference(tifffile.TiffFile(io.BytesIO(box)).pages.first.tags)

    return Raster(width, height, "image/jp2", decode, lossy=not info["reversible"], georeference=georeference)
