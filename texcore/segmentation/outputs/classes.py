"""The area and colour of each class."""

import colorsys

import numpy as np

from texcore.images.raster import strips
from texcore.segmentation.result import Segmentation

# Okabe and Ito's set for colour-blind readers, then five of Paul Tol's muted scheme.
COLOURS = (
    0xE69F00, 0x56B4E9, 0x009E73, 0xF0E442, 0x0072B2, 0xD55E00, 0xCC79A7,
    0x332288, 0x882255, 0x999933, 0x44AA99, 0xAA4499,
)  # fmt: skip


def class_areas(segmentation: Segmentation) -> list[int]:
    """Pixels of each class, in the order of `classes`."""
    labels, count = segmentation.labels, len(segmentation.classes) + 1
    areas = np.zeros(count, np.int64)
    for rows in strips(*labels.shape):
        areas += np.bincount(labels[rows].ravel(), minlength=count)
    return [int(area) for area in areas[1:]]


def class_colour(index: int) -> tuple[int, int, int]:
    """The colour of a value in the label image: classes count from 1, and 0, which is no class, is black."""
    if index <= len(COLOURS):
        red, green, blue = (0, *COLOURS)[index].to_bytes(3)
    else:  # irrational steps keep neighbours far apart and never repeat
        shade = index * 0.6180339887 % 1, 0.45 + index * 0.4142135624 % 1 / 2, 0.55 + index * 0.7320508076 % 1 * 0.45
        red, green, blue = (round(255 * level) for level in colorsys.hsv_to_rgb(*shade))
    return red, green, blue
