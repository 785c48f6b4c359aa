"""Changing references' labels and metadata in place."""

import functools
import json
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from texcore_service.errors import RefusedError, not_found
from texcore_service.store import databases, descriptors
from texcore_service.store.images import checked_id, checked_label, checked_metadata
from texcore_service.store.sql import chunks
from texcore_service.store.tables import images

Patch = Mapping[str, Any]
"""A JSON merge patch of `label` and `metadata`."""


def merge_patch(target: Any, patch: Any) -> Any:
    """RFC 7396: objects merge, null removes, and anything else replaces."""
    if not isinstance(patch, Mapping):
        return patch
    old = target if isinstance(target, Mapping) else {}
    merged = {**old, **{name: merge_patch(old.get(name), value) for name, value in patch.items()}}
    return {name: value for name, value in merged.items() if value is not None or name not in patch}


def patch(connection: sa.Connection, database_key: int, patches: Sequence[tuple[str, Patch]]) -> int:
    """Apply patches in order, each to the reference of its id or to all those of that annotated picture.

    Returns how many references they name.
    """
    sequence, changed = databases.advance(connection, database_key), set[int]()
    for id, change in patches:
        rows = connection.execute(_NAMED, {"database": database_key, "named": checked_id(id)}).all()
        if not rows:
            raise not_found("image", id, "GET /databases/{name}/images lists the ids.")
        columns = functools.cache(functools.partial(_patched, change))
        if values := [{"image": key, **columns(text)} for key, text in rows if change]:
            connection.execute(_UPDATE, values)
        changed.update(key for key, _ in rows)
    descriptors.touch(connection, sequence, sorted(changed))
    return len(changed)


def rename_class(connection: sa.Connection, database_key: int, old: str, new: str, *, merge: bool) -> int:
    """Returns how many references had the label."""
    sequence, old, new = databases.advance(connection, database_key), checked_label(old), checked_label(new)
    labelled = sa.select(images.c.key).where(images.c.database_key == database_key)
    keys = connection.scalars(labelled.where(images.c.label == old)).all()
    if not keys:
        raise not_found("class", old, "GET /databases/{name} lists them.")
    if not merge and new != old and connection.scalar(labelled.where(images.c.label == new).limit(1)):
        detail = f"There is already a class {new!r}. To join the two, which cannot be undone, send `merge: true`."
        raise RefusedError(409, "class_exists", detail)
    for some in chunks(keys):
        connection.execute(sa.update(images).where(images.c.key.in_(some)).values(label=new))
    descriptors.touch(connection, sequence, keys)
    return len(keys)


_NAMED = sa.union(
    *(
        sa.select(images.c.key, descriptors.METADATA_TEXT).where(
            images.c.database_key == sa.bindparam("database"), column == sa.bindparam("named")
        )
        for column in (images.c.id, images.c.picture)
    )
)
_UPDATE = sa.update(images).where(images.c.key == sa.bindparam("image"))


def _patched(change: Patch, metadata_text: str) -> dict[str, Any]:
    """The columns to set."""
    columns: dict[str, Any] = {}
    if "label" in change:
        columns["label"] = None if change["label"] is None else checked_label(change["label"])
    if "metadata" in change:
        columns["metadata"] = merge_patch(json.loads(metadata_text), change["metadata"]) or {}
        checked_metadata(columns["metadata"])
    return columns
