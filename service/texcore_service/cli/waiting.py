"""Following a job until it ends."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from texcore_service.cli.outputs import show
from texcore_service.cli.terminal import progress_bar, warn

if TYPE_CHECKING:
    from texcore_service.client import Client
    from texcore_service.client.jobs import OnProgress
    from texcore_service.replies import Job


def finish(client: Client, arguments: Namespace, job: Job) -> Job:
    """Wait for a job that this command started, and show it."""
    from texcore_service.cli import results

    if not arguments.no_wait:
        with following(client, cancel=True) as progress:
            job = client.wait(job, progress)
    show(arguments, job, results.job if arguments.no_wait else results.result)
    return job


@contextmanager
def following(client: Client, *, cancel: bool) -> Iterator[OnProgress]:
    """Draws a job's progress, and with `cancel`, stops the job at Ctrl-C."""
    from texcore_service.client import ServiceError

    latest: Job | None = None

    def progress(job: Job) -> None:
        nonlocal latest
        latest = job
        draw(f"{job.kind} {job.subject}{' (queued)' if job.state == 'queued' else ''}", job.progress)

    try:
        with progress_bar() as draw:
            yield progress
    except KeyboardInterrupt:
        if latest:
            with suppress(ServiceError):
                latest = client.cancel(latest.id) if cancel else latest
            warn(f"Job {latest.id}: {latest.state}.")
        raise
    except ServiceError as error:
        if latest and error.code == "unreachable":
            warn(f"The job carries on once the service is back. Follow it with `texcore jobs {latest.id} --wait`.")
        raise
