"""A segmentation as GeoJSON: outlines along the edges of pixels, so that they give back exactly those pixels.

Each piece of a class whose pixels join side to side is one polygon. Where a piece meets itself at a corner, the
outline passes between the two pixels that are not its own. So no ring touches itself, as a valid polygon requires.
"""

import hashlib
import uuid
from typing import Any

import numpy as np

from texcore.arrays import Array
from texcore.errors import LimitError
from texcore.kernels.compiling import inlined, kernel
from texcore.segmentation.outputs.classes import class_colour
from texcore.segmentation.result import Segmentation

MAX_VERTICES = 4_000_000


def geojson(segmentation: Segmentation) -> dict[str, Any]:
    """One feature for each class that occurs, as QuPath exports annotations. Coordinates are pixels of the image."""
    labels = np.require(segmentation.labels, np.uint16, ["C", "W"])
    pieces = np.empty(labels.size, np.int32)
    find_pieces(labels, pieces)
    room = min(MAX_VERTICES, 5 * labels.size)
    points, rings = np.empty((room, 2), np.int32), np.empty((room // 5 + 1, 2), np.int32)
    count = _trace(pieces.reshape(labels.shape), np.zeros(labels.shape, bool), points, rings)
    del pieces
    if count < 0:
        detail = f"The outlines have over {MAX_VERTICES:,} vertices. Ask for the PNG format, or for more smoothness."
        raise LimitError("output_too_detailed", detail)
    points = points[: rings[count - 1, 1] if count else 0] + segmentation.box[:2]
    vertices, start = points.tolist(), 0
    by_class: dict[int, dict[int, list[Any]]] = {}
    for (piece, end), value in zip(rings[:count].tolist(), labels.ravel()[rings[:count, 0]].tolist(), strict=True):
        by_class.setdefault(value, {}).setdefault(piece, []).append(vertices[start:end])  # a piece's outside is first
        start = end
    digest = hashlib.sha256(points.tobytes()).hexdigest()
    features = [
        _feature(index, segmentation.classes[index - 1], list(by_class[index].values()), digest)
        for index in sorted(by_class)
    ]
    return {"type": "FeatureCollection", "features": features}


def _feature(index: int, label: str, polygons: list[Any], digest: str) -> dict[str, Any]:
    several = len(polygons) > 1
    return {
        "type": "Feature",
        "id": str(uuid.uuid5(uuid.NAMESPACE_OID, f"{digest}/{index}")),
        "geometry": {
            "type": "MultiPolygon" if several else "Polygon",
            "coordinates": polygons if several else polygons[0],
        },
        "properties": {
            "objectType": "annotation",
            "classification": {"name": label, "color": list(class_colour(index))},
        },
    }


@inlined
def _root(parents: Array, at: int) -> int:
    while parents[at] != at:
        parents[at] = parents[parents[at]]
        at = parents[at]
    return at


@kernel("void(u2[:, ::1], i4[::1])")
def find_pieces(labels: Array, pieces: Array) -> None:
    """Give each pixel the flat index of the first pixel of its piece, or -1 if it has no class."""
    height, width = labels.shape
    for y in range(height):
        for x in range(width):
            at, value = y * width + x, labels[y, x]
            beside = x > 0 and labels[y, x - 1] == value
            pieces[at] = -1 if value == 0 else pieces[at - 1] if beside else at
            if value and y > 0 and labels[y - 1, x] == value and not (beside and labels[y - 1, x - 1] == value):
                one, other = _root(pieces, at), _root(pieces, at - width)
                pieces[max(one, other)] = min(one, other)
    for at in range(len(pieces)):
        if pieces[at] >= 0:
            pieces[at] = pieces[pieces[at]]


@inlined
def _holds(pieces: Array, x: int, y: int, piece: int) -> bool:
    return 0 <= y < pieces.shape[0] and 0 <= x < pieces.shape[1] and pieces[y, x] == piece


@kernel("i8(i4[:, ::1], b1[:, ::1], i4[:, ::1], i4[:, ::1])")
def _trace(pieces: Array, walked: Array, points: Array, rings: Array) -> int:
    """Walk every ring with its piece on the right, from the first top edge of a pixel on it.

    Fills `points` with closed rings and `rings` with (piece, end). Returns their number, or -1 without room.
    """
    count = used = 0
    for top in range(pieces.shape[0]):
        for left in range(pieces.shape[1]):
            piece = pieces[top, left]
            if piece < 0 or (top > 0 and pieces[top - 1, left] == piece) or walked[top, left]:
                continue
            x, y, dx, dy, first = left, top, 1, 0, used
            while True:
                if dx == 1:
                    walked[y, x] = True
                x, y = x + dx, y + dy
                ahead_left = _holds(pieces, x + (dx + dy - 1) // 2, y + (dy - dx - 1) // 2, piece)
                if ahead_left or not _holds(pieces, x + (dx - dy - 1) // 2, y + (dy + dx - 1) // 2, piece):
                    dx, dy = (dy, -dx) if ahead_left else (-dy, dx)
                    if used + 2 > len(points):
                        return -1
                    points[used, 0], points[used, 1] = x, y
                    used += 1
                if x == left and y == top and dx == 1:
                    break
            points[used, 0], points[used, 1] = points[first, 0], points[first, 1]
            used += 1
            rings[count, 0], rings[count, 1] = piece, used
            count += 1
    return count
