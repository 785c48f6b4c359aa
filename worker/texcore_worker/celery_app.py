"""The Celery worker. A message says only that there may be work; the worker claims it from the database."""

import functools
import os
import socket
import sys
from contextlib import suppress

import structlog
from celery import signals

from texcore.parallel import serialise_blas
from texcore_service.broker import WAKE_TASK, Broker
from texcore_service.logs import configure_logs
from texcore_service.settings import Settings
from texcore_service.store import OUTAGES, Store, tasks
from texcore_worker.resources import Resources
from texcore_worker.runner import run_next

broker = Broker(Settings().broker_url or "")
app = broker.app
app.conf.update(worker_pool_start_method="spawn", worker_disable_prefetch=True, worker_prefetch_multiplier=1)


@functools.cache
def _resources() -> Resources:
    configure_logs()
    serialise_blas()
    return Resources(Store(Settings()))


def _worker_name(main_process: int) -> str:
    return f"{socket.gethostname()}:{main_process}"


def work() -> None:
    """One task a message, so that Celery can stop between tasks. The messages for what is left are then sent."""
    resources = _resources()
    try:
        run_next(resources, _worker_name(os.getppid()))
        with resources.store.read() as connection:
            ready = tasks.count_ready(connection)
    except OUTAGES as error:
        structlog.get_logger().warning("the store cannot be reached", cause=str(error)[:500])
        return
    if ready:
        broker.wake(ready)
    else:
        resources.forget()


def _hand_back_tasks(**_: object) -> None:
    """On SIGTERM. The pool's processes then lose their leases and stop, and other workers start at once."""
    with suppress(*OUTAGES):
        tasks.release(_resources().store, _worker_name(os.getpid()), died=False)


app.task(work, name=WAKE_TASK)
signals.setup_logging.connect(lambda **_: configure_logs(), weak=False)
signals.worker_shutting_down.connect(_hand_back_tasks)


def main(concurrency: int) -> None:
    _resources()
    structlog.get_logger().info("worker starting", concurrency=concurrency)
    sys.stdout.flush()
    app.worker_main(["--quiet", "worker", f"--concurrency={concurrency}", "--without-gossip", "--without-mingle"])
