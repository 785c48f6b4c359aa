"""What a route is given: the process's runtime, and a bounded pool for work that computes."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from fastapi import Depends, Request
from prometheus_client import CollectorRegistry

from texcore.kernels.threads import thread_count
from texcore_service.errors import RefusedError
from texcore_service.runtime import Runtime

LEAST_THREADS = 4
"""Even on few cores, so that one slow request does not hold up the quick ones."""


class Context:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.store, self.settings = runtime, runtime.store, runtime.settings
        self.metrics = CollectorRegistry()
        self.computing = 0
        self._pool = ThreadPoolExecutor(max(LEAST_THREADS, thread_count()), "request")

    async def compute[T](self, work: Callable[[], T]) -> T:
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
