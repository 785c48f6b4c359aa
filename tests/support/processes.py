"""Real texcore processes on loopback."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx

from tests.support.api import Api

TEXCORE = str(Path(sys.executable).with_name("texcore"))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=60, message="the condition never held"):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, message
        time.sleep(0.05)
    return value


def environment(settings):
    """This environment without its own texcore and AWS settings, and with these: `lease_seconds=2`, or `AWS_…`."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("TEXCORE_", "AWS_"))}
    return kept | {
        name if name.isupper() else f"TEXCORE_{name.upper()}": str(value) for name, value in settings.items()
    }


class Process:
    """A command that logs to a file, and can be stopped and started again."""

    def __init__(self, command, log, settings=None, **options):
        self.command, self.log, self.settings, self.options = command, log, settings or {}, options
        self.process = None

    def start(self):
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, env=environment(self.settings), stdout=log, stderr=log, **self.options
            )
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.kill()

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

    def start(self):
        super().start()
        try:
            eventually(self._ready, 600, "the service never became ready")
        except BaseException:
            self.kill()
            raise
        return self

    def _ready(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.api.get("/health/ready").is_success
        except httpx.TransportError:
            return False
