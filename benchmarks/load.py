"""32 clients classify regions for a minute, with no pause, while a worker trains. Needs the servers of `scaling`."""

import io
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import PIL.Image
import psutil

from benchmarks.harness import Row
from benchmarks.scaling import album, cluster
from tests.support.api import Api, ok, png
from tests.support.processes import Service

CLIENTS = 32
SECONDS = 60
CLASSES = 32
OUTLINE = [[8, 10], [110, 20], [120, 115], [60, 90], [12, 118]]


def _client(url: str, model: str, images: list[bytes], over: threading.Event) -> list[tuple[str, float]]:
    """The outcome and seconds of each request."""
    outcomes: list[tuple[str, float]] = []
    with Api(url) as api:
        while not over.is_set():
            image, start = images[len(outcomes) % len(images)], time.perf_counter()
            try:
                response = api.form("/classify-region", model=model, image=image, region=OUTLINE)
                outcome = "answered" if response.is_success else response.json()["code"]
            except httpx.TransportError as error:
                outcome = type(error).__name__
            outcomes.append((outcome, time.perf_counter() - start))
            if outcome == "overloaded":
                over.wait(float(response.headers["retry-after"]))
    return outcomes


def _watch(service: Service, database: str, seconds: float) -> list[float]:
    """Keep a training going. Returns the API process's megabytes at the end of each quarter of the time."""
    api, process, start = service.api, psutil.Process(service.process.pid), time.monotonic()
    megabytes, job = [], None
    for quarter in range(1, 5):
        while (left := start + seconds * quarter / 4 - time.monotonic()) > 0:
            if job is None or job["state"] == "succeeded":
                job = ok(api.start_training(database, method="ftcm"))
            job = ok(api.get(f"/jobs/{job['id']}", params={"wait": left}))
            if job["error"]:
                raise RuntimeError(job["error"]["detail"])
        megabytes.append(process.memory_info().rss / 1e6)
    return megabytes


def run(data: Path, seconds: float = SECONDS, classes: int = CLASSES, method: str | None = None) -> Iterator[Row]:
    files, over = album(data, classes), threading.Event()
    images = [png(np.asarray(PIL.Image.open(io.BytesIO(file)))[:128, :128]) for file in files.values()]
    with cluster() as service, ThreadPoolExecutor(CLIENTS) as pool:
        database = service.api.database(files)
        model = service.api.train(database, method=method)
        service.api.classify(model["model"], images[0])
        clients = [pool.submit(_client, service.url, model["model"], images, over) for _ in range(CLIENTS)]
        try:
            megabytes = _watch(service, database, seconds)
        finally:
            over.set()
        outcomes = [outcome for client in clients for outcome in client.result()]
    p50, p99 = np.percentile([taken for outcome, taken in outcomes if outcome == "answered"], [50, 99])
    counts = Counter(outcome for outcome, _ in outcomes)
    answered, overloaded = counts.pop("answered"), counts.pop("overloaded", 0)
    case = f"{CLIENTS} clients for {seconds:g} s during training, {model['method']}, {classes} classes"
    errors = ", ".join(f"{count} {name}" for name, count in counts.items()) or "none"
    yield Row(f"{case}: p50", p50, note=f"{answered / seconds:.0f} answers/s; {overloaded} told 503; errors: {errors}")
    yield Row(f"{case}: p99", p99, note=f"the API's MB by quarter: {', '.join(f'{mb:.0f}' for mb in megabytes)}")
