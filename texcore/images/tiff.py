"""TIFF, with its kinds for microscopes, slides and maps. A large tiled picture is read by window."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import IO, Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from texcore.arrays import Array
from texcore.errors import InputError
from texcore.images import tiff_colours as colours
from texcore.images.georeference import Georeference, read_georeference
from texcore.images.raster import (
    Decoded,
    Raster,
    check_bands,
    check_channels,
    check_size,
    choose_bands,
    choose_page,
    from_array,
)
from texcore.images.tiff_pages import COUNTED_PAGES, band_names, find_pages
from texcore.images.tiff_tiles import detailed_points, read_window
from texcore.limits import Limits
from texcore.region import MAX_CHANNELS, Box, is_alpha

MIN_WINDOWED_PIXELS = 1 << 22
ALPHA_SAMPLE_TILES = 16


def read_tiff(
    file: IO[bytes], page: int | None, bands: Sequence[int] | None, limits: Limits, *, channels_as_pages: bool = False
) -> Raster:
    # For ScanImage and LSM, tifffile would leave out the tags of later pages. For OME, it would open other files.
    opened = tifffile.TiffFile(file, name="image.tif", is_scanimage=False, is_lsm=False, _multifile=False)
    opened.filehandle.set_lock(True)
    if not channels_as_pages and page is None and _is_array_of_channels(opened):
        return _array_raster(opened, limits)
    return _Tiff(opened, page, bands, limits, channels_as_pages).raster(page, 0)


class _Tiff:
    def __init__(
        self, file: Any, page: int | None, bands: Sequence[int] | None, limits: Limits, channels_as_pages: bool
    ) -> None:
        self._file, self._bands, self._limits = file, bands, limits
        self._pages = find_pages(file, page, channels_as_pages=channels_as_pages, bands_named=bool(bands))

    def raster(self, page: int | None, level: int) -> Raster:
        """A stack with no page named has the size of its first, and is refused only when its pixels are wanted."""
        pages, choose = self._pages, partial(choose_page, page, self._pages.count, more=self._pages.more)
        number = 0 if page is None else choose()
        with self._file.filehandle.lock:
            sheets, plane = pages.sheets(number, level)
        sheet, bands = sheets[0], self._bands
        if bands and len(sheets) > 1 and sheet.samplesperpixel == 1:
            check_bands(bands, len(sheets))
            sheets, bands = [sheets[band] for band in bands], None
        windowed = sheet.is_tiled and sheet.imagedepth == 1 and _area(sheet) >= MIN_WINDOWED_PIXELS
        self._check(sheets, windowed)
        indexed = sheet.photometric == PHOTOMETRIC.PALETTE and len(sheets) == 1 and bands is self._bands

        def decode() -> Decoded:
            choose()
            read = _reader(sheets, plane, windowed)
            if not indexed:
                return self._decoded(read, sheets, bands, windowed)
            palette = colours.palette_of(sheet)
            return Decoded(lambda box: read(box)[..., :1].astype(np.min_scalar_type(len(palette) - 1)), palette)

        return Raster(
            sheet.imagewidth,
            sheet.imagelength,
            "image/tiff",
            decode,
            orientation=int(sheet.tags.valueof("Orientation", 1)),
            lossy=sheet.compression in colours.JPEGS,
            inverted=colours.min_is_white(sheet) and (sheet.is_imagej or _is_boolean_array(sheet)),
            bands_chosen=not indexed,
            page_count=pages.count,
            page_at=pages.page_at,
            page=lambda other: self.raster(other, level),
            levels=self._locked(lambda: [self.raster(page, at) for at in range(level + 1, pages.levels(number))]),
            pixel_size=self._locked(lambda: pages.pixel_size),
            georeference=self._locked(self._georeference),
            pixel_bytes=len(sheets) * sheet.samplesperpixel * sheet.dtype.itemsize,
            detailed_points=partial(detailed_points, sheet) if windowed else None,
        )

    def _locked[T](self, read: Callable[[], T]) -> Callable[[], T]:
        """tifffile reads directories and tags when they are first asked for."""

        def locked() -> T:
            with self._file.filehandle.lock:
                return read()

        return locked

    def _georeference(self) -> Georeference | None:
        return read_georeference(self._file.pages.first.tags)

    def _check(self, sheets: list[Any], windowed: bool) -> None:
        first, limits, size = sheets[0], self._limits, self._file.filehandle.size
        if first.dtype is None or first.dtype.kind not in "buif":
            detail = "The image's samples are not plain numbers. Save it as 16-bit or float."
            raise InputError("unsupported_image", detail)
        pixel_bytes = len(sheets) * first.samplesperpixel * first.dtype.itemsize
        if windowed:
            found = f"The image is {first.imagewidth} × {first.imagelength}"
            limits.check("max_tiled_pixels", _area(first), found, "Send it in parts")
            limits.check("max_side", max(first.imagewidth, first.imagelength), found, "Send it in parts")
        else:
            check_size(first.imagewidth, first.imagelength, pixel_bytes * first.imagedepth, limits)
        if first.is_tiled:
            check_size(first.tilewidth, first.tilelength, pixel_bytes * first.tiledepth, limits)
        for sheet in sheets:
            starts, lengths = sheet.dataoffsets, sheet.databytecounts
            if (sheet.shaped, sheet.dtype, sheet.tile) != (first.shaped, first.dtype, first.tile):
                raise ValueError("its channels differ in size or depth")
            if min(len(starts), len(lengths)) < math.prod(sheet.chunked) or min(starts) >= size or not any(lengths):
                raise ValueError("its pixels are missing")
            if (windowed or sheet.compression != COMPRESSION.NONE) and np.add(starts, lengths).max() > size:
                raise ValueError("it is cut short")
        if self._bands is None:
            colours.check_colours(first)
            check_channels(len(sheets) * first.samplesperpixel - (colours.tagged_alpha(first) is not None))

    def _decoded(
        self, read: Callable[[Box], Array], sheets: list[Any], bands: Sequence[int] | None, windowed: bool
    ) -> Decoded:
        sheet, alone = sheets[0], len(sheets) == 1
        alpha, padded, warnings = _spare_band(read, sheet, windowed) if alone else (None, False, ())
        masked = alpha is not None and alpha not in (bands or ())
        stencil = self._stencil(sheet, windowed)
        with self._file.filehandle.lock:
            no_data, ycbcr = colours.no_data_value(sheet), colours.holds_luma_and_chroma(sheet)
            names = self._pages.channel_names or band_names(sheet)

        def cut(box: Box) -> Array:
            samples = read(box)
            found = colours.full_depth(samples, sheet)
            if bands:
                found = choose_bands(found, bands, alpha)
            elif alone and sheet.photometric != PHOTOMETRIC.PALETTE:
                found = colours.channels_of(found[..., :-1] if padded else found, sheet, alpha, ycbcr=ycbcr)
            if masked or (stencil is None and no_data is None):
                return found
            known = stencil(box) if stencil else colours.measured(samples[..., list(bands or ()) or slice(None)], sheet)
            return np.dstack([found, np.asarray(known, bool).astype(found.dtype)])

        if self._bands:
            names = tuple(names[band] for band in self._bands if band < len(names))
        else:
            names = tuple(name for band, name in enumerate(names) if band != alpha)
        has_alpha = masked or stencil is not None or no_data is not None
        return Decoded(cut, alpha=has_alpha, channel_names=names, warnings=warnings * (masked or not bands))

    def _stencil(self, sheet: Any, windowed: bool) -> Callable[[Box], Array] | None:
        """GIS tools may keep a mask of the measured pixels in a directory of its own."""
        if sheet.is_mask or (sheet.index and not sheet.is_reduced) or self._pages.count > 1:
            return None
        with self._file.filehandle.lock:
            others = (other.aspage() for other in itertools.islice(self._file.pages, COUNTED_PAGES))
            size = sheet.imagelength, sheet.imagewidth
            mask = next((other for other in others if other.is_mask and other.shape == size), None)
        if mask is None:
            return None
        if not mask.is_tiled:
            check_size(mask.imagewidth, mask.imagelength, 1, self._limits)
        return _reader([mask], 0, windowed and mask.is_tiled)


def _reader(sheets: list[Any], plane: int, windowed: bool) -> Callable[[Box], Array]:
    """The stored samples of any box."""
    if windowed:
        return lambda box: _stacked([read_window(sheet, box) for sheet in sheets])
    # (planes, height, width, interleaved bands)
    stored = [sheet.asarray(squeeze=False, maxworkers=1)[:, plane] for sheet in sheets]
    return from_array(_stacked([np.moveaxis(one[..., 0], 0, -1) if len(one) > 1 else one[0] for one in stored])).cut


def _stacked(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)


def _spare_band(read: Callable[[Box], Array], sheet: Any, windowed: bool) -> tuple[int | None, bool, tuple[str, ...]]:
    """The alpha band, whether the last band only pads RGB, and what to say of them.

    GIS tools tag any fourth band as alpha, and editors leave alpha untagged, so the band's values decide.
    """
    alpha = colours.tagged_alpha(sheet)
    band = 3 if alpha is None and (sheet.photometric, sheet.samplesperpixel) == (PHOTOMETRIC.RGB, 4) else alpha
    if band is None:
        return None, False, ()
    boxes = [whole := Box(0, 0, sheet.imagewidth, sheet.imagelength)]
    if windowed:
        tiles = (Box(x - 128, y - 128, 256, 256) for x, y in detailed_points(sheet, ALPHA_SAMPLE_TILES))
        boxes = [box for tile in tiles if (box := tile.intersection(whole))]
    values = np.concatenate([colours.full_depth(read(box)[..., band], sheet).ravel() for box in boxes])
    if not is_alpha(values) and (alpha is None or np.ptp(values) or not values.any()):
        return None, False, ()
    if alpha is None:
        return None, True, (f"Band {band} holds a mask and no measurement, and was left out.",) * (not values.all())
    return alpha, False, (f"Band {band} is alpha, so its transparent pixels are outside.",) * (not values.all())


def _area(sheet: Any) -> int:
    return int(sheet.imagewidth * sheet.imagelength)


def _is_boolean_array(sheet: Any) -> bool:
    return bool(sheet.bitspersample == 1 and sheet.software == "tifffile.py")


def _is_array_of_channels(file: Any) -> bool:
    """Given an array of (height, width, channels) and no axes, tifffile writes each of its rows as a narrow page."""
    first = file.pages.first
    if not (first.is_shaped and first.samplesperpixel == 1 and first.imagewidth <= MAX_CHANNELS):
        return False
    series = file.series[0]
    return bool(series.axes == "QYX" and 2 * series.shape[2] <= min(series.shape[:2]))


def _array_raster(file: Any, limits: Limits) -> Raster:
    series = file.series[0]
    height, width, count = series.shape
    check_size(width, height, count * series.dtype.itemsize, limits)
    return Raster(width, height, "image/tiff", lambda: from_array(series.asarray(maxworkers=1), alpha=False))
