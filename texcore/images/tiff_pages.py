"""How a TIFF's directories make up pages, channels and the levels of a pyramid, and what the file says of them."""

import copy
import html
import math
import re
from functools import cached_property
from typing import Any

import numpy as np
from tifffile import RESUNIT

from texcore.errors import InputError

COUNTED_PAGES = 200
METRES = {"nanometer": 1e-9, "micrometer": 1e-6, "millimeter": 1e-3, "centimeter": 1e-2, "meter": 1.0, "inch": 0.0254}
MAX_PRINT_DPI = 400
"""Cameras and editors state a size for printing, such as 72 or 300 dots per inch, which is not that of the surface."""
GDAL_BAND_NAME = re.compile(r'<Item name="DESCRIPTION" sample="(\d+)"[^>]*>([^<]*)<')


class PlainPages:
    """Each full-sized directory is a page, or each plane of a lone directory."""

    channel_names: tuple[str, ...] = ()

    def __init__(self, file: Any, page: int | None) -> None:
        self.file = file
        self._sheets: list[Any] = []
        wanted = max(COUNTED_PAGES, (page or 0) + 1)
        for seen, sheet in enumerate(file.pages):
            if len(self._sheets) == wanted or seen > 20 * wanted:
                break
            smaller = self._sheets and _is_smaller_copy(sheet, self._sheets[0])
            if not (sheet.is_reduced or sheet.is_mask or smaller):
                self._sheets.append(sheet)
        if not self._sheets and file.pages.first.subifds:
            raise InputError("unsupported_image", "The image is a camera's raw file. Develop it to TIFF, PNG or JPEG.")
        self._sheets = self._sheets or [file.pages.first]
        self.more = len(self._sheets) == wanted
        self.count: int = len(self._sheets) if len(self._sheets) > 1 else self._sheets[0].imagedepth

    def levels(self, page: int) -> int:
        return 1 + len(self._reduced(page))

    def sheets(self, page: int, level: int) -> tuple[list[Any], int]:
        """The directories that hold the page's channels, and the page's plane in each."""
        if level:
            return [self._reduced(page)[level - 1]], 0
        return ([self._sheets[page]], 0) if len(self._sheets) > 1 else (self._sheets, page)

    def page_at(self, z: int, t: int) -> int:
        return max(z, t)

    @property
    def pixel_size(self) -> float | None:
        return stated_pixel_size(self.file, self._sheets[0])

    def _reduced(self, page: int) -> list[Any]:
        (full,), _ = self.sheets(page, 0)
        others = full.pages or (self.file.pages[1:COUNTED_PAGES] if self.count == 1 else [])
        found = [
            sheet
            for sheet in (other.aspage() for other in others)
            if sheet.imagewidth < full.imagewidth
            and _has_shape_of(sheet, full)
            and (sheet.samplesperpixel, sheet.dtype, sheet.is_mask) == (full.samplesperpixel, full.dtype, False)
            and (sheet.is_tiled or not full.is_tiled)
        ]
        return sorted(found, key=lambda sheet: -sheet.imagewidth)


class SeriesPages:
    """The file states its axes, as OME-TIFF and ImageJ do. Each position on all but the channels' is a page."""

    more = False

    def __init__(self, file: Any, channel_axis: str | None) -> None:
        self.file, self._series = file, file.series[0]
        outer = len(self._series.shape) - len(self._series.keyframe.shape)
        self._shape, axes = self._series.shape[:outer], self._series.axes[:outer]
        self._axis = axes.index(channel_axis) if channel_axis and channel_axis in axes else None
        self._positions = [(axes[at], size) for at, size in enumerate(self._shape) if at != self._axis]
        self.count = math.prod(size for _, size in self._positions)

    def levels(self, page: int) -> int:
        return len(self._series.levels)

    def sheets(self, page: int, level: int) -> tuple[list[Any], int]:
        place: list[Any] = list(np.unravel_index(page, [size for _, size in self._positions]))
        if self._axis is not None:
            place.insert(self._axis, np.arange(self._shape[self._axis]))
        indices = np.ravel(np.ravel_multi_index(place, self._shape)).tolist() if place else [0]
        return [_sheet(self._series.levels[level], index) for index in indices], 0

    def page_at(self, z: int, t: int) -> int:
        sizes = dict(self._positions)
        if not {"Z", "T"} <= sizes.keys():
            return max(z, t)
        if z >= sizes["Z"] or t >= sizes["T"]:
            return self.count
        return int(np.ravel_multi_index([{"Z": z, "T": t}.get(axis, 0) for axis in sizes], list(sizes.values())))

    @cached_property
    def channel_names(self) -> tuple[str, ...]:
        names = self._series.coords.get("C", ())
        return tuple(map(str, names)) if all(isinstance(name, str) for name in names) else ()

    @property
    def pixel_size(self) -> float | None:
        return stated_pixel_size(self.file, self._series.keyframe)


def find_pages(file: Any, page: int | None, *, channels_as_pages: bool, bands_named: bool) -> PlainPages | SeriesPages:
    """Naming bands, and no page, of a stack of grey pictures shows that they are its channels."""
    first = file.pages.first
    stated = first.is_ome or first.is_imagej or first.is_qpi or (first.is_shaped and first.imagedepth == 1)
    if stated and file.series:
        series = file.series[0]
        outer = series.axes[: len(series.shape) - len(series.keyframe.shape)]
        if series.shape[len(outer) :] == series.keyframe.shape:
            axis = None if channels_as_pages else "C"
            if bands_named and page is None and len(outer) == 1 and series.keyframe.samplesperpixel == 1:
                axis = outer
            if series.is_truncated or (axis and axis in outer) or (len(outer) > 1 and len(file.series) == 1):
                return SeriesPages(file, axis)
    return PlainPages(file, page)


def band_names(sheet: Any) -> tuple[str, ...]:
    """As GDAL keeps them."""
    names = dict(GDAL_BAND_NAME.findall(sheet.tags.valueof("GDAL_METADATA", "")))
    return tuple(html.unescape(names.get(str(band), str(band))) for band in range(sheet.samplesperpixel) if names)


def stated_pixel_size(file: Any, sheet: Any) -> float | None:
    """In metres. For pixels that are not square, the side of a square of their area."""
    first = file.pages.first
    if first.is_ome or first.is_imagej or first.is_svs or first.is_philips:
        scales, units = file.series[0].coord_scales, file.series[0].coord_units
        if units.get("X") in METRES and (units["X"] != "inch" or scales["X"] < 1 / MAX_PRINT_DPI):
            return math.sqrt(abs(scales["X"] * scales.get("Y", scales["X"]))) * METRES[units["X"]]
    if sheet.resolutionunit == RESUNIT.NONE or "XResolution" not in sheet.tags:
        return None
    dpi = math.sqrt(math.prod(sheet.get_resolution(RESUNIT.INCH)))
    return METRES["inch"] / dpi if dpi > MAX_PRINT_DPI else None


def _sheet(series: Any, index: int) -> Any:
    if series.is_truncated:  # the pages follow the first, with no directories of their own
        sheet = copy.copy(series.keyframe)
        sheet.dataoffsets = tuple(start + index * sheet.nbytes for start in sheet.dataoffsets)
        return sheet
    if (frame := series[index]) is None:
        raise InputError("unsupported_image", "Some of the image's planes are in other files. Save it as one file.")
    return frame.aspage()


def _has_shape_of(sheet: Any, full: Any) -> bool:
    across, down = sheet.imagewidth / full.imagewidth, sheet.imagelength / full.imagelength
    return bool(abs(across - down) <= 1 / full.imagewidth + 1 / full.imagelength + max(across, down) / 50)


def _is_smaller_copy(sheet: Any, first: Any) -> bool:
    """Many writers do not flag the levels of a pyramid, a thumbnail or a slide's label."""
    scale = max(sheet.imagewidth / first.imagewidth, sheet.imagelength / first.imagelength)
    return bool(scale <= (0.75 if _has_shape_of(sheet, first) else 0.25) or first.is_svs)
