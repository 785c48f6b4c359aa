"""Labelling every pixel, by a model or from annotations: at once, or for a large image, as a job."""

import functools
import hashlib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from fastapi import APIRouter, Query, Request, Response
from pydantic import model_validator

from texcore.features import weights
from texcore.images import Image
from texcore.images.georeference import require_georeference
from texcore.methods.registry import METHODS
from texcore.segmentation.painting import Painter, check_paintable
from texcore.segmentation.result import Segmentation
from texcore.segmentation.slides import SlideSegmentation
from texcore.segmentation.tiling import heads_needed, segment
from texcore_service.api import access
from texcore_service.api import jobs as job_routes
from texcore_service.api.bodies import with_body
from texcore_service.api.context import Context, Service
from texcore_service.api.fields import AS_JSON, FORM, JSON, Body, File, IdempotencyKey, JobId, ModelName, SentFile
from texcore_service.api.inputs import AnnotationFields, ImageFields, RegionFields
from texcore_service.api.openapi import PNG, documented, one_of_params
from texcore_service.api.queries import as_json
from texcore_service.pictures import Picture
from texcore_service.renditions import MAP_FORMATS, Format, check_slide_format, render, render_slide, summarise
from texcore_service.replies import Job, Segments
from texcore_service.store import Store, jobs, versions
from texcore_service.store.images import restore_picture
from texcore_service.store.sql import Row

router = APIRouter(tags=["queries"])
STORES_THE_PICTURE = (
    "A segmentation job stores the picture. Send a smaller region without background, or use the read-write key."
)
FORMATS: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "In the chosen format.",
        "model": Segments | dict[str, Any],
        "content": {PNG: {}, "application/geo+json": {}, "image/tiff": {}, "text/csv": {}},
    }
}
SegmentParams = Annotated[dict[str, Any], one_of_params(m.segment_params for m in METHODS.values() if m.segment_params)]


class Formatted(Body):
    format: Format = "json"
    """`png` and `tiff` hold class indices, `overlay` is for people, `confidence` is 0 to 255, and `objects` is CSV."""


class SegmentQuery(Formatted, AnnotationFields, RegionFields, ImageFields):
    model: ModelName | None = None
    """`name` for the newest version, or `name@3`. With `annotations` it is optional, and they correct its result."""
    annotations: File | None = None
    """Strokes or regions, as `/annotated-images` takes them, from which the rest of the image is labelled."""
    method: Literal["default", "patchnet"] | None = None
    """With `annotations`: `patchnet` uses no pretrained features. It follows the model, or else is `default`."""
    params: Annotated[SegmentParams | None, AS_JSON] = None
    background: bool = False
    """Run as a job however small the image, for progress, or to fetch several formats of one result."""

    @model_validator(mode="after")
    def _model_or_annotations(self) -> Self:
        if self.annotations is None and self.model is None:
            raise ValueError("send a model, annotations or both")
        if self.annotations is None and (self.class_names is not None or self.method is not None):
            raise ValueError("class_names and method only go with annotations")
        if self.annotations is not None and self.background:
            raise ValueError("annotations are answered at once, so background does not go with them")
        return self

    def open(self, store: Store) -> tuple[Row | None, Picture]:
        """The model's version, and the picture. Annotations are on the whole of a stored reference's picture."""
        version = None
        if self.model is not None:
            with store.read() as connection:
                version = versions.get(connection, self.model)
        picture = self.picture(store, version.database_key if version else None)
        if self.annotations is not None:
            picture.selection = None
        picture.narrow(self.selection_in(picture, self.image_name, store.settings))
        if self.format in MAP_FORMATS:
            require_georeference(picture.image.georeference)
        return version, picture


@router.post(
    "/segment",
    responses={**FORMATS, 202: {"model": Job, "description": "A job, for a large image."}},
    openapi_extra=documented(SegmentQuery, FORM, JSON),
)
async def segment_image(context: Service, request: Request, idempotency_key: IdempotencyKey = None) -> Response:
    """A job's result is the `json` format, and `GET /jobs/{id}/segmentation` gives the others."""

    def run(body: SegmentQuery) -> Response:
        version, picture = body.open(context.store)
        if body.annotations is not None:
            found = _paint(context, body, body.annotations, version, picture)
        else:
            assert version
            _check_size(picture, body.format)
            heads = heads_needed(context.runtime.models.load(version.blob).model, body.params)
            large = picture.box.width * picture.box.height > context.settings.segment_job_pixels
            if body.background or large or _is_whole_slide(picture):
                order = _order(context, body, version, picture, heads)
                return job_routes.accepted(context.runtime.submit(order, idempotency_key))
            model = context.runtime.heads.model(version.key, *heads)
            region = picture.image.region(picture.selection, alone=body.format != "overlay")  # that shows everything
            found = segment(model, region, body.params)
        size, cropped, painted = picture.size, picture.image.too_large, body.annotations is not None
        if body.format == "json":
            title = versions.title(version) if version else None
            return as_json(summarise(found, title, size, picture.warnings, cropped=cropped, confidence=painted))
        content, media_type = render(found, body.format, size, lambda: picture.image, body.image_name, cropped)
        return Response(content, media_type=media_type)

    return await with_body(request, SegmentQuery, run)


def _is_whole_slide(picture: Picture) -> bool:
    return picture.selection is None and picture.image.too_large


def _check_size(picture: Picture, format: Format) -> None:
    _, _, width, height = picture.box
    if _is_whole_slide(picture):
        found, remedy = f"The image is {width} × {height}", "Choose a region, or a later `level`"
        picture.limits.check("max_segmented_pixels", width * height, found, remedy)
        check_slide_format(format)
    else:
        picture.image.check_window(picture.box)


@functools.cache
def _painter(weights_dir: Path | None) -> Painter:
    return Painter(functools.partial(weights.fetch, folder=weights_dir))


def _paint(context: Context, body: SegmentQuery, file: SentFile, version: Row | None, picture: Picture) -> Segmentation:
    check_paintable(picture.box)
    model = None
    if version:
        heads = heads_needed(context.runtime.models.load(version.blob).model, None)
        model = context.runtime.heads.model(version.key, *heads)
    pretrained = body.method == "default" if body.method else model is None or model.method.needs_download
    annotations = body.annotations_in(file, picture, body.image_name, context.settings)
    painter = _painter(context.settings.weights_dir)
    return painter.segment(picture.region(), annotations, body.params, model=model, pretrained=pretrained)


def _order(context: Context, body: SegmentQuery, version: Row, picture: Picture, heads: list[str]) -> jobs.Order:
    access.require_write(STORES_THE_PICTURE)
    asked = {
        "version_key": version.key,
        "heads": heads,
        "params": body.params,
        "format": body.format,
        "box": [int(side) for side in picture.box],
        "image": picture.size.model_dump(),
        "name": body.image_name,
        "cropped": picture.image.too_large,
        "whole_slide": _is_whole_slide(picture),
        "warnings": picture.warnings,
    }
    file = picture.to_bytes()
    blob, sha256 = context.store.blobs.put(file), hashlib.sha256(file).hexdigest()
    return jobs.Order("segmentation", versions.title(version), None, asked, blob, sha256)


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

        def image() -> Image:
            return restore_picture(context.store, blobs.get(job.input_blob)).image

        output, name, cropped = blobs.get(job.output_blob), job.request.get("name"), summary.png_bbox is not None
        if summary.png_downsample:
            content, media_type = render_slide(SlideSegmentation.from_bytes(output), format, image)
        else:
            content, media_type = render(Segmentation.from_bytes(output), format, summary.image, image, name, cropped)
        return Response(content, media_type=media_type)

    return await context.compute(fetch)
