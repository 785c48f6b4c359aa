"""HEIC, through the optional pillow-heif. It turns the picture upright and scales deep samples to 16 bits."""

import io

import numpy as np

from texcore.errors import InputError
from texcore.images.raster import Decoded, Raster, check_size, choose_page, from_array, straightened
from texcore.limits import Limits


def read_heic(data: bytes, page: int | None, limits: Limits) -> Raster:
    try:
        import pillow_heif
    except ImportError:
        raise InputError(
            "heic_unavailable",
            "The image is HEIC, which needs the optional `heic` extra. "
            "Install it with `pip install 'texcore[heic]'`, or send the image as JPEG or PNG.",
        ) from None
    file = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False)
    picture = file[choose_page(page, len(file))]
    width, height = picture.size
    check_size(width, height, 8 if "16" in picture.mode else 4, limits)

    def decode() -> Decoded:
        samples = np.array(picture)
        return from_array(straightened(samples) if picture.premultiplied_alpha else samples)

    return Raster(width, height, "image/heic", decode, lossy=True)
