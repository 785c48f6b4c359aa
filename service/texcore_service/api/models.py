"""Training, listing, exporting and importing models."""

from collections.abc import Sequence
from itertools import batched
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import WithJsonSchema

from texcore.errors import InputError
from texcore.images import preview
from texcore.methods import ftcm
from texcore.methods.registry import DEFAULT_METHOD, METHODS, method_named
from texcore.model import Model
from texcore.protocol import Method
from texcore.region import Region
from texcore.sparse.atoms_picture import atoms_picture
from texcore.training import check_classes
from texcore_service.api.bodies import with_body
from texcore_service.api.context import Service
from texcore_service.api.fields import FORM, Body, File, IdempotencyKey, ModelName, Name, Seed
from texcore_service.api.jobs import accepted
from texcore_service.api.openapi import PNG, documented, file_reply, one_of_params
from texcore_service.api.paging import Paging
from texcore_service.errors import RefusedError
from texcore_service.replies import Job, MethodInfo, ModelVersion, Page, SeenReference, Vector
from texcore_service.search import catch_up
from texcore_service.store import databases, descriptors, heads, jobs, snapshot, tables, versions
from texcore_service.store.blobs import sha256_of
from texcore_service.store.sql import Row

router = APIRouter(tags=["models"])
LINES = "application/x-ndjson"
LINES_PER_CHUNK = 200
BYTES = "application/octet-stream"


HeadName = Annotated[str, WithJsonSchema({"enum": sorted({name for m in METHODS.values() for name in m.heads})})]


class NewModel(Body):
    name: Name
    """Training a name again makes its next version."""
    database: Name
    method: Annotated[str, WithJsonSchema({"enum": list(METHODS)})] | None = None
    params: Annotated[dict[str, Any], one_of_params(method.params for method in METHODS.values())] | None = None
    seed: Seed = 0
    heads: tuple[HeadName, ...] = ()
    """Fit these now, and not when they are first needed."""


class ImportedModel(Body):
    name: Name
    file: File
    """From `GET /models/{model}/export`."""
    database: Name | None = None
    """Where matches come from."""


class ModelFilter(Paging):
    name: Name | None = None
    database: Name | None = None


class ExportOptions(Body):
    fit_heads: bool = True
    """Fit the missing heads first, so that the file can answer everything."""


class AtomsOf(Body):
    label: str


def version_named(context: Service, model: ModelName) -> Row:
    with context.store.read() as connection:
        return versions.get(connection, model)


Version = Annotated[Row, Depends(version_named)]


@router.get("/methods")
def list_methods() -> list[MethodInfo]:
    return [
        MethodInfo(
            name=name,
            summary=method.summary,
            default=name == DEFAULT_METHOD,
            needs_labels=not method.learns_unlabelled,
            needs_download=method.needs_download,
            params=method.params.model_json_schema(),
            segment_params=method.segment_params.model_json_schema() if method.segment_params else None,
        )
        for name, method in METHODS.items()
    ]


@router.post("/models", status_code=202, response_model=Job, openapi_extra=documented(NewModel))
async def train_model(context: Service, request: Request, idempotency_key: IdempotencyKey = None) -> Response:
    """The job's result is the new version. The same images, method, params and seed give the same model."""

    def submit(body: NewModel) -> Response:
        method = method_named(body.method)
        params = method.params.parse(body.params).model_dump(mode="json")
        with context.store.read() as connection:
            database = databases.get(connection, body.database)
            counts = databases.label_counts(connection, database.key)
        if not counts:
            raise InputError("no_references", f"The database {database.name!r} is empty. Add images first.")
        check_classes(method, len(counts.keys() - {None}), context.settings)
        asked = {"database": database.name, "method": method.name, "params": params, "seed": body.seed}
        if body.heads:
            _check_heads(method, body.heads, len(counts.keys() - {None}))
            asked["heads"] = sorted(set(body.heads))
        order = jobs.Order("training", body.name, database.key, asked, description=f"{method.name} on {database.name}")
        return accepted(context.runtime.submit(order, idempotency_key))

    return await with_body(request, NewModel, submit)


def _check_heads(method: Method[Any], names: Sequence[str], class_count: int) -> None:
    for name in names:
        if name not in method.heads:
            known = ", ".join(method.heads) or "none"
            raise InputError("unknown_head", f"The method {method.name} has no head {name!r:.80}. It has: {known}.")
        if class_count < (needed := method.heads[name].min_classes):
            raise InputError("too_few_classes", f"The {name} head needs labelled images of at least {needed} classes.")


@router.post("/model-imports", status_code=202, response_model=Job, openapi_extra=documented(ImportedModel, FORM))
async def import_model(context: Service, request: Request, idempotency_key: IdempotencyKey = None) -> Response:
    """Makes the file the next version of `name`, once the job has described the database's images."""

    def submit(body: ImportedModel) -> Response:
        file = body.file.read("model", context.settings)
        Model.from_bytes(file)
        with context.store.read() as connection:
            key = databases.get(connection, body.database).key if body.database else None
        blob = context.store.blobs.put(file)
        order = jobs.Order("model-import", body.name, key, {}, blob, sha256_of(blob))
        return accepted(context.runtime.submit(order, idempotency_key))

    return await with_body(request, ImportedModel, submit)


@router.get("/models")
def list_models(context: Service, query: Annotated[ModelFilter, Query()]) -> Page[ModelVersion]:
    """Every version, newest first."""
    statement = versions.listing(with_record=True)
    if query.name:
        statement = statement.where(tables.versions.c.name == query.name)
    if query.database:
        statement = statement.where(tables.databases.c.name == query.database)
    with context.store.read() as connection:
        rows, cursor = query.fetch(connection, statement, tables.versions.c.key, newest_first=True)
        return Page(items=versions.replies(connection, rows), next_cursor=cursor)


@router.get("/models/{model}")
def get_model(context: Service, model: ModelName) -> ModelVersion:
    with context.store.read() as connection:
        return versions.reply_for(connection, model)


@router.delete("/models/{model}", status_code=204)
def delete_model(context: Service, model: ModelName) -> None:
    """`name@3` deletes that version, and `name` all of them. Version numbers are never used again."""
    with context.store.write() as connection:
        versions.delete(connection, model)


@router.get("/models/{model}/export", **file_reply(BYTES))
async def export_model(context: Service, version: Version, query: Annotated[ExportOptions, Query()]) -> Response:
    """One self-contained safetensors file."""

    def export() -> Response:
        store, model = context.store, context.runtime.models.load(version.blob).model
        if query.fit_heads:
            context.runtime.heads.fit(version.key, model.missing_heads)
        with store.read() as connection:
            added = heads.blobs(connection, version.key).values()
        file = heads.attach(store, model, added).to_bytes() if added else store.blobs.get(version.blob)
        return Response(file, media_type=BYTES)

    return await context.compute(export)


@router.get("/models/{model}/references")
def list_seen_references(context: Service, version: Version) -> list[SeenReference]:
    """The images that the database held when the model was trained. Empty for an imported model."""
    items = snapshot.from_bytes(context.store.blobs.get(version.manifest_blob)) if version.manifest_blob else []
    return [SeenReference(id=item.id, label=item.label, sha256=item.sha256) for item in items]


@router.get("/models/{model}/vectors", **file_reply(LINES))
def export_vectors(context: Service, version: Version) -> Response:
    """The database's descriptors under this model: a line of JSON, `{id, label, metadata, bbox, vector}`, a tile."""
    if warnings := catch_up(context.runtime, version):
        raise RefusedError(503, "catching_up", f"{warnings[0]} Try again when its job has ended.")

    lines = (
        Vector(
            id=row.id, label=row.label, metadata=row.metadata, bbox=box.tolist(), vector=vector.tolist()
        ).model_dump_json()
        + "\n"
        for rows in descriptors.pages(context.store, version.key)
        for row in rows
        for vector, box in zip(*descriptors.tiles_of(row), strict=True)
    )
    return StreamingResponse(map("".join, batched(lines, LINES_PER_CHUNK, strict=False)), media_type=LINES)


@router.get("/models/{model}/atoms", **file_reply(PNG))
def draw_atoms(context: Service, version: Version, query: Annotated[AtomsOf, Query()]) -> Response:
    """The frame that an FTCM model learned for one class."""
    model = context.runtime.models.load(version.blob).model
    if model.method is not ftcm.METHOD or query.label not in model.classes:
        raise InputError("no_atoms", "Only an ftcm model has atoms, and `label` must be one of its classes.")
    sheet = atoms_picture(model.arrays["frames"][model.classes.index(query.label)])
    return Response(preview(Region.of(sheet), None), media_type=PNG)
