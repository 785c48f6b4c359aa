"""A real service for the benchmarks that go through HTTP or the command line."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks.harness import Row, once
from tests.support.processes import Service
from texcore.kernels.threads import thread_count

SAMPLING_SECONDS = 0.05


@contextmanager
def embedded_service(**settings: object) -> Iterator[Service]:
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder), threads=thread_count(), **settings) as service:
        yield service


def files_of(folder: Path, pattern: str = "*/*") -> dict[str, bytes]:
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in sorted(folder.glob(pattern))}


def watched(service: Service, case: str, work: Callable[[], object]) -> Row:
    """One run of the work, with the most memory that the API process and its job runner held meanwhile."""
    api, over = psutil.Process(service.process.pid), threading.Event()
    peaks = dict.fromkeys([api, *api.children()], 0)

    def sample() -> None:
        while True:
            last = over.wait(SAMPLING_SECONDS)
            for process, peak in peaks.items():
                peaks[process] = max(peak, process.memory_info().rss)
            if last:
                return

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        seconds = once(work)
    finally:
        over.set()
        sampler.join()
    return Row(case, seconds, note="peak {:.0f} MB API, {:.0f} MB runner".format(*(n / 1e6 for n in peaks.values())))
