"""A database's reference images. Ids may hold slashes, so nothing is routed below one."""

import uuid
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from texcore.images import preview, preview_window
from texcore.region import Box
from texcore_service.api import archives, previews
from texcore_service.api.bodies import with_body
from texcore_service.api.context import Context, Service
from texcore_service.api.databases import Existing
from texcore_service.api.fields import AS_JSON, FORM, JSON, Body, File
from texcore_service.api.inputs import AnnotationFields, ImageFields, RegionFields
from texcore_service.api.openapi import PNG, documented, file_reply
from texcore_service.api.paging import Paging
from texcore_service.pictures import Picture, open_layer, page_of
from texcore_service.replies import AnnotatedUpload, Extent, Page, Size, StoredImage, Upload
from texcore_service.search import thumbnail_path
from texcore_service.store import images, tables, uploads
from texcore_service.store.sql import Row
from texcore_service.store.uploads import NewPicture, NewReference

router = APIRouter(tags=["images"])
router.include_router(archives.router)
router.include_router(previews.router)


class UploadFields(ImageFields):
    id: str | None = Field(None, examples=["linen/a.png"])
    """Your own id, which replaces an image that has it. Random if left out."""
    metadata: Annotated[dict[str, Any], AS_JSON, Field(default_factory=dict, examples=[{"site": "b"}])]
    """Comes back with matches, and can be filtered on."""


class NewImage(RegionFields, UploadFields):
    label: str | None = Field(None, examples=["linen"])


class NewAnnotatedImage(AnnotationFields, UploadFields):
    annotations: File
    """A LabelMe, GeoJSON, COCO, PASCAL VOC or YOLO file, or an indexed mask."""


class ImageFilter(Paging):
    label: str | None = None
    offset: int = Field(0, ge=0, le=10**12)
    """Images to pass over first, to jump into a long list. Later pages need only their `cursor`."""


class Thumbnail(Body):
    size: int = Field(160, ge=8, le=4096)
    """The longest side, at most."""
    bbox: str | None = Field(None, pattern=r"^[0-9]{1,9}(,[0-9]{1,9}){3}$")
    """`x,y,width,height`: only this part, as a match names it."""


@router.post("/databases/{name}/images", status_code=201, openapi_extra=documented(NewImage, FORM, JSON))
async def add_image(context: Service, database: Existing, request: Request) -> Upload:
    """The image can be found as soon as this returns. With `image_id` it shares that reference's file."""

    def add(body: NewImage) -> Upload:
        picture, id = body.picture(context.store, database.key), body.id or uuid.uuid4().hex
        picture.narrow(body.selection_in(picture, body.image_name, context.settings))
        region = picture.region() if picture.selection or not picture.image.too_large else None
        reference = NewReference(id, body.label or None, picture.selection, region)
        (stored,) = _add(context, database, id, picture, [reference], body)
        return Upload(**dict(stored), warnings=picture.warnings)

    return await with_body(request, NewImage, add, limit="max_upload_bytes")


@router.post(
    "/databases/{name}/annotated-images", status_code=201, openapi_extra=documented(NewAnnotatedImage, FORM, JSON)
)
async def add_annotated_image(context: Service, database: Existing, request: Request) -> AnnotatedUpload:
    """Adds one reference for each labelled region, with the id `id#key`. Deleting or replacing `id` covers them all."""

    def add(body: NewAnnotatedImage) -> AnnotatedUpload:
        picture, id = body.picture(context.store, database.key), body.id or uuid.uuid4().hex
        found = body.annotations_in(body.annotations, picture, body.image_name, context.settings)
        uploads.check_shared_metadata(body.metadata, len(found))
        references = [
            NewReference(f"{id}#{a.key}", a.label, a.selection, picture.image.region(a.selection)) for a in found
        ]
        warnings = [
            *(f"{a.key}: {warning}" for a in found for warning in a.selection.warnings),
            *picture.image.warnings,
        ]
        return AnnotatedUpload(items=_add(context, database, id, picture, references, body), warnings=warnings)

    return await with_body(request, NewAnnotatedImage, add, limit="max_upload_bytes")


@router.get("/databases/{name}/images")
def list_images(context: Service, database: Existing, query: Annotated[ImageFilter, Query()]) -> Page[StoredImage]:
    """In the order of upload."""
    statement = tables.images.select().filter_by(database_key=database.key).offset(0 if query.cursor else query.offset)
    if query.label is not None:
        statement = statement.filter_by(label=images.checked_label(query.label))
    with context.store.read() as connection:
        rows, cursor = query.fetch(connection, statement, tables.images.c.key)
    return Page(items=[stored_image(database, row) for row in rows], next_cursor=cursor)


@router.get("/databases/{name}/images/{id:path}")
def get_image(context: Service, database: Existing, id: str) -> StoredImage:
    return stored_image(database, _row(context, database, id))


@router.delete("/databases/{name}/images/{id:path}", status_code=204)
def delete_image(context: Service, database: Existing, id: str) -> None:
    """The image is gone from every model's matches as soon as this returns."""
    with context.store.write() as connection:
        images.delete(connection, database.key, id)


@router.get("/databases/{name}/files/{id:path}", **file_reply("image/*"))
def get_file(context: Service, database: Existing, id: str) -> Response:
    """The file as it was uploaded."""
    row, blobs = _row(context, database, id), context.store.blobs
    if row.layer.get("windowed"):
        headers = {"Content-Length": str(blobs.size(row.blob))}
        return StreamingResponse(blobs.stream(row.blob), headers=headers, media_type="image/tiff")
    data = blobs.get(row.blob)
    return Response(data, media_type=open_layer(data, row.layer, context.settings).media_type)


@router.get("/databases/{name}/thumbnails/{id:path}", **file_reply(PNG))
async def get_thumbnail(
    context: Service, database: Existing, id: str, query: Annotated[Thumbnail, Query()]
) -> Response:
    """The reference's region, transparent outside it."""

    def draw() -> Response:
        picture = images.picture_of(context.store, _row(context, database, id))
        bbox = Box(*map(int, query.bbox.split(","))) if query.bbox else None
        if picture.image.windowed and not picture.selection:
            box = previews.clipped(bbox, picture.image)
            return Response(preview_window(picture.image, box, query.size), media_type=PNG)
        region = picture.region()
        if bbox:
            inner = bbox.intersection(region.box) or Box(*region.origin, 0, 0)
            region = region.crop(inner.relative_to(region.box)).trimmed()
        return Response(preview(region, query.size), media_type=PNG)

    return await context.compute(draw)


def _add(
    context: Context, database: Row, id: str, picture: Picture, references: list[NewReference], body: UploadFields
) -> list[StoredImage]:
    new = NewPicture(id, picture.file, picture.image, references, body.metadata, picture.layer)
    rows = uploads.add(context.store, context.runtime.models, database.key, [new], context.store.write)
    return [stored_image(database, row) for row in rows]


def _row(context: Context, database: Row, id: str) -> Row:
    with context.store.read() as connection:
        return images.get(connection, database.key, id)


def stored_image(database: Row, row: Row) -> StoredImage:
    pixel_size = row.layer.get("effective_pixel_size")
    return StoredImage(
        id=row.id,
        label=row.label,
        metadata=row.metadata,
        picture=None if row.picture == row.id else row.picture,
        page=page_of(row.layer),
        bands=row.layer.get("bands"),
        image=Size(width=row.width, height=row.height, pixel_size=pixel_size),
        region=Extent.of(row.pixels, row.bbox, pixel_size),
        sha256=row.sha256,
        origin=row.origin,
        thumbnail=thumbnail_path(database.name, row.id),
        created_at=row.created_at,
    )
