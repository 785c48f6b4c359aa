"""JPEG XL. The decoder turns the picture upright."""

import math

import imagecodecs

from texcore.images.raster import Decoded, Raster, check_size, choose_page, from_array, full_range
from texcore.limits import Limits


def read_jpeg_xl(data: bytes, page: int | None, limits: Limits) -> Raster:
    info = imagecodecs.jpegxl_info(data, planar=False)
    height, width, *bands = info["shape"][info["frames"] > 1 :]
    frame = choose_page(page, info["frames"])
    check_size(width, height, (frame + 1) * math.prod(bands) * info["dtype"].itemsize, limits)
    alpha = info["extrachannels"][-1:] == (imagecodecs.JPEGXL.CHANNEL.ALPHA,)

    def decode() -> Decoded:
        samples = imagecodecs.jpegxl_decode(data, frame, planar=False)
        if samples.dtype.kind == "u":
            samples = full_range(samples, (1 << info["bitspersample"]) - 1)
        return from_array(samples, alpha=alpha)

    return Raster(width, height, "image/jxl", decode, lossy=info["xyb"])
