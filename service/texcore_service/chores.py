"""What every API process does in the background, to make up for workers that died and messages that were lost."""

import threading
import time
from collections.abc import Callable

import structlog

from texcore_service.store import OUTAGES, Store, garbage, log_outage, tasks
from texcore_service.store.sql import end_stalled_transactions

MIN_STALL_SECONDS = 5


class Chores:
    """`wake` calls on that many workers."""

    def __init__(self, store: Store, wake: Callable[[int], None]) -> None:
        self._store, self._settings, self._wake = store, store.settings, wake
        self._reclaim_after = 0.0

    def start(self, closing: threading.Event) -> None:
        """A thread for each, since the sweep may be waiting for the very locks that `_unblock` frees."""
        for chore, seconds in (
            (self._sweep, self._settings.sweep_seconds),
            (self._unblock, self._settings.sweep_seconds),
            (lambda: garbage.collect_if_full(self._store), self._settings.sweep_seconds),
            (lambda: garbage.collect_if_due(self._store), self._settings.garbage_seconds / 4),
        ):
            threading.Thread(target=_repeat, args=(chore, seconds, closing), daemon=True).start()

    def _sweep(self) -> None:
        try:
            with self._store.read() as connection:
                ready = tasks.count_ready(connection)
        except OUTAGES:
            # Nobody can renew a lease while the database is down, so living workers get time to do so afterwards.
            self._reclaim_after = time.monotonic() + self._settings.lease_seconds
            raise
        if time.monotonic() > self._reclaim_after:
            ready += tasks.reclaim(self._store)
        if ready:
            self._wake(ready)

    def _unblock(self) -> None:
        with self._store.read() as connection:
            end_stalled_transactions(connection, max(self._settings.lease_seconds, MIN_STALL_SECONDS))


def _repeat(chore: Callable[[], None], seconds: float, closing: threading.Event) -> None:
    while not closing.wait(seconds):
        try:
            chore()
        except OUTAGES as error:
            log_outage(error)
        except Exception:
            structlog.get_logger().exception("a background chore crashed")
