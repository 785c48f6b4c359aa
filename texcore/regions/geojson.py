"""GeoJSON, in pixels as QuPath writes it, or on the map."""

from typing import Any

from texcore.arrays import Array
from texcore.regions.canvas import Canvas
from texcore.regions.map_coordinates import place
from texcore.regions.shapes import Shape
from texcore.regions.values import expect, invalid, numbers, text_of, vertices

WITHOUT_AREA = ("Point", "MultiPoint", "LineString", "MultiLineString")
TYPES = ("FeatureCollection", "Feature", "GeometryCollection", "Polygon", "MultiPolygon", *WITHOUT_AREA)
LABEL_PROPERTIES = ("classification", "label", "class", "class_name", "category")


def read_geojson(document: dict[str, Any], canvas: Canvas) -> list[Shape]:
    collection = document["type"] == "FeatureCollection"
    features = expect(document.get("features"), list, "`features`") if collection else [document]
    canvas.check_regions(len(features))
    shapes = [_feature(expect(feature, dict, "a feature"), at, canvas) for at, feature in enumerate(features, 1)]
    rings = [ring for shape in shapes for polygon in shape.polygons for ring in polygon]
    place([*rings, *(stroke for shape in shapes for stroke in shape.strokes)], document, canvas)
    if not any(shape.label for shape in shapes):
        for shape in shapes:
            shape.label = shape.name
    return shapes


def _feature(feature: dict[str, Any], number: int, canvas: Canvas) -> Shape:
    properties = expect(feature.get("properties") or {}, dict, "a feature's `properties`")
    geometry = feature.get("geometry") if feature.get("type", "Feature") == "Feature" else feature
    label = next(filter(None, (_label(properties.get(name)) for name in LABEL_PROPERTIES)), None)
    key = text_of(feature.get("id")) or str(number)
    shape = Shape(key, label, name=text_of(properties.get("name")))
    if geometry is not None:
        _add_geometry(geometry, shape, canvas)
    return shape


def _label(value: object) -> str | None:
    if not isinstance(value, dict):
        return text_of(value)
    if isinstance(names := value.get("names"), list):  # QuPath's derived classes, which it shows as "Tumor: Positive"
        return ": ".join(filter(None, map(text_of, names))) or None
    return text_of(value.get("name"))


def _add_geometry(geometry: object, shape: Shape, canvas: Canvas) -> None:
    if isinstance(plane := expect(geometry, dict, "a geometry").get("plane"), dict):  # QuPath's
        z, t = numbers([plane.get("z") or 0, plane.get("t") or 0], "`plane`")
        shape.plane = int(z), int(t)
    waiting = [geometry]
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
                    shape.polygons.append([ring for ring in rings if len(ring)])
        elif kind in WITHOUT_AREA:
            shape.strokes += _strokes(kind, part.get("coordinates"), canvas)
        else:
            raise invalid(f"{kind!r:.40} is not a GeoJSON geometry; use Polygon or MultiPolygon")


def _strokes(kind: str, coordinates: Any, canvas: Canvas) -> list[Array]:
    if not coordinates:
        return []
    parts = expect(coordinates, list, "`coordinates`") if kind.startswith("Multi") else [coordinates]
    lines = (vertices([part] if kind.endswith("Point") else part, canvas, f"a GeoJSON {kind}") for part in parts)
    return [line for line in lines if len(line)]
