"""What one API process holds while it runs: the store, loaded models, a way to wake workers, and the sweeper."""

import threading
import time
from collections.abc import Callable
from typing import Protocol

import structlog

from texcore_service.child import Child
from texcore_service.settings import Settings
from texcore_service.store import OUTAGES, Store, garbage, jobs, log_outage, tasks
from texcore_service.store.cache import ModelCache
from texcore_service.store.captions import Captions
from texcore_service.store.sql import Row, end_stalled_transactions

LEAST_STALL_SECONDS = 5
log = structlog.get_logger()


class Workers(Protocol):
    def wake(self, tasks: int) -> None: ...
    def close(self) -> None: ...


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(settings)
        self.models = ModelCache(self.store)
        self.captions = Captions(self.store)
        self.ready = threading.Event()
        self.closing = threading.Event()
        self._reclaim_after = 0.0
        self._workers: Workers
        if settings.broker_url:
            from texcore_service.broker import Broker  # Celery is slow to import

            self._workers = Broker(settings.broker_url)
            self._workers.wake(0)  # a URL that can never work fails now, and not after a job's row has been committed
        else:
            self._workers = Child(self.store)
        self._repeat(self._sweep, settings.sweep_seconds)
        self._repeat(self._unblock, settings.sweep_seconds)
        self._repeat(lambda: garbage.collect_if_due(self.store), settings.garbage_seconds / 4)

    def submit(self, order: jobs.Order, idempotency_key: str | None = None) -> Row:
        """Commit the job's row, then wake a worker."""
        with self.store.write() as connection:
            job = jobs.submit(connection, order, idempotency_key)
        log.info("job submitted", job_id=job.id, kind=job.kind)
        self._workers.wake(1)
        return job

    def close(self) -> None:
        self.closing.set()
        self._workers.close()
        self.store.close()

    def _sweep(self) -> None:
        """Make up for workers that died and messages that were lost."""
        try:
            with self.store.read() as connection:
                ready = tasks.count_ready(connection)
        except OUTAGES:
            # Nobody can renew a lease while the database is down, so living workers get time to do so afterwards.
            self._reclaim_after = time.monotonic() + self.settings.lease_seconds
            raise
        if time.monotonic() > self._reclaim_after:
            ready += tasks.reclaim(self.store)
        if ready:
            self._workers.wake(ready)

    def _unblock(self) -> None:
        """Apart from the sweep, which may itself be waiting for those locks."""
        with self.store.read() as connection:
            end_stalled_transactions(connection, max(self.settings.lease_seconds, LEAST_STALL_SECONDS))

    def _repeat(self, chore: Callable[[], None], seconds: float) -> None:
        def loop() -> None:
            while not self.closing.wait(seconds):
                try:
                    chore()
                except OUTAGES as error:
                    log_outage(error)
                except Exception:
                    log.exception("a background chore crashed")

        threading.Thread(target=loop, daemon=True).start()
