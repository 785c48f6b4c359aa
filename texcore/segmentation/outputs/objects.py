"""A table of a segmentation's objects: the pieces of each class whose pixels join side to side."""

import numpy as np

from texcore.arrays import Array
from texcore.errors import LimitError
from texcore.kernels.compiling import kernel
from texcore.kernels.mincut import STEPS
from texcore.labelling.potts import EDGE_LENGTHS
from texcore.segmentation.outputs.outlines import find_pieces
from texcore.segmentation.result import Segmentation
from texcore.spreadsheets import csv_text

MAX_OBJECTS = 500_000
LENGTHS = ("perimeter", "equivalent_diameter", "major_axis", "minor_axis")


def objects(segmentation: Segmentation, pixel_size: float | None = None) -> dict[str, Array]:
    """Columns by name, in pixels of the image. With a `pixel_size` in metres, sizes are also given in metres."""
    labels = np.require(segmentation.labels, np.uint16, ["C", "W"])
    pieces = np.empty(labels.size, np.int32)
    find_pieces(labels, pieces)
    if (count := _number(pieces)) > MAX_OBJECTS:
        raise LimitError("output_too_detailed", f"There are over {MAX_OBJECTS:,} objects. Ask for more smoothness.")
    sums, facts = np.zeros((count, 8)), np.zeros((count, 6), np.int64)
    confidence = np.require(segmentation.confidence, np.uint8, ["C", "W"])
    _measure(pieces.reshape(labels.shape), confidence, np.array(STEPS), EDGE_LENGTHS, sums, facts)
    (area, perimeter), (x, y, xx, yy, xy, mean_confidence) = sums.T[:2], sums.T[2:] / sums.T[0]
    first_x, top, left, right, bottom, cut = facts.T
    xx, yy, xy = xx - x * x + 1 / 12, yy - y * y + 1 / 12, xy - x * y  # A pixel is a square, of variance 1/12.
    major, minor = (4 * np.sqrt((xx + yy) / 2 + sign * np.hypot((xx - yy) / 2, xy)) for sign in (1, -1))
    table = {
        "object": np.arange(1, count + 1),
        "label": np.array(segmentation.classes, object)[labels[top, first_x] - 1],
        "pixels": area.astype(int),
        "centroid_x": segmentation.box.x + first_x + x + 0.5,
        "centroid_y": segmentation.box.y + top + y + 0.5,
        "x": segmentation.box.x + left,
        "y": segmentation.box.y + top,
        "width": right + 1 - left,
        "height": bottom + 1 - top,
        **dict(zip(LENGTHS, (perimeter, 2 * np.sqrt(area / np.pi), major, minor), strict=True)),
        "orientation": np.degrees(np.arctan2(-2 * xy, xx - yy) / 2) % 180,
        "eccentricity": np.sqrt(1 - (minor / major) ** 2),
        "circularity": np.minimum(4 * np.pi * area / perimeter**2, 1),
        "touches_border": cut,
        "confidence": mean_confidence / 255,
    }
    if pixel_size:
        table |= {"area_m2": area * pixel_size**2} | {f"{name}_m": table[name] * pixel_size for name in LENGTHS}
    return table


def objects_csv(segmentation: Segmentation, pixel_size: float | None = None) -> str:
    table = objects(segmentation, pixel_size)
    columns = [[float(f"{v:.8g}") for v in c.tolist()] if c.dtype.kind == "f" else c.tolist() for c in table.values()]
    return csv_text([table, *zip(*columns, strict=True)])


@kernel("i8(i4[::1])")
def _number(pieces: Array) -> int:
    """Number the pieces from 0, in the order of their first pixels."""
    count = 0
    for at in range(len(pieces)):
        if pieces[at] == at:
            pieces[at] = count
            count += 1
        elif pieces[at] >= 0:
            pieces[at] = pieces[pieces[at]]
    return count


@kernel("void(i4[:, ::1], u1[:, ::1], i8[:, ::1], f4[::1], f8[:, ::1], i8[:, ::1])")
def _measure(pieces: Array, confidence: Array, steps: Array, lengths: Array, sums: Array, facts: Array) -> None:
    """`sums`: area, Crofton perimeter, moments about the first pixel, and confidence.

    `facts`: the first pixel's x and y, the left, right and bottom, and whether the piece meets pixels with no label.
    """
    height, width = pieces.shape
    for y in range(height):
        for x in range(width):
            piece = pieces[y, x]
            if piece < 0:
                continue
            total, own = sums[piece], facts[piece]
            if total[0] == 0:
                own[0], own[1], own[2] = x, y, x
            own[2], own[3], own[4] = min(own[2], x), max(own[3], x), y
            dx, dy = x - own[0], y - own[1]
            for column, value in enumerate((dx, dy, dx * dx, dy * dy, dx * dy)):
                total[2 + column] += value
            total[0] += 1
            total[7] += confidence[y, x]
            for step in range(len(steps)):
                for sign in (1, -1):
                    v, u = y + sign * steps[step, 0], x + sign * steps[step, 1]
                    other = pieces[v, u] if 0 <= v < height and 0 <= u < width else -1
                    total[1] += lengths[step] * (other != piece)
                    own[5] |= other < 0
