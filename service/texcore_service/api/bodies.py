"""Receiving a request's body, as JSON or as a form, into one checked model.

FastAPI gives a route one body type. These routes take both, take JSON fields as text or as files, and hold all JSON
to the stated limits, so they read their own bodies and `openapi.documented` describes them.
"""

import asyncio
from collections.abc import Callable
from typing import Any

from fastapi import Request
from pydantic import ValidationError
from starlette.types import Message

from texcore.errors import InputError
from texcore.regions import parse_json
from texcore_service.api.context import context_of
from texcore_service.api.fields import FORM, JSON, Body, SentFile, json_fields, list_fields
from texcore_service.api.forms import Form, Spool, receive_form, receive_whole
from texcore_service.api.problems import invalid_request
from texcore_service.errors import RefusedError
from texcore_service.settings import Settings

MERGE_PATCH = "application/merge-patch+json"


async def with_body[B: Body, T](
    request: Request, model: type[B], work: Callable[[B], T], *, limit: str = "max_request_bytes"
) -> T:
    """Receive the body, then check it and call `work` on the compute pool. `limit` names the setting that caps it."""
    context = context_of(request)
    if request.scope["query_string"]:
        raise InputError("invalid_request", "This route takes no query string. Send every field in the body.")
    with Spool() as spool:
        body = await _received(request, context.settings, limit, spool)
        return await context.compute(lambda: work(_checked(body, model, context.settings)))


async def _received(request: Request, settings: Settings, limit: str, spool: Spool) -> SentFile | Form:
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind not in (JSON, MERGE_PATCH, FORM, "application/x-www-form-urlencoded"):
        raise _wrong_type(repr(kind) if kind else "of no stated type")
    if kind != FORM:  # it is parsed in memory
        limit = min(limit, "max_json_bytes", key=settings.__getattribute__)
    request = _capped(request, settings, limit)
    return await (
        receive_whole(request, spool) if kind in (JSON, MERGE_PATCH) else receive_form(request, spool, settings)
    )


def _wrong_type(found: str) -> InputError:
    detail = f"The body is {found}. Send JSON with `Content-Type: {JSON}`, or files as {FORM}."
    return RefusedError(415, "unsupported_media_type", detail)


def _capped(request: Request, settings: Settings, limit: str) -> Request:
    received = 0

    def check(size: int) -> None:
        settings.check(limit, size, f"The request has {size:,} bytes or more", "Send less")

    async def receive() -> Message:
        nonlocal received
        try:
            async with asyncio.timeout(settings.upload_idle_seconds):
                message = await request.receive()
        except TimeoutError:
            detail = f"The request's body paused for {settings.upload_idle_seconds:g} seconds. Send it again."
            raise RefusedError(408, "upload_stalled", detail) from None
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)


def _checked[B: Body](body: SentFile | Form, model: type[B], settings: Settings) -> B:
    if isinstance(body, SentFile):
        values = parse_json(body.read("request body", settings, "max_json_bytes"), "request body", settings)
    else:
        values = _fields(body, model, settings)
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise invalid_request(error.errors(include_input=False)) from None


def _fields(form: Form, model: type[Body], settings: Settings) -> dict[str, object]:
    values: dict[str, Any] = {}
    for name, sent in form:
        if name.lstrip().startswith("{"):
            raise _wrong_type("JSON sent as a form")
        repeats = name in list_fields(model)
        if name in values and not repeats:
            raise InputError("invalid_request", f"The field {name!r} is given more than once.")
        what, is_text = f"field {name!r:.80}", sent.name is None
        if name in json_fields(model):
            stated = is_text and sent.charset  # otherwise JSON shows its own encoding
            document = sent.text(what, settings) if stated else sent.read(what, settings, "max_json_bytes")
            values[name] = parse_json(document, name, settings)
        else:
            value = sent.text(what, settings) if is_text else sent
            values[name] = [*values.get(name, ()), value] if repeats else value
    return values
