"""A segmentation in forms that people can measure and open."""

from texcore.segmentation.outputs.classes import class_areas, class_colour
from texcore.segmentation.outputs.coco_file import coco
from texcore.segmentation.outputs.objects import objects, objects_csv
from texcore.segmentation.outputs.outlines import geojson
from texcore.segmentation.outputs.pictures import confidence_png, labels_png, labels_tiff, overlay_png

__all__ = [
    "class_areas",
    "class_colour",
    "coco",
    "confidence_png",
    "geojson",
    "labels_png",
    "labels_tiff",
    "objects",
    "objects_csv",
    "overlay_png",
]
