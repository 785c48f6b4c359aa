"""A real service for the benchmarks that go through HTTP."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.support.processes import Service
from texcore.parallel import thread_count


@contextmanager
def embedded_service() -> Iterator[Service]:
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder), threads=thread_count()) as service:
        yield service


def files_of(folder: Path, pattern: str = "*/*") -> dict[str, bytes]:
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in sorted(folder.glob(pattern))}


def held_memory(service: Service) -> str:
    api = psutil.Process(service.process.pid)
    runner = sum(child.memory_info().rss for child in api.children())
    return f"API {api.memory_info().rss / 1e6:.0f} MB, job runner {runner / 1e6:.0f} MB"
