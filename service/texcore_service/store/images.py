"""Reference images: adding them with their descriptors, reading them back, and removing them."""

import hashlib
import json
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from texcore.errors import InputError
from texcore.images import Image
from texcore.parallel import spread
from texcore.region import Region
from texcore.regions import Selection
from texcore.retrieval.tiles import describe_tiles
from texcore_service.errors import not_found
from texcore_service.pictures import Picture
from texcore_service.store import Store, Transaction, databases, descriptors, versions
from texcore_service.store.cache import ModelCache
from texcore_service.store.sql import Now, Row, chunks
from texcore_service.store.tables import images, removals

MOST_ID_BYTES = 1024
MOST_LABEL_BYTES = 512
MOST_METADATA_BYTES = 65536


def checked_text(text: str, what: str, most_bytes: int) -> str:
    """Text that every database, header and log can hold, in one Unicode spelling."""
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise InputError("invalid_text", f"The {what} {text[:80]!r} holds a control character. Remove it.")
    if not 0 < len(text.encode()) <= most_bytes:
        raise InputError("invalid_text", f"The {what} must take 1 to {most_bytes} bytes, not {len(text.encode())}.")
    return unicodedata.normalize("NFC", text)


def checked_id(id: str) -> str:
    return checked_text(id, "id", MOST_ID_BYTES)


def checked_label(label: str) -> str:
    return checked_text(label.strip(), "label", MOST_LABEL_BYTES)


@dataclass
class NewReference:
    id: str
    label: str | None
    selection: Selection | None
    region: Region

    def __post_init__(self) -> None:
        self.id = checked_id(self.id)
        self.label = None if self.label is None else checked_label(self.label)


@dataclass
class NewPicture:
    """A file, and the one or more references that are cut from it."""

    id: str
    data: bytes
    image: Image
    references: list[NewReference]
    metadata: Mapping[str, Any] = field(default_factory=dict)
    layer: Mapping[str, Any] = field(default_factory=dict)
    origin: str | None = None

    def __post_init__(self) -> None:
        self.id = checked_id(self.id)
        try:
            size = len(json.dumps(self.metadata, ensure_ascii=False, allow_nan=False).encode())
        except ValueError:
            raise InputError("invalid_metadata", "The metadata holds a number or text that JSON cannot.") from None
        if size > MOST_METADATA_BYTES:
            raise InputError(
                "invalid_metadata", f"The metadata takes {size} bytes; the limit is {MOST_METADATA_BYTES}."
            )


def add(
    store: Store, cache: ModelCache, database_key: int, pictures: Sequence[NewPicture], transaction: Transaction
) -> list[Row]:
    """Store pictures in one transaction, replacing those of the same ids. They are searchable when it returns."""
    stored = spread(lambda new: (store.blobs.put(new.data), hashlib.sha256(new.data).hexdigest()), pictures)
    latest = {
        reference.id: (reference.region, _columns(picture, reference, *file))
        for picture, file in zip(pictures, stored, strict=True)
        for reference in picture.references
    }
    regions, values = zip(*latest.values(), strict=True)
    described: dict[int, list[descriptors.Tiles]] = {}
    while True:
        # Describing is slow, so it happens outside the lock, and again if a new version appeared meanwhile.
        with store.read() as connection:
            followers = versions.followers(connection, database_key)
        for key in followers.keys() - described.keys():
            model = cache.load(followers[key]).model
            described[key] = spread(lambda region: describe_tiles(model, region), regions)  # noqa: B023
        with transaction() as connection:
            sequence = databases.advance(connection, database_key)
            followers = versions.followers(connection, database_key)
            if followers.keys() <= described.keys():
                _remove(connection, database_key, sequence, [*{picture.id for picture in pictures} | latest.keys()])
                statement = sa.insert(images).values(database_key=database_key, created_at=Now())
                found = {row.id: row for row in connection.execute(statement.returning(images), list(values))}
                rows = [found[id] for id in latest]
                for key in followers:
                    tiles = {row.key: tiles for row, tiles in zip(rows, described[key], strict=True)}
                    descriptors.insert(connection, key, sequence, tiles)
                descriptors.mark_behind(connection, database_key, list(followers))
                return rows


def _columns(picture: NewPicture, reference: NewReference, blob: str, sha256: str) -> dict[str, Any]:
    return {
        "id": reference.id,
        "picture": picture.id,
        "label": reference.label,
        "metadata": picture.metadata,
        "blob": blob,
        "sha256": sha256,
        "origin": picture.origin,
        "layer": picture.layer,
        "selection": reference.selection and reference.selection.to_bytes(),
        "width": picture.image.width,
        "height": picture.image.height,
        "bbox": [int(side) for side in reference.region.box],
        "pixels": reference.region.area,
    }


def get(connection: sa.Connection, database_key: int, id: str) -> Row:
    statement = sa.select(images).where(images.c.database_key == database_key, images.c.id == checked_id(id))
    row = connection.execute(statement).first()
    if row is None:
        raise _missing(id)
    return row


def delete(connection: sa.Connection, database_key: int, id: str) -> None:
    """One reference, or all those of an annotated picture."""
    if not _remove(connection, database_key, databases.advance(connection, database_key), [checked_id(id)]):
        raise _missing(id)


def picture_of(store: Store, row: Row) -> Picture:
    selection = None if row.selection is None else Selection.from_bytes(row.selection)
    return Picture(store.blobs.get(row.blob), row.layer, store.settings, selection, row.key)


def _remove(connection: sa.Connection, database_key: int, sequence: int, ids: Sequence[str]) -> int:
    gone: list[int] = []
    for some in chunks(ids):
        for column in (images.c.id, images.c.picture):
            statement = sa.delete(images).where(images.c.database_key == database_key, column.in_(some))
            gone += connection.scalars(statement.returning(images.c.key))
    if gone:
        note = sa.insert(removals).values(database_key=database_key, sequence=sequence, created_at=Now())
        connection.execute(note, [{"image_key": key} for key in gone])
    return len(gone)


def _missing(id: str) -> InputError:
    return not_found("image", id, "GET /databases/{name}/images lists the ids.")
