"""Filling a database from an archive."""

from typing import Annotated, Self

from fastapi import APIRouter, Request, Response
from pydantic import Field, model_validator

from texcore.archives.corrections import Corrections
from texcore.archives.listing import check_archive
from texcore_service.api.bodies import with_body
from texcore_service.api.context import Context, Service
from texcore_service.api.databases import Existing
from texcore_service.api.fields import AS_JSON, FORM, Body, File, IdempotencyKey
from texcore_service.api.inputs import PixelSize
from texcore_service.api.jobs import accepted, succeeded
from texcore_service.api.openapi import documented
from texcore_service.errors import RefusedError
from texcore_service.replies import Job
from texcore_service.store import jobs
from texcore_service.store.blobs import sha256_of

router = APIRouter()


class NewArchive(Corrections, Body):
    archive: File | None = None
    """A zip or tar, compressed or not. `label/photo.png` is an image of class `label`."""
    dry_run_id: str | None = Field(None, pattern=r"^[\w-]{1,64}$")
    """Instead of `archive`: the job of a dry run, which keeps its archive until it is deleted."""
    dry_run: bool = False
    """Store nothing. The job's result is the plan: classes, what is paired, and what is left out and why."""
    replace: bool = False
    """Overwrite pictures that are stored under the same ids with other content. Their metadata is kept."""
    allow_empty: bool = False
    """Succeed even if every file is skipped, as one batch of a folder may be."""
    pixel_size: PixelSize | None = None
    """The side of a pixel in metres, in place of what the files state."""
    rename: Annotated[dict[str, str], AS_JSON] = Corrections.model_fields["rename"]  # type: ignore[assignment]
    ignore: Annotated[list[str], AS_JSON] = Corrections.model_fields["ignore"]  # type: ignore[assignment]

    @model_validator(mode="after")
    def _one_archive(self) -> Self:
        if (self.archive is None) == (self.dry_run_id is None):
            raise ValueError("send either an archive or a dry_run_id")
        return self

    def blob(self, context: Context) -> str:
        if self.archive:
            check_archive(self.archive.file, context.settings)
            return context.store.blobs.put(self.archive.file)
        job = succeeded(context, self.dry_run_id or "", "archive")
        if job.input_blob is None:
            raise RefusedError(409, "no_such_result", f"Job {job.id} is not a dry run, so it has kept no archive.")
        return str(job.input_blob)


@router.post(
    "/databases/{name}/archives", status_code=202, response_model=Job, openapi_extra=documented(NewArchive, FORM)
)
async def add_archive(
    context: Service, database: Existing, request: Request, idempotency_key: IdempotencyKey = None
) -> Response:
    """The job's result counts what was added, unchanged, replaced and left out, and lists what was skipped and why."""

    def submit(body: NewArchive) -> Response:
        asked = body.model_dump(include={"dry_run", "replace", "pixel_size"}, exclude_defaults=True)
        if corrections := body.model_dump(include=set(Corrections.model_fields), exclude_defaults=True):
            asked["corrections"] = corrections
        asked["allow_empty"], blob = body.allow_empty, body.blob(context)
        order = jobs.Order(
            "archive", database.name, database.key, asked, blob, sha256_of(blob), "dry run" * body.dry_run
        )
        return accepted(context.runtime.submit(order, idempotency_key))

    return await with_body(request, NewArchive, submit, limit="max_upload_bytes")
