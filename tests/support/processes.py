"""Real texcore processes on loopback."""

import itertools
import json
import os
import random
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx

from tests.support.api import Api

TEXCORE = str(Path(sys.executable).with_name("texcore"))
_ports = itertools.count(random.randrange(5_000))
_process = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_workers = itertools.count()


def free_port():
    """Below the range of outgoing connections, so that none takes it while its server is down.

    Each of up to four test processes has its own.
    """
    while True:
        port = 10_000 + next(_ports) % 5_000 * 4 + _process % 4
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def eventually(condition, seconds=60, message="the condition never held"):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, message
        time.sleep(0.05)
    return value


def environment(settings):
    """This environment without what points at a real service, and with these: `lease_seconds=2`, or `AWS_…`."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("TEXCORE_", "AWS_"))}
    kept |= {name: os.environ[name] for name in ("TEXCORE_THREADS", "TEXCORE_WEIGHTS_DIR") if name in os.environ}
    return kept | {
        name if name.isupper() else f"TEXCORE_{name.upper()}": str(value) for name, value in settings.items()
    }


class Process:
    """A command that logs to a file, and can be stopped and started again."""

    stop_signal = signal.SIGTERM

    def __init__(self, command, log, settings=None, **options):
        self.command, self.log, self.settings, self.options = command, log, settings or {}, options
        self.process = None

    def start(self):
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(
                self.command,
                env=environment(self.settings),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self.options,
            )
        try:
            eventually(self._alive_and_ready, 600, f"it never became ready; see {self.log}")
        except BaseException:
            self.kill()
            raise
        return self

    def is_ready(self):
        return True

    def events(self):
        """The structured log since the last start."""
        lines = self.log.read_bytes()[self._log_start :].splitlines()
        return [json.loads(line) for line in lines if line.startswith(b"{") and line.endswith(b"}")]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self, by=None):
        self.process.send_signal(by or self.stop_signal)
        try:
            self.process.wait(30)
        finally:
            self.kill()

    def _alive_and_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        return self.is_ready()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class Service(Process):
    """`texcore serve`, with its data and log in `folder`. `api` is a client of it."""

    def __init__(self, folder, *arguments, **settings):
        port = free_port()
        self.url, self.data_dir = f"http://127.0.0.1:{port}", folder / "data"
        command = [TEXCORE, "serve", "--port", str(port), *arguments]
        super().__init__(command, folder / f"serve-{port}.log", {"data_dir": self.data_dir, **settings})
        self.api = Api(self.url, settings.get("api_key"))

    def is_ready(self):
        with suppress(httpx.TransportError):
            return self.api.get("/health/ready").is_success


class Worker(Process):
    """`texcore worker`."""

    def __init__(self, folder, *arguments, **settings):
        super().__init__([TEXCORE, "worker", *arguments], folder / f"worker-{next(_workers)}.log", settings)

    def is_ready(self):
        return any(event["event"] == "ready" for event in self.events())
