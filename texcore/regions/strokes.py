"""Lines and points, drawn one pixel wide."""

import itertools

import numpy as np

from texcore.arrays import Array
from texcore.images.selection import Selection
from texcore.regions.canvas import CLIPPED, Canvas


def draw_stroke(points: Array, canvas: Canvas) -> Selection | None:
    """The pixels along the line through (n, 2) points, which may be a single point."""
    pixels = np.floor(points).astype(int)
    (left, top), (right, bottom) = pixels.min(axis=0).tolist(), (pixels.max(axis=0) + 1).tolist()
    box, clipped = canvas.clip(left, top, right, bottom)
    if box is None:
        return None
    canvas.spend_pixels(box.width * box.height)
    canvas.spend_crossings(int(np.abs(np.diff(pixels, axis=0)).sum()))
    mask = np.zeros((box.height, box.width), bool)
    for start, end in itertools.pairwise([pixels[0], *pixels] - np.array([box.x, box.y])):
        x, y = np.rint(np.linspace(start, end, np.abs(end - start).max() + 1)).astype(int).T
        inside = (x >= 0) & (x < box.width) & (y >= 0) & (y < box.height)
        mask[y[inside], x[inside]] = True
    return Selection.around(mask, box.x, box.y, (CLIPPED,) * clipped)
