"""A detection in each format that the service offers."""

import base64
import json
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import PIL.Image

from texcore.heads.anomalies.detection import MAP_LEVELS, Detection
from texcore.images.previews import to_png
from texcore.region import Region
from texcore.segmentation import outputs
from texcore.segmentation.result import Segmentation
from texcore_service.replies.anomalies import Anomalies, Defect
from texcore_service.replies.base import Size

Format = Literal["json", "png", "overlay", "geojson"]


def summarise(found: Detection, model: str, size: Size, warnings: Sequence[str], *, include_map: bool) -> Anomalies:
    return Anomalies(
        model=model,
        score=found.score,
        threshold=found.threshold,
        anomalous=found.anomalous,
        false_alarm_rate=found.false_alarm_rate,
        defects=[Defect(bbox=box, area=area, score=score) for box, area, score in found.defects],
        map_png=base64.b64encode(_map_png(found, size)).decode() if include_map else None,
        map_threshold=found.map_threshold,
        image=size,
        warnings=[*warnings, *found.warnings],
    )


def render(found: Detection, format: Format, size: Size, picture: Callable[[], Region]) -> tuple[bytes, str]:
    """The file and its media type, for every format but `json`."""
    match format:
        case "geojson":
            return json.dumps(outputs.geojson(_segmentation(found))).encode(), "application/geo+json"
        case "overlay":
            return outputs.overlay_png(_segmentation(found), picture(), size.width, size.height), "image/png"
        case _:
            return _map_png(found, size), "image/png"


def _map_png(found: Detection, size: Size) -> bytes:
    whole = np.zeros((size.height, size.width), np.uint16)
    whole[found.box.slices] = np.rint(found.map * (MAP_LEVELS - 1))
    return to_png(PIL.Image.fromarray(whole))


def _segmentation(found: Detection) -> Segmentation:
    return Segmentation(("defect",), found.box, found.mask.astype(np.uint16), found.mask * np.uint8(255), [])
