"""Every error as `application/problem+json`."""

import time
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

import structlog
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from texcore.errors import InputError
from texcore_service.api.context import context_of
from texcore_service.api.fields import NAME_PATTERN, NAME_RULE
from texcore_service.errors import problem, problem_of
from texcore_service.replies import Problem
from texcore_service.store import OUTAGES, log_outage
from texcore_service.store.blobs import DamagedBlobError
from texcore_service.store.space import FULL, is_full

MEDIA_TYPE = "application/problem+json"
EXPECTED = (
    InputError,
    HTTPException,
    RequestValidationError,
    ClientDisconnect,
    MemoryError,
    DamagedBlobError,
    OSError,
    *OUTAGES,
)
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 408: {"Connection": "close"}, 503: {"Retry-After": "1"}}


def respond(error: Problem, headers: Mapping[str, str] | None = None) -> Response:
    return Response(
        error.model_dump_json(), error.status, {**HEADERS.get(error.status, {}), **(headers or {})}, MEDIA_TYPE
    )


async def handle(request: Request, error: Exception) -> Response:
    match error:
        case InputError():
            return respond(problem_of(error))
        case RequestValidationError():
            return respond(problem_of(invalid_request(error.errors())))
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            detail = f"{request.method} {request.url.path}: {error.detail.rstrip('.')}. The routes are listed at /docs."
            return respond(problem(error.status_code, code, detail), error.headers)
        case ClientDisconnect():
            return respond(problem(400, "incomplete_request", "The connection closed before the request had come."))
        case DamagedBlobError():
            structlog.get_logger().error("a blob is damaged", detail=error.problem.detail)
            return respond(error.problem)
        case MemoryError():
            return respond(problem(503, "out_of_memory", "The service has too little memory for this just now."))
        case OSError() if not is_full(error):
            raise error
    log_outage(error)
    if is_full(error):
        context_of(request).store.full_at = time.monotonic()
        return respond(FULL)
    return respond(problem(503, "store_unavailable", "The database or object store cannot be reached. Try again."))


def invalid_request(faults: Sequence[Mapping[str, Any]]) -> InputError:
    def sentence(fault: Mapping[str, Any]) -> str:
        message = "there is no such field" if fault["type"] == "extra_forbidden" else fault["msg"]
        message = NAME_RULE if NAME_PATTERN in message else message
        place = ".".join(str(step)[:80] for step in fault["loc"])
        return ": ".join(filter(None, [place, message.removeprefix("Value error, ")]))

    return InputError("invalid_request", f"Bad request ({'; '.join(map(sentence, faults[:5]))}). See /docs.")
