"""An image file, whatever its format: a header read at once, and pixels decoded when first needed."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from PIL.Image import DecompressionBombError

from texcore.arrays import Array
from texcore.errors import InputError, LimitError
from texcore.images import pillow
from texcore.images.heic import read_heic
from texcore.images.jpeg import read_jpeg
from texcore.images.png import read_png
from texcore.images.pnm import read_pnm
from texcore.images.raster import Decoded, Raster, choose_bands, look_up
from texcore.images.selection import Selection
from texcore.images.tiff import read_tiff
from texcore.limits import DEFAULT_LIMITS, Limits
from texcore.region import Box, Region

TIFF = re.compile(rb"II[*+]\0|MM\0[*+]")
READERS: list[tuple[re.Pattern[bytes], Callable[[bytes, int | None, Limits], Raster]]] = [
    (re.compile(signature, re.DOTALL), reader)
    for signature, reader in [
        (rb"\x89PNG\r\n\x1a\n.{4}IHDR", read_png),
        (rb"\xff\xd8\xff", read_jpeg),
        (rb"RIFF.{4}WEBP", pillow.read_webp),
        (rb".{4}ftyp(?:.{4}){0,8}avi[fs]", pillow.read_avif),
        (rb".{4}ftyp(?:he[iv].|m[is]f1)", read_heic),
        (rb"BM", pillow.read_bmp),
        (rb"GIF8[79]a", pillow.read_gif),
        (rb"P[1-6fF][\s#]", read_pnm),
    ]
]
# For each EXIF orientation: reverse the stored rows, reverse the stored columns, then swap the axes.
TURNS = {
    2: (False, True, False),
    3: (True, True, False),
    4: (True, False, False),
    5: (False, False, True),
    6: (True, False, True),
    7: (True, True, True),
    8: (False, True, True),
}


class Image:
    """Sizes and coordinates are those of the picture as displayed. Any thread may use it."""

    def __init__(self, raster: Raster, bands: Sequence[int] | None) -> None:
        self.raster = raster
        self.media_type = raster.media_type
        self._bands = None if raster.bands_chosen else bands
        self._turn = TURNS.get(raster.orientation, (False, False, False))
        self.width, self.height = (raster.height, raster.width) if self._turn[2] else (raster.width, raster.height)
        self._lock = threading.Lock()
        self._decoded: Decoded | InputError | None = None

    def region(self, selection: Selection | None = None, *, alone: bool = False) -> Region:
        """The selected pixels, or all of them, trimmed. Transparent and NaN pixels are outside.

        The decoded image is kept for other regions, unless this one is wanted `alone`, which may be quicker.
        """
        box = selection.box if selection else Box(0, 0, self.width, self.height)
        pixels, palette = self.samples(box, alone=alone)
        if palette is not None:
            pixels = look_up(_without_spare_bands(palette), pixels[..., 0])
        if self._bands is not None:
            pixels = choose_bands(pixels, self._bands, {2: 1, 4: 3}.get(pixels.shape[2]))
        found = Region.of(pixels, selection.mask if selection else None, alpha=pixels.shape[2] in (2, 4))
        if not found.area:
            detail = "The region is empty: all of its pixels are transparent or NaN. Choose a visible part."
            raise InputError("empty_region", detail)
        return Region(found.pixels, found.mask, (box.x, box.y)).trimmed()

    def samples(self, box: Box, *, alone: bool = False) -> tuple[Array, Array | None]:
        """(height, width, bands) of a box, and the palette if they are indices. They may be a view of the cache."""
        if min(box.x, box.y) < 0 or box.x + box.width > self.width or box.y + box.height > self.height:
            raise InputError("region_outside", f"The region reaches outside the {self.width} × {self.height} image.")
        flip_rows, flip_columns, swap = self._turn
        x, y, width, height = (box.y, box.x, box.height, box.width) if swap else box
        x = self.raster.width - x - width if flip_columns else x
        y = self.raster.height - y - height if flip_rows else y
        with _reading():
            decoded = self.raster.decode_top(y + height) if alone and self.raster.decode_top else self._decode()
            samples = decoded.cut(Box(x, y, width, height))
            if samples.shape[:2] != (height, width):
                raise ValueError("its pixels are not of the size that its header states")
        if any(self._turn):
            samples = samples[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1]
            samples = _upright(samples.swapaxes(0, 1) if swap else samples)
        return samples, decoded.palette

    def _decode(self) -> Decoded:
        with self._lock:
            if self._decoded is None:
                try:
                    with _reading():
                        self._decoded = self.raster.decode()
                except InputError as error:
                    self._decoded = error  # a decoder that has failed would hand over half a picture next time
            if isinstance(self._decoded, InputError):
                raise self._decoded
            return self._decoded


def open_image(
    data: bytes, *, page: int | None = None, bands: Sequence[int] | None = None, limits: Limits = DEFAULT_LIMITS
) -> Image:
    """Read a file's header. `page` picks from a stack, and `bands` one band as grey or three as RGB; both from 0."""
    limits.check("max_file_bytes", len(data), f"The image file has {len(data):,} bytes", "Send a smaller file")
    if bands is not None and (len(bands) not in (1, 3) or min(bands) < 0):
        raise InputError("invalid_bands", "`bands` names one band of the image, or three, counting from 0.")
    with _reading():
        if TIFF.match(data):
            return Image(read_tiff(data, page, bands, limits), bands)
        for signature, reader in READERS:
            if signature.match(data):
                return Image(reader(data, page, limits), bands)
    raise InputError(
        "invalid_image",
        f"The file is {'not an image of a known format' if data else 'empty, so it is not an image'}. "
        "Send PNG, JPEG, TIFF, WebP, AVIF, HEIC, BMP, GIF or PNM.",
    )


def is_image(data: bytes) -> bool:
    """Whether a file starts as an image does."""
    return bool(TIFF.match(data)) or any(signature.match(data) for signature, _ in READERS)


@contextmanager
def _reading() -> Iterator[None]:
    """Decoders report a damaged file with exceptions of every type."""
    try:
        yield
    except InputError:
        raise
    except MemoryError, DecompressionBombError:
        detail = "The image has too many pixels to decode. Send it in parts or scaled down."
        raise LimitError("max_pixels", detail) from None
    except Exception as error:
        cause = ascii(str(error) or type(error).__name__)[1:-1][:160]
        detail = f"The image is damaged, cut short or of a rare kind ({cause}). Send it again, or save it as PNG."
        raise InputError("invalid_image", detail) from error


def _upright(samples: Array) -> Array:
    """A contiguous copy of a turned view. Band by band is several times as fast as NumPy's three-byte inner loop."""
    copy = np.empty(samples.shape, samples.dtype)
    for left in range(0, samples.shape[1], 256):
        for band in range(samples.shape[2]):
            copy[:, left : left + 256, band] = samples[:, left : left + 256, band]
    return copy


def _without_spare_bands(palette: Array) -> Array:
    """One band for a palette of greys, and no alpha for an opaque one."""
    bands = [0] if (palette[:, :3] == palette[:, :1]).all() else [0, 1, 2]
    return palette[:, [*bands, 3] if (palette[:, 3:] == 0).any() else bands]
