"""Running the next task, whatever woke the worker."""

import time
from contextlib import suppress

import structlog

from texcore.errors import InputError
from texcore_service.errors import problem, problem_of
from texcore_service.replies import Problem
from texcore_service.store import OUTAGES, jobs, tasks
from texcore_service.store.sql import Now
from texcore_service.store.tasks import LeaseLostError
from texcore_worker.assignment import Assignment
from texcore_worker.handlers import PLANNERS
from texcore_worker.resources import Resources

LONGEST_BACK_OFF_SECONDS = 10

log = structlog.get_logger()


def run_next(resources: Resources, worker: str) -> bool:
    """False if there was nothing to do."""
    claimed = tasks.claim(resources.store, worker)
    if claimed is None:
        return False
    task, job = claimed
    context = {"job_id": job.id, "kind": job.kind, "stage": task.stage, "part": task.part, "attempt": task.attempt}
    with structlog.contextvars.bound_contextvars(**context), Assignment(resources, task, job) as assignment:
        try:
            _run(assignment)
        except LeaseLostError:
            log.info("task dropped: it was cancelled or given to another worker")
        except InputError as error:
            _fail(assignment, problem_of(error))
        except OUTAGES as error:
            log.warning("task put off: the store cannot be reached", cause=str(error)[:500])
            pause = min(task.attempt**2 / 4, LONGEST_BACK_OFF_SECONDS)
            with suppress(LeaseLostError), assignment.transaction() as connection:
                tasks.update_held(connection, task, state="queued", due_at=Now() + pause)
        except MemoryError:
            _fail(assignment, problem(500, "out_of_memory", "The worker ran out of memory. Give it more."))
        except Exception:
            log.exception("task crashed")
            _fail(
                assignment, problem(500, "internal_error", f"The job crashed. Look for {job.id} in the worker's log.")
            )
    return True


def _run(assignment: Assignment) -> None:
    """Do the task. If it is the last of its stage, queue the next stage or end the job."""
    task, job, started = assignment.task, assignment.job, time.monotonic()
    plan = PLANNERS[job.kind](assignment)
    stages = [stage for stage in plan.stages if stage.parts]
    place = [jobs.FIRST_STAGE, *(stage.name for stage in stages)].index(task.stage)
    output = stages[place - 1].run(task.part, assignment.outputs, assignment.progress) if place else b""
    blob = assignment.store.blobs.put(output) if output else None
    with assignment.transaction() as connection:
        tasks.update_held(connection, task, state="done", progress=1, **({"blob": blob} if blob else {}))
        if tasks.all_done(connection, job.key):
            if place < len(stages):
                following, total = stages[place], sum(stage.weight for stage in stages)
                jobs.add_stage(connection, job.key, following.name, following.parts, following.weight / total)
            else:
                jobs.end(connection, job.key, "succeeded", **plan.conclude(connection, output))
    log.info("task done", seconds=round(time.monotonic() - started, 3))


def _fail(assignment: Assignment, error: Problem) -> None:
    with suppress(LeaseLostError), assignment.transaction() as connection:
        jobs.end(connection, assignment.job.key, "failed", error=error.model_dump())
    log.warning("job failed", code=error.code, detail=error.detail)
