"""The image that shapes are drawn on, and the account of what drawing one file's shapes has cost."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from texcore.errors import InputError, LimitError
from texcore.images import Image
from texcore.images.selection import Selection
from texcore.limits import Limits
from texcore.region import Box

CLIPPED = "The region reaches outside the image, and was clipped to it."
CROSSINGS_PER_VERTEX = 20
OVERDRAW = 6


@dataclass
class Canvas:
    width: int
    height: int
    limits: Limits
    image: Image | None = None
    """It places map coordinates, and shapes that name their plane of a stack."""
    warnings: list[str] = field(default_factory=list)
    """About the file as a whole."""
    missed: bool = False
    """Some shape lay wholly outside the image."""
    _vertices: int = 0
    _crossings: int = 0
    _pixels: int = 0

    def clip(self, left: int, top: int, right: int, bottom: int) -> tuple[Box | None, bool]:
        """The part of some columns and rows that is in the image, if any, and whether a part is not."""
        x, y = max(left, 0), max(top, 0)
        box = Box(x, y, min(right, self.width) - x, min(bottom, self.height) - y)
        clipped = box != (left, top, right - left, bottom - top)
        if box.width > 0 and box.height > 0:
            return self._bounded(box), clipped
        self.missed |= clipped
        return None, clipped

    def check_size(self, width: object, height: object, what: str, code: str = "region_size") -> None:
        """Refuse a file that states the size of another image."""
        if width is not None and height is not None and not self.has_size(width, height):
            turned = " It looks turned: sizes are as displayed, after EXIF orientation."
            raise InputError(
                code,
                f"{what} {width!r:.20} × {height!r:.20} pixels (width × height), but the image is {self.width} × "
                f"{self.height}. Send the one made for this image.{turned * self.has_size(height, width)}",
            )

    def has_size(self, width: object, height: object) -> bool:
        return width in (self.width, str(self.width)) and height in (self.height, str(self.height))

    def union(self, parts: Sequence[Selection]) -> Selection:
        if len(parts) == 1:
            return parts[0]
        box = self._bounded(Box.covering([part.box for part in parts]))
        self.spend_pixels(box.width * box.height)
        mask = np.zeros((box.height, box.width), bool)
        for part in parts:
            mask[part.box.relative_to(box).slices] |= part.mask
        warnings = dict.fromkeys(warning for part in parts for warning in part.warnings)
        return Selection(box, mask, tuple(warnings))

    def _bounded(self, box: Box) -> Box:
        """A picture that is read by window may be far larger than any one region of it."""
        found = f"The region's box is {box.width} × {box.height}"
        self.limits.check("max_pixels", box.width * box.height, found, "Choose a smaller region")
        return box

    def check_regions(self, count: int) -> None:
        self.limits.check("max_regions", count, f"The image has {count:,} or more shapes or labels", "Send fewer")

    def spend_vertices(self, count: int) -> None:
        self._vertices += count
        found = f"The region has {self._vertices:,} or more vertices or run lengths"
        self.limits.check("max_vertices", self._vertices, found, "Simplify it or send a mask image")

    def spend_crossings(self, count: int) -> None:
        self._crossings += count
        if self._crossings > (most := CROSSINGS_PER_VERTEX * self.limits.max_vertices):
            raise LimitError(
                "max_vertices",
                f"The region's outlines cross pixel rows over {most:,} times, which is the limit. "
                "Simplify them or send a mask image, or raise TEXCORE_MAX_VERTICES.",
            )

    def spend_pixels(self, count: int) -> None:
        self._pixels += count
        if self._pixels > (most := OVERDRAW * self.limits.max_pixels):
            raise LimitError(
                "max_pixels",
                f"The boxes of the shapes cover over {most:,} pixels in all, which is the limit. "
                "Send fewer at a time, or raise TEXCORE_MAX_PIXELS.",
            )
