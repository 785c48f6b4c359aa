"""Running tasks, whatever woke the worker."""

import time
from collections.abc import Callable

import structlog

from texcore.errors import InputError
from texcore.kernels.threads import serialise_blas
from texcore_service.errors import problem, problem_of
from texcore_service.logs import configure_logs
from texcore_service.replies import Problem
from texcore_service.settings import Settings
from texcore_service.store import OUTAGES, Store, jobs, log_outage, tasks
from texcore_service.store.blobs import DamagedBlobError
from texcore_service.store.heads import HeadPendingError
from texcore_service.store.space import FULL, is_full
from texcore_service.store.sql import Now
from texcore_service.store.tasks import LeaseLostError
from texcore_worker.assignment import HEARTBEAT_SECONDS, Assignment
from texcore_worker.handlers import PLANNERS
from texcore_worker.resources import Resources

MAX_BACK_OFF_SECONDS = 10
HEAD_POLL_SECONDS = 1

log = structlog.get_logger()


class Runner:
    """One process that runs tasks. `wake` calls on that many other workers."""

    def __init__(self, name: str, wake: Callable[[int], None] = lambda tasks: None) -> None:
        configure_logs()
        serialise_blas()
        self._name, self._wake = name, wake
        self._resources = Resources(Store(Settings()))

    def drain(self) -> None:
        """Run tasks until none is ready."""
        resources = self._resources
        with resources.in_use():
            try:
                while claimed := tasks.claim(resources.store, self._name):
                    task, job = claimed
                    place = {"stage": task.stage, "part": task.part, "attempt": task.attempt}
                    with (
                        structlog.contextvars.bound_contextvars(job_id=job.id, kind=job.kind, **place),
                        Assignment(resources, task, job) as assignment,
                    ):
                        try:
                            self._attempt(assignment)
                        except LeaseLostError:
                            log.info("task dropped: it was cancelled or given to another worker")
            except OUTAGES as error:
                log_outage(error)

    def _attempt(self, assignment: Assignment) -> None:
        try:
            if (queued := _run(assignment)) > 1:
                self._wake(queued - 1)
        except LeaseLostError:
            raise
        except InputError as error:
            _fail(assignment, problem_of(error))
        except HeadPendingError as pending:
            log.info("task waits for a head", head_job_id=pending.job_id)
            _put_off(assignment, HEAD_POLL_SECONDS)
        except DamagedBlobError as error:
            _fail(assignment, error.problem)
        except MemoryError:
            _fail(assignment, problem(500, "out_of_memory", "The worker ran out of memory. Give it more."))
        except Exception as error:
            if is_full(error):
                _fail(assignment, FULL)
            elif isinstance(error, OUTAGES):
                log_outage(error)
                _put_off(assignment, min(assignment.task.attempt**2 / 4, MAX_BACK_OFF_SECONDS))
            else:
                log.exception("task crashed")
                detail = f"The job crashed. Look for {assignment.job.id} in the worker's log."
                _fail(assignment, problem(500, "internal_error", detail))


def _run(assignment: Assignment) -> int:
    """Do the task. If it is the last of its stage, queue the next stage or end the job. Returns the tasks queued."""
    task, job, started = assignment.task, assignment.job, time.monotonic()
    log.info("task started")
    plan = PLANNERS[job.kind](assignment)
    stages = [stage for stage in plan.stages if stage.parts]
    place = [jobs.FIRST_STAGE, *(stage.name for stage in stages)].index(task.stage)
    output = stages[place - 1].run(task.part, assignment.outputs, assignment.progress) if place else b""
    blob = assignment.store.blobs.put(output) if output else None
    queued, ended = 0, False
    with assignment.transaction() as connection:
        tasks.update_held(connection, task, state="done", progress=1, **({"blob": blob} if blob else {}))
        if tasks.all_done(connection, job.key):
            if place < len(stages):
                following, total = stages[place], sum(stage.weight for stage in stages)
                jobs.add_stage(connection, job.key, following.name, following.parts, following.weight / total)
                queued = following.parts
            else:
                jobs.end(connection, job.key, "succeeded", **plan.conclude(connection, output))
                ended = True
    log.info("task done", seconds=round(time.monotonic() - started, 3))
    if ended:
        log.info("job succeeded")
    return queued


def _put_off(assignment: Assignment, pause: float) -> None:
    """Queue the task again as soon as the database allows. A lease left to run out would count as a death."""
    while True:
        try:
            with assignment.transaction() as connection:
                tasks.update_held(connection, assignment.task, state="queued", due_at=Now() + pause)
            return
        except OUTAGES:
            time.sleep(HEARTBEAT_SECONDS)


def _fail(assignment: Assignment, error: Problem) -> None:
    with assignment.transaction() as connection:
        jobs.end(connection, assignment.job.key, "failed", error=error.model_dump())
    log.warning("job failed", code=error.code, detail=error.detail)
