"""A segmentation in each format that the service offers."""

import base64
import json
from collections.abc import Callable, Sequence
from typing import Literal

from texcore.region import Region
from texcore.segmentation import outputs
from texcore.segmentation.result import Segmentation
from texcore_service.replies import ClassArea, Segments, Size

Format = Literal["json", "png", "overlay", "confidence", "geojson", "coco"]


def summarise(segmentation: Segmentation, model: str, size: Size, warnings: Sequence[str]) -> Segments:
    areas = zip(segmentation.classes, outputs.class_areas(segmentation), strict=True)
    return Segments(
        model=model,
        classes=[
            ClassArea(index=index, label=label, pixels=pixels, colour=f"#{bytes(outputs.class_colour(index)).hex()}")
            for index, (label, pixels) in enumerate(areas, 1)
        ],
        labels_png=base64.b64encode(outputs.labels_png(segmentation, size.width, size.height)).decode(),
        image=size,
        warnings=[*warnings, *segmentation.warnings],
    )


def render(segmentation: Segmentation, format: Format, size: Size, picture: Callable[[], Region]) -> tuple[bytes, str]:
    """The file and its media type, for every format but `json`."""
    width, height = size.width, size.height
    match format:
        case "geojson":
            return json.dumps(outputs.geojson(segmentation)).encode(), "application/geo+json"
        case "coco":
            return json.dumps(outputs.coco(segmentation, width, height)).encode(), "application/json"
        case "overlay":
            return outputs.overlay_png(segmentation, picture(), width, height), "image/png"
        case "confidence":
            return outputs.confidence_png(segmentation, width, height), "image/png"
        case _:
            return outputs.labels_png(segmentation, width, height), "image/png"
