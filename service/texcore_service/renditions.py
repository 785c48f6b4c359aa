"""A segmentation in each format that the service offers."""

import base64
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

from texcore.errors import InputError
from texcore.images import Image, open_image
from texcore.images.georeference import require_georeference, to_map
from texcore.images.previews import preview_window
from texcore.region import Box
from texcore.segmentation import outputs
from texcore.segmentation.result import Segmentation
from texcore.segmentation.slides import SlideSegmentation
from texcore_service.replies import ClassArea, Segments, Size

Format = Literal["json", "png", "tiff", "overlay", "confidence", "geojson", "coco", "objects", "geotiff", "map-geojson"]
MAP_FORMATS = ("geotiff", "map-geojson")
SLIDE_FORMATS = ("json", "png", "tiff", "overlay", "confidence", "geotiff")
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
    areas: Sequence[int] | None = None,
) -> Segments:
    """With `cropped`, which is for images too large to hold, the PNGs cover only the segmentation's box."""
    areas, ious = areas or outputs.class_areas(segmentation), segmentation.held_out_iou
    png = _on_canvas(segmentation, size, cropped)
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
        case "tiff" | "geotiff":
            on_map = require_georeference(image().georeference) if format == "geotiff" else image().georeference
            box = segmentation.box if cropped or on_map else Box(0, 0, width, height)
            return outputs.labels_tiff([segmentation], segmentation.classes, box, on_map), "image/tiff"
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


def summarise_slide(found: SlideSegmentation, model: str, size: Size, warnings: Sequence[str]) -> Segments:
    summary = summarise(found.overview, model, size, warnings, cropped=True, areas=found.areas)
    downsample = max(size.width, size.height) / max(found.overview.labels.shape)
    return summary.model_copy(update={"png_bbox": Box(0, 0, size.width, size.height), "png_downsample": downsample})


def render_slide(found: SlideSegmentation, format: Format, image: Callable[[], Image]) -> tuple[bytes, str]:
    """The PNGs are scaled down."""
    check_slide_format(format)
    if format == "geotiff":
        require_georeference(image().georeference)
    if format in ("tiff", "geotiff"):
        return found.tiff, "image/tiff"
    _, _, width, height = found.overview.box

    def reduced() -> Image:
        whole = image()
        return open_image(preview_window(whole, whole.box, max(width, height)))

    return render(found.overview, format, Size(width=width, height=height), reduced, None, cropped=True)


def check_slide_format(format: Format) -> None:
    if format not in SLIDE_FORMATS:
        detail = f"The image is too large to give whole as {format}. Ask for tiff, a region, or a later `level`."
        raise InputError("format_too_large", detail)


def _on_canvas(segmentation: Segmentation, size: Size, cropped: bool) -> tuple[Segmentation, int, int]:
    if not cropped:
        return segmentation, size.width, size.height
    _, _, width, height = segmentation.box
    return replace(segmentation, box=Box(0, 0, width, height)), width, height
