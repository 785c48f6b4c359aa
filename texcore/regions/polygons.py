"""Polygons to pixels.

A pixel is inside when its centre is. A centre on a left or top edge is inside, and one on a right or bottom edge is
not, so shapes that share an edge share no pixel. A ring that crosses itself is filled by the even-odd rule.
"""

import math
from collections.abc import Sequence

import numpy as np

from texcore.arrays import Array
from texcore.images.selection import Selection
from texcore.kernels.compiling import inlined, kernel
from texcore.regions.canvas import CLIPPED, Canvas

Polygon = Sequence[Array]
"""Rings of (n, 2) float64 vertices, n > 0: the outside, then the holes. A ring need not repeat its first vertex."""

REPAIRED = "An outline crosses itself. Its loops were kept, and what it encircles twice was left out."


def fill(polygons: Sequence[Polygon], canvas: Canvas) -> Selection | None:
    """The union of the polygons, clipped to the image. None if it holds no pixel."""
    rings = [ring for polygon in polygons for ring in polygon]
    points = np.concatenate(rings)
    ring_starts = np.cumsum([0, *map(len, rings)], dtype=np.int64)
    xs, ys = points[:, 0], points[:, 1]
    extent = float(xs.min()), float(ys.min()), float(xs.max()), float(ys.max())
    box, clipped = canvas.clip(*(math.ceil(bound - 0.5) for bound in extent))
    if box is None:
        return None
    count = _cross(points, ring_starts, *box, np.empty(0, np.int64))
    canvas.spend_crossings(count)
    crossings = np.empty(count, np.int64)
    _cross(points, ring_starts, *box, crossings)
    crossings.sort()
    canvas.spend_pixels(max(box.width * box.height, int((crossings[1::2] - crossings[::2]).sum()) // 2))
    mask = np.zeros((box.height, box.width), bool)
    scratch = np.zeros(mask.shape if len(rings) > len(polygons) else (0, 0), bool)
    polygon_starts = np.cumsum([0, *map(len, polygons)], dtype=np.int64)
    firsts = crossings.searchsorted(np.arange(len(rings) + 1) * (2 * box.height * (box.width + 1)))
    crossed = _paint(crossings, firsts.astype(np.int64), polygon_starts, mask, scratch)
    return Selection.around(mask, box.x, box.y, (CLIPPED,) * clipped + (REPAIRED,) * crossed)


@kernel("i8(f8[:, ::1], i8[::1], i8, i8, i8, i8, i8[::1])")
def _cross(points: Array, ring_starts: Array, left: int, top: int, width: int, height: int, out: Array) -> int:
    """Count where edges cross the rows of pixel centres, and list the places if `out` has room.

    Each is one number that sorts by ring, row and first column to the right, and whose last bit is the direction.
    """
    count = 0
    for ring in range(len(ring_starts) - 1):
        previous = ring_starts[ring + 1] - 1
        for vertex in range(ring_starts[ring], ring_starts[ring + 1]):
            # Always from the upper end, so that rounding is the same for both shapes that share an edge.
            down = points[previous, 1] < points[vertex, 1]
            upper, lower = (previous, vertex) if down else (vertex, previous)
            x0, y0, x1, y1 = points[upper, 0], points[upper, 1], points[lower, 0], points[lower, 1]
            first, end = max(math.ceil(y0 - 0.5), top), min(math.ceil(y1 - 0.5), top + height)
            if len(out):
                for row in range(first, end):
                    x = x0 + (row + 0.5 - y0) * (x1 - x0) / (y1 - y0)
                    column = min(max(math.ceil(x - 0.5) - left, 0), width)
                    out[count + row - first] = ((ring * height + row - top) * (width + 1) + column) * 2 + down
            count += max(0, end - first)
            previous = vertex
    return count


@inlined
def _span(crossings: Array, at: int, height: int, width: int) -> tuple[int, int, int]:
    line, start = divmod(crossings[at] >> 1, width + 1)
    return line % height, start, start + (crossings[at + 1] >> 1) - (crossings[at] >> 1)


@kernel("b1(i8[::1], i8[::1], i8[::1], b1[:, ::1], b1[:, ::1])")
def _paint(crossings: Array, firsts: Array, polygon_starts: Array, mask: Array, scratch: Array) -> bool:
    """Fill between pairs of crossings. Returns whether a ring winds round pixels twice, or in both directions."""
    height, width = mask.shape
    crossed = False
    for polygon in range(len(polygon_starts) - 1):
        shell, end = polygon_starts[polygon], polygon_starts[polygon + 1]
        holed = end > shell + 1  # then it is drawn apart, since its holes must not erase other polygons
        target = scratch if holed else mask
        for ring in range(shell, end):
            winding = least = most = 0
            for at in range(firsts[ring], firsts[ring + 1] - 1):
                winding += 2 * (crossings[at] & 1) - 1
                if crossings[at] >> 1 != crossings[at + 1] >> 1:
                    least, most = min(least, winding), max(most, winding)
                    if winding & 1:
                        row, start, stop = _span(crossings, at, height, width)
                        target[row, start:stop] = ring == shell
            crossed |= most - least > 1
        if holed:
            for at in range(firsts[shell], firsts[shell + 1], 2):
                row, start, stop = _span(crossings, at, height, width)
                for column in range(start, stop):
                    mask[row, column] |= scratch[row, column]
    return crossed
