"""An image file with the part of it that a request means."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from texcore.arrays import json_array, json_value, pack, unpack
from texcore.images import Image, open_image
from texcore.limits import Limits
from texcore.region import Box, Region
from texcore.regions import Selection
from texcore_service.replies import Extent, Size


@dataclass(eq=False)
class Picture:
    data: bytes
    layer: Mapping[str, Any]
    """The page and bands to read."""
    limits: Limits
    selection: Selection | None = None
    image_key: int | None = None
    """Set for a stored reference, which is then left out of its own matches."""

    @cached_property
    def image(self) -> Image:
        return open_image(self.data, limits=self.limits, **self.layer)

    @property
    def size(self) -> Size:
        return Size(width=self.image.width, height=self.image.height)

    @property
    def box(self) -> Box:
        """Known without decoding."""
        return self.selection.box if self.selection else Box(0, 0, self.image.width, self.image.height)

    @property
    def warnings(self) -> list[str]:
        return list(self.selection.warnings) if self.selection else []

    def region(self) -> Region:
        return self.image.region(self.selection, alone=True)

    def to_bytes(self) -> bytes:
        files = {"data": self.data, "selection": self.selection.to_bytes() if self.selection else b""}
        return pack({"layer": json_array(self.layer), **{n: np.frombuffer(f, np.uint8) for n, f in files.items()}})

    @classmethod
    def from_bytes(cls, data: bytes, limits: Limits) -> Self:
        arrays = unpack(data)
        selection = Selection.from_bytes(arrays["selection"].tobytes()) if arrays["selection"].size else None
        return cls(arrays["data"].tobytes(), json_value(arrays["layer"]), limits, selection)


def extent(region: Region) -> Extent:
    return Extent(pixels=region.area, bbox=region.box)
