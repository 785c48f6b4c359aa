"""The Celery worker. A message says only that there may be work; the worker claims it from the database."""

import functools
import os
import signal
import uuid
from contextlib import suppress
from typing import TYPE_CHECKING

import billiard
import structlog
from celery import signals

from texcore_service.broker import WAKE_TASK, Broker
from texcore_service.logs import configure_logs
from texcore_service.settings import Settings
from texcore_service.store import OUTAGES, Store, tasks

if TYPE_CHECKING:
    from texcore_worker.runner import Runner

NAME_VARIABLE = "TEXCORE_WORKER_NAME"
"""How the pool's processes learn the name under which their worker holds tasks."""

broker = Broker(Settings().broker_url or "")


@functools.cache
def _runner() -> Runner:
    from texcore_worker.runner import Runner  # only the pool's processes need the methods

    return Runner(os.environ[NAME_VARIABLE], broker.wake)


@broker.app.task(name=WAKE_TASK)  # type: ignore[untyped-decorator]
def work() -> None:
    _runner().drain()


def _prepare_process(**_: object) -> None:
    _runner()


signals.setup_logging.connect(lambda **_: configure_logs(), weak=False)
signals.worker_process_init.connect(_prepare_process)


def main(concurrency: int) -> None:
    configure_logs()
    log, store = structlog.get_logger(), Store(Settings())
    name = os.environ[NAME_VARIABLE] = uuid.uuid4().hex
    os.environ.setdefault("PYTHONWARNINGS", "ignore:semaphore_tracker")  # it announces its tidying after `hand_back`

    def hand_back(**_: object) -> None:
        """Celery would wait for the queue to empty. Stop at once instead, so that other workers take over."""
        for process in billiard.active_children():
            os.kill(process.pid, signal.SIGKILL)
            process.join()
        with suppress(*OUTAGES):
            tasks.release(store, name, died=False)
        log.info("stopped")
        os._exit(0)

    signals.worker_shutting_down.connect(hand_back)
    signals.worker_ready.connect(lambda **_: log.info("ready", concurrency=concurrency), weak=False)
    broker.app.conf.update(
        imports=[__name__],
        worker_pool_start_method="spawn",
        worker_proc_alive_timeout=300,  # by default Celery kills a process whose imports take 4 s
        worker_disable_prefetch=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=True,  # spares a warning; early acks are never cancelled
        worker_redirect_stdouts=False,
    )
    alone = [f"--without-{chatter}" for chatter in ("gossip", "mingle", "heartbeat")]
    broker.app.worker_main(["--quiet", "worker", f"--concurrency={concurrency}", *alone])
