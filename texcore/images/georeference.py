"""Where an image lies on the map. rasterio and pyproj load only when a file or a region needs them."""

import functools
import io
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import tifffile

from texcore.arrays import Array
from texcore.errors import InputError

if TYPE_CHECKING:
    import pyproj

LONGITUDE_LATITUDE = "OGC:CRS84"
"""The coordinate system of GeoJSON (RFC 7946)."""
PLACING_TAGS = (33550, 33922, 34264)
GEOTIFF_TAGS = (*PLACING_TAGS, 34735, 34736, 34737)
MAX_SCALE_ERROR = 0.01
"""A projection that is this true to the ground, as UTM is, keeps its nominal pixel size."""


@dataclass(frozen=True)
class Georeference:
    transform: tuple[float, ...]
    """(a, b, c, d, e, f): the pixel position (x, y) lies at (a x + b y + c, d x + e y + f)."""
    crs: str | None
    """As an authority's code, or else as WKT."""

    @property
    def is_on_earth(self) -> bool:
        """Whether its coordinates can be converted to others, as those of a local grid cannot."""
        return self.crs is not None and _system(self.crs).get_geod() is not None

    def scaled(self, across: float, down: float) -> Self:
        """For pixels that many times as large."""
        return replace(self, transform=tuple((self._matrix * [across, down, 1]).ravel().tolist()))

    def to_map(self, points: Array, crs: str | None = None) -> Array:
        """(n, 2) pixel positions in `crs`, or in the image's own system."""
        return _reprojected(points @ self._matrix[:, :2].T + self._matrix[:, 2], self.crs, crs)

    def to_pixels(self, points: Array, crs: str | None = None) -> Array:
        """The inverse of `to_map`. A point that the image's projection does not reach is not finite."""
        with np.errstate(invalid="ignore"):
            offsets = _reprojected(points, crs, self.crs) - self._matrix[:, 2]
            return np.asarray(offsets @ np.linalg.inv(self._matrix[:, :2]).T)

    def pixel_size(self, width: int, height: int) -> float | None:
        """In metres on the ground: the side of a square with the area of the image's central pixel."""
        if self.crs is None:
            return None
        system = _system(self.crs)
        nominal = math.sqrt(abs(np.linalg.det(self._matrix[:, :2]))) * system.axis_info[0].unit_conversion_factor
        if (ellipsoid := system.get_geod()) is None:
            return float(nominal)
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) + np.array([width, height]) / 2
        area, _ = ellipsoid.polygon_area_perimeter(*self.to_map(corners, system.geodetic_crs.to_wkt()).T)
        ground = math.sqrt(abs(area))
        return nominal if system.is_projected and not abs(ground / nominal - 1) > MAX_SCALE_ERROR else ground

    @property
    def _matrix(self) -> Array:
        return np.reshape(self.transform, (2, 3))


def read_georeference(tags: Any) -> Georeference | None:
    """From a TIFF directory's tags."""
    if not any(code in tags for code in PLACING_TAGS):
        return None
    found = (tags[code] for code in GEOTIFF_TAGS if code in tags)
    return _interpreted(tuple((tag.code, int(tag.dtype), _hashable(tag.value)) for tag in found))


def _hashable(value: Any) -> Any:
    return value if isinstance(value, str | bytes) else tuple(np.ravel(value).tolist())


@functools.lru_cache(256)
def _interpreted(tags: tuple[tuple[int, int, Any], ...]) -> Georeference | None:
    """GDAL reads the tags from a file of one pixel, so it never sees the user's file, which could name others."""
    import rasterio

    file = io.BytesIO()
    extras = [(code, kind, len(value), value, True) for code, kind, value in tags]
    tifffile.imwrite(file, np.zeros((1, 1), np.uint8), extratags=extras, metadata=None)
    with rasterio.MemoryFile(file.getvalue()) as memory, memory.open(driver="GTiff") as dataset:
        transform, crs = dataset.transform, dataset.crs
    if transform.is_identity or transform.is_degenerate or not np.isfinite(transform[:6]).all():
        return None
    return Georeference(tuple(transform[:6]), crs.to_string() if crs else None)


@functools.lru_cache(64)
def _system(crs: str) -> Any:
    import pyproj

    try:
        return pyproj.CRS(crs)
    except pyproj.exceptions.CRSError:
        detail = f"The coordinate system {crs[:80]!r} is not known. Name it by its code, as in EPSG:32633."
        raise InputError("map_coordinates", detail) from None


@functools.lru_cache(64)
def _transformer(source: str, target: str) -> pyproj.Transformer:
    import pyproj

    try:
        return pyproj.Transformer.from_crs(_system(source), _system(target), always_xy=True)
    except pyproj.exceptions.ProjError:
        detail = f"Coordinates in {source[:80]!r} cannot be converted to {target[:80]!r}. Use the image's own system."
        raise InputError("map_coordinates", detail) from None


def _reprojected(points: Array, source: str | None, target: str | None) -> Array:
    if source is None or target is None or source == target:
        return points
    return np.column_stack(_transformer(source, target).transform(points[:, 0], points[:, 1]))


def require_georeference(georeference: Georeference | None) -> Georeference:
    if georeference is None or not georeference.is_on_earth:
        detail = "The image does not say where on the map it lies. Send a GeoTIFF, or ask for a format in pixels."
        raise InputError("no_georeference", detail)
    return georeference


def to_map(collection: Mapping[str, Any], georeference: Georeference) -> dict[str, Any]:
    """GeoJSON polygons in pixels, in longitude and latitude and wound as RFC 7946 asks."""

    def ring(points: list[Any], outer: bool) -> list[Any]:
        placed = georeference.to_map(np.array(points, float), LONGITUDE_LATITUDE)
        x, y = (placed - placed[0]).T
        anticlockwise = x[:-1] @ y[1:] > x[1:] @ y[:-1]
        return list((placed if anticlockwise == outer else placed[::-1]).tolist())

    def polygon(rings: list[Any]) -> list[Any]:
        return [ring(points, place == 0) for place, points in enumerate(rings)]

    def feature(found: Mapping[str, Any]) -> dict[str, Any]:
        kind, parts = found["geometry"]["type"], found["geometry"]["coordinates"]
        coordinates = polygon(parts) if kind == "Polygon" else list(map(polygon, parts))
        return {**found, "geometry": {"type": kind, "coordinates": coordinates}}

    return {**collection, "features": list(map(feature, collection["features"]))}
