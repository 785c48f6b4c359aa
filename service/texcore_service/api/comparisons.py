"""Comparing methods on a database, and the reports."""

from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import Field, WithJsonSchema

from texcore.studies.comparison import PROTOCOLS, Comparison
from texcore.studies.grids import Candidate
from texcore.studies.report import to_csv, to_html
from texcore_service.api.bodies import with_body
from texcore_service.api.context import Service
from texcore_service.api.fields import Body, IdempotencyKey, JobId, Name, Seed
from texcore_service.api.jobs import accepted, succeeded
from texcore_service.api.openapi import documented, file_reply, one_of_params
from texcore_service.replies import Job, ProtocolInfo
from texcore_service.store import databases, jobs, snapshot

router = APIRouter(tags=["comparisons"])


class NewComparison(Body):
    database: Name
    protocol: Annotated[str, WithJsonSchema({"enum": list(PROTOCOLS)})]
    methods: Annotated[list[str | Candidate], Field(min_length=1, examples=[["sumdiff", "wavelet"]])] | None = None
    """Names, or objects with fixed `params` and a `grid` of values to try."""
    params: Annotated[dict[str, Any], one_of_params(PROTOCOLS.values())] | None = None
    seed: Seed = 0


@router.get("/protocols")
def list_protocols() -> list[ProtocolInfo]:
    return [ProtocolInfo(name=name, params=params.model_json_schema()) for name, params in PROTOCOLS.items()]


@router.post("/comparisons", status_code=202, response_model=Job, openapi_extra=documented(NewComparison))
async def compare_methods(context: Service, request: Request, idempotency_key: IdempotencyKey = None) -> Response:
    """The job's `result.rows` holds one object a method and setting."""

    def submit(body: NewComparison) -> Response:
        with context.store.read() as connection:
            database = databases.get(connection, body.database)
            references = snapshot.Loader(context.store).references(snapshot.take(connection, database.key))
        Comparison(body.protocol, body.params, body.methods, references, body.seed).check()
        methods = dict.fromkeys(m if isinstance(m, str) else m.method for m in body.methods or ())
        description = f"{body.protocol}: {', '.join(methods) or 'the usual methods'}"
        asked = body.model_dump(mode="json")
        order = jobs.Order("comparison", database.name, database.key, asked, description=description)
        return accepted(context.runtime.submit(order, idempotency_key))

    return await with_body(request, NewComparison, submit)


@router.get("/comparisons/{id}/report.html", **file_reply("text/html"))
def get_report(context: Service, id: JobId) -> Response:
    """One self-contained page with plots. `id` is the job's."""
    return Response(to_html(succeeded(context, id, "comparison").result), media_type="text/html")


@router.get("/comparisons/{id}/rows.csv", **file_reply("text/csv"))
def get_rows(context: Service, id: JobId) -> Response:
    return Response(to_csv(succeeded(context, id, "comparison").result), media_type="text/csv")
