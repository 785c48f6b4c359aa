"""Reading a request's body, as JSON or as a form, into one checked model.

FastAPI gives a route one body type. These routes take both, take JSON fields as text or as files, and hold all JSON
to the stated limits, so they read their own bodies and `documented` describes them.
"""

import base64
import functools
import io
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import IO, Annotated, Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationError, WithJsonSchema
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.types import Message

from texcore.errors import InputError, LimitError
from texcore.regions import parse_json
from texcore_service.api.context import context_of
from texcore_service.api.problems import invalid_request
from texcore_service.errors import RefusedError
from texcore_service.settings import Settings

JSON = "application/json"
FORM = "multipart/form-data"


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Upload:
    """A file from a form, still in its spool, or from base64 in JSON."""

    def __init__(self, file: IO[bytes], name: str | None = None) -> None:
        self.file, self.name = file, name

    @classmethod
    def validate(cls, value: object) -> "Upload":
        if isinstance(value, Upload):
            return value
        try:
            text = "".join(str(value).rpartition(";base64,")[2].split())
            return cls(io.BytesIO(base64.b64decode(text, validate=True)))
        except ValueError:
            raise ValueError(
                "send a file (with curl, -F name=@path), or base64 in JSON; URLs are never fetched"
            ) from None


class _AsJson:
    """Marks a field that a form gives as JSON, in text or in a file."""


AS_JSON = _AsJson()
File = Annotated[Upload, PlainValidator(Upload.validate), WithJsonSchema({"type": "string", "format": "binary"})]
B = TypeVar("B", bound=Body)
T = TypeVar("T")


async def with_body(request: Request, model: type[B], work: Callable[[B], T], *, limit: str = "max_request_bytes") -> T:
    """Receive the body, then check it and call `work` on the compute pool. `limit` names the setting that caps it."""
    context = context_of(request)
    if request.scope["query_string"]:
        raise InputError("invalid_request", "This route takes no query string. Send every field in the body.")
    async with _received(request, context.settings, limit) as body:
        return await context.compute(lambda: work(_checked(body, model, context.settings)))


def documented(model: type[Body], *media_types: str) -> dict[str, Any]:
    """The `openapi_extra` of a route that uses `with_body`."""
    schema = model.model_json_schema(ref_template="#/components/schemas/{model}")
    as_base64 = json.loads(json.dumps(schema).replace('"format": "binary"', '"contentEncoding": "base64"'))
    encoding = {name: {"contentType": JSON} for name in _json_fields(model)}
    forms = {JSON: {"schema": as_base64}, FORM: {"schema": schema, "encoding": encoding}}
    return {"requestBody": {"required": True, "content": {kind: forms[kind] for kind in media_types or (JSON,)}}}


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
            raise _too_large("A text field", settings, "max_json_bytes") from None
        raise InputError("invalid_request", f"The form cannot be read: {error.detail}") from None
    if any(name.lstrip().startswith("{") for name in form):
        raise _wrong_type("JSON sent as a form")
    return form


def _too_large(what: str, settings: Settings, limit: str) -> LimitError:
    return LimitError(
        limit,
        f"{what} is past the limit of {getattr(settings, limit):,} bytes. Send less, or raise TEXCORE_{limit.upper()}.",
    )


def _wrong_type(found: str) -> InputError:
    detail = f"The body is {found}. Send JSON with `Content-Type: {JSON}`, or files as {FORM}."
    return RefusedError(415, "unsupported_media_type", detail)


def _capped(request: Request, settings: Settings, limit: str) -> Request:
    most, received = getattr(settings, limit), 0

    def check(size: int) -> None:
        if size > most:
            raise _too_large("The request", settings, limit)

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)


@functools.cache
def _json_fields(model: type[Body]) -> tuple[str, ...]:
    return tuple(name for name, field in model.model_fields.items() if AS_JSON in field.metadata)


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
        if name in _json_fields(model):
            text = value if isinstance(value, str) else read_file(Upload(value.file), name, settings, "max_json_bytes")
            values[name] = parse_json(text, name, settings)
        else:
            values[name] = Upload(value.file, value.filename) if isinstance(value, UploadFile) else value
    return values


def read_file(upload: Upload, what: str, settings: Settings, limit: str = "max_file_bytes") -> bytes:
    if upload.file.seek(0, io.SEEK_END) > getattr(settings, limit):
        raise _too_large(f"The {what}", settings, limit)
    upload.file.seek(0)
    return upload.file.read()
