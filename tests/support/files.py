"""TIFFs as microscopes, slide scanners and GIS tools write them."""

import io
import zlib

import numpy as np
import rasterio
import tifffile


def tiff(pixels, **options):
    tifffile.imwrite(file := io.BytesIO(), pixels, **options)
    return file.getvalue()


def geotiff(pixels, crs, west, north, step):
    bands = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    layout = {"count": len(bands), "height": bands.shape[1], "width": bands.shape[2], "dtype": bands.dtype}
    with rasterio.MemoryFile() as memory:
        with memory.open("GTiff", crs=crs, transform=rasterio.Affine(step, 0, west, 0, -step, north), **layout) as file:
            file.write(bands)
        return memory.read()


def sparse_tiff(width, height, tiles, side=512, **options):
    """Grey, and empty but for `tiles`, which are by the (x, y) of their corners."""
    packed = {corner: zlib.compress(pixels.tobytes()) for corner, pixels in tiles.items()}
    every = (packed.get((x, y), b"") for y in range(0, height, side) for x in range(0, width, side))
    layout = {"shape": (height, width), "dtype": np.uint8, "tile": (side, side)}
    return tiff(every, compression="zlib", bigtiff=True, **layout, **options)
