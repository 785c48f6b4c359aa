"""What one API process holds while it runs: the store, loaded models, and a way to wake workers."""

import threading
from typing import Protocol

import structlog

from texcore_service.child import Child
from texcore_service.chores import Chores
from texcore_service.heads import Heads
from texcore_service.settings import Settings
from texcore_service.store import Store, jobs
from texcore_service.store.cache import ModelCache
from texcore_service.store.captions import Captions
from texcore_service.store.sql import Row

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
        self._workers: Workers
        if settings.broker_url:
            from texcore_service.broker import Broker  # Celery is slow to import

            self._workers = Broker(settings.broker_url)
            self._workers.wake(0)  # a URL that can never work fails now, and not after a job's row has been committed
        else:
            self._workers = Child(self.store)
        self.heads = Heads(self.store, self.models, self._workers.wake)
        Chores(self.store, self._workers.wake).start(self.closing)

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
