"""Receiving a form. `multipart` parses a small one several times as fast as Starlette does."""

import io
import tempfile
from contextlib import ExitStack
from urllib.parse import parse_qsl

import multipart
from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from texcore.errors import InputError
from texcore_service.api.fields import FORM, SentFile

MOST_FIELDS = 32
BYTES_IN_MEMORY = 1 << 20
BYTEWISE = "latin-1"
"""Reads any bytes, so that a file's name cannot spoil its upload."""

Form = list[tuple[str, SentFile]]
"""A text field is a file with no name."""


async def receive_form(request: Request, files: ExitStack) -> Form:
    """`files` closes the fields, of which the large ones are on disk."""
    kind, options = multipart.parse_options_header(request.headers["content-type"])
    try:
        if kind == FORM:
            return await _parts(request, options.get("boundary", ""), files)
        text = (await request.body()).decode(BYTEWISE)
        pairs = parse_qsl(text, keep_blank_values=True, encoding=BYTEWISE, max_num_fields=MOST_FIELDS)
        return [(name, SentFile(io.BytesIO(value.encode(BYTEWISE)))) for name, value in pairs]
    except InputError:
        raise
    except ValueError as error:
        raise InputError("invalid_request", f"The form cannot be read: {error!s:.200}.") from None


async def _parts(request: Request, boundary: str, files: ExitStack) -> Form:
    form: Form = []
    with multipart.PushMultipartParser(boundary, max_segment_count=MOST_FIELDS, header_charset=BYTEWISE) as parser:
        async for chunk in request.stream():
            for event in parser.parse(chunk):
                if isinstance(event, multipart.MultipartSegment):
                    part, file = event, files.enter_context(tempfile.SpooledTemporaryFile(BYTES_IN_MEMORY))  # noqa: SIM115
                    name = part.filename and part.filename.encode(BYTEWISE, "replace").decode(errors="replace")
                    form.append((part.name or "", SentFile(file, name, part.charset)))
                elif event and part.bytes_received > BYTES_IN_MEMORY:
                    await run_in_threadpool(file.write, event)
                elif event:
                    file.write(event)
    return form
