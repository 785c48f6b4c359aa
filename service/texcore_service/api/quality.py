"""Evaluating a model, and auditing a database's labels."""

from fastapi import APIRouter, Request, Response

from texcore.errors import InputError
from texcore.studies.audit import check_size
from texcore_service.api.bodies import with_body
from texcore_service.api.context import Service
from texcore_service.api.fields import Body, IdempotencyKey, ModelName, Name
from texcore_service.api.jobs import accepted
from texcore_service.api.openapi import documented
from texcore_service.replies import Job, JobKind
from texcore_service.store import databases, jobs, versions
from texcore_service.store.sql import Row

router = APIRouter(tags=["quality"])


class NewEvaluation(Body):
    model: ModelName
    database: Name
    """Labelled test images."""


class NewAudit(Body):
    model: ModelName
    database: Name | None = None
    """If not the model's own."""


@router.post("/evaluations", status_code=202, response_model=Job, openapi_extra=documented(NewEvaluation))
async def evaluate_model(context: Service, request: Request, idempotency_key: IdempotencyKey = None) -> Response:
    """The job's result has the accuracy, figures for each class, the mistakes, and IoU where there are masks."""

    def submit(body: NewEvaluation) -> Response:
        with context.store.read() as connection:
            version, database = versions.get(connection, body.model), databases.get(connection, body.database)
            if not databases.label_counts(connection, database.key).keys() - {None}:
                raise InputError("no_references", f"The database {database.name!r} has no labelled images to test on.")
        return accepted(context.runtime.submit(_order("evaluation", version, database), idempotency_key))

    return await with_body(request, NewEvaluation, submit)


@router.post("/audits", status_code=202, response_model=Job, openapi_extra=documented(NewAudit))
async def audit_database(context: Service, request: Request, idempotency_key: IdempotencyKey = None) -> Response:
    """The job's result lists the labels that are likely wrong, and the duplicates."""

    def submit(body: NewAudit) -> Response:
        with context.store.read() as connection:
            version = versions.get(connection, body.model)
            if (name := body.database or version.database) is None:
                raise InputError("invalid_request", "The model has no database, so name the `database` to audit.")
            database = databases.get(connection, name)
            check_size(sum(databases.label_counts(connection, database.key).values()))
        return accepted(context.runtime.submit(_order("audit", version, database), idempotency_key))

    return await with_body(request, NewAudit, submit)


def _order(kind: JobKind, version: Row, database: Row) -> jobs.Order:
    title, asked = versions.title(version), {"version_key": version.key, "database": database.name}
    return jobs.Order(kind, title, database.key, asked, description=f"{title} on {database.name}")
