"""LabelMe files. Shapes of one label and one group are one object."""

import base64
import math
from functools import partial
from typing import Any

import numpy as np

from texcore.arrays import Array
from texcore.images import open_image
from texcore.images.selection import Selection
from texcore.region import Box
from texcore.regions.canvas import CLIPPED, Canvas
from texcore.regions.polygons import Polygon
from texcore.regions.shapes import Shape, rectangle
from texcore.regions.values import expect, invalid, text_of, vertices

OUTLINED = ("polygon", "rectangle", "oriented_rectangle", "rotation", "quadrilateral")


def read_labelme(document: dict[str, Any], canvas: Canvas) -> list[Shape]:
    canvas.check_size(document.get("imageWidth"), document.get("imageHeight"), "The region's LabelMe file is for")
    items = expect(document["shapes"], list, "`shapes`")
    canvas.check_regions(len(items))
    objects: dict[object, Shape] = {}
    for place, item in enumerate(items, 1):
        label, group = text_of(expect(item, dict, "a shape").get("label")), text_of(item.get("group_id"))
        _add(item, objects.setdefault((label, group or place), Shape(str(place), label)), canvas)
    later: tuple[Shape, ...] = ()
    for shape in reversed(objects.values()):  # LabelMe has no holes, so people draw background over a shape
        canvas.spend_vertices(len(later))
        if shape.label == "_background_":
            later += (shape,)
        else:
            shape.cutouts = later
    return list(objects.values())


def _add(item: dict[str, Any], shape: Shape, canvas: Canvas) -> None:
    kind = item.get("shape_type") or "polygon"
    points = vertices(item.get("points"), canvas, "a LabelMe shape's `points`")
    if kind in ("point", "points"):
        shape.strokes += list(points[:, None])
    elif kind in ("line", "linestrip"):
        shape.strokes += [points] if len(points) else []
    elif kind == "rectangle" and len(points) == 2:
        shape.polygons.append(rectangle(*points.ravel()))
    elif kind == "circle" and len(points) == 2:
        shape.polygons.append(_circle(points, canvas))
    elif kind == "mask" and len(points) == 2:
        shape.patches.append(partial(_patch, expect(item.get("mask"), str, "a shape's `mask`"), points, canvas))
    elif kind not in OUTLINED:
        raise invalid(f"LabelMe has no shape {kind!r:.40} of {len(points)} points")
    elif len(points) > 2:
        shape.polygons.append([points])


def _circle(points: Array, canvas: Canvas) -> Polygon:
    """With vertices on every row of pixel centres, the polygon holds exactly the pixels of the circle."""
    (x, y), squared = points[0], float(((points[1] - points[0]) ** 2).sum())
    radius = math.sqrt(squared)
    rows = np.arange(max(math.ceil(y - radius - 0.5), -1), min(math.ceil(y + radius - 0.5), canvas.height + 1)) + 0.5
    canvas.spend_vertices(2 * len(rows))
    reach = np.sqrt(np.maximum(squared - (rows - y) ** 2, 0))
    right, left = np.column_stack([x + reach, rows]), np.column_stack([x - reach, rows])
    return [np.concatenate([[[x, y - radius]], right, [[x, y + radius]], left[::-1]])]


def _patch(encoded: str, points: Array, canvas: Canvas) -> Selection | None:
    """A small PNG, whose corner lies at the shape's top left point."""
    try:
        data = base64.b64decode(encoded)
    except ValueError:
        raise invalid("a shape's `mask` must be a PNG in base64") from None
    image = open_image(data, limits=canvas.limits)
    canvas.spend_pixels(image.width * image.height)
    x, y = map(int, points.min(axis=0))
    box, clipped = canvas.clip(x, y, x + image.width, y + image.height)
    if box is None:
        return None
    samples, _ = image.samples(Box(box.x - x, box.y - y, box.width, box.height))
    return Selection.around(samples[..., 0] > 0, box.x, box.y, (CLIPPED,) * clipped)
