"""Reading a window of a tiled TIFF, by decoding only the tiles that it touches."""

import itertools
from typing import Any

import numpy as np

from texcore.arrays import Array
from texcore.region import Box


def read_window(sheet: Any, box: Box) -> Array:
    """(height, width, bands), as stored. A tile that a sparse file leaves out holds the no-data value, or 0."""
    planes, _, _, _, interleaved = sheet.shaped
    down, across = _grid(sheet)
    samples = np.full((box.height, box.width, planes * interleaved), sheet.nodata, sheet.dtype)
    rows = range(box.y // sheet.tilelength, (box.y + box.height - 1) // sheet.tilelength + 1)
    columns = range(box.x // sheet.tilewidth, (box.x + box.width - 1) // sheet.tilewidth + 1)
    handle = sheet.parent.filehandle
    for plane, row, column in itertools.product(range(planes), rows, columns):
        index = (plane * down + row) * across + column
        if not sheet.databytecounts[index]:
            continue
        with handle.lock:
            decode = sheet.decode
            handle.seek(sheet.dataoffsets[index])
            data = handle.read(sheet.databytecounts[index])
        tile = decode(data, index, jpegtables=sheet.jpegtables, jpegheader=sheet.jpegheader)[0][0]
        place = Box(column * sheet.tilewidth, row * sheet.tilelength, tile.shape[1], tile.shape[0])
        if part := place.intersection(box):
            bands = slice(plane * interleaved, (plane + 1) * interleaved)
            samples[*part.relative_to(box).slices, bands] = tile[part.relative_to(place).slices]
    return samples


def detailed_points(sheet: Any, most: int) -> list[tuple[int, int]]:
    """The centres of at most that many tiles, spread evenly over the parts of the picture that hold detail.

    Empty glass and missing data take few bytes, so the tiles' sizes show where those parts are with no decoding.
    """
    down, across = _grid(sheet)
    sizes = np.array(sheet.databytecounts[: down * across]).reshape(down, across)
    rows, columns = np.nonzero(sizes >= max(1, np.sort(sizes, axis=None)[-min(sizes.size, 4)] / 4))
    side = 1.0
    while True:
        cells = (rows // side) * across + columns // side
        if len(np.unique(cells)) <= most:
            break
        side *= 1.1
    distances = np.hypot(rows % side - side / 2, columns % side - side / 2)
    order = np.lexsort((distances, cells))
    chosen = order[np.unique(cells[order], return_index=True)[1]]
    return [
        (int((column + 0.5) * sheet.tilewidth), int((row + 0.5) * sheet.tilelength))
        for row, column in zip(rows[chosen], columns[chosen], strict=True)
    ]


def _grid(sheet: Any) -> tuple[int, int]:
    return -(-sheet.imagelength // sheet.tilelength), -(-sheet.imagewidth // sheet.tilewidth)
