"""Changing labels and metadata, and deleting in bulk. Every search sees a change as soon as its request returns."""

from typing import Any

from fastapi import APIRouter, Request
from pydantic import Field

from texcore_service.api.bodies import with_body
from texcore_service.api.context import Service
from texcore_service.api.databases import Existing
from texcore_service.api.fields import Body
from texcore_service.api.images import stored_image
from texcore_service.api.openapi import documented
from texcore_service.replies import StoredImage
from texcore_service.replies.edits import Deleted, Updated
from texcore_service.store import databases, descriptors, edits, images
from texcore_service.store.owners import note_orphans

router = APIRouter(tags=["images"])
MAX_ITEMS = 10_000


class ImagePatch(Body):
    """A JSON merge patch. What it leaves out stays as it is."""

    label: str | None = Field(None, examples=["linen"])
    """Null removes the label."""
    metadata: dict[str, Any] | None = Field(None, examples=[{"price": 12}])
    """Merged into the stored metadata. Null removes a key, or all of them."""

    @property
    def change(self) -> edits.Patch:
        return {name: getattr(self, name) for name in ImagePatch.model_fields if name in self.model_fields_set}


class NamedImagePatch(ImagePatch):
    id: str
    """A reference's, or an annotated picture's for all its references."""


class ImagePatches(Body):
    items: list[NamedImagePatch] = Field(max_length=MAX_ITEMS)


class ClassPatch(Body):
    label: str
    """The new name."""
    merge: bool = False
    """Join the class that has that name, if there is one."""


class Deletions(Body):
    ids: list[str] = Field(max_length=MAX_ITEMS)
    """Of references or annotated pictures. Those that are absent are ignored."""


@router.patch("/databases/{name}/images/{id:path}", openapi_extra=documented(ImagePatch))
async def update_image(context: Service, database: Existing, id: str, request: Request) -> StoredImage:
    """Changes one reference's label or metadata, without its picture being sent or described again."""

    def update(body: ImagePatch) -> StoredImage:
        with context.store.write() as connection:
            edits.patch(connection, database.key, [(id, body.change)])
            return stored_image(database, images.get(connection, database.key, id))

    return await with_body(request, ImagePatch, update)


@router.patch("/databases/{name}/images", openapi_extra=documented(ImagePatches))
async def update_images(context: Service, database: Existing, request: Request) -> Updated:
    """Applies all the patches, or none if one is refused."""

    def update(body: ImagePatches) -> Updated:
        with context.store.write() as connection:
            return Updated(updated=edits.patch(connection, database.key, [(i.id, i.change) for i in body.items]))

    return await with_body(request, ImagePatches, update)


@router.patch("/databases/{name}/classes/{label:path}", openapi_extra=documented(ClassPatch))
async def rename_class(context: Service, database: Existing, label: str, request: Request) -> Updated:
    """Relabels every reference of a class. A trained model keeps the classes that it learned."""

    def rename(body: ClassPatch) -> Updated:
        with context.store.write() as connection:
            return Updated(updated=edits.rename_class(connection, database.key, label, body.label, merge=body.merge))

    return await with_body(request, ClassPatch, rename)


@router.post("/databases/{name}/deletions", openapi_extra=documented(Deletions))
async def delete_images(context: Service, database: Existing, request: Request) -> Deleted:
    def delete(body: Deletions) -> Deleted:
        ids = list(map(images.checked_id, body.ids))
        with context.store.write() as connection:
            sequence = databases.advance(connection, database.key)
            note_orphans(connection, images.remove(connection, database.key, sequence, ids), "picture")
            return Deleted(deleted=len(descriptors.removed_since(connection, database.key, sequence - 1)))

    return await with_body(request, Deletions, delete)
