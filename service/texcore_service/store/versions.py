"""Model versions. One starts as a draft, which has no number, and is published once its references are described."""

import functools
import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from texcore.arrays import json_value
from texcore.model import Model
from texcore_service.errors import RefusedError, not_found, problem
from texcore_service.replies import HeadInfo, ModelVersion, TrainingData
from texcore_service.store import databases, jobs
from texcore_service.store.owners import note_orphans
from texcore_service.store.sql import Now, Row, Select, upsert
from texcore_service.store.tables import databases as database_table
from texcore_service.store.tables import heads, images, model_names, versions
from texcore_service.store.tables import jobs as job_table

MAKING_KINDS = ("training", "model-import")


def record_of(model: Model, file: bytes, trained_on: TrainingData | None) -> dict[str, Any]:
    """What is shown of a model without loading it."""
    return {
        "method": model.method.name,
        "params": model.params.model_dump(mode="json"),
        "seed": model.seed,
        "classes": model.classes,
        "calibrated": model.calibration is not None,
        "colour": model.intensities.colour,
        "window": (model.intensities.low, model.intensities.high),
        "metric": model.method.metric,
        "can_segment": model.method.load_segmenter is not None and len(model.classes) > 1,
        "trained_on": trained_on and trained_on.model_dump(),
        "heads": [head.model_dump() for head in _heads_of(model, imported=trained_on is None)],
        **file_record(file),
    }


def file_record(file: bytes) -> dict[str, Any]:
    return {"sha256": hashlib.sha256(file).hexdigest(), "bytes": len(file)}


def head_info(model: Model, name: str) -> HeadInfo:
    """A head gives its validation figures as JSON, in its array `validation`."""
    figures = model.arrays.get(f"{name}/validation")
    validation = None if figures is None else json_value(figures)
    return HeadInfo(name=name, fitted=name not in model.missing_heads, validation=validation)


def _heads_of(model: Model, *, imported: bool) -> Iterator[HeadInfo]:
    for name, head in model.method.heads.items():
        if imported and name in model.missing_heads:
            detail = f"The model was imported without its {name} head. Export it with that head, or train it again."
            yield HeadInfo(name=name, fitted=False, error=problem(422, "missing_head", detail))
        elif len(model.classes) >= head.min_classes:
            yield head_info(model, name)


def title(row: Row) -> str:
    return f"{row.name}@{row.number}"


def replies(connection: sa.Connection, rows: Sequence[Row]) -> list[ModelVersion]:
    """Of rows that were read `with_record`."""
    mark_of = functools.cache(functools.partial(image_mark, connection))

    def reply(row: Row) -> ModelVersion:
        identity = {"model": title(row), "name": row.name, "version": row.number, "database": row.database}
        record = dict(row.record)
        seen = record.pop("image_mark", None)
        stale = seen != mark_of(row.database_key) if seen and row.database else None
        return ModelVersion(**identity, **record, stale=stale, created_at=row.created_at)

    return [reply(row) for row in rows]


def reply_for(connection: sa.Connection, model: str) -> ModelVersion:
    return replies(connection, [get(connection, model, with_record=True)])[0]


def image_mark(connection: sa.Connection, database_key: int) -> str:
    """It changes when a database's references are added, replaced, relabelled or deleted: a new one has a new key."""
    statement = sa.select(images.c.label, sa.func.count(), sa.func.sum(images.c.key)).group_by(images.c.label)
    rows = connection.execute(statement.where(images.c.database_key == database_key))
    return hashlib.sha256(
        repr(sorted((label or "", count, int(keys)) for label, count, keys in rows)).encode()
    ).hexdigest()


def listing(*, with_record: bool = False) -> Select:
    """Published versions, each with the name and the change sequence of its database."""
    columns = (column for column in versions.c if with_record or column.name != "record")
    statement = sa.select(*columns, database_table.c.name.label("database"), database_table.c.sequence)
    return statement.select_from(versions.outerjoin(database_table)).where(versions.c.number.is_not(None))


@functools.cache
def _lookup(pinned: bool, with_record: bool) -> Select:
    """Built once, since every query starts with it."""
    statement = listing(with_record=with_record).where(versions.c.name == sa.bindparam("name"))
    if pinned:
        return statement.where(versions.c.number == sa.bindparam("number"))
    return statement.order_by(versions.c.number.desc()).limit(1)


def get(connection: sa.Connection, model: str, *, with_record: bool = False) -> Row:
    """`name` is the newest version, and `name@3` that one."""
    name, _, number = model.partition("@")
    row = connection.execute(_lookup(bool(number), with_record), {"name": name, "number": int(number or 0)}).first()
    if row is None:
        raise not_found("model", model, "Train it with POST /models and wait for the job; GET /models lists them.")
    return row


def followers(connection: sa.Connection, database_key: int) -> dict[int, str]:
    """The blobs, by key, of the versions that describe each upload at once: drafts, and each model's newest."""
    later = versions.alias()
    superseded = sa.exists().where(later.c.name == versions.c.name, later.c.number > versions.c.number)
    statement = sa.select(versions.c.key, versions.c.blob).where(versions.c.database_key == database_key, ~superseded)
    return {row.key: row.blob for row in connection.execute(statement)}


def add_draft(
    connection: sa.Connection, job: Row, blob: str, manifest_blob: str | None, record: dict[str, Any]
) -> None:
    if job.database_key is not None:
        databases.advance(connection, job.database_key)
    statement = upsert(connection, versions).values(
        name=job.subject,
        job_id=job.id,
        database_key=job.database_key,
        blob=blob,
        manifest_blob=manifest_blob,
        record=record,
        behind=False,
        created_at=Now(),
    )
    connection.execute(statement.on_conflict_do_nothing())


def find(connection: sa.Connection, **columns: object) -> Row | None:
    """A version or draft whose columns have these values."""
    return connection.execute(sa.select(versions).filter_by(**columns)).first()


def keyed(connection: sa.Connection, key: int) -> Row:
    if (version := find(connection, key=key)) is None:
        raise RefusedError(404, "model_not_found", "The model has been deleted.")
    return version


def _number_for(connection: sa.Connection, job: Row) -> int:
    """Numbers follow the order of the requests: a job that overtakes others reserves theirs before it takes its own."""
    locking = upsert(connection, model_names).values(name=job.subject, last_number=0)
    locking = locking.on_conflict_do_update(index_elements=["name"], set_={"last_number": model_names.c.last_number})
    name = connection.execute(locking.returning(model_names)).one()
    rivals = sa.select(job_table.c.id, job_table.c.key).order_by(job_table.c.key)
    rivals = rivals.where(
        job_table.c.state.in_(jobs.ACTIVE), job_table.c.kind.in_(MAKING_KINDS), job_table.c.subject == job.subject
    )
    last, numbers = name.last_number, dict[str, int]()
    for id, key in connection.execute(rivals).all():
        if id in (name.reserved or {}):
            numbers[id] = name.reserved[id]
        elif key <= job.key:
            numbers[id] = last = last + 1
    number = numbers.pop(job.id)
    connection.execute(
        sa.update(model_names).where(model_names.c.name == job.subject).values(last_number=last, reserved=numbers)
    )
    return number


def publish(connection: sa.Connection, job: Row) -> ModelVersion:
    """Give a job's draft its number."""
    number = _number_for(connection, job)
    connection.execute(sa.update(versions).where(versions.c.job_id == job.id).values(number=number))
    return reply_for(connection, f"{job.subject}@{number}")


def delete(connection: sa.Connection, model: str) -> None:
    """`name@3` deletes that version, and `name` all of them."""
    named = get(connection, model)
    doomed = [named] if "@" in model else connection.execute(listing().where(versions.c.name == model)).all()
    for row in doomed:
        jobs.cancel_where(connection, subject=title(row))
    for database_key in sorted({row.database_key for row in doomed} - {None}):
        databases.advance(connection, database_key)
    keys = [row.key for row in doomed]
    blobs = [*connection.scalars(sa.select(heads.c.blob).where(heads.c.version_key.in_(keys)))]
    connection.execute(sa.delete(versions).where(versions.c.key.in_(keys)))
    note_orphans(connection, blobs + [blob for row in doomed for blob in (row.blob, row.manifest_blob)], "deleted")
