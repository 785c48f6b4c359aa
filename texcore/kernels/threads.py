"""The one bounded thread pool. Kernels and BLAS calls are serial, and run side by side on it.

Threads that wait by spinning, as OpenMP's do, slow a shared machine fiftyfold; these sleep.
"""

import functools
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy  # noqa: F401  (threadpoolctl only finds a BLAS that is loaded)
import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_limits

_this_thread = threading.local()


@functools.cache
def thread_count() -> int:
    """`TEXCORE_THREADS`, or the cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, int(os.environ.get("TEXCORE_THREADS") or cores or 1))


@functools.cache
def serialise_blas() -> None:
    """Hold BLAS to one thread for the rest of the process, which also makes results independent of the cores."""
    threadpool_limits(1, user_api="blas")


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count(), "texcore", lambda: setattr(_this_thread, "pooled", True))


def spread[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`[function(item) for item in items]` on all cores. Inside another `spread` it runs in place."""
    serialise_blas()
    items = list(items)
    if len(items) < 2 or thread_count() == 1 or getattr(_this_thread, "pooled", False):
        return [function(item) for item in items]
    return list(_pool().map(function, items))
