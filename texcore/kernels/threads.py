"""The one bounded thread pool. Kernels and BLAS calls are serial, and run side by side on it.

Threads that wait by spinning, as OpenMP's do, slow a shared machine fiftyfold; these sleep.
"""

import functools
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator

import numpy  # noqa: F401  (threadpoolctl only finds a BLAS that is loaded)
import scipy.linalg  # noqa: F401
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

_this_thread = threading.local()


@functools.cache
def thread_count() -> int:
    """`TEXCORE_THREADS`, or the cores that this process may use, within a container's CPU quota."""
    if stated := os.environ.get("TEXCORE_THREADS"):
        return max(1, int(stated))
    import joblib  # type: ignore[import-untyped]  # slow to import

    return int(joblib.cpu_count())


@functools.cache
def _blas() -> list[LibController]:
    """Those with one thread count for the whole process, as in NumPy's and SciPy's wheels."""
    return list(ThreadpoolController().select(user_api="blas").select(threading_layer="pthreads").lib_controllers)


def _set_blas_threads(counts: list[int]) -> None:
    """threadpoolctl ignores every thread but the one that set a count first, until that claim is cleared."""
    OpenBLASController.clear_controlling_thread(force=True)
    for library, count in zip(_blas(), counts, strict=True):
        library.set_num_threads(count)
    OpenBLASController.clear_controlling_thread()


class _SerialBlas(ContextDecorator):
    """BLAS's thread count belongs to the process, so the first to enter sets it and the last to leave restores it."""

    def __init__(self) -> None:
        self._lock, self._holders = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._counts = [library.get_num_threads() for library in _blas()]
                _set_blas_threads([1] * len(self._counts))
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                _set_blas_threads(self._counts)


serial_blas = _SerialBlas()
"""`with serial_blas:` or `@serial_blas` holds BLAS to one thread, which makes results independent of the cores.

It may be nested, and entered from many threads at once.
"""


def serialise_blas() -> None:
    """Hold BLAS to one thread for good. It is for the service's own processes, and never for the library."""
    serial_blas.__enter__()


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count(), "texcore", lambda: setattr(_this_thread, "pooled", True))


def is_pooled() -> bool:
    """Whether this thread is doing an item of a `spread`."""
    return getattr(_this_thread, "pooled", False)


def spread[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`[function(item) for item in items]` on all cores. Inside another `spread` it runs in place."""
    items = list(items)
    with serial_blas:
        if len(items) < 2 or thread_count() == 1 or is_pooled():
            return [function(item) for item in items]
        return list(_pool().map(function, items))


def side_by_side[R](*works: Callable[[], R]) -> list[R]:
    """For a few short works. This thread does the first, and then any that the pool has not started."""
    if thread_count() == 1 or is_pooled():
        return [work() for work in works]
    futures = {work: _pool().submit(work) for work in works[1:]}
    done = {work: work() for work in works if work not in futures or futures[work].cancel()}
    return [done[work] if work in done else futures[work].result() for work in works]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a forked child has none of the pool's threads
