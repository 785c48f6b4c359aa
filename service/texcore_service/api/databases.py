"""Texture databases, and filling them from archives."""

import hashlib
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from texcore.archives.listing import check_archive
from texcore_service.api.bodies import with_body
from texcore_service.api.context import Service
from texcore_service.api.fields import FORM, Body, File, IdempotencyKey, Name
from texcore_service.api.jobs import accepted
from texcore_service.api.openapi import documented
from texcore_service.api.paging import Paging
from texcore_service.replies import ClassCount, Database, DatabaseSummary, Job, Page
from texcore_service.store import databases, jobs, tables
from texcore_service.store.sql import Row

router = APIRouter(tags=["databases"])


class NewDatabase(Body):
    name: Name


class NewArchive(Body):
    archive: File
    """A zip or tar, compressed or not. `label/photo.png` is an image of class `label`."""
    allow_empty: bool = False
    """Succeed even if every file is skipped, as one batch of a folder may be."""


def database_named(context: Service, name: Name) -> Row:
    with context.store.read() as connection:
        return databases.get(connection, name)


Existing = Annotated[Row, Depends(database_named)]


@router.post("/databases", status_code=201, openapi_extra=documented(NewDatabase))
async def create_database(context: Service, request: Request) -> Database:
    def create(body: NewDatabase) -> Database:
        with context.store.write() as connection:
            row = databases.create(connection, body.name)
        return Database(name=row.name, image_count=0, classes=[], created_at=row.created_at)

    return await with_body(request, NewDatabase, create)


@router.get("/databases")
def list_databases(context: Service, paging: Annotated[Paging, Query()]) -> Page[DatabaseSummary]:
    with context.store.read() as connection:
        rows, cursor = paging.fetch(connection, databases.listing(), tables.databases.c.key)
    return Page(items=[DatabaseSummary.model_validate(row) for row in rows], next_cursor=cursor)


@router.get("/databases/{name}")
def get_database(context: Service, database: Existing) -> Database:
    with context.store.read() as connection:
        counts = databases.label_counts(connection, database.key)
    classes = [ClassCount(label=label, image_count=count) for label, count in counts.items() if label is not None]
    return Database(
        name=database.name, image_count=sum(counts.values()), classes=classes, created_at=database.created_at
    )


@router.delete("/databases/{name}", status_code=204)
def delete_database(context: Service, database: Existing) -> None:
    """Deletes its images and cancels its jobs. Its models stay, and classify without matches."""
    with context.store.write() as connection:
        databases.delete(connection, database.key)


@router.post(
    "/databases/{name}/archives", status_code=202, response_model=Job, openapi_extra=documented(NewArchive, FORM)
)
async def add_archive(
    context: Service, database: Existing, request: Request, idempotency_key: IdempotencyKey = None
) -> Response:
    """The job's result counts what was `imported`, and lists what was `skipped` and why."""

    def submit(body: NewArchive) -> Response:
        file = body.archive.file
        check_archive(file, context.settings)
        file.seek(0)
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
        file.seek(0)
        asked = {"allow_empty": body.allow_empty}
        order = jobs.Order("archive", database.name, database.key, asked, context.store.blobs.put(file), sha256)
        return accepted(context.runtime.submit(order, idempotency_key))

    return await with_body(request, NewArchive, submit, limit="max_upload_bytes")
