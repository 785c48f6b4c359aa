"""`add`, `train`, `classify`, `segment`, `compare` and `jobs`."""

import errno
import itertools
import os
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from texcore_service.cli import views
from texcore_service.cli.terminal import print_json, progress_bar, say, warn
from texcore_service.client import Client, ServiceError
from texcore_service.client.jobs import OnProgress
from texcore_service.replies import Job, Reply

FORMAT_OF_ENDING = {".png": "overlay", ".geojson": "geojson", ".json": "json"}


def add(client: Client, arguments: Namespace) -> None:
    with progress_bar() as show:
        added = client.add(arguments.database, arguments.path, arguments.label, progress=partial(show, "adding"))
    _show(arguments, added, views.added)


def train(client: Client, arguments: Namespace) -> None:
    name = arguments.name or arguments.database
    job = client.start_training(arguments.database, name, arguments.method, dict(arguments.param), arguments.seed)
    _finish(client, arguments, job)


def classify(client: Client, arguments: Namespace) -> None:
    answer = client.classify(**_query(arguments), top_k=arguments.top_k, filter=arguments.filter)
    _show(arguments, answer, views.classification)


def segment(client: Client, arguments: Namespace) -> None:
    output = arguments.output
    format: Any = arguments.format or (FORMAT_OF_ENDING.get(output.suffix.lower()) if output else "json")
    if format is None:
        arguments.usage_error("name a .png, .geojson or .json file, or give --format")
    if format != "json" and not output:
        arguments.usage_error(f"--format {format} needs --output FILE")
    _check_writable(output, arguments.image, arguments.mask, arguments.region)
    with _following(client, cancel=True) as progress:
        found = client.segment(**_query(arguments), format=format, progress=progress)
    if not output:
        _show(arguments, found, views.segments)
        return
    output.write_bytes(found if isinstance(found, bytes) else found.model_dump_json().encode())
    if arguments.json:
        print_json({"output": str(output), "format": format})
    else:
        say(f"Saved {output} ({format}).")


def compare(client: Client, arguments: Namespace) -> None:
    if arguments.no_wait and (arguments.report or arguments.csv):
        arguments.usage_error("with --no-wait, save the report later: texcore jobs ID --wait --report FILE")
    _check_reports(arguments)
    methods = arguments.methods and list(itertools.chain(*arguments.methods))
    job = client.start_comparison(
        arguments.database, methods, arguments.protocol, dict(arguments.param), arguments.seed
    )
    _save_reports(client, arguments, _finish(client, arguments, job))


def jobs(client: Client, arguments: Namespace) -> None:
    if not arguments.id:
        if arguments.wait or arguments.cancel or arguments.report or arguments.csv:
            arguments.usage_error("--wait, --cancel, --report and --csv need a job's ID")
        newest = list(itertools.islice(client.jobs(arguments.state), arguments.limit))
        if arguments.json:
            print_json([job.model_dump(mode="json") for job in newest])
        else:
            views.jobs(newest)
        return
    _check_reports(arguments)
    job = client.cancel(arguments.id) if arguments.cancel else client.job(arguments.id)
    if arguments.wait:
        with _following(client, cancel=False) as progress:
            job = client.wait(job, progress)
    _save_reports(client, arguments, job)
    _show(arguments, job, views.job)


COMMANDS = {command.__name__: command for command in (add, train, classify, segment, compare, jobs)}


def _show(arguments: Namespace, reply: Reply, view: Callable[[Any], None]) -> None:
    if arguments.json:
        print_json(reply.model_dump(mode="json"))
    else:
        view(reply)


def _query(arguments: Namespace) -> dict[str, Any]:
    fields = {
        name: getattr(arguments, name) for name in ("model", "image", "region", "mask", "select", "page", "bands")
    }
    return fields | {"params": dict(arguments.param) or None}


def _finish(client: Client, arguments: Namespace, job: Job) -> Job:
    """Wait for a job that this command started, and show it."""
    if not arguments.no_wait:
        with _following(client, cancel=True) as progress:
            job = client.wait(job, progress)
    _show(arguments, job, views.job if arguments.no_wait else views.result)
    return job


@contextmanager
def _following(client: Client, *, cancel: bool) -> Iterator[OnProgress]:
    """Draws a job's progress, and with `cancel`, stops the job at Ctrl-C."""
    latest: Job | None = None

    def progress(job: Job) -> None:
        nonlocal latest
        latest = job
        show(f"{job.kind} {job.subject}{' (queued)' if job.state == 'queued' else ''}", job.progress)

    try:
        with progress_bar() as show:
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


def _check_writable(output: Path | None, *inputs: object) -> None:
    """Before the work, not after it."""
    if output is None:
        return
    if output.is_dir() or not os.access(output if output.exists() else output.parent, os.W_OK):
        raise OSError(errno.EACCES, "No file can be written there", str(output))
    if output.exists() and any(isinstance(path, Path) and output.samefile(path) for path in inputs):
        raise OSError(errno.EEXIST, "That is also an input, so choose another name for the result", str(output))


def _check_reports(arguments: Namespace) -> None:
    _check_writable(arguments.report)
    _check_writable(arguments.csv)


def _save_reports(client: Client, arguments: Namespace, job: Job) -> None:
    if arguments.report:
        arguments.report.write_bytes(client.report(job.id, "html"))
    if arguments.csv:
        arguments.csv.write_bytes(client.report(job.id, "csv"))
