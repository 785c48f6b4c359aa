"""Labelling every pixel: at once, or for a large image, as a job."""

import hashlib
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from texcore.methods.registry import METHODS
from texcore.segmentation.result import Segmentation
from texcore.segmentation.tiling import heads_needed, segment
from texcore_service.api import access
from texcore_service.api import jobs as job_routes
from texcore_service.api.bodies import with_body
from texcore_service.api.context import Service
from texcore_service.api.fields import AS_JSON, FORM, JSON, Body, IdempotencyKey, JobId
from texcore_service.api.inputs import RegionQuery
from texcore_service.api.openapi import PNG, documented, one_of_params
from texcore_service.api.queries import as_json
from texcore_service.pictures import Picture
from texcore_service.renditions import Format, render, summarise
from texcore_service.replies import Job, Segments
from texcore_service.store import jobs, versions

router = APIRouter(tags=["queries"])
STORES_THE_PICTURE = (
    "A segmentation job stores the picture. Send a smaller region without background, or use the read-write key."
)
FORMATS: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "In the chosen format.",
        "model": Segments | dict[str, Any],
        "content": {PNG: {}, "application/geo+json": {}},
    }
}
SegmentParams = Annotated[dict[str, Any], one_of_params(m.segment_params for m in METHODS.values() if m.segment_params)]


class Formatted(Body):
    format: Format = "json"
    """`png` holds class indices, `overlay` is for people, and `confidence` is grey from 0 to 255."""


class SegmentQuery(Formatted, RegionQuery):
    params: Annotated[SegmentParams | None, AS_JSON] = None
    background: bool = False
    """Run as a job however small the image, for progress, or to fetch several formats of one result."""


@router.post(
    "/segment",
    responses={**FORMATS, 202: {"model": Job, "description": "A job, for a large image."}},
    openapi_extra=documented(SegmentQuery, FORM, JSON),
)
async def segment_image(context: Service, request: Request, idempotency_key: IdempotencyKey = None) -> Response:
    """A job's result is the `json` format, and `GET /jobs/{id}/segmentation` gives the others."""

    def run(body: SegmentQuery) -> Response:
        version, picture = body.open(context.store)
        model, title = context.runtime.models.load(version.blob).model, versions.title(version)
        heads = heads_needed(model, body.params)
        if body.background or picture.box.width * picture.box.height > context.settings.segment_job_pixels:
            access.require_write(STORES_THE_PICTURE)
            asked = {
                "version_key": version.key,
                "params": body.params,
                "format": body.format,
                "box": [int(side) for side in picture.box],
                "image": picture.size.model_dump(),
                "warnings": picture.warnings,
            }
            file = picture.to_bytes()
            blob, sha256 = context.store.blobs.put(file), hashlib.sha256(file).hexdigest()
            order = jobs.Order("segmentation", title, None, asked, blob, sha256)
            return job_routes.accepted(context.runtime.submit(order, idempotency_key))
        model = context.runtime.heads.model(version.key, *heads)
        region = picture.image.region(picture.selection, alone=body.format != "overlay")  # that shows all the picture
        found = segment(model, region, body.params)
        if body.format == "json":
            return as_json(summarise(found, title, picture.size, picture.warnings))
        content, media_type = render(found, body.format, picture.size, picture.image.region)
        return Response(content, media_type=media_type)

    return await with_body(request, SegmentQuery, run)


class StoredFormat(Body):
    format: Format | None = None
    """By default, the one that the job was asked for."""


@router.get("/jobs/{id}/segmentation", responses=FORMATS, tags=["jobs"])
async def get_segmentation(context: Service, id: JobId, query: Annotated[StoredFormat, Query()]) -> Response:
    """The result of a segmentation job, in any format."""

    def fetch() -> Response:
        job, blobs = job_routes.succeeded(context, id, "segmentation"), context.store.blobs
        summary, format = Segments.model_validate(job.result), query.format or job.request["format"]
        if format == "json":
            return as_json(summary)
        content, media_type = render(
            Segmentation.from_bytes(blobs.get(job.output_blob)),
            format,
            summary.image,
            lambda: Picture.from_bytes(blobs.get(job.input_blob), context.settings).image.region(),
        )
        return Response(content, media_type=media_type)

    return await context.compute(fetch)
