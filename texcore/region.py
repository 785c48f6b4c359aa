"""Pixels with a mask: what every method is given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from texcore.arrays import Array, Floats, Mask
from texcore.errors import InputError

MAX_CHANNELS = 64


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @classmethod
    def around(cls, mask: Mask) -> Self:
        """The smallest box that holds a mask, which must not be empty."""
        rows, columns = np.nonzero(mask.any(axis=1))[0], np.nonzero(mask.any(axis=0))[0]
        return cls(int(columns[0]), int(rows[0]), int(columns[-1] - columns[0] + 1), int(rows[-1] - rows[0] + 1))

    @classmethod
    def covering(cls, boxes: Sequence[Box]) -> Self:
        x, y = min(box.x for box in boxes), min(box.y for box in boxes)
        return cls(x, y, max(box.x + box.width for box in boxes) - x, max(box.y + box.height for box in boxes) - y)

    def intersection(self, other: Box) -> Self | None:
        x, y = max(self.x, other.x), max(self.y, other.y)
        right, bottom = (
            min(self.x + self.width, other.x + other.width),
            min(self.y + self.height, other.y + other.height),
        )
        return type(self)(x, y, right - x, bottom - y) if right > x and bottom > y else None

    def relative_to(self, outer: Box) -> Self:
        return self._replace(x=self.x - outer.x, y=self.y - outer.y)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)


@dataclass(frozen=True)
class Intensities:
    """How a model reads pixels, references and queries alike: `low` to `high` becomes 0 to 1."""

    low: float = 0.0
    high: float = 1.0
    colour: bool = True
    """Whether channels are kept apart. Otherwise RGB is read as luma, and other channels as their mean."""
    channel_names: tuple[str, ...] = ()
    """Empty for grey and RGB."""
    channel_windows: tuple[tuple[float, float], ...] = ()
    """A window for each named channel, in place of `low` and `high`."""
    min_peak: float | None = None
    """For references deeper than 8 bits: a picture that is nowhere this bright is of another bit depth."""

    def __post_init__(self) -> None:  # JSON gives lists
        object.__setattr__(self, "channel_names", tuple(self.channel_names))
        object.__setattr__(self, "channel_windows", tuple(map(tuple, self.channel_windows)))

    @property
    def channels(self) -> int:
        return (len(self.channel_names) or 3) if self.colour else 1

    @property
    def stretched(self) -> bool:
        return (self.low, self.high) != (0, 1) or bool(self.channel_windows)

    @property
    def bounds(self) -> Floats:
        """(2, channels or 1): the low and high ends."""
        return np.array(self.channel_windows or [(self.low, self.high)], np.float32).T


def numbered_channels(count: int) -> tuple[str, ...]:
    """The names of channels that a file does not name."""
    return tuple(map(str, range(count)))


def is_alpha(band: Array) -> bool:
    """Whether a band is opacity, which is full over much of what it shows. A measurement, such as infrared, is not."""
    top = np.nanmax(band, initial=0)
    opaque = top in (1, 255) or (band.dtype.kind in "ui" and top == np.iinfo(band.dtype).max)
    return bool(opaque and 3 * np.count_nonzero(band == top) >= np.count_nonzero(band))


def unit_scale(pixels: Array) -> Floats:
    """A float32 copy: integers over their type's range, floats as they are."""
    values = pixels.astype(np.float32, order="C")
    if pixels.dtype.kind in "ui":
        span = np.iinfo(pixels.dtype)
        if span.min:
            values -= np.float32(span.min)
        values /= np.float32(span.max - span.min)
    return values


def luma(values: Floats) -> Floats:
    """0.299 R + 0.587 G + 0.114 B of (..., 3), arranged so that equal channels come back exactly."""
    red, green, blue = values[..., 0], values[..., 1], values[..., 2]
    return green + np.float32(0.299) * (red - green) + np.float32(0.114) * (blue - green)


@dataclass(frozen=True, eq=False)
class Region:
    """Part of an image. Methods read it through `planes`, `grey` or `levels`, which hide what is outside the mask.

    Those make copies, so `crop` a huge region first.
    """

    pixels: Array
    """(height, width, channels), in the file's own type. One channel is grey, and three are RGB."""
    mask: Mask
    """(height, width); true inside."""
    origin: tuple[int, int] = (0, 0)
    """Where the top left pixel lies in its image, as (x, y)."""
    intensities: Intensities = Intensities()
    pixel_size: float | None = None
    """The side of a pixel on the surface, in metres, if it is known."""
    channel_names: tuple[str, ...] = ()
    """Empty if the picture does not name them."""
    picture_peak: float = 0.0
    """The brightest value known in the whole picture, on the unit scale. It shows the bit depth of a dark region."""

    @classmethod
    def of(
        cls,
        image: ArrayLike,
        mask: ArrayLike | None = None,
        *,
        pixel_size: float | None = None,
        channel_names: Sequence[str] = (),
        alpha: bool | None = None,
    ) -> Self:
        """From an array of (height, width[, channels]) and an optional mask. NaN and transparent pixels are outside.

        `alpha` says whether the last channel is opacity. By default the last of two or four is, if it looks so.
        """
        pixels = np.asarray(image)
        if pixels.ndim == 2:
            pixels = pixels[..., None]
        if (
            pixels.ndim != 3
            or not 1 <= pixels.shape[2] <= MAX_CHANNELS + bool(alpha)
            or pixels.dtype.kind not in "buif"
        ):
            shape = f"(height, width[, 1 to {MAX_CHANNELS} channels])"
            raise InputError("invalid_image", f"An image is numbers of shape {shape}, not {pixels.shape}.")
        inside = np.ones(pixels.shape[:2], bool) if mask is None else np.array(mask, bool)
        if inside.shape != pixels.shape[:2]:
            raise InputError("mask_size", f"The mask's shape is {inside.shape}, but the image's is {pixels.shape[:2]}.")
        if alpha is None:
            alpha = pixels.shape[2] in (2, 4) and len(channel_names) != pixels.shape[2] and is_alpha(pixels[..., -1])
        if alpha:
            inside &= pixels[..., -1] > 0
            pixels = pixels[..., :-1]
        if len(channel_names) not in (0, pixels.shape[2]):
            raise InputError("invalid_image", f"There are {len(channel_names)} names for {pixels.shape[2]} channels.")
        if pixels.dtype.kind == "i" and pixels.dtype.itemsize > 2:
            pixels = pixels.astype(np.float32)  # scaled by so wide a range, real values would all round to one half
        if pixels.dtype.kind == "f":
            inside &= np.isfinite(pixels).all(axis=2)
        return cls(pixels, inside, pixel_size=pixel_size, channel_names=tuple(channel_names))

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    @property
    def box(self) -> Box:
        """The extent of the arrays in their image."""
        return Box(*self.origin, self.mask.shape[1], self.mask.shape[0])

    def crop(self, box: Box) -> Self:
        """A view. `box` is relative to these arrays, not to the image."""
        origin = (self.origin[0] + box.x, self.origin[1] + box.y)
        return replace(self, pixels=self.pixels[box.slices], mask=self.mask[box.slices], origin=origin)

    def within(self, mask: Mask) -> Self:
        return replace(self, mask=self.mask & mask)

    def trimmed(self) -> Self:
        """Cropped to the mask's bounding box."""
        if not self.area:
            raise InputError("empty_region", "The region is empty: it holds no pixel that has a value.")
        if self.area == self.mask.size or (box := Box.around(self.mask))[2:] == self.box[2:]:
            return self
        return self.crop(box)

    def padded(self, width: int, height: int) -> Self:
        """Undo `trimmed`: in its place in an image of that size."""
        if self.mask.shape == (height, width):
            return self
        pixels, mask = (
            np.zeros((height, width, self.pixels.shape[2]), self.pixels.dtype),
            np.zeros((height, width), bool),
        )
        pixels[self.box.slices], mask[self.box.slices] = self.pixels, self.mask
        return replace(self, pixels=pixels, mask=mask, origin=(0, 0))

    def read_as(self, intensities: Intensities) -> Self:
        """In a model's window. Named channels are found by name, or else taken in order."""
        wanted, own, count = intensities.channel_names, self.channel_names, self.pixels.shape[2]
        if wanted and own != wanted and len(set(wanted) & set(own)) == len(wanted):
            pixels = self.pixels[..., [own.index(name) for name in wanted]]
            return replace(self, pixels=pixels, channel_names=wanted, intensities=intensities)
        if wanted and count != len(wanted):
            raise InputError(
                "channel_mismatch",
                f"The image has {count} channel(s), but the model reads {len(wanted)}: {', '.join(wanted)}. "
                "Send an image with those, or choose them with `bands`.",
            )
        return replace(self, intensities=intensities)

    def sample(self, most: int) -> Floats:
        """About `most` pixels from inside the mask, evenly spread: (n, channels), on the unit scale, unwindowed."""
        step = max(1, int((self.area / most) ** 0.5))
        found = self.pixels[::step, ::step][self.mask[::step, ::step]]
        return unit_scale(found if len(found) else self.pixels[self.mask])

    def planes(self, outside: float = 0) -> Floats:
        """(`intensities.channels`, height, width) in 0 to 1, and `outside` outside the mask."""
        if self.intensities.colour and self.used_pixels.shape[2] > 1:
            return self._windowed(unit_scale(self.used_pixels.transpose(2, 0, 1)), outside)
        grey = self.grey(outside)[None]
        return grey.repeat(3, axis=0) if self.intensities.colour else grey

    def grey(self, outside: float = 0) -> Floats:
        """(height, width) in 0 to 1, and `outside` outside the mask."""
        values = unit_scale(self.used_pixels)
        with np.errstate(invalid="ignore"):
            if self.intensities.channel_names:
                return np.asarray(self._windowed(values.transpose(2, 0, 1), outside).mean(axis=0))
            return self._windowed(luma(values) if values.shape[2] == 3 else values[..., 0], outside)

    def levels(self) -> NDArray[np.uint8]:
        """`grey` rounded to 8 bits."""
        if self.pixels.dtype == np.uint8 and self.pixels.shape[2] == 1 and not self.intensities.stretched:
            return np.ascontiguousarray(self.pixels[..., 0] * self.mask)
        return np.rint(self.grey() * 255).astype(np.uint8)

    @property
    def used_pixels(self) -> Array:
        """A grey or RGB model reads the first three channels, or the first of two."""
        if self.intensities.channel_names or self.pixels.shape[2] in (1, 3):
            return self.pixels
        return self.pixels[..., : 1 if self.pixels.shape[2] == 2 else 3]

    def _windowed(self, values: Floats, outside: float) -> Floats:
        if self.intensities.channel_windows:
            low, high = self.intensities.bounds[..., None, None]
            values -= low
            values /= high - low
        elif self.intensities.stretched:
            values -= np.float32(self.intensities.low)
            values /= np.float32(self.intensities.high - self.intensities.low)
        values.clip(0, 1, out=values)
        if self.area < self.mask.size:
            np.copyto(values, outside, where=~self.mask)
        return values
