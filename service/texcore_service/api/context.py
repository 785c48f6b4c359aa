"""What a route is given: the process's runtime, and a bounded pool for work that computes."""

import asyncio
import contextvars
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import structlog
from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from prometheus_client import CollectorRegistry

from texcore.kernels.threads import thread_count
from texcore_service.errors import RefusedError
from texcore_service.replies import Problem
from texcore_service.runtime import Runtime
from texcore_service.store import heads, jobs
from texcore_service.store.heads import HeadPendingError
from texcore_service.store.sql import Row

MAX_POLL_SECONDS = 0.1
MIN_THREADS = 4
"""Even on few cores, so that one slow request does not hold up the quick ones."""


class Context:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.store, self.settings = runtime, runtime.store, runtime.settings
        self.metrics = CollectorRegistry()
        self.computing = 0
        self._pool = ThreadPoolExecutor(max(MIN_THREADS, thread_count()), "request")

    async def compute[T](self, work: Callable[[], T]) -> T:
        """Work that needs a missing head gives its thread back, and starts again once a worker has fitted it."""
        while True:
            try:
                return await self._on_pool(work)
            except HeadPendingError as pending:
                job_id = pending.job_id
            structlog.get_logger().info("request waits for a head", job_id=job_id)
            job = await self.wait_for(job_id, math.inf)
            if job.state in jobs.ACTIVE:
                raise RefusedError(503, "not_ready", "The service is shutting down. Try again.")
            if job.state != "succeeded" and not (job.error and heads.is_final(Problem(**job.error))):
                raise heads.failure(job)

    def job(self, id: str) -> Row:
        with self.store.read() as connection:
            return jobs.get(connection, id)

    async def wait_for(self, job_id: str, seconds: float) -> Row:
        """The job, once it has ended, the time has passed or the service is closing."""
        deadline, pause = time.monotonic() + seconds, 0.005
        while True:
            job = await run_in_threadpool(self.job, job_id)
            left = deadline - time.monotonic()
            if job.state not in jobs.ACTIVE or left <= 0 or self.runtime.closing.is_set():
                return job
            await asyncio.sleep(min(pause, left))
            pause = min(pause * 1.3, MAX_POLL_SECONDS)

    async def _on_pool[T](self, work: Callable[[], T]) -> T:
        if self.computing >= self.settings.max_queries:
            raise RefusedError(503, "overloaded", "The service has all the work that it can hold. Try again shortly.")
        self.computing += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._pool, contextvars.copy_context().run, work)
        finally:
            self.computing -= 1


def context_of(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


async def _context(request: Request) -> Context:
    return context_of(request)


Service = Annotated[Context, Depends(_context)]
