"""The pictures that a model learns from. They load on demand, so a collection need not fit in memory."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from texcore.depth import is_of_other_depth, own_window
from texcore.errors import InputError
from texcore.features.cache import content_key
from texcore.region import Box, Intensities, Region


@dataclass(frozen=True, eq=False)
class Placement:
    """Where a reference lies in the picture that it was cut from."""

    picture: str
    """A hash of the picture's content: the same for its copies, and for all the references cut from it."""
    picture_shape: Callable[[], tuple[int, ...]]
    """(height, width). It may open the file."""
    box: Box
    read: Callable[[Box], Region]
    """Any box of the picture, whatever the reference's mask. Only pixels that have no value are outside."""


@dataclass(frozen=True, eq=False)
class Reference:
    id: str
    label: str | None
    shape: tuple[int, int]
    """(height, width) of the region that `load` returns."""
    area: int
    """Pixels inside its mask."""
    load: Callable[[], Region]
    """May fetch and decode a file each time, and may be called from any thread."""
    metadata: Mapping[str, object] = field(default_factory=dict)
    placement: Placement | None = None

    def read_as(self, intensities: Intensities) -> Self:
        """In a model's window, or in one of its own if it is of another bit depth than the model's other references."""

        def converted(region: Region) -> Region:
            try:
                return region.read_as(intensities)
            except InputError as error:
                raise InputError(error.code, f"The reference {self.id!r} is unlike the rest. {error.detail}") from None

        def load() -> Region:
            region = converted(self.load())
            return region.read_as(own_window(region)) if is_of_other_depth(region) else region

        window = cache(lambda: load().intensities)

        def read(box: Box) -> Region:
            assert self.placement
            region = converted(self.placement.read(box))
            return region.read_as(window()) if is_of_other_depth(region) else region

        return replace(self, load=load, placement=self.placement and replace(self.placement, read=read))

    @classmethod
    def of(
        cls,
        id: str,
        label: str | None,
        image: ArrayLike,
        mask: ArrayLike | None = None,
        metadata: Mapping[str, object] | None = None,
        *,
        pixel_size: float | None = None,
        channel_names: Sequence[str] = (),
    ) -> Self:
        """From plain arrays. `pixel_size` is in metres."""
        read = partial(Region.of, image, pixel_size=pixel_size, channel_names=channel_names)
        picture, region = read(), read(mask).trimmed()
        placement = Placement(content_key(picture.pixels), partial(np.shape, picture.mask), region.box, picture.crop)
        return cls(
            id, label, (region.box.height, region.box.width), region.area, region.trimmed, metadata or {}, placement
        )
