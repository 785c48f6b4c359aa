"""Receiving a request's body, as JSON or as a form, into one checked model.

FastAPI gives a route one body type. These routes take both, take JSON fields as text or as files, and hold all JSON
to the stated limits, so they read their own bodies and `openapi.documented` describes them.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

from fastapi import Request
from pydantic import ValidationError
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.types import Message

from texcore.errors import InputError
from texcore.regions import parse_json
from texcore_service.api.context import context_of
from texcore_service.api.fields import FORM, JSON, Body, SentFile, json_fields
from texcore_service.api.problems import invalid_request
from texcore_service.errors import RefusedError
from texcore_service.settings import Settings

B = TypeVar("B", bound=Body)
T = TypeVar("T")


async def with_body(request: Request, model: type[B], work: Callable[[B], T], *, limit: str = "max_request_bytes") -> T:
    """Receive the body, then check it and call `work` on the compute pool. `limit` names the setting that caps it."""
    context = context_of(request)
    if request.scope["query_string"]:
        raise InputError("invalid_request", "This route takes no query string. Send every field in the body.")
    async with _received(request, context.settings, limit) as body:
        return await context.compute(lambda: work(_checked(body, model, context.settings)))


@asynccontextmanager
async def _received(request: Request, settings: Settings, limit: str) -> AsyncIterator[bytes | FormData]:
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == JSON:
        yield await _capped(request, settings, min(limit, "max_json_bytes", key=settings.__getattribute__)).body()
    elif kind in (FORM, "application/x-www-form-urlencoded"):
        form = await _form(_capped(request, settings, limit), settings)
        try:
            yield form
        finally:
            await form.close()
    else:
        raise _wrong_type(repr(kind) if kind else "of no stated type")


async def _form(request: Request, settings: Settings) -> FormData:
    try:
        form = await request.form(max_files=16, max_fields=32, max_part_size=settings.max_json_bytes)
    except HTTPException as error:
        if "maximum size" in error.detail:
            settings.check(
                "max_json_bytes", settings.max_json_bytes + 1, "A text field has too many bytes", "Send less"
            )
        raise InputError("invalid_request", f"The form cannot be read: {error.detail}") from None
    if any(name.lstrip().startswith("{") for name in form):
        raise _wrong_type("JSON sent as a form")
    return form


def _wrong_type(found: str) -> InputError:
    detail = f"The body is {found}. Send JSON with `Content-Type: {JSON}`, or files as {FORM}."
    return RefusedError(415, "unsupported_media_type", detail)


def _capped(request: Request, settings: Settings, limit: str) -> Request:
    received = 0

    def check(size: int) -> None:
        settings.check(limit, size, f"The request has {size:,} bytes or more", "Send less")

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)


def _checked(body: bytes | FormData, model: type[B], settings: Settings) -> B:
    values = parse_json(body, "request body", settings) if isinstance(body, bytes) else _fields(body, model, settings)
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise invalid_request(error.errors(include_input=False)) from None


def _fields(form: FormData, model: type[Body], settings: Settings) -> dict[str, object]:
    values: dict[str, object] = {}
    for name, value in form.multi_items():
        if name in values:
            raise InputError("invalid_request", f"The field {name!r} is given more than once.")
        if name in json_fields(model):
            text = value if isinstance(value, str) else SentFile(value.file).read(name, settings, "max_json_bytes")
            values[name] = parse_json(text, name, settings)
        else:
            values[name] = SentFile(value.file, value.filename) if isinstance(value, UploadFile) else value
    return values
