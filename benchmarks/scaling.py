"""Two single-threaded Celery workers against one, training FTCM on the Brodatz album with a class a picture.

Needs `postgres`, `redis-server` and `weed` on the PATH. They and the API share the machine with the workers.
"""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import Row
from tests.support.api import Api
from tests.support.processes import Worker
from tests.support.servers import Cluster, Servers, missing_servers

CLASSES = 112


@contextmanager
def cluster(**settings: object) -> Iterator[Cluster]:
    if reason := missing_servers():
        raise RuntimeError(f"This benchmark {reason}.")
    with (
        tempfile.TemporaryDirectory() as folder,
        Servers(Path(folder)) as servers,
        Cluster(Path(folder), servers, **settings) as service,
    ):
        yield service


def album(data: Path, classes: int) -> dict[str, bytes]:
    pictures = [data / "brodatz" / f"D{number}.png" for number in range(1, classes + 1)]
    return {f"{path.stem}/{path.name}": path.read_bytes() for path in pictures}


def _train(api: Api, files: dict[str, bytes]) -> tuple[float, str]:
    """The seconds from request to model, and its hash. The database is new, so no worker holds its pictures."""
    api.train(api.database(dict(list(files.items())[:8])), method="ftcm")  # every worker loads its kernels
    database, start = api.database(files), time.perf_counter()
    model = api.train(database, method="ftcm")
    return time.perf_counter() - start, model["sha256"]


def run(data: Path, classes: int = CLASSES) -> Iterator[Row]:
    files = album(data, classes)
    with cluster(threads=1) as service:
        alone, first = _train(service.api, files)
        with Worker(service.log.parent, **service.settings):
            together, second = _train(service.api, files)
    note = "the same model" if first == second else "DIFFERENT MODELS"
    yield Row(f"Train {classes} FTCM classes, two workers", together, "one worker", alone, note)
