"""Telling whether GeoJSON is in pixels or on the map, and placing it on a georeferenced image."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from texcore.arrays import Array
from texcore.errors import InputError
from texcore.images.georeference import LONGITUDE_LATITUDE, Georeference
from texcore.regions.canvas import Canvas
from texcore.regions.values import MAX_COORDINATE, text_of

MIN_SPAN = 2
"""Pixels. A reading under which all of a file's shapes are smaller than this is not the one that was meant."""


def place(outlines: Sequence[Array], document: dict[str, Any], canvas: Canvas) -> None:
    """Turn (n, 2) map coordinates into pixels, in place. A `crs` of null states that they are pixels already."""
    if not outlines or document.get("crs", ...) is None:
        return
    georeference, points = canvas.image.georeference if canvas.image else None, np.concatenate(outlines)
    if "crs" in document:
        points = _stated(points, _name_of(document["crs"]), georeference)
    elif georeference:
        points = _inferred(points, georeference, canvas)
    elif len(points) > 3 and np.ptp(points, axis=0).max() < MIN_SPAN and (points % 1).any() and _are_degrees(points):
        raise _not_placed("they look like longitude and latitude")
    for outline, placed in zip(outlines, np.split(points, np.cumsum([len(one) for one in outlines[:-1]])), strict=True):
        outline[:] = placed


def _name_of(crs: object) -> str:
    """GeoJSON of 2008 has {"type": "name", "properties": {"name": …}}, and its drafts had a `code`."""
    if isinstance(crs, dict) and isinstance(properties := crs.get("properties"), dict):
        crs = f"EPSG:{properties['code']}" if "code" in properties else properties.get("name")
    return text_of(crs) or "an unnamed system"


def _not_placed(system: str) -> InputError:
    return InputError(
        "map_coordinates",
        f"The region is in map coordinates ({system}), but the image does not say where on the map it lies. "
        "Send it as a GeoTIFF, or give the region in pixels, with a `crs` of null.",
    )


def _stated(points: Array, crs: str, georeference: Georeference | None) -> Array:
    if georeference is None or georeference.crs is None:
        raise _not_placed(crs[:80])
    placed = georeference.to_pixels(points, crs)
    if not _are_pixels(placed):
        detail = f"The region's coordinates in {crs[:80]} lie far outside the image. Give x or longitude first."
        raise InputError("region_outside", detail)
    return placed


def _inferred(points: Array, georeference: Georeference, canvas: Canvas) -> Array:
    """The one reading that puts the shapes on the image."""
    readings = {"the image's own system": georeference.to_pixels(points)}
    if georeference.is_on_earth and _are_degrees(points):
        readings["longitude and latitude"] = georeference.to_pixels(points, LONGITUDE_LATITUDE)
    on_map = [placed for placed in readings.values() if _meets(placed, canvas)]
    in_pixels = _meets(points, canvas) and np.ptp(points, axis=0).max() >= MIN_SPAN
    if on_map and in_pixels and not np.allclose(on_map[-1], points):
        raise InputError(
            "map_coordinates",
            "The region fits the image both as pixels and as map coordinates. Say which with a `crs` member: "
            f'null for pixels, or a name such as "{LONGITUDE_LATITUDE}" for longitude and latitude.',
        )
    if not on_map and not in_pixels and (points % 1).any():
        detail = f"The region lies outside the image, whether it is read in pixels or in {' or in '.join(readings)}."
        raise InputError("region_outside", detail)
    return on_map[-1] if on_map else points


def _are_degrees(points: Array) -> bool:
    return bool((np.abs(points) <= [360, 90]).all())


def _are_pixels(points: Array) -> bool:
    return bool((np.abs(points) <= MAX_COORDINATE).all())


def _meets(points: Array, canvas: Canvas) -> bool:
    overlaps = (points.max(axis=0) >= 0) & (points.min(axis=0) < [canvas.width, canvas.height])
    return _are_pixels(points) and bool(overlaps.all())
