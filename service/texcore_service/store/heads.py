"""The heads that are fitted after their version is published.

Each is a blob of its own, so the version's blob, and with it every descriptor, stays as it is. The version's record
says which heads there are.
"""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from texcore.arrays import unpack
from texcore.model import Model
from texcore_service.errors import RefusedError
from texcore_service.replies import HeadInfo, Problem
from texcore_service.store import Store, jobs, versions
from texcore_service.store.sql import Row
from texcore_service.store.tables import heads
from texcore_service.store.tables import jobs as job_table
from texcore_service.store.tables import versions as version_table


class HeadPendingError(Exception):
    """A job is fitting a head that the work needs. `Context.compute` and the workers wait, then start it again."""

    def __init__(self, job_id: str) -> None:
        super().__init__(job_id)
        self.job_id = job_id


def unfitted(version: Row) -> list[str]:
    """The heads that a job may still fit for a version that was read with its record."""
    return [head["name"] for head in version.record["heads"] if not head["fitted"] and not head["error"]]


def blobs(connection: sa.Connection, version_key: int) -> dict[str, str]:
    """Of the fitted heads, by name."""
    statement = sa.select(heads).where(heads.c.version_key == version_key).order_by(heads.c.name)
    return {row.name: row.blob for row in connection.execute(statement)}


def attach(store: Store, model: Model, head_blobs: Iterable[str]) -> Model:
    for blob in head_blobs:
        model = model.with_head(unpack(store.blobs.get(blob)))
    return model


def lock(connection: sa.Connection, version_key: int) -> Row:
    """The version, locked against other changes to its heads."""
    statement = sa.select(version_table.c.key).where(version_table.c.key == version_key)
    connection.execute(statement.with_for_update(key_share=True))
    return versions.keyed(connection, version_key)


def request(connection: sa.Connection, version_key: int, name: str, since: float | None = None) -> Row | None:
    """The one job that fits a head, queued now if there was none. None if there is nothing left to fit.

    A job that ended in vain after the time `since` is not repeated: its error is raised.
    """
    version = lock(connection, version_key)
    if name not in unfitted(version):
        return None
    order = _order(version, name)
    job = _last_job(connection, order)
    if job and job.state in jobs.ACTIVE:
        return job
    if job and since is not None and job.ended_at > since:
        raise failure(job)
    return jobs.submit(connection, order)


def settle(connection: sa.Connection, version: Row) -> None:
    """Have the missing heads fitted, so that deleted images can go. One whose images are damaged is given up."""
    for name in unfitted(version):
        job = _last_job(connection, _order(version, name))
        if job and job.error and job.error["code"] == "damaged_blob":
            add(connection, lock(connection, version.key), HeadInfo(name=name, fitted=False, error=job.error), None, {})
        else:
            request(connection, version.key, name)


def _order(version: Row, name: str) -> jobs.Order:
    asked = {"version_key": version.key, "head": name}
    return jobs.Order("head", versions.title(version), None, asked, description=name)


def _last_job(connection: sa.Connection, order: jobs.Order) -> Row | None:
    statement = sa.select(job_table).where(job_table.c.fingerprint == order.fingerprint)
    return connection.execute(statement.order_by(job_table.c.key.desc()).limit(1)).first()


def is_final(error: Problem) -> bool:
    """Whether the references are the cause, so that fitting the head again would be in vain."""
    return error.status in (413, 422) and error.code != "weights_unavailable"


def failure(job: Row) -> RefusedError:
    """For those who waited for a job that failed or was cancelled."""
    if job.error:
        return RefusedError(job.error["status"], job.error["code"], job.error["detail"])
    detail = f"Job {job.id}, which was fitting the {job.request['head']} head of {job.subject}, was cancelled."
    return RefusedError(409, "head_cancelled", f"{detail} Ask again to start another.")


def add(connection: sa.Connection, version: Row, head: HeadInfo, blob: str | None, file: dict[str, Any]) -> None:
    """Record a head of a locked version, and the `sha256` and `bytes` of the file that it now exports."""
    if blob:
        connection.execute(sa.insert(heads).values(version_key=version.key, name=head.name, blob=blob))
    listed = [head.model_dump() if other["name"] == head.name else other for other in version.record["heads"]]
    record = {**version.record, **file, "heads": listed}
    connection.execute(sa.update(version_table).where(version_table.c.key == version.key).values(record=record))


def refusal(version: Row, name: str) -> Problem | None:
    """Why a head can never be fitted."""
    errors = (head["error"] for head in version.record["heads"] if head["name"] == name and head["error"])
    return next(map(Problem.model_validate, errors), None)
