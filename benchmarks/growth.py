"""Jobs, start-up and the command line, each at one size and at ten times that size."""

import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import sqlalchemy as sa
from PIL import Image

from benchmarks.harness import Row, best_times
from benchmarks.serving import embedded_service, files_of, held_memory
from tests.support.api import Api, ok, png, zipped
from tests.support.processes import TEXCORE, Service, environment
from texcore_service.settings import Settings
from texcore_service.store import Store, jobs


def once(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def crops(data: Path, classes: int, each: int, side: int) -> dict[str, bytes]:
    rng, files = np.random.default_rng(0), {}
    for path in sorted(data.glob("brodatz/*.png"))[:classes]:
        pixels = np.asarray(Image.open(path))
        for number, (y, x) in enumerate(rng.integers(0, len(pixels) - side, (each, 2))):
            files[f"{path.stem}/{number}.png"] = png(pixels[y : y + side, x : x + side])
    return files


def images(service: Service, data: Path, count: int) -> Iterator[Row]:
    api, files = service.api, crops(data, 10, count // 10, 64)
    database, archive, query = api.database(), zipped(files), next(iter(files.values()))
    seconds = once(lambda: api.result(api.form(f"/databases/{database}/archives", archive=archive)))
    yield Row(f"Import {count:,} images", seconds, note=held_memory(service))
    seconds = once(lambda: api.train(database, database, method="patchnet"))
    yield Row(f"Train patchnet on and index {count:,} images", seconds, note=held_memory(service))
    yield Row(f"First query among {count:,} images", once(lambda: api.classify(database, query)))

    def change() -> None:
        ok(api.form(f"/databases/{database}/images", image=query, id="new"))
        api.classify(database, query)
        api.delete(f"/databases/{database}/images/new").raise_for_status()

    asking, changing = best_times(lambda: api.classify(database, query), change, calls=10)
    yield Row(f"Query among {count:,} images", asking)
    yield Row(f"Add, query and delete among {count:,} images", changing)


def classes(api: Api, data: Path, count: int) -> Iterator[Row]:
    database = api.database(crops(data, count, 1, 256))
    for method in ("sumdiff", "ftcm"):
        yield Row(f"Train {method}, {count} classes", once(lambda m=method: api.train(database, method=m)))
    request = {"database": database, "protocol": "cross-validation", "methods": ["sumdiff", "wavelet"]}
    yield Row(
        f"Cross-validate two methods, {count} classes", once(lambda: api.result(api.post("/comparisons", json=request)))
    )


def stored_jobs(service: Service, count: int) -> Row:
    """Adds jobs that have ended, up to that count."""
    store = Store(Settings(data_dir=service.data_dir))
    with store.write() as connection:
        for _ in range(
            count - connection.scalars(sa.select(sa.func.count()).select_from(jobs.listing().subquery())).one()
        ):
            jobs.end(connection, jobs.submit(connection, jobs.Order("archive", "none", None, {})).key, "cancelled")
    store.close()
    api, files = service.api, {"a.png": png(np.eye(32, dtype=np.uint8))}
    (seconds,) = best_times(lambda: (api.database(files), ok(api.get("/jobs"))))
    return Row(f"Run a tiny job and list jobs, with {count:,} stored", seconds)


def command_line(service: Service, data: Path) -> Iterator[Row]:
    def texcore(*arguments: object) -> None:
        command = [TEXCORE, *map(str, arguments)]
        subprocess.run(command, env=environment({"url": service.url}), check=True, capture_output=True)

    folder = data / "kth-tips"
    photo = folder / next(iter(files_of(folder)))
    yield Row("texcore --help", best_times(lambda: texcore("--help"))[0])
    yield Row("texcore add, 810 photos", once(lambda: texcore("add", "kth", folder)))
    yield Row("texcore add, the same again", once(lambda: texcore("add", "kth", folder)))
    yield Row("texcore train, default, 810 photos", once(lambda: texcore("train", "kth", "--name", "kth")))
    yield Row("texcore classify", best_times(lambda: texcore("classify", "kth", photo))[0])
    service.stop()
    yield Row("Restart, until ready", once(service.start), note=held_memory(service))
    yield Row("First query after a restart, default", once(lambda: service.api.classify("kth", photo.read_bytes())))


def run(data: Path) -> Iterator[Row]:
    with embedded_service() as service:
        service.api.database(crops(data, 2, 1, 64))  # waits for the job runner to start
        for count in (1000, 10_000):
            yield from images(service, data, count)
        for count in (10, 100):
            yield from classes(service.api, data, count)
        for count in (1000, 10_000):
            yield stored_jobs(service, count)
        yield from command_line(service, data)
