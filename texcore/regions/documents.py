"""Telling the JSON forms of a region apart."""

from typing import Any

from texcore.errors import InputError
from texcore.regions import coco, geojson
from texcore.regions.canvas import Canvas
from texcore.regions.labelme import read_labelme
from texcore.regions.shapes import Shape
from texcore.regions.values import invalid, listed, vertices

ANNOTATION_FIELDS = {"segmentation", "category_id", "image_id"}


def read_shapes(document: Any, canvas: Canvas, image_name: str | None) -> list[Shape]:
    """The file's shapes in order, under keys that differ."""
    if isinstance(document, list) and document:
        shapes = _from_list(document, canvas, image_name)
    elif isinstance(document, dict):
        shapes = _from_object(document, canvas, image_name)
    else:
        raise _unknown("an empty list" if document == [] else "neither a list nor an object")
    if len({shape.key for shape in shapes}) < len(shapes):
        for place, shape in enumerate(shapes, 1):
            shape.key = str(place)
    return shapes


def is_annotation_file(document: Any) -> bool:
    """Whether JSON is meant as a region, well formed or not, rather than as some other record about an image."""
    item = document[0] if isinstance(document, list) and document else document
    if isinstance(item, dict):
        marks = {"shapes", "shape_type", "annotations", "segmentation", "counts", "bbox"}
        return item.get("type") in geojson.TYPES or bool(marks & item.keys()) or item.keys() == {"x", "y"}
    return isinstance(item, list) and bool(item)


def _from_object(document: dict[str, Any], canvas: Canvas, image_name: str | None) -> list[Shape]:
    if document.get("type") in geojson.TYPES:
        return geojson.read_geojson(document, canvas)
    if "shapes" in document:
        return read_labelme(document, canvas)
    if "points" in document and "shape_type" in document:
        return read_labelme({"shapes": [document]}, canvas)
    if coco.is_dataset(document):
        return coco.read_dataset(document, canvas, image_name)
    if "segmentation" in document or ("bbox" in document and ANNOTATION_FIELDS & document.keys()):
        return coco.read_dataset({"annotations": [document]}, canvas, image_name)
    if "counts" in document:
        return _from_object({"segmentation": document}, canvas, image_name)
    if document.keys() == {"bbox"}:
        return [Shape("1", polygons=[coco.box(document["bbox"])])]
    if "type" in document:
        raise _unknown(f"an object whose `type` is {document['type']!r:.40} (GeoJSON's types are spelled exactly)")
    raise _unknown(f"an object with the fields {listed(map(str, document), 8)}" if document else "an empty object")


def _from_list(items: list[Any], canvas: Canvas, image_name: str | None) -> list[Shape]:
    first = items[0]
    if isinstance(first, dict):
        if first.get("type") in geojson.TYPES:
            return geojson.read_geojson({"type": "FeatureCollection", "features": items}, canvas)
        if "segmentation" in first or "bbox" in first:
            return coco.read_dataset({"annotations": items}, canvas, image_name)
        if "points" in first:
            return read_labelme({"shapes": items}, canvas)
        if not all(isinstance(item, dict) and item.keys() == {"x", "y"} for item in items):
            raise _unknown("a list of objects of another kind")
        items = [[item["x"], item["y"]] for item in items]
    elif not isinstance(first, list):
        if len(items) < 6:
            raise _unknown("a list of under six values")
        return _from_object({"segmentation": [items]}, canvas, image_name)
    elif first and isinstance(first[0], list):
        if len(items) == 1:
            items = first
        elif all(isinstance(item, list) and len(item) == 1 for item in items):  # an OpenCV contour
            items = [item[0] for item in items]
        else:
            raise invalid("several lists of points could be parts or holes; send a GeoJSON Polygon or MultiPolygon")
    elif len(first) != 2:
        if max(len(item) if isinstance(item, list) else 0 for item in items) < 6:
            raise invalid('a point is [x, y], a COCO polygon has six numbers or more, and a box is {"bbox": […]}')
        return _from_object({"segmentation": items}, canvas, image_name)
    points = vertices(items, canvas, "an outline")
    if len(points) < 3:
        raise invalid('an outline needs three points or more; for a box, send {"bbox": [x, y, width, height]}')
    return [Shape("1", polygons=[[points]])]


def _unknown(found: str) -> InputError:
    return InputError(
        "unknown_region",
        f'The region is {found}, which is no known form. Send [[x, y], …], {{"bbox": [x, y, width, height]}}, '
        "GeoJSON, COCO or a LabelMe file.",
    )
