"""A segmentation in each format that the service offers."""

import base64
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

from texcore.images import Image
from texcore.images.georeference import geotiff, require_georeference, to_map
from texcore.region import Box
from texcore.segmentation import outputs
from texcore.segmentation.result import Segmentation
from texcore_service.replies import ClassArea, Segments, Size

Format = Literal["json", "png", "overlay", "confidence", "geojson", "coco", "objects", "geotiff", "map-geojson"]
MAP_FORMATS = ("geotiff", "map-geojson")
MIN_IOU = 0.5
"""A class that scored less on held-out pixels gets a warning."""


def summarise(
    segmentation: Segmentation,
    model: str | None,
    size: Size,
    warnings: Sequence[str],
    *,
    cropped: bool,
    confidence: bool = False,
) -> Segments:
    """With `cropped`, which is for images too large to hold, the PNGs cover only the segmentation's box."""
    areas, ious, png = (
        outputs.class_areas(segmentation),
        segmentation.held_out_iou,
        _on_canvas(segmentation, size, cropped),
    )
    poor = ", ".join(f"{label} ({iou:.0%})" for label, iou in ious.items() if iou is not None and iou < MIN_IOU)
    advice = f"On held-out annotations the model's IoU was low for: {poor}. Annotate more of these, and train again."
    classes = [
        ClassArea(
            index=index,
            label=label,
            pixels=pixels,
            fraction=pixels / max(1, sum(areas)),
            area_m2=size.pixel_size and pixels * size.pixel_size**2,
            held_out_iou=ious.get(label),
            colour=f"#{bytes(outputs.class_colour(index)).hex()}",
        )
        for index, (label, pixels) in enumerate(zip(segmentation.classes, areas, strict=True), 1)
    ]
    return Segments(
        model=model,
        classes=classes,
        labels_png=base64.b64encode(outputs.labels_png(*png)).decode(),
        confidence_png=base64.b64encode(outputs.confidence_png(*png)).decode() if confidence else None,
        png_bbox=segmentation.box if cropped else None,
        image=size,
        warnings=[*warnings, *segmentation.warnings, *([advice] if poor else [])],
    )


def render(
    segmentation: Segmentation, format: Format, size: Size, image: Callable[[], Image], name: str | None, cropped: bool
) -> tuple[bytes, str]:
    """The file and its media type, for every format but `json`."""
    shown, width, height = _on_canvas(segmentation, size, cropped)
    match format:
        case "geojson":
            return json.dumps(outputs.geojson(segmentation)).encode(), "application/geo+json"
        case "map-geojson":
            place = require_georeference(image().georeference)
            return json.dumps(to_map(outputs.geojson(segmentation), place)).encode(), "application/geo+json"
        case "geotiff":
            place, classes = require_georeference(image().georeference), segmentation.classes
            colours = [outputs.class_colour(index + 1) for index in range(len(classes))]
            return geotiff(segmentation.labels, segmentation.box, place, colours, classes), "image/tiff"
        case "coco":
            document = outputs.coco(segmentation, size.width, size.height, name or "image")
            return json.dumps(document).encode(), "application/json"
        case "objects":
            return outputs.objects_csv(segmentation, size.pixel_size).encode(), "text/csv"
        case "overlay":
            picture = replace(image().window(segmentation.box), origin=(0, 0)) if cropped else image().region()
            return outputs.overlay_png(shown, picture, width, height), "image/png"
        case "confidence":
            return outputs.confidence_png(shown, width, height), "image/png"
        case _:
            return outputs.labels_png(shown, width, height), "image/png"


def _on_canvas(segmentation: Segmentation, size: Size, cropped: bool) -> tuple[Segmentation, int, int]:
    if not cropped:
        return segmentation, size.width, size.height
    _, _, width, height = segmentation.box
    return replace(segmentation, box=Box(0, 0, width, height)), width, height
