"""The kinds of field that several routes take."""

import base64
import functools
import io
from typing import IO, Annotated, get_origin

from fastapi import Header, Path
from pydantic import BaseModel, ConfigDict, Field, PlainValidator, WithJsonSchema

from texcore.errors import InputError
from texcore_service.settings import Settings

JSON = "application/json"
FORM = "multipart/form-data"
NAME_PATTERN = r"\w[\w .-]{0,99}"
NAME_RULE = "a name starts with a letter or digit, and has up to 100 of those, spaces, dots, hyphens or underscores"

Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$", examples=["fabrics"])]
ModelName = Annotated[str, Field(pattern=f"^{NAME_PATTERN}(@[0-9]{{1,9}})?$", examples=["demo"])]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
JobId = Annotated[str, Path(pattern=r"^[\w-]{1,64}$")]
IdempotencyKey = Annotated[
    str | None, Header(pattern="^[ -~]{1,255}$", description="Repeating a request with its key gives the same job.")
]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class SentFile:
    """A field of a form, still in its spool, or a file from base64 in JSON."""

    def __init__(self, file: IO[bytes], name: str | None = None, charset: str | None = None) -> None:
        self.file, self.name, self.charset = file, name, charset

    def text(self, what: str, settings: Settings) -> str:
        try:
            return self.read(what, settings, "max_json_bytes").decode(self.charset or "utf-8")
        except UnicodeError, LookupError:
            raise InputError("invalid_text", f"The {what} cannot be read as text. Send it in UTF-8.") from None

    def read(self, what: str, settings: Settings, limit: str = "max_file_bytes") -> bytes:
        size = self.file.seek(0, io.SEEK_END)
        settings.check(limit, size, f"The {what} has {size:,} bytes", "Send less")
        self.file.seek(0)
        return self.file.read()

    @classmethod
    def validate(cls, value: object) -> SentFile:
        if isinstance(value, SentFile):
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
File = Annotated[SentFile, PlainValidator(SentFile.validate), WithJsonSchema({"type": "string", "format": "binary"})]


@functools.cache
def json_fields(model: type[Body]) -> tuple[str, ...]:
    return tuple(name for name, field in model.model_fields.items() if AS_JSON in field.metadata)


@functools.cache
def list_fields(model: type[Body]) -> tuple[str, ...]:
    """Those that a form gives by repeating their name."""
    fields = model.model_fields.items()
    return tuple(
        name for name, field in fields if get_origin(field.annotation) is list and AS_JSON not in field.metadata
    )
