"""Outlines, annotation files and mask images to the pixels that they select."""

from texcore.images.selection import Selection
from texcore.regions.json_text import parse_json
from texcore.regions.reading import read_annotations, read_mask, read_region
from texcore.regions.shapes import Annotation

__all__ = ["Annotation", "Selection", "parse_json", "read_annotations", "read_mask", "read_region"]
