"""From the samples that a TIFF stores to channels: depth, palettes, and every colour mode that has a plain meaning."""

import math
from typing import Any

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from texcore.arrays import Array, Mask
from texcore.errors import InputError
from texcore.images.raster import full_range, inks_to_rgb, rounded_like, straightened, white_of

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
YCBCR_TO_RGB = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)


def check_colours(sheet: Any) -> None:
    if sheet.samplesperpixel < COLOUR_BANDS.get(sheet.photometric, math.inf):
        mode = getattr(sheet.photometric, "name", sheet.photometric)
        raise InputError(
            "unsupported_image",
            f"The image's colour mode ({mode}, in {sheet.samplesperpixel} bands) has no plain RGB form. "
            "Save it as RGB or grey, or name bands with `bands`.",
        )


def tagged_alpha(sheet: Any) -> int | None:
    extras = enumerate(sheet.extrasamples, sheet.samplesperpixel - len(sheet.extrasamples))
    return next((band for band, kind in extras if kind != EXTRASAMPLE.UNSPECIFIED), None)


def min_is_white(sheet: Any) -> bool:
    return sheet.photometric == PHOTOMETRIC.MINISWHITE and "PhotometricInterpretation" in sheet.tags


def holds_luma_and_chroma(sheet: Any) -> bool:
    """Whether decoded samples are still YCbCr. The JPEG 2000 decoder converts Aperio's only if they are subsampled."""
    if sheet.compression != COMPRESSION.APERIO_JP2000_YCBC:
        return sheet.photometric == PHOTOMETRIC.YCBCR and (sheet.compression not in JPEGS or sheet.planarconfig == 2)
    index, handle = int(np.argmax(sheet.databytecounts)), sheet.parent.filehandle
    with handle.lock:
        handle.seek(sheet.dataoffsets[index])
        tile = imagecodecs.jpeg2k_info(handle.read(sheet.databytecounts[index]))
    converted = tile["subsampling"] or tile["mct"] or tile["codecformat"] == imagecodecs.JPEG2K.CODEC.JP2
    return sheet.samplesperpixel == 3 and not converted


def palette_of(sheet: Any) -> Array:
    colours: Array = sheet.colormap.T.reshape(-1, 3)
    low = colours & 255
    if colours.max() < 256:  # some writers leave 8-bit colours unscaled
        colours = colours.astype(np.uint8)
    elif ((low == 0) | (low == colours >> 8)).all():
        colours = (colours >> 8).astype(np.uint8)
    known = measured(np.arange(len(colours))[:, None], sheet)
    return colours if known is None else np.column_stack([colours, known * white_of(colours)]).astype(colours.dtype)


def no_data_value(sheet: Any) -> float | None:
    """GIS tools state a value, such as -9999, that stands for no measurement. tifffile's `nodata` misses some."""
    try:
        return float(sheet.tags.valueof("GDAL_NODATA", "").replace(",", "."))
    except ValueError:
        return None


def measured(samples: Array, sheet: Any) -> Mask | None:
    nothing = no_data_value(sheet)
    return None if nothing is None else np.asarray((samples != nothing).any(axis=-1))


def full_depth(samples: Array, sheet: Any) -> Array:
    """Samples of any number of bits, over the whole range of their type."""
    if samples.dtype == bool:
        return samples * np.uint8(255)
    if samples.dtype.kind != "u":
        return samples
    if isinstance(sheet.bitspersample, tuple):  # tifffile has scaled these
        return samples
    return full_range(samples, (1 << sheet.bitspersample) - 1)


def channels_of(samples: Array, sheet: Any, alpha: int | None, *, ycbcr: bool) -> Array:
    """Grey or RGB, then any further bands, and last the `alpha` band."""
    count = COLOUR_BANDS[sheet.photometric]
    colours = samples[..., :count]
    if min_is_white(sheet):
        colours = 1 - colours if colours.dtype.kind == "f" else ~colours
    elif sheet.photometric == PHOTOMETRIC.SEPARATED:
        colours = inks_to_rgb(colours)
    elif ycbcr:
        colours = rounded_like(_centred(colours, sheet) @ YCBCR_TO_RGB, colours)
    elif alpha in (None, samples.shape[2] - 1):
        colours, count = samples, samples.shape[2]
    if rest := sorted(range(count, samples.shape[2]), key=lambda band: band == alpha):
        colours = np.concatenate([colours, samples[..., rest]], axis=2)
    return straightened(colours) if alpha is not None and EXTRASAMPLE.ASSOCALPHA in sheet.extrasamples else colours


def _centred(samples: Array, sheet: Any) -> Array:
    """Luma and chroma over their full ranges, though the file may state the narrower ones of video."""
    white, middle = white_of(samples), (white_of(samples) + 1) // 2
    full = np.array([[0, white], [middle, white], [middle, white]], np.float32)
    fractions = np.array(sheet.tags.valueof("ReferenceBlackWhite", ()), np.float32)
    stated = (fractions[::2] / fractions[1::2]).reshape(3, 2) if len(fractions) == 12 else full
    return np.asarray((samples - stated[:, 0]) * (np.ptp(full, axis=1) / np.ptp(stated, axis=1)))
