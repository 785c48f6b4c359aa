"""The pictures that a model learns from. They load on demand, so a collection need not fit in memory."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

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
        place = self.placement and replace(self.placement, read=partial(_read_as, intensities, self.placement.read))
        return replace(self, load=partial(_read_as, intensities, self.load), placement=place)

    @classmethod
    def of(
        cls,
        id: str,
        label: str | None,
        image: ArrayLike,
        mask: ArrayLike | None = None,
        metadata: Mapping[str, object] | None = None,
    ) -> Self:
        """From plain arrays."""
        picture, region = Region.of(image), Region.of(image, mask).trimmed()
        placement = Placement(content_key(picture.pixels), partial(np.shape, picture.mask), region.box, picture.crop)
        return cls(
            id, label, (region.box.height, region.box.width), region.area, region.trimmed, metadata or {}, placement
        )


def _read_as(intensities: Intensities, read: Callable[..., Region], *box: Box) -> Region:
    return read(*box).read_as(intensities)
