"""Finding defects with a model that has seen sound material."""

from fastapi import APIRouter, Request, Response
from pydantic import Field

from texcore.heads.anomalies.detection import DEFAULT_FALSE_ALARM_RATE, MAX_FALSE_ALARM_RATE, MIN_FALSE_ALARM_RATE
from texcore_service.anomaly_renditions import Format, render, summarise
from texcore_service.api.bodies import with_body
from texcore_service.api.context import Service
from texcore_service.api.fields import FORM, JSON
from texcore_service.api.inputs import RegionQuery
from texcore_service.api.openapi import PNG, documented
from texcore_service.api.queries import as_json
from texcore_service.replies.anomalies import Anomalies
from texcore_service.store import versions

router = APIRouter(tags=["queries"])


class AnomalyQuery(RegionQuery):
    false_alarm_rate: float = Field(DEFAULT_FALSE_ALARM_RATE, ge=MIN_FALSE_ALARM_RATE, le=MAX_FALSE_ALARM_RATE)
    """The share of sound images that may be called anomalous. A higher rate finds fainter defects."""
    format: Format = "json"
    """`png` is the map, `overlay` is for people, and `geojson` outlines the defects."""
    include_map: bool = True
    """False leaves `map_png` null."""


@router.post(
    "/anomalies",
    responses={
        200: {
            "description": "In the chosen format.",
            "model": Anomalies,
            "content": {PNG: {}, "application/geo+json": {}},
        }
    },
    openapi_extra=documented(AnomalyQuery, FORM, JSON),
)
async def find_anomalies(context: Service, request: Request) -> Response:
    """Score an image against the model's sound references. The first call waits while the model's head is fitted."""

    def run(body: AnomalyQuery) -> Response:
        version, picture = body.open(context.store)
        size = picture.size
        # The map and the overlay are of the whole image, whatever the region.
        whole = body.format in ("png", "overlay") or (body.format == "json" and body.include_map)
        pixels = size.width * size.height if whole else picture.box.width * picture.box.height
        remedy = "Send a smaller image, or a smaller region with include_map=false"
        context.settings.check("max_inspected_pixels", pixels, f"There are {pixels:,} pixels to map", remedy)
        model = context.runtime.heads.model(version.key, "anomalies")
        region = picture.image.region(picture.selection, alone=body.format != "overlay")
        found = model.detect(region, false_alarm_rate=body.false_alarm_rate)
        if body.format == "json":
            title = versions.title(version)
            return as_json(summarise(found, title, size, picture.warnings, include_map=body.include_map))
        content, media_type = render(found, body.format, size, picture.image.region)
        return Response(content, media_type=media_type)

    return await with_body(request, AnomalyQuery, run)
