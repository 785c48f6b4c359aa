"""An image file, whatever its format: a header read at once, and pixels decoded when first needed."""

import io
import math
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import IO

import numpy as np
from PIL.Image import DecompressionBombError

from texcore.arrays import Array, Mask
from texcore.errors import InputError, LimitError
from texcore.images import pillow
from texcore.images.georeference import Georeference
from texcore.images.heic import read_heic
from texcore.images.jpeg import read_jpeg
from texcore.images.jpeg_2000 import read_jpeg_2000
from texcore.images.jpeg_xl import read_jpeg_xl
from texcore.images.png import read_png
from texcore.images.pnm import read_pnm
from texcore.images.raster import Decoded, Raster, choose_bands, look_up
from texcore.images.selection import Selection
from texcore.images.sources import Source, SourceFault
from texcore.images.tiff import read_tiff
from texcore.limits import DEFAULT_LIMITS, Limits
from texcore.region import MAX_CHANNELS, Box, Region, unit_scale

TIFF = re.compile(rb"II[*+]\0|MM\0[*+]")
READERS: list[tuple[re.Pattern[bytes], Callable[[bytes, int | None, Limits], Raster]]] = [
    (re.compile(signature, re.DOTALL), reader)
    for signature, reader in [
        (rb"\x89PNG\r\n\x1a\n.{4}IHDR", read_png),
        (rb"\xff\xd8\xff", read_jpeg),
        (rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51", read_jpeg_2000),
        (rb"\0\0\0\x0cJXL |\xff\x0a", read_jpeg_xl),
        (rb"RIFF.{4}WEBP", pillow.read_webp),
        (rb".{4}ftyp(?:.{4}){0,8}avi[fs]", pillow.read_avif),
        (rb".{4}ftyp(?:he[iv].|m[is]f1)", read_heic),
        (rb"BM", pillow.read_bmp),
        (rb"GIF8[79]a", pillow.read_gif),
        (rb"P[1-6fF][\s#]", read_pnm),
    ]
]
PEAK_ROWS = 32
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

    def __init__(
        self,
        raster: Raster,
        bands: Sequence[int] | None,
        limits: Limits,
        *,
        page: int | None = None,
        pixel_size: float | None = None,
        scale: tuple[float, float] = (1, 1),
    ) -> None:
        """`scale` is the size of its pixels in those of the pyramid's first level, which `pixel_size` is for."""
        self.raster, self.page = raster, page
        self.media_type = raster.media_type
        self._bands = None if raster.bands_chosen else bands
        self._like = partial(Image, bands=bands, limits=limits, page=page, pixel_size=pixel_size, scale=scale)
        self._limits, self._given_pixel_size, self._scale = limits, pixel_size, scale
        self._turn = TURNS.get(raster.orientation, (False, False, False))
        self.width, self.height = (raster.height, raster.width) if self._turn[2] else (raster.width, raster.height)
        self._lock = threading.Lock()
        self._decoded: Decoded | InputError | None = None
        self._other_page: Image | None = None

    @property
    def box(self) -> Box:
        return Box(0, 0, self.width, self.height)

    @property
    def windowed(self) -> bool:
        """Whether each region decodes only the tiles that it touches."""
        return self.raster.detailed_points is not None

    @property
    def too_large(self) -> bool:
        """Whether the limits allow only parts of it to be read."""
        pixels, limits = self.width * self.height, self._limits
        return self.windowed and pixels > min(limits.max_pixels, limits.max_decoded_bytes / self.raster.pixel_bytes)

    @cached_property
    def georeference(self) -> Georeference | None:
        """None also if the file's is damaged, since its pixels can still be used."""
        with _reading(), suppress(Exception):
            found = None if any(self._turn) else self.raster.georeference()
            return found and found.scaled(*self._scale)
        return None

    @cached_property
    def pixel_size(self) -> float | None:
        """In metres: as given, or else by the georeference, or else as the file states it."""
        size = None
        with _reading(), suppress(Exception):
            if self._given_pixel_size is None and self.georeference:
                size = self.georeference.pixel_size(self.width, self.height)
            else:
                size = (self._given_pixel_size or self.raster.pixel_size() or 0) * math.sqrt(math.prod(self._scale))
        return float(f"{size:.9g}") if size and math.isfinite(size) else None

    @cached_property
    def _smaller_levels(self) -> list[Image]:
        (across, down), own = self._scale, self.raster
        with _reading():
            return [
                self._like(raster, scale=(across * own.width / raster.width, down * own.height / raster.height))
                for raster in own.levels()
            ]

    @property
    def levels(self) -> list[Image]:
        """The picture, and then each smaller copy that its file holds."""
        return [self, *self._smaller_levels]

    @property
    def warnings(self) -> tuple[str, ...]:
        """What decoding has left out, once that has happened."""
        return self._decoded.warnings if isinstance(self._decoded, Decoded) else ()

    def on_page(self, page: int | None) -> Image:
        if page is None or page == self.page:
            return self
        if self.raster.page is None:
            raise InputError("invalid_page", f"A shape is on page {page} of the image. Name that with `page`.")
        other = self._other_page
        if other is None or other.page != page:
            with _reading():
                self._other_page = other = self._like(self.raster.page(page), page=page)
        return other

    def region(self, selection: Selection | None = None, *, alone: bool = False) -> Region:
        """The selected pixels, or all of them, trimmed. Transparent and NaN pixels are outside.

        The decoded image is kept for other regions, unless this one is wanted `alone`, which may be quicker.
        """
        if selection:
            found = self.on_page(selection.page).window(selection.box, selection.mask, alone=alone)
        else:
            found = self.window(self.box, alone=alone)
        if not found.area:
            detail = "The region is empty: all of its pixels are transparent or NaN. Choose a visible part."
            raise InputError("empty_region", detail)
        return found.trimmed()

    def window(self, box: Box, mask: Mask | None = None, *, alone: bool = False) -> Region:
        """A box of the picture, untrimmed, even if no pixel in it has a value."""
        pixels, decoded = self._cut(box, alone)
        if decoded.palette is not None:
            pixels = look_up(_without_spare_bands(decoded.palette), pixels[..., 0])
        alpha = pixels.shape[2] in (2, 4) if decoded.alpha is None else decoded.alpha
        if self._bands is not None:
            pixels = choose_bands(pixels, self._bands, pixels.shape[2] - 1 if alpha else None)
            alpha = pixels.shape[2] > len(self._bands)
        names = decoded.channel_names if len(decoded.channel_names) == pixels.shape[2] - alpha else ()
        found = Region.of(pixels, mask, pixel_size=self.pixel_size, channel_names=names, alpha=alpha)
        shows_depth = pixels.dtype.itemsize > 1 and decoded.palette is None and box != self.box
        return replace(found, origin=(box.x, box.y), picture_peak=self._peak if shows_depth else 0.0)

    def check_window(self, box: Box) -> None:
        """Refuse a box that is past the limits. The size of a picture that is read whole was checked at opening."""
        if self.windowed:
            found, remedy = f"The region is {box.width} × {box.height}", "Choose a smaller region, or a later `level`"
            self._limits.check("max_pixels", box.width * box.height, found, remedy)
            self._limits.check("max_decoded_bytes", box.width * box.height * self.raster.pixel_bytes, found, remedy)

    def sample_boxes(self, side: int, most: int) -> list[Box]:
        """Of a picture that is read by window: squares spread over the parts that hold detail."""
        assert self.raster.detailed_points
        width, height, boxes = min(side, self.width), min(side, self.height), []
        for x, y in self.raster.detailed_points(most):
            x, y = self.raster.width - x if self._turn[1] else x, self.raster.height - y if self._turn[0] else y
            x, y = (y, x) if self._turn[2] else (x, y)
            left, top = min(x - width // 2, self.width - width), min(y - height // 2, self.height - height)
            boxes.append(Box(max(left, 0), max(top, 0), width, height))
        return list(dict.fromkeys(boxes))

    def samples(self, box: Box) -> tuple[Array, Array | None]:
        """(height, width, bands) of a box, and the palette if they are indices. They may be a view of the cache."""
        samples, decoded = self._cut(box, alone=False)
        return samples, decoded.palette

    @cached_property
    def _peak(self) -> float:
        """Of a few rows, or tiles, of the picture."""
        rows = (Box(0, y, self.width, 1) for y in range(0, self.height, -(-self.height // PEAK_ROWS)))
        parts = (self._cut(box, alone=False) for box in (self.sample_boxes(64, 4) if self.windowed else rows))
        values = np.concatenate([unit_scale(samples[..., : 3 if samples.shape[2] > 2 else 1]) for samples, _ in parts])
        return float(values[np.isfinite(values)].max(initial=0))

    def _cut(self, box: Box, alone: bool) -> tuple[Array, Decoded]:
        if box.intersection(self.box) != box:
            raise InputError("region_outside", f"The region reaches outside the {self.width} × {self.height} image.")
        self.check_window(box)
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
        return samples, decoded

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
    data: bytes | IO[bytes],
    *,
    page: int | None = None,
    bands: Sequence[int] | None = None,
    level: int = 0,
    pixel_size: float | None = None,
    channels_as_pages: bool = False,
    limits: Limits = DEFAULT_LIMITS,
) -> Image:
    """Read the header of a file, given as bytes or open. An open TIFF is read as needed, so it must stay open.

    `page` picks from a stack, `bands` from the channels and `level` from a pyramid, each from 0. `pixel_size`, in
    metres at level 0, overrides the file's. With `channels_as_pages`, each channel of a composite is a page.
    """
    if bands is not None and (not 1 <= len(bands) <= MAX_CHANNELS or min(bands) < 0):
        raise InputError("invalid_bands", f"`bands` names 1 to {MAX_CHANNELS} bands of the image, counting from 0.")
    file = io.BytesIO(data) if isinstance(data, bytes) else io.BufferedReader(Source(data), 1 << 13)
    size = file.seek(0, io.SEEK_END)
    check_bytes = partial(limits.check, "max_file_bytes", size, f"The image file has {size:,} bytes", "Send less")
    with _reading():
        file.seek(0)
        is_tiff = TIFF.match(file.read(4))
        file.seek(0)
        if is_tiff:
            raster = read_tiff(file, page, bands, limits, channels_as_pages=channels_as_pages)
        else:
            check_bytes()
            raster = _read_other(file.read(size), page, limits)
    image = Image(raster, bands, limits, page=page, pixel_size=pixel_size)
    if not image.windowed:
        check_bytes()
    if level and not 0 < level < len(image.levels):
        detail = f"The image has {len(image.levels)} level(s), counted from 0, so there is no level {level}."
        raise InputError("invalid_level", detail)
    return image.levels[level] if level else image


def _read_other(data: bytes, page: int | None, limits: Limits) -> Raster:
    for signature, reader in READERS:
        if signature.match(data):
            return reader(data, page, limits)
    if data[128:132] == b"DICM":
        raise InputError("unsupported_image", "The image is DICOM, which is not read. Export it as TIFF or PNG.")
    raise InputError(
        "invalid_image",
        f"The file is {'not an image of a known format' if data else 'empty, so it is not an image'}. "
        "Send PNG, JPEG, TIFF, JPEG 2000, JPEG XL, WebP, AVIF, HEIC, BMP, GIF or PNM.",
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
    except SourceFault as fault:
        raise fault.__cause__ or fault from None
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
