"""Adding pictures to a database without losing what it already holds under their ids."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Literal

import sqlalchemy as sa

from texcore_service.store import Store, Transaction, uploads
from texcore_service.store.cache import ModelCache
from texcore_service.store.files import reading_of
from texcore_service.store.sql import Row, chunks
from texcore_service.store.tables import databases, images
from texcore_service.store.uploads import NewPicture


@dataclass(frozen=True)
class Outcome:
    picture: NewPicture
    """With the labels and metadata that it keeps from what it replaces."""
    kind: Literal["added", "unchanged", "replaced", "left_out"]
    difference: str | None = None
    """What of the stored picture replacing it would lose."""


class _ChangedMeanwhileError(Exception):
    pass


def add(
    store: Store,
    cache: ModelCache,
    database_key: int,
    pictures: Sequence[NewPicture],
    transaction: Transaction,
    note: Callable[[sa.Connection, list[Outcome]], None],
    *,
    replacing: bool,
) -> None:
    """`note` is called in the transaction that stores them, so what it writes is there if and only if they are."""
    ids = [*{picture.id for picture in pictures} | {one.id for picture in pictures for one in picture.references}]

    def attempt() -> None:
        with store.read() as connection:
            sequence, held = _sequence(connection, database_key), _held(connection, database_key, ids)
        outcomes = [_judged(picture, held, replacing) for picture in pictures]

        def confirm(connection: sa.Connection) -> None:
            only_change = _sequence(connection, database_key) == sequence + 1
            if not only_change and _held(connection, database_key, ids) != held:
                raise _ChangedMeanwhileError
            note(connection, outcomes)

        if wanted := [outcome.picture for outcome in outcomes if outcome.kind in ("added", "replaced")]:
            uploads.add(store, cache, database_key, wanted, transaction, confirm)
        else:
            with transaction() as connection:
                note(connection, outcomes)

    while True:
        with suppress(_ChangedMeanwhileError):
            return attempt()


def _sequence(connection: sa.Connection, database_key: int) -> int:
    return connection.scalar(sa.select(databases.c.sequence).where(databases.c.key == database_key)) or 0


def _held(connection: sa.Connection, database_key: int, ids: list[str]) -> dict[str, dict[str, Row]]:
    """The rows that storing under each id would remove, by their own ids."""
    held: dict[str, dict[str, Row]] = defaultdict(dict)
    for some in chunks(ids):
        for column in (images.c.id, images.c.picture):
            for row in connection.execute(
                images.select().where(images.c.database_key == database_key, column.in_(some))
            ):
                held[getattr(row, column.name)][row.id] = row
    return dict(held)


def _judged(picture: NewPicture, held: dict[str, dict[str, Row]], replacing: bool) -> Outcome:
    ids = [picture.id, *(reference.id for reference in picture.references)]
    rows = {row.id: row for id in ids for row in held.get(id, {}).values()}
    if not rows:
        return Outcome(picture, "added")
    difference = _difference(picture, rows)
    if difference and not replacing:
        return Outcome(picture, "left_out", difference)
    first, references = rows[min(rows)], []
    for new in picture.references:
        old = rows.get(new.id)
        metadata = {**(old or first).metadata, **picture.metadata}
        references.append(replace(new, label=new.label or (old.label if old else None), metadata=metadata))
    if difference or any(
        (new.label, new.metadata) != (rows[new.id].label, rows[new.id].metadata) for new in references
    ):
        return Outcome(replace(picture, references=references), "replaced")
    return Outcome(picture, "unchanged")


def _difference(picture: NewPicture, rows: dict[str, Row]) -> str | None:
    """A label or metadata that is only added loses nothing."""
    assert isinstance(picture.file, bytes)
    if {row.sha256 for row in rows.values()} != {sha256(picture.file).hexdigest()}:
        return "another file"
    if rows.keys() != {reference.id for reference in picture.references}:
        return "other regions"
    for new in picture.references:
        old, layer = rows[new.id], picture.layer_of(new)
        if old.selection != (new.selection and new.selection.to_bytes()) or reading_of(old.layer) != reading_of(layer):
            return "other regions"
        if layer.get("pixel_size") not in (None, old.layer.get("pixel_size")):
            return "another pixel size"
        if new.label and old.label not in (None, new.label):
            return "another label"
        if any(old.metadata.get(key, value) != value for key, value in picture.metadata.items()):
            return "other metadata"
    return None
