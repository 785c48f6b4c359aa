"""A segmentation as a COCO file, with one run-length annotation for each class that occurs."""

from typing import Any

import numpy as np

from texcore.arrays import Array
from texcore.errors import LimitError
from texcore.images.raster import strips
from texcore.regions.run_lengths import to_text
from texcore.segmentation.outputs.classes import class_colour
from texcore.segmentation.result import Segmentation

MAX_RUNS = 8_000_000


def coco(segmentation: Segmentation, width: int, height: int, name: str = "image") -> dict[str, Any]:
    """An annotation's id and category are its class's value in the label image."""
    starts, ends, values = _runs(segmentation, height)
    order = np.argsort(values, kind="stable")
    firsts = values[order].searchsorted(np.arange(1, len(segmentation.classes) + 2))
    categories, annotations = [], []
    for index, label in enumerate(segmentation.classes, 1):
        categories.append({"id": index, "name": label, "color": list(class_colour(index))})
        if len(own := order[firsts[index - 1] : firsts[index]]):
            annotations.append(_annotation(index, starts[own], ends[own], width, height))
    image = {"id": 1, "file_name": name, "width": width, "height": height}
    return {"info": {}, "images": [image], "categories": categories, "annotations": annotations}


def _runs(segmentation: Segmentation, height: int) -> tuple[Array, Array, Array]:
    """Where each run of one value within a column starts and ends, counting down the whole image's columns."""
    box, found, count = segmentation.box, [], 0
    for columns in strips(box.width, box.height):
        block = segmentation.labels[:, columns]
        changes = np.ones(block.shape, bool)
        changes[1:] = block[1:] != block[:-1]
        places = np.flatnonzero(changes.T)
        if (count := count + len(places)) > MAX_RUNS:
            detail = f"The segmentation has over {MAX_RUNS:,} runs. Ask for the PNG format, or for more smoothness."
            raise LimitError("output_too_detailed", detail)
        column, row = np.divmod(places, box.height)
        starts = (column + columns.start + box.x) * height + row + box.y
        found.append((starts, starts + np.diff(places, append=block.size), block[row, column]))
    starts, ends, values = map(np.concatenate, zip(*found, strict=True))
    return starts, ends, values


def _annotation(index: int, starts: Array, ends: Array, width: int, height: int) -> dict[str, Any]:
    left, top = int(starts[0] // height), int((starts % height).min())
    bbox = [left, top, int(starts[-1] // height) + 1 - left, int(((ends - 1) % height).max()) + 1 - top]
    apart = starts[1:] != ends[:-1]  # a run may go on at the top of the next column
    edges = np.column_stack([starts[np.append(True, apart)], ends[np.append(apart, True)]]).ravel()
    counts = np.diff(edges, prepend=0, append=width * height)
    return {
        "id": index,
        "image_id": 1,
        "category_id": index,
        "segmentation": {"size": [height, width], "counts": to_text(counts if counts[-1] else counts[:-1])},
        "area": int((ends - starts).sum()),
        "bbox": bbox,
        "iscrowd": 0,
    }
