"""What the reader of each format returns, and the steps that readers share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from texcore.arrays import Array
from texcore.errors import InputError
from texcore.images.georeference import Georeference
from texcore.limits import Limits
from texcore.region import MAX_CHANNELS, Box


@dataclass(frozen=True)
class Decoded:
    cut: Callable[[Box], Array]
    """The samples of a box, as stored: (height, width, bands). Colours are converted here, so only for that box."""
    palette: Array | None = None
    """(entries, 3 or 4). With one, `cut` gives one band of indices."""
    alpha: bool | None = None
    """Whether the last band is opacity. By default, the last of two or four is."""
    channel_names: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Raster:
    """A file whose header has been read. Its size is as stored, before the orientation is applied."""

    width: int
    height: int
    media_type: str
    decode: Callable[[], Decoded]
    orientation: int = 1
    """As EXIF numbers them."""
    lossy: bool = False
    inverted: bool = False
    """Its writer displays the value 0 as white, as ImageJ does for masks and tifffile for Boolean arrays."""
    bands_chosen: bool = False
    """The reader has already applied `choose_bands`."""
    decode_top: Callable[[int], Decoded] | None = None
    """Decodes at least that many rows, if the format allows that to be quicker than decoding all."""
    page_count: int = 1
    page_at: Callable[[int, int], int] = max
    """The page at a depth and a time."""
    page: Callable[[int], Raster] | None = None
    """Another page of the file."""
    levels: Callable[[], list[Raster]] = list
    """The smaller copies of a pyramid, largest first."""
    pixel_size: Callable[[], float | None] = lambda: None
    """In metres, at the pyramid's full size."""
    georeference: Callable[[], Georeference | None] = lambda: None
    """At the pyramid's full size."""
    pixel_bytes: int = 4
    detailed_points: Callable[[int], list[tuple[int, int]]] | None = None
    """Only for a picture that is read by window: at most that many places, spread over the parts that hold detail."""


def from_array(samples: Array, *, alpha: bool | None = None) -> Decoded:
    banded = np.atleast_3d(samples)

    def cut(box: Box) -> Array:
        """A small part is copied, since a view would keep the whole picture in memory."""
        part = banded[box.slices]
        return part.copy() if 2 * part.size < banded.size else part

    return Decoded(cut, alpha=alpha)


def check_size(width: int, height: int, pixel_bytes: int, limits: Limits) -> None:
    if width < 1 or height < 1:
        raise ValueError("it has no pixels")
    size, remedy = f"The image is {width} × {height}", "Send it as a tiled TIFF, in parts or scaled down"
    limits.check("max_pixels", width * height, f"{size}, or {width * height:,} pixels", remedy)
    limits.check("max_side", max(width, height), f"{size}, so one side is too long", remedy)
    needed = width * height * pixel_bytes
    limits.check("max_decoded_bytes", needed, f"{size} and takes {needed:,} bytes once decoded", remedy)


def choose_page(page: int | None, count: int, *, more: bool = False) -> int:
    """The page to read, of `count` (or `more`)."""
    pages = f"{count}{' or more' if more else ''} page{'s' if count > 1 else ''}"
    if page is None and count > 1:
        raise InputError(
            "image_stack",
            f"The image is a stack or animation of {pages}. Name one with `page`, counting from 0, or save it alone.",
        )
    if page is not None and not 0 <= page < count:
        raise InputError("invalid_page", f"The image has {pages}, counted from 0, so there is no page {page}.")
    return page or 0


def check_channels(count: int) -> None:
    if count > MAX_CHANNELS:
        detail = f"The image has {count} bands. Name up to {MAX_CHANNELS} with `bands`, counting from 0."
        raise InputError("too_many_bands", detail)


def check_bands(bands: Sequence[int], count: int) -> None:
    if max(bands) >= count:
        raise InputError("invalid_bands", f"The image has {count} band(s), counted from 0, so no band {max(bands)}.")


def choose_bands(samples: Array, bands: Sequence[int], alpha: int | None) -> Array:
    """Those bands, and then the `alpha` band, unless naming it has shown that it holds measurements."""
    check_bands(bands, samples.shape[2])
    return samples[..., list(bands) if alpha is None or alpha in bands else [*bands, alpha]]


def full_range(samples: Array, top: int) -> Array:
    """Unsigned samples that run from 0 to `top`, spread over all of their type."""
    most = np.iinfo(samples.dtype).max
    if top == most:
        return samples
    if samples.dtype.itemsize > 2:
        return (samples / top).astype(np.float32)
    table = np.rint(np.minimum(np.arange(most + 1), top) * (most / top)).astype(samples.dtype)
    return look_up(table, samples)


def look_up(table: Array, indices: Array) -> Array:
    """`table[indices]`, with indices past the end clipped, and without a 64-bit copy of them all."""
    found = np.empty(indices.shape + table.shape[1:], table.dtype)
    for rows in strips(*indices.shape[:2]):
        table.take(indices[rows], axis=0, out=found[rows], mode="clip")
    return found


def strips(height: int, width: int) -> list[slice]:
    """Runs of rows that hold about a million pixels each."""
    step = max(1, (1 << 20) // max(1, width))
    return [slice(top, min(top + step, height)) for top in range(0, height, step)]


def white_of(samples: Array) -> float:
    return 1.0 if samples.dtype.kind == "f" else float(np.iinfo(samples.dtype).max)


def rounded_like(values: Array, samples: Array) -> Array:
    """Computed colours, back in the type of the samples that they came from."""
    if samples.dtype.kind != "f":
        values = np.rint(values).clip(0, white_of(samples))
    return values.astype(samples.dtype)


def straightened(samples: Array) -> Array:
    """Undo the multiplying of colours by their last band, alpha."""
    colours, opacity = samples[..., :-1], samples[..., -1:]
    colours = rounded_like(colours * (np.float32(white_of(opacity)) / np.where(opacity > 0, opacity, 1)), colours)
    return np.concatenate([colours, opacity], axis=2)


def inks_to_rgb(inks: Array) -> Array:
    """CMYK to RGB, without a profile."""
    white, colours = np.float32(white_of(inks)), np.empty((*inks.shape[:2], 3), inks.dtype)
    for rows in strips(*inks.shape[:2]):
        colours[rows] = rounded_like((white - inks[rows, :, :3]) * (1 - inks[rows, :, 3:4] / white), inks)
    return colours
