"""Jobs as users see them. The row is the truth; `tasks` holds the work that is left."""

import hashlib
import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from texcore_service.errors import RefusedError, not_found
from texcore_service.replies import JobKind, JobState
from texcore_service.store.owners import note_orphans
from texcore_service.store.sql import Now, Row, Select, upsert
from texcore_service.store.tables import databases, jobs, tasks, versions

ACTIVE = ("queued", "running")
FIRST_STAGE = "prepare"

_task_progress = sa.select(sa.func.sum(tasks.c.weight * tasks.c.progress)).where(tasks.c.job_key == jobs.c.key)
_progress = sa.func.coalesce(sa.func.round(_task_progress.scalar_subquery() * 1000) / 1000, jobs.c.progress)


@dataclass(frozen=True)
class Order:
    """A job that is asked for."""

    kind: JobKind
    subject: str
    database_key: int | None
    request: Mapping[str, Any]
    input_blob: str | None = None
    input_sha256: str | None = None
    description: str = ""

    @property
    def fingerprint(self) -> str:
        identity = [self.kind, self.subject, self.database_key, self.request, self.input_sha256]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()


def submit(connection: sa.Connection, order: Order, idempotency_key: str | None = None) -> Row:
    """Queue a job, or find the one that the same key and order queued before."""
    statement = upsert(connection, jobs).values(
        id=uuid.uuid4().hex,
        kind=order.kind,
        subject=order.subject,
        database_key=order.database_key,
        description=order.description,
        state="queued",
        progress=0,
        request=order.request,
        input_blob=order.input_blob,
        idempotency_key=idempotency_key,
        fingerprint=order.fingerprint,
        created_at=Now(),
    )
    row = connection.execute(statement.on_conflict_do_nothing().returning(jobs)).first()
    if row is not None:
        add_stage(connection, row.key, FIRST_STAGE, parts=1, weight=0)
        return row
    row = connection.execute(sa.select(jobs).where(jobs.c.idempotency_key == idempotency_key)).one()
    if row.fingerprint != order.fingerprint:
        raise RefusedError(
            422,
            "idempotency_key_reused",
            f"That Idempotency-Key started job {row.id} for another request. Use a new key.",
        )
    return get(connection, row.id)


def add_stage(connection: sa.Connection, job_key: int, stage: str, parts: int, weight: float) -> None:
    statement = sa.insert(tasks).values(
        job_key=job_key, stage=stage, state="queued", due_at=0, attempt=0, deaths=0, weight=weight / parts, progress=0
    )
    connection.execute(statement, [{"part": part} for part in range(parts)])


def listing() -> Select:
    """Without results, which may be large."""
    columns = (column for column in jobs.c if column.name not in ("progress", "result"))
    return sa.select(*columns, _progress.label("progress"))


def get(connection: sa.Connection, id: str) -> Row:
    row = connection.execute(listing().add_columns(jobs.c.result).where(jobs.c.id == id)).first()
    if row is None:
        raise not_found("job", id, "GET /jobs lists them.")
    return row


def lock(connection: sa.Connection, key: int) -> bool:
    """Lock a job against every other change. False if it has ended."""
    return connection.scalar(sa.select(jobs.c.state).where(jobs.c.key == key).with_for_update()) in ACTIVE


def end(connection: sa.Connection, key: int, state: JobState, **outcome: Any) -> None:
    """End a job, unless it has ended. Its tasks go, so no worker can write for it again."""
    if not lock(connection, key):
        return
    values = {"state": state, "progress": 1 if state == "succeeded" else _progress, "input_blob": None, **outcome}
    left = [connection.scalar(sa.select(jobs.c.input_blob).where(jobs.c.key == key))]
    statement = sa.update(jobs).where(jobs.c.key == key).values(ended_at=Now(), **values)
    id = connection.scalar(statement.returning(jobs.c.id))
    left += connection.scalars(sa.delete(tasks).where(tasks.c.job_key == key).returning(tasks.c.blob))
    draft = sa.and_(versions.c.job_id == id, versions.c.number.is_(None))
    # An upload that holds the database's lock may be adding descriptors to the draft.
    of_draft = databases.c.key.in_(sa.select(versions.c.database_key).where(draft))
    connection.execute(sa.select(databases.c.key).where(of_draft).with_for_update(key_share=True))
    connection.execute(sa.delete(versions).where(draft))
    note_orphans(connection, left, "deleted")


def note_result(connection: sa.Connection, key: int, result: Mapping[str, Any]) -> None:
    """What a job has done so far. It stays if the job then fails or is cancelled."""
    connection.execute(sa.update(jobs).where(jobs.c.key == key).values(result=result))


def active(connection: sa.Connection, **columns: object) -> list[int]:
    """The keys of the unfinished jobs whose columns have these values."""
    statement = sa.select(jobs.c.key).where(jobs.c.state.in_(ACTIVE)).filter_by(**columns).order_by(jobs.c.key)
    return list(connection.scalars(statement))


def cancel_where(connection: sa.Connection, **columns: object) -> None:
    """All the jobs are locked first, since ending one may lock a database."""
    for key in [key for key in active(connection, **columns) if lock(connection, key)]:
        end(connection, key, "cancelled")


def delete(connection: sa.Connection, key: int) -> None:
    end(connection, key, "cancelled")
    statement = sa.delete(jobs).where(jobs.c.key == key).returning(jobs.c.input_blob, jobs.c.output_blob)
    note_orphans(connection, connection.execute(statement).first() or (), "deleted")
