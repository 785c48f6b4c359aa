"""Class indices as a tiled TIFF, written piece by piece, so that it may be larger than memory."""

import warnings
from collections.abc import Iterable, Sequence

import numpy as np

from texcore.arrays import Array
from texcore.images.georeference import Georeference
from texcore.region import Box

CACHE_BYTES = 256 << 20
"""GDAL's, for tiles that are partly written."""
SMALLEST_LEVEL = 2048
"""Levels are added, each a quarter as wide, while a side is longer than this."""


def label_tiff(
    pieces: Iterable[tuple[Box, Array]],
    box: Box,
    georeference: Georeference | None,
    colours: Sequence[Sequence[int]],
    names: Sequence[str],
) -> bytes:
    """Of a box of the image, with 0 as no data. `colours` (RGB) and `names` are those of labels 1, 2…"""
    import rasterio
    from rasterio.errors import NotGeoreferencedWarning
    from rasterio.windows import Window

    depth = np.min_scalar_type(len(names))
    profile = {"width": box.width, "height": box.height, "count": 1, "dtype": depth, "nodata": 0}
    if georeference:
        transform = rasterio.Affine(*georeference.transform) @ rasterio.Affine.translation(box.x, box.y)
        profile |= {"crs": georeference.crs, "transform": transform}
    factors = [4 ** (level + 1) for level in range(8) if max(box.width, box.height) > SMALLEST_LEVEL * 4**level]
    with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES), rasterio.MemoryFile() as memory:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            dataset = memory.open("GTiff", tiled=True, compress="deflate", bigtiff="if_safer", **profile)
        with dataset:
            dataset.write_colormap(1, {value: (*map(int, colour), 255) for value, colour in enumerate(colours, 1)})
            dataset.update_tags(1, **{f"CLASS_{value}": name for value, name in enumerate(names, 1)})
            for place, labels in pieces:
                dataset.write(labels.astype(depth, copy=False), 1, window=Window(*place.relative_to(box)))
            dataset.build_overviews(factors)
        return bytes(memory.read())
