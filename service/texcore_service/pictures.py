"""An image file with the part of it that a request means."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any, NamedTuple, Self

import numpy as np

from texcore.arrays import json_array, json_value, pack, unpack
from texcore.images import Image, open_image
from texcore.limits import Limits
from texcore.region import Box, Region
from texcore.regions import Selection, read_region
from texcore_service.replies import Extent, Size

Layer = Mapping[str, Any]
"""How a file is read: its `plane` (the page), `bands` and `level`, and the `pixel_size` that was given for level 0.

A stored reference adds the `effective_pixel_size`, `windowed` if it is read by window, and the `samples` that stand for
it if it is too large to read whole. Schema 0001 has `page` in place of `plane`, which counts channels as pages.
"""


def open_layer(data: bytes | IO[bytes], layer: Layer, limits: Limits) -> Image:
    return open_image(
        data,
        page=page_of(layer),
        bands=layer.get("bands"),
        level=layer.get("level", 0),
        pixel_size=layer.get("pixel_size"),
        channels_as_pages="page" in layer,
        limits=limits,
    )


def page_of(layer: Layer) -> int | None:
    page: int | None = layer.get("plane", layer.get("page"))
    return page


class StoredFile(NamedTuple):
    blob: str
    sha256: str
    open: Callable[[Layer], Image]
    read: Callable[[], bytes]


@dataclass(eq=False)
class Picture:
    file: bytes | IO[bytes] | StoredFile
    layer: Layer
    limits: Limits
    selection: Selection | None = None
    image_key: int | None = None
    """Set for a stored reference, which is then left out of its own matches."""

    @cached_property
    def image(self) -> Image:
        if isinstance(self.file, StoredFile):
            return self.file.open(self.layer)
        return open_layer(self.file, self.layer, self.limits)

    @property
    def size(self) -> Size:
        return Size.model_validate(self.image)

    @property
    def box(self) -> Box:
        """Known without decoding."""
        return self.selection.box if self.selection else self.image.box

    @property
    def warnings(self) -> list[str]:
        return [*(self.selection.warnings if self.selection else ()), *self.image.warnings]

    def select(self, document: Any, *, select: str | None = None, image_name: str | None = None) -> Selection:
        """The pixels of a JSON region, which may be in map coordinates."""
        image = self.image
        return read_region(
            document, image.width, image.height, select=select, image_name=image_name, image=image, limits=self.limits
        )

    def narrow(self, selection: Selection | None) -> None:
        """Take a selection, and turn to its page."""
        self.selection = selection
        if selection and selection.page is not None:
            self.image, self.layer = self.image.on_page(selection.page), on_page(self.layer, selection.page)

    def region(self) -> Region:
        return self.image.region(self.selection, alone=True)

    def to_bytes(self) -> bytes:
        """A stored file is copied, to outlive its reference, unless it is read by window: then it is only named."""
        data, stored = b"", None
        if isinstance(self.file, bytes):
            data = self.file
        elif not isinstance(self.file, StoredFile):
            self.file.seek(0)
            data = self.file.read()
        elif not self.image.windowed:
            data = self.file.read()
        else:
            stored = self.file[:2]
        files = {"data": data, "selection": self.selection.to_bytes() if self.selection else b""}
        arrays = {name: np.frombuffer(content, np.uint8) for name, content in files.items()}
        return pack({"layer": json_array(self.layer), "stored": json_array(stored), **arrays})

    @classmethod
    def from_bytes(cls, data: bytes, limits: Limits, find: Callable[[str, str], StoredFile]) -> Self:
        arrays = unpack(data)
        selection = Selection.from_bytes(arrays["selection"].tobytes()) if arrays["selection"].size else None
        file = arrays["data"].tobytes() or find(*json_value(arrays["stored"]))
        return cls(file, json_value(arrays["layer"]), limits, selection)


def on_page(layer: Layer, page: int | None) -> Layer:
    return layer if page is None else {**layer, "plane": page}


def extent(region: Region) -> Extent:
    return Extent.of(region.area, region.box, region.pixel_size)
