"""A database's reference images. Ids may hold slashes, so nothing is routed below one."""

import uuid
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from texcore.errors import InputError
from texcore.images import preview
from texcore.region import Box
from texcore_service.api.bodies import with_body
from texcore_service.api.context import Context, Service
from texcore_service.api.databases import Existing
from texcore_service.api.fields import AS_JSON, FORM, JSON, Body, File
from texcore_service.api.inputs import AnnotationFields, LayerFields, RegionFields
from texcore_service.api.openapi import PNG, documented, file_reply
from texcore_service.api.paging import Paging
from texcore_service.pictures import Picture
from texcore_service.replies import AnnotatedUpload, Extent, Page, Size, StoredImage, Upload
from texcore_service.search import thumbnail_path
from texcore_service.store import images, tables, uploads
from texcore_service.store.sql import Row
from texcore_service.store.uploads import NewPicture, NewReference

router = APIRouter(tags=["images"])


class UploadFields(LayerFields):
    image: File
    id: str | None = Field(None, examples=["linen/a.png"])
    """Your own id, which replaces an image that has it. Random if left out."""
    metadata: Annotated[dict[str, Any], AS_JSON, Field(default_factory=dict, examples=[{"site": "b"}])]
    """Comes back with matches, and can be filtered on."""


class NewImage(RegionFields, UploadFields):
    label: str | None = Field(None, examples=["linen"])


class NewAnnotatedImage(AnnotationFields, UploadFields):
    annotations: File
    """A LabelMe, GeoJSON or COCO file, or an indexed mask."""


class ImageFilter(Paging):
    label: str | None = None


class Thumbnail(Body):
    size: int = Field(160, ge=8, le=4096)
    """The longest side, at most."""
    bbox: str | None = Field(None, pattern=r"^[0-9]{1,9}(,[0-9]{1,9}){3}$")
    """`x,y,width,height`: only this part, as a match names it."""


class NewPreview(LayerFields):
    image: File
    size: int | None = Field(None, ge=8, le=100_000)
    """The longest side, at most."""


@router.post("/databases/{name}/images", status_code=201, openapi_extra=documented(NewImage, FORM, JSON))
async def add_image(context: Service, database: Existing, request: Request) -> Upload:
    """The image can be found as soon as this returns."""

    def add(body: NewImage) -> Upload:
        picture, id = body.picture_of(body.image, context.settings), body.id or uuid.uuid4().hex
        picture.selection = body.selection_in(picture, body.image.name, context.settings)
        reference = NewReference(id, body.label or None, picture.selection, picture.region())
        (stored,) = _add(context, database, id, picture, [reference], body)
        return Upload(**dict(stored), warnings=picture.warnings)

    return await with_body(request, NewImage, add)


@router.post(
    "/databases/{name}/annotated-images", status_code=201, openapi_extra=documented(NewAnnotatedImage, FORM, JSON)
)
async def add_annotated_image(context: Service, database: Existing, request: Request) -> AnnotatedUpload:
    """Adds one reference for each labelled region, with the id `id#key`. Deleting or replacing `id` covers them all."""

    def add(body: NewAnnotatedImage) -> AnnotatedUpload:
        picture, id = body.picture_of(body.image, context.settings), body.id or uuid.uuid4().hex
        found = body.annotations_in(body.annotations, picture, body.image.name, context.settings)
        references = [
            NewReference(f"{id}#{a.key}", a.label, a.selection, picture.image.region(a.selection)) for a in found
        ]
        if not references:
            raise InputError("empty_region", "The annotations hold no region with an area in this image.")
        warnings = [f"{a.key}: {warning}" for a in found for warning in a.selection.warnings]
        return AnnotatedUpload(items=_add(context, database, id, picture, references, body), warnings=warnings)

    return await with_body(request, NewAnnotatedImage, add)


@router.get("/databases/{name}/images")
def list_images(context: Service, database: Existing, query: Annotated[ImageFilter, Query()]) -> Page[StoredImage]:
    """In the order of upload."""
    statement = tables.images.select().filter_by(database_key=database.key)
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
    picture = images.picture_of(context.store, _row(context, database, id))
    return Response(picture.data, media_type=picture.image.media_type)


@router.get("/databases/{name}/thumbnails/{id:path}", **file_reply(PNG))
async def get_thumbnail(
    context: Service, database: Existing, id: str, query: Annotated[Thumbnail, Query()]
) -> Response:
    """The reference's region, transparent outside it."""

    def draw() -> Response:
        region = images.picture_of(context.store, _row(context, database, id)).region()
        if query.bbox:
            x, y, width, height = map(int, query.bbox.split(","))
            left, top = max(x, region.box.x), max(y, region.box.y)
            inner = Box(left - region.box.x, top - region.box.y, max(0, x + width - left), max(0, y + height - top))
            region = region.crop(inner).trimmed()
        return Response(preview(region, query.size), media_type=PNG)

    return await context.compute(draw)


@router.post("/preview", openapi_extra=documented(NewPreview, FORM, JSON), **file_reply(PNG))
async def preview_image(context: Service, request: Request) -> Response:
    """Any image as the service reads it, as an 8-bit PNG. `Image-Width` and `Image-Height` give its full size."""

    def draw(body: NewPreview) -> Response:
        image = body.picture_of(body.image, context.settings).image
        region = image.region()
        headers = {"Image-Width": str(image.width), "Image-Height": str(image.height)}
        return Response(preview(region.padded(image.width, image.height), body.size), headers=headers, media_type=PNG)

    return await with_body(request, NewPreview, draw)


def _add(
    context: Context, database: Row, id: str, picture: Picture, references: list[NewReference], body: UploadFields
) -> list[StoredImage]:
    new = NewPicture(id, picture.data, picture.image, references, body.metadata, picture.layer)
    rows = uploads.add(context.store, context.runtime.models, database.key, [new], context.store.write)
    return [stored_image(database, row) for row in rows]


def _row(context: Context, database: Row, id: str) -> Row:
    with context.store.read() as connection:
        return images.get(connection, database.key, id)


def stored_image(database: Row, row: Row) -> StoredImage:
    return StoredImage(
        id=row.id,
        label=row.label,
        metadata=row.metadata,
        image=Size.model_validate(row),
        region=Extent.model_validate(row),
        sha256=row.sha256,
        origin=row.origin,
        thumbnail=thumbnail_path(database.name, row.id),
        created_at=row.created_at,
    )
