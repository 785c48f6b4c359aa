"""Claiming tasks under a lease. Every write that a worker makes is guarded by its attempt number."""

import sqlalchemy as sa

from texcore_service.errors import problem
from texcore_service.store import Store, jobs
from texcore_service.store.sql import Now, Row
from texcore_service.store.tables import jobs as job_table
from texcore_service.store.tables import tasks

MAX_DEATHS = 3

_ready = sa.and_(tasks.c.state == "queued", tasks.c.due_at <= Now())


class LeaseLostError(Exception):
    """The task was cancelled, or given to another worker."""


def count_ready(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(_ready)) or 0


def claim(store: Store, worker: str) -> tuple[Row, Row] | None:
    """The next task and its job. Low part numbers go first, so a new job does not wait behind a long one."""
    first = sa.select(tasks.c.key).where(_ready).order_by(tasks.c.part, tasks.c.key).limit(1)
    statement = (
        sa.update(tasks)
        .where(tasks.c.key == first.with_for_update(skip_locked=True).correlate(None).scalar_subquery())
        .values(
            state="running", worker=worker, attempt=tasks.c.attempt + 1, due_at=Now() + store.settings.lease_seconds
        )
    )
    with store.write() as connection:
        task = connection.execute(statement.returning(tasks)).first()
        if task is None:
            return None
        this_job = job_table.c.key == task.job_key
        job = connection.execute(sa.select(job_table).where(this_job)).one()
    if job.state == "queued":
        with store.write() as connection:
            connection.execute(
                sa.update(job_table).where(this_job, job_table.c.state == "queued").values(state="running")
            )
    return task, job


def _held(task: Row) -> sa.ColumnElement[bool]:
    return sa.and_(tasks.c.key == task.key, tasks.c.attempt == task.attempt, tasks.c.state == "running")


def is_held(connection: sa.Connection, task: Row) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(_held(task)))))


def update_held(connection: sa.Connection, task: Row, **values: object) -> None:
    """Change a task, or raise if this attempt no longer holds it."""
    if not connection.execute(sa.update(tasks).where(_held(task)).values(**values)).rowcount:
        raise LeaseLostError


def outputs(connection: sa.Connection, job_key: int, stage: str) -> list[str | None]:
    """The blobs of a stage's parts, in order; None for an empty output."""
    statement = sa.select(tasks.c.blob).where(tasks.c.job_key == job_key, tasks.c.stage == stage)
    return list(connection.scalars(statement.order_by(tasks.c.part)))


def all_done(connection: sa.Connection, job_key: int) -> bool:
    return not connection.scalar(sa.select(sa.exists().where(tasks.c.job_key == job_key, tasks.c.state != "done")))


def release(store: Store, worker: str, *, died: bool) -> None:
    """Give up a worker's tasks at once. If it `died` they count against their jobs, when next reclaimed."""
    theirs = sa.update(tasks).where(tasks.c.state == "running", tasks.c.worker == worker)
    with store.write() as connection:
        connection.execute(theirs.values(state="running" if died else "queued", due_at=0))


def reclaim(store: Store) -> int:
    """Queue again the tasks whose leases ran out, and fail a job whose task has outlived three workers.

    Returns how many jobs had such tasks.
    """
    expired = sa.and_(tasks.c.state == "running", tasks.c.due_at < Now())
    with store.read() as connection:
        job_keys = connection.scalars(sa.select(tasks.c.job_key).where(expired).distinct()).all()
    for job_key in job_keys:
        statement = sa.update(tasks).where(expired, tasks.c.job_key == job_key)
        statement = statement.values(state="queued", deaths=tasks.c.deaths + 1)
        with store.write() as connection:
            jobs.lock(connection, job_key)
            if any(deaths >= MAX_DEATHS for deaths in connection.scalars(statement.returning(tasks.c.deaths)).all()):
                detail = (
                    f"The job's worker died or fell silent in each of {MAX_DEATHS} attempts. "
                    "It has most likely run out of memory: give workers more, or the job less data."
                )
                jobs.end(connection, job_key, "failed", error=problem(500, "worker_lost", detail).model_dump())
    return len(job_keys)
