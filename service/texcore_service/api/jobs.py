"""Following, cancelling and deleting jobs."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from texcore_service.api.context import Context, Service
from texcore_service.api.fields import Body, JobId
from texcore_service.api.paging import Paging
from texcore_service.errors import RefusedError
from texcore_service.replies import Job, JobKind, JobState, JobSummary, Page
from texcore_service.store import jobs, tables
from texcore_service.store.sql import Row

router = APIRouter(tags=["jobs"])


class JobFilter(Paging):
    state: JobState | None = None
    kind: JobKind | None = None


class Waiting(Body):
    wait: float = Field(0, ge=0, le=3600)
    """Seconds to wait for the job to end."""


def accepted(job: Row) -> Response:
    """The reply to a request that started a job."""
    return Response(Job.model_validate(job).model_dump_json(), 202, {"Location": f"/jobs/{job.id}"}, "application/json")


def succeeded(context: Context, id: str, kind: JobKind) -> Row:
    job = context.job(id)
    if (job.kind, job.state) != (kind, "succeeded"):
        detail = f"This needs a {kind} job that has succeeded. Job {id} is of kind {job.kind}, and is {job.state}."
        raise RefusedError(409, "no_such_result", detail)
    return job


@router.get("/jobs")
def list_jobs(context: Service, query: Annotated[JobFilter, Query()]) -> Page[JobSummary]:
    """Newest first."""
    statement = jobs.listing().filter_by(**query.model_dump(include={"state", "kind"}, exclude_none=True))
    with context.store.read() as connection:
        rows, cursor = query.fetch(connection, statement, tables.jobs.c.key, newest_first=True)
    return Page(items=[JobSummary.model_validate(row) for row in rows], next_cursor=cursor)


@router.get("/jobs/{id}")
async def get_job(context: Service, id: JobId, query: Annotated[Waiting, Query()]) -> Job:
    """Returns early when the job ends."""
    return Job.model_validate(await context.wait_for(id, query.wait))


@router.post("/jobs/{id}/cancel")
def cancel_job(context: Service, id: JobId) -> Job:
    """A job that has ended is left as it is. Images that an archive has already added stay."""
    with context.store.write() as connection:
        jobs.end(connection, jobs.get(connection, id).key, "cancelled")
    return Job.model_validate(context.job(id))


@router.delete("/jobs/{id}", status_code=204)
def delete_job(context: Service, id: JobId) -> None:
    """Cancels it if need be, and forgets it and its result."""
    with context.store.write() as connection:
        jobs.delete(connection, jobs.get(connection, id).key)
