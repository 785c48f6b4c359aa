"""TIFF: pages, bands, planes, depth and every colour mode that has a plain meaning."""

import io
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from texcore.arrays import Array, Mask
from texcore.errors import InputError
from texcore.images.raster import (
    Decoded,
    Raster,
    check_size,
    choose_bands,
    choose_page,
    from_array,
    full_range,
    inks_to_rgb,
    rounded_like,
    straightened,
    white_of,
)
from texcore.limits import Limits
from texcore.region import Box

COLOUR_BANDS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.MASK: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
JPEGS = {COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY}
COUNTED_PAGES = 200
YCBCR_TO_RGB = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)


def read_tiff(data: bytes, page: int | None, bands: Sequence[int] | None, limits: Limits) -> Raster:
    # For those two kinds, tifffile would leave out the tags of later pages.
    file = tifffile.TiffFile(io.BytesIO(data), is_scanimage=False, is_lsm=False)
    sheet, plane = _find_page(file, page)
    if sheet.dtype is None or sheet.dtype.kind not in "buif":
        raise InputError("unsupported_image", "The image's samples are not plain numbers. Save it as 16-bit or float.")
    pixel_bytes = sheet.samplesperpixel * sheet.dtype.itemsize
    check_size(sheet.imagewidth, sheet.imagelength, pixel_bytes * sheet.imagedepth, limits)
    if sheet.is_tiled:
        check_size(sheet.tilewidth, sheet.tilelength, pixel_bytes * sheet.tiledepth, limits)
    ends = [start + length for start, length in zip(sheet.dataoffsets, sheet.databytecounts, strict=True)]
    if len(ends) < math.prod(sheet.chunked) or min(sheet.dataoffsets) >= len(data) or not any(sheet.databytecounts):
        raise ValueError("its pixels are missing")
    if sheet.compression != COMPRESSION.NONE and max(ends) > len(data):
        raise ValueError("it is cut short")
    if bands is None:
        _check_colours(sheet)
    indexed = sheet.photometric == PHOTOMETRIC.PALETTE

    def decode() -> Decoded:
        stored = sheet.asarray(squeeze=False, maxworkers=1)[:, plane]  # (planes, height, width, interleaved bands)
        raw = from_array(np.moveaxis(stored[..., 0], 0, -1) if len(stored) > 1 else stored[0])
        if indexed:
            palette = _palette(sheet)
            return Decoded(lambda box: raw.cut(box)[..., :1].astype(np.min_scalar_type(len(palette) - 1)), palette)
        stencil = _stencil(file, sheet)

        def cut(box: Box) -> Array:
            samples = raw.cut(box)
            levels = _levels(samples, sheet)
            found = choose_bands(levels, bands, _alpha_band(sheet)) if bands else _colours(levels, sheet)
            if found.shape[2] in (2, 4):
                return found
            measured = _measured(samples, bands, sheet) if stencil is None else stencil[box.slices]
            return found if measured is None else np.dstack([found, measured.astype(found.dtype)])

        return Decoded(cut)

    return Raster(
        sheet.imagewidth,
        sheet.imagelength,
        "image/tiff",
        decode,
        orientation=int(sheet.tags.valueof("Orientation", 1)),
        lossy=sheet.compression in JPEGS,
        true_is_black=sheet.bitspersample == 1 and _min_is_white(sheet) and sheet.software == "tifffile.py",
        bands_chosen=not indexed,
    )


def _find_page(file: Any, page: int | None) -> tuple[Any, int]:
    """The directory that holds the page, and the page's plane in it."""
    sheets: list[Any] = []
    wanted = max(COUNTED_PAGES, (page or 0) + 1)
    for seen, sheet in enumerate(file.pages):
        if len(sheets) == wanted or seen > 20 * wanted:
            break
        if not (sheet.is_reduced or sheet.is_mask or (sheets and _is_smaller_copy(sheet, sheets[0]))):
            sheets.append(sheet)
    if not sheets and file.pages.first.subifds:
        raise InputError("unsupported_image", "The image is a camera's raw file. Develop it to TIFF, PNG or JPEG.")
    sheets = sheets or [file.pages.first]
    if len(sheets) > 1:
        return sheets[choose_page(page, len(sheets), more=len(sheets) == wanted)], 0
    truncated = (file.imagej_metadata or {}).get("images", 1) > 1 or '"truncated": true' in sheets[0].description
    if page != 0 and truncated:
        raise InputError("image_stack", "The image is a stack that lists only page 0. Save the page alone.")
    return sheets[0], choose_page(page, sheets[0].imagedepth)


def _is_smaller_copy(sheet: Any, first: Any) -> bool:
    """Many writers do not flag the levels of a pyramid, a thumbnail or a slide's label."""
    across, down = sheet.imagewidth / first.imagewidth, sheet.imagelength / first.imagelength
    same_shape = abs(across - down) <= 1 / first.imagewidth + 1 / first.imagelength
    return bool(max(across, down) <= (0.75 if same_shape else 0.25) or first.is_svs)


def _check_colours(sheet: Any) -> None:
    if sheet.samplesperpixel > 4 and not (sheet.photometric == PHOTOMETRIC.SEPARATED and _alpha_band(sheet) == 4):
        raise InputError(
            "too_many_bands",
            f"The image has {sheet.samplesperpixel} bands. Name one, or three, with `bands`, counting from 0.",
        )
    if sheet.samplesperpixel < COLOUR_BANDS.get(sheet.photometric, math.inf):
        mode = getattr(sheet.photometric, "name", sheet.photometric)
        raise InputError(
            "unsupported_image",
            f"The image's colour mode ({mode}, in {sheet.samplesperpixel} bands) has no plain RGB form. "
            "Save it as RGB or grey, or name bands with `bands`.",
        )


def _alpha_band(sheet: Any) -> int | None:
    extras = enumerate(sheet.extrasamples, sheet.samplesperpixel - len(sheet.extrasamples))
    return next((band for band, kind in extras if kind != EXTRASAMPLE.UNSPECIFIED), None)


def _min_is_white(sheet: Any) -> bool:
    return sheet.photometric == PHOTOMETRIC.MINISWHITE and "PhotometricInterpretation" in sheet.tags


def _palette(sheet: Any) -> Array:
    colours: Array = sheet.colormap.T.reshape(-1, 3)
    low = colours & 255
    if colours.max() < 256:  # some writers leave 8-bit colours unscaled
        colours = colours.astype(np.uint8)
    elif ((low == 0) | (low == colours >> 8)).all():
        colours = (colours >> 8).astype(np.uint8)
    measured = _measured(np.arange(len(colours))[:, None], None, sheet)
    return (
        colours if measured is None else np.column_stack([colours, measured * white_of(colours)]).astype(colours.dtype)
    )


def _measured(samples: Array, bands: Sequence[int] | None, sheet: Any) -> Mask | None:
    """GIS tools state a value, such as -9999, that stands for no measurement. tifffile's `nodata` misses some."""
    try:
        nothing = float(sheet.tags.valueof("GDAL_NODATA", "").replace(",", "."))
    except ValueError:
        return None
    return np.asarray(((samples[..., list(bands)] if bands else samples) != nothing).any(axis=-1))


def _stencil(file: Any, sheet: Any) -> Mask | None:
    """Or they keep a mask of the measured pixels on a page of its own."""
    masks = (other for other in itertools.islice(file.pages, COUNTED_PAGES) if other.is_mask and other is not sheet)
    mask = next((other for other in masks if other.shape == (sheet.imagelength, sheet.imagewidth)), None)
    return None if mask is None or sheet.is_mask or sheet.index else mask.asarray(maxworkers=1) != 0


def _levels(samples: Array, sheet: Any) -> Array:
    """Samples of any number of bits, over the whole range of their type."""
    if samples.dtype == bool:
        return samples * np.uint8(255)
    if samples.dtype.kind != "u":
        return samples
    if isinstance(sheet.bitspersample, tuple):  # tifffile has scaled these
        return samples
    return full_range(samples, (1 << sheet.bitspersample) - 1)


def _colours(samples: Array, sheet: Any) -> Array:
    """Grey or RGB, then alpha if there is any."""
    alpha = _alpha_band(sheet)
    count = COLOUR_BANDS[sheet.photometric]
    if count == 1 and (alpha or samples.shape[2]) >= 3:  # GIS tools mark colour as grey with extra bands
        count = 3
    colours = samples[..., :count]
    if _min_is_white(sheet):
        colours = 1 - colours if colours.dtype.kind == "f" else ~colours
    elif sheet.photometric == PHOTOMETRIC.SEPARATED:
        colours = inks_to_rgb(colours)
    elif sheet.photometric == PHOTOMETRIC.YCBCR and (sheet.compression not in JPEGS or sheet.planarconfig == 2):
        colours = rounded_like(_luma_and_chroma(colours, sheet) @ YCBCR_TO_RGB, colours)
    if alpha is None:
        return colours
    colours = np.concatenate([colours, samples[..., alpha : alpha + 1]], axis=2)
    return straightened(colours) if EXTRASAMPLE.ASSOCALPHA in sheet.extrasamples else colours


def _luma_and_chroma(samples: Array, sheet: Any) -> Array:
    """Over their full ranges, though the file may state the narrower ones of video."""
    white, middle = white_of(samples), (white_of(samples) + 1) // 2
    full = np.array([[0, white], [middle, white], [middle, white]], np.float32)
    fractions = np.array(sheet.tags.valueof("ReferenceBlackWhite", ()), np.float32)
    stated = (fractions[::2] / fractions[1::2]).reshape(3, 2) if len(fractions) == 12 else full
    return np.asarray((samples - stated[:, 0]) * (np.ptp(full, axis=1) / np.ptp(stated, axis=1)))
