"""Supervising the child process that runs jobs when there is no broker."""

import os
import subprocess
import sys
import threading
import uuid
from contextlib import suppress

import structlog

from texcore_service.store import OUTAGES, Store, tasks

RESTART_SECONDS = 0.5


class Child:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._name = uuid.uuid4().hex
        self._closing = threading.Event()
        self._lock = threading.Lock()
        self._process = self._start()
        threading.Thread(target=self._supervise, daemon=True).start()

    def wake(self, tasks: int) -> None:
        with self._lock, suppress(BrokenPipeError, BlockingIOError):
            assert self._process.stdin
            self._process.stdin.write(b"!")

    def close(self) -> None:
        """Stop at once. What the child was doing is queued again, and does not count against its job."""
        with self._lock:
            self._closing.set()
            self._process.kill()
        self._process.wait()
        with suppress(*OUTAGES):
            tasks.release(self._store, self._name, died=False)

    def _start(self) -> subprocess.Popen[bytes]:
        settings = self._store.settings.model_dump(exclude_none=True, exclude={"api_key", "read_key"})
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "texcore_worker.embedded", self._name],
            stdin=subprocess.PIPE,
            bufsize=0,
            env={**os.environ, **{f"TEXCORE_{name.upper()}": str(value) for name, value in settings.items()}},
            start_new_session=True,  # so that Ctrl-C reaches only the service, which then stops the child in order
        )
        assert process.stdin
        os.set_blocking(process.stdin.fileno(), False)
        return process

    def _supervise(self) -> None:
        while True:
            status = self._process.wait()
            if self._closing.wait(RESTART_SECONDS):
                return
            structlog.get_logger().error("the job runner died; starting another", status=status)
            with suppress(*OUTAGES):
                tasks.release(self._store, self._name, died=True)
            with self._lock:
                if not self._closing.is_set():
                    self._process = self._start()
