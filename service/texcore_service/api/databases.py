"""Texture databases."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request

from texcore_service.api.bodies import with_body
from texcore_service.api.context import Service
from texcore_service.api.fields import Body, Name
from texcore_service.api.openapi import documented
from texcore_service.api.paging import Paging
from texcore_service.replies import ClassCount, Database, DatabaseSummary, Page
from texcore_service.store import databases, tables
from texcore_service.store.sql import Row

router = APIRouter(tags=["databases"])


class NewDatabase(Body):
    name: Name


def database_named(context: Service, name: Name) -> Row:
    with context.store.read() as connection:
        return databases.get(connection, name)


Existing = Annotated[Row, Depends(database_named)]


@router.post("/databases", status_code=201, openapi_extra=documented(NewDatabase))
async def create_database(context: Service, request: Request) -> Database:
    def create(body: NewDatabase) -> Database:
        with context.store.write() as connection:
            row = databases.create(connection, body.name)
        return Database(name=row.name, image_count=0, classes=[], created_at=row.created_at, revision=row.sequence)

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
        name=database.name,
        image_count=sum(counts.values()),
        classes=classes,
        created_at=database.created_at,
        revision=database.sequence,
    )


@router.delete("/databases/{name}", status_code=204)
def delete_database(context: Service, database: Existing) -> None:
    """Deletes its images and cancels its jobs. Its models stay, and classify without matches."""
    with context.store.write() as connection:
        databases.delete(connection, database.key)
