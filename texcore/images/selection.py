"""Which pixels of an image are meant, apart from their values."""

import json
import struct
import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from texcore.arrays import Mask
from texcore.region import Box

HEADER = struct.Struct("<5I")


@dataclass(frozen=True, eq=False)
class Selection:
    box: Box
    mask: Mask
    """(box.height, box.width); true inside."""
    warnings: tuple[str, ...] = ()
    page: int | None = None
    """The page of a stack that it was drawn on, if its file says. `to_bytes` leaves it out."""

    @classmethod
    def around(cls, mask: Mask, x: int = 0, y: int = 0, warnings: tuple[str, ...] = ()) -> Self | None:
        """The true pixels of a mask whose corner lies at (x, y), in their smallest box; None if there are none."""
        if not mask.any():
            return None
        box = Box.around(mask)
        return cls(box._replace(x=x + box.x, y=y + box.y), np.ascontiguousarray(mask[box.slices]), warnings)

    def to_bytes(self) -> bytes:
        """The box, the warnings and a bit for each pixel, deflated."""
        notes = json.dumps(self.warnings).encode()
        return zlib.compress(HEADER.pack(*self.box, len(notes)) + notes + np.packbits(self.mask).tobytes())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        data = zlib.decompress(data)
        x, y, width, height, length = HEADER.unpack_from(data)
        bits = np.unpackbits(np.frombuffer(data, np.uint8, offset=HEADER.size + length), count=width * height)
        warnings = tuple(json.loads(data[HEADER.size : HEADER.size + length]))
        return cls(Box(x, y, width, height), bits.view(bool).reshape(height, width), warnings)
