"""Receiving a form. `multipart` parses a small one several times as fast as Starlette does."""

import io
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile
from urllib.parse import parse_qsl

import multipart
from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from texcore.errors import InputError
from texcore_service.api.fields import FORM, SentFile

MOST_FIELDS = 32
BYTES_IN_MEMORY = 8 << 20
"""Of one form. It holds a phone's photograph."""
BYTEWISE = "latin-1"
"""Reads any bytes, so that a file's name cannot spoil its upload."""

Form = list[tuple[str, SentFile]]
"""A text field is a file with no name."""


async def receive_form(request: Request, files: ExitStack) -> Form:
    """`files` closes the fields, which are on disk once the form has grown large."""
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
    received = 0
    with multipart.PushMultipartParser(boundary, max_segment_count=MOST_FIELDS, header_charset=BYTEWISE) as parser:
        async for chunk in request.stream():
            received += len(chunk)
            for event in parser.parse(chunk):
                if isinstance(event, multipart.MultipartSegment):
                    file = files.enter_context(SpooledTemporaryFile())  # noqa: SIM115
                    name = event.filename and event.filename.encode(BYTEWISE, "replace").decode(errors="replace")
                    form.append((event.name or "", SentFile(file, name, event.charset)))
                elif event and received > BYTES_IN_MEMORY:
                    await run_in_threadpool(_write_to_disk, file, event)
                elif event:
                    file.write(event)
    return form


def _write_to_disk(file: SpooledTemporaryFile[bytes], data: bytes) -> None:
    file.rollover()
    file.write(data)
