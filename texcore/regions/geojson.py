"""GeoJSON in pixel coordinates, as QuPath and GIS tools write it."""

from typing import Any

from texcore.regions.canvas import Canvas
from texcore.regions.polygons import Polygon
from texcore.regions.shapes import Shape
from texcore.regions.values import expect, invalid, text_of, vertices

WITHOUT_AREA = ("Point", "MultiPoint", "LineString", "MultiLineString")
TYPES = ("FeatureCollection", "Feature", "GeometryCollection", "Polygon", "MultiPolygon", *WITHOUT_AREA)
LABEL_PROPERTIES = ("classification", "label", "class", "class_name", "category")


def read_geojson(document: dict[str, Any], canvas: Canvas) -> list[Shape]:
    collection = document["type"] == "FeatureCollection"
    features = expect(document.get("features"), list, "`features`") if collection else [document]
    canvas.check_regions(len(features))
    shapes = [_feature(expect(feature, dict, "a feature"), place, canvas) for place, feature in enumerate(features, 1)]
    if not any(shape.label for shape in shapes):
        for shape in shapes:
            shape.label = shape.name
    return shapes


def _feature(feature: dict[str, Any], place: int, canvas: Canvas) -> Shape:
    properties = expect(feature.get("properties") or {}, dict, "a feature's `properties`")
    geometry = feature.get("geometry") if feature.get("type", "Feature") == "Feature" else feature
    label = next(filter(None, (_label(properties.get(name)) for name in LABEL_PROPERTIES)), None)
    key = text_of(feature.get("id")) or str(place)
    return Shape(key, label, _polygons(geometry, canvas), name=text_of(properties.get("name")))


def _label(value: object) -> str | None:
    if not isinstance(value, dict):
        return text_of(value)
    if isinstance(names := value.get("names"), list):  # QuPath's derived classes, which it shows as "Tumor: Positive"
        return ": ".join(filter(None, map(text_of, names))) or None
    return text_of(value.get("name"))


def _polygons(geometry: object, canvas: Canvas) -> list[Polygon]:
    polygons: list[Polygon] = []
    waiting = [] if geometry is None else [geometry]
    while waiting:
        part = expect(waiting.pop(), dict, "a geometry")
        kind = part.get("type")
        if kind == "GeometryCollection":
            waiting += expect(part.get("geometries"), list, "`geometries`")
        elif kind in ("Polygon", "MultiPolygon"):
            coordinates = expect(part.get("coordinates"), list, "`coordinates`")
            for polygon in [coordinates] if kind == "Polygon" else coordinates:
                rings = [vertices(ring, canvas, "a GeoJSON ring") for ring in expect(polygon, list, "a polygon")]
                if rings and len(rings[0]):
                    polygons.append([ring for ring in rings if len(ring)])
        elif kind not in WITHOUT_AREA:
            raise invalid(f"{kind!r:.40} is not a GeoJSON geometry; use Polygon or MultiPolygon")
    return polygons
