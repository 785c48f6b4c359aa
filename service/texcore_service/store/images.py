"""Reference images: what their ids and labels may be, reading them back, and removing them."""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import sqlalchemy as sa

from texcore.errors import InputError
from texcore.regions import Selection
from texcore_service.errors import not_found
from texcore_service.pictures import Picture
from texcore_service.store import Store, databases
from texcore_service.store.files import stored_file
from texcore_service.store.owners import note_orphans
from texcore_service.store.sql import Now, Row, chunks
from texcore_service.store.tables import images, removals

MAX_ID_BYTES = 1024
MAX_LABEL_BYTES = 512
MAX_METADATA_BYTES = 65536
CONTROL_OR_SURROGATE = re.compile(r"[\0-\x1f\x7f-\x9f\ud800-\udfff]")


def checked_text(text: str, what: str, max_bytes: int) -> str:
    """Text that every database, header and log can hold, in one Unicode spelling."""
    if CONTROL_OR_SURROGATE.search(text):
        raise InputError("invalid_text", f"The {what} {text[:80]!r} holds a control character. Remove it.")
    if not 0 < len(text.encode()) <= max_bytes:
        raise InputError("invalid_text", f"The {what} must take 1 to {max_bytes} bytes, not {len(text.encode())}.")
    return unicodedata.normalize("NFC", text)


def checked_id(id: str) -> str:
    return checked_text(id, "id", MAX_ID_BYTES)


def checked_label(label: str) -> str:
    return checked_text(label.strip(), "label", MAX_LABEL_BYTES)


def checked_metadata(metadata: Mapping[str, Any]) -> Mapping[str, Any]:
    try:
        size = len(json.dumps(metadata, ensure_ascii=False, allow_nan=False).encode())
    except ValueError:
        raise InputError("invalid_metadata", "The metadata holds a number or text that JSON cannot.") from None
    if size > MAX_METADATA_BYTES:
        raise InputError("invalid_metadata", f"The metadata takes {size} bytes; the limit is {MAX_METADATA_BYTES}.")
    return metadata


def get(connection: sa.Connection, database_key: int, id: str) -> Row:
    statement = sa.select(images).where(images.c.database_key == database_key, images.c.id == checked_id(id))
    row = connection.execute(statement).first()
    if row is None:
        raise _missing(id)
    return row


def delete(connection: sa.Connection, database_key: int, id: str) -> None:
    """One reference, or all those of an annotated picture."""
    blobs = remove(connection, database_key, databases.advance(connection, database_key), [checked_id(id)])
    if not blobs:
        raise _missing(id)
    note_orphans(connection, blobs, "picture")


def picture_of(store: Store, row: Row, *, keep: bool = False) -> Picture:
    """To `keep` a picture is to hold its decoded pixels for the next request."""
    selection = None if row.selection is None else Selection.from_bytes(row.selection)
    return Picture(stored_file(store, row.blob, row.sha256, keep=keep), row.layer, store.settings, selection, row.key)


def restore_picture(store: Store, data: bytes) -> Picture:
    """From `Picture.to_bytes`."""
    return Picture.from_bytes(data, store.settings, partial(stored_file, store))


def remove(connection: sa.Connection, database_key: int, sequence: int, ids: Sequence[str]) -> set[str]:
    """Returns the blobs of the rows that went."""
    gone: list[Row] = []
    for some in chunks(ids):
        for column in (images.c.id, images.c.picture):
            statement = sa.delete(images).where(images.c.database_key == database_key, column.in_(some))
            gone += connection.execute(statement.returning(images.c.key, images.c.blob))
    if gone:
        note = sa.insert(removals).values(database_key=database_key, sequence=sequence, created_at=Now())
        connection.execute(note, [{"image_key": row.key} for row in gone])
    return {row.blob for row in gone}


def _missing(id: str) -> InputError:
    return not_found("image", id, "GET /databases/{name}/images lists the ids.")
