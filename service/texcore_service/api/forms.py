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
from texcore_service.settings import Settings

MAX_FIELDS = 64
MAX_MEMORY_BYTES_PER_BODY = 8 << 20
"""It holds a phone's photograph."""
MAX_MEMORY_BYTES = 256 << 20
"""Of all bodies together, however many of them are paused."""
SMALL_BODY_BYTES = 64 << 10
"""Always kept in memory."""
BYTEWISE = "latin-1"
"""Reads any bytes, so that a file's name cannot spoil its upload."""

Form = list[tuple[str, SentFile]]
"""A text field is a file with no name."""


class Spool(ExitStack):
    """The files of one body, which go to disk once it has grown large. Only the event loop may write to them."""

    _all_in_memory = 0

    def __init__(self) -> None:
        super().__init__()
        self._in_memory, self._on_disk = 0, False
        self.callback(lambda: self._count(-self._in_memory))

    def file(self) -> SpooledTemporaryFile[bytes]:
        return self.enter_context(SpooledTemporaryFile())

    async def write(self, file: SpooledTemporaryFile[bytes], data: bytes) -> None:
        crowded = self._all_in_memory > MAX_MEMORY_BYTES and self._in_memory + len(data) > SMALL_BODY_BYTES
        self._on_disk |= crowded or self._in_memory > MAX_MEMORY_BYTES_PER_BODY
        if self._on_disk:
            await run_in_threadpool(_write_to_disk, file, data)
        else:
            self._count(len(data))
            file.write(data)

    def _count(self, size: int) -> None:
        self._in_memory += size
        Spool._all_in_memory += size


async def receive_whole(request: Request, spool: Spool) -> SentFile:
    file = spool.file()
    async for chunk in request.stream():
        await spool.write(file, chunk)
    return SentFile(file)


async def receive_form(request: Request, spool: Spool, settings: Settings) -> Form:
    kind, options = multipart.parse_options_header(request.headers["content-type"])
    try:
        if kind == FORM:
            return await _parts(request, options.get("boundary", ""), spool)
        text = (await receive_whole(request, spool)).read("form", settings, "max_json_bytes").decode(BYTEWISE)
        pairs = parse_qsl(text, keep_blank_values=True, encoding=BYTEWISE, max_num_fields=MAX_FIELDS)
        return [(name, SentFile(io.BytesIO(value.encode(BYTEWISE)))) for name, value in pairs]
    except InputError:
        raise
    except ValueError as error:
        raise InputError("invalid_request", f"The form cannot be read: {error!s:.200}.") from None


async def _parts(request: Request, boundary: str, spool: Spool) -> Form:
    form: Form = []
    with multipart.PushMultipartParser(boundary, max_segment_count=MAX_FIELDS, header_charset=BYTEWISE) as parser:
        async for chunk in request.stream():
            for event in parser.parse(chunk):
                if isinstance(event, multipart.MultipartSegment):
                    file = spool.file()
                    name = event.filename and event.filename.encode(BYTEWISE, "replace").decode(errors="replace")
                    form.append((event.name or "", SentFile(file, name, event.charset)))
                elif event:
                    await spool.write(file, event)
    return form


def _write_to_disk(file: SpooledTemporaryFile[bytes], data: bytes) -> None:
    file.rollover()
    file.write(data)
