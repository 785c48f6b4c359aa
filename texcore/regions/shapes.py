"""What every annotation format is read into."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from texcore.arrays import Array
from texcore.images.selection import Selection
from texcore.regions.polygons import Polygon

NO_AREA = "Points and lines have no area, and were left out."


class Annotation(NamedTuple):
    key: str
    """Unique within the image, and the same each time that the file is read."""
    label: str | None
    selection: Selection


@dataclass
class Shape:
    """One object of a file: the union of its polygons and patches. With neither, it has no area."""

    key: str
    label: str | None = None
    polygons: list[Polygon] = field(default_factory=list)
    patches: list[Callable[[], Selection | None]] = field(default_factory=list)
    """Pixels that are listed, not outlined. They are decoded only if the shape is chosen."""
    name: str | None = None
    """Another word that selects it."""
    cutouts: Sequence[Shape] = ()
    """Shapes that were drawn over it to make holes."""
    strokes: list[Array] = field(default_factory=list)
    """Lines, as (n, 2) points. A point is a line of one."""
    plane: tuple[int, int] | None = None
    """Its depth and time in a stack, if the file says."""


def rectangle(x0: float, y0: float, x1: float, y1: float) -> Polygon:
    return [np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])]


def turned(box: Polygon, degrees: float) -> Polygon:
    """Clockwise as displayed, about its centre."""
    if not degrees:
        return box
    centre, cosine, sine = box[0].mean(axis=0), np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return [((box[0] - centre) @ [[cosine, sine], [-sine, cosine]] + centre).round(9)]
