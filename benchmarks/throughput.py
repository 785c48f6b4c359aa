"""32 clients classify regions with no pause, against the embedded service and against `plain_service`."""

import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, best_times
from benchmarks.queries import RADII, region_files, swatches, vistex
from benchmarks.serving import embedded_service
from tests.support.api import Api, ok
from tests.support.processes import Service
from texcore.kernels.threads import thread_count

CLIENTS = 32
SECONDS = 8


def _seconds_per_answer(url: str, model: str, files: list[tuple[bytes, bytes]]) -> float:
    """It raises if any request fails."""
    apis = [Api(url) for _ in range(CLIENTS)]
    start = time.perf_counter()

    def ask(client: int) -> int:
        count = 0
        with apis[client] as api:
            while time.perf_counter() < start + SECONDS:
                image, mask = files[(client + CLIENTS * count) % len(files)]
                api.classify(model, image, mask=mask)
                count += 1
        return count

    with ThreadPoolExecutor(CLIENTS) as pool:
        answers = sum(pool.map(ask, range(CLIENTS)))
    return (time.perf_counter() - start) / answers


def _plain_service(folder: Path, threads: int) -> Service:
    peer = Service(folder)
    peer.command = [sys.executable, "-m", "benchmarks.plain_service", peer.url.rpartition(":")[2], str(threads)]
    return peer


def run(data: Path) -> Iterator[Row]:
    pictures, rng = vistex(data), np.random.default_rng(0)
    files = [pair for radius in RADII for pair in region_files(pictures, radius, rng)][1:]  # coprime to the clients
    with embedded_service() as service:
        model = service.api.train(service.api.database(swatches(pictures)), method="default")["name"]
        ours, theirs = [], []
        for threads in (1, thread_count()):
            with _plain_service(service.data_dir.parent, threads) as peer:
                theirs.append(_seconds_per_answer(peer.url, model, files))
            ours.append(_seconds_per_answer(service.url, model, files))
        note = f"{1 / min(ours):.0f} answers/s against {1 / min(theirs):.0f}; none failed"
        yield Row(f"{CLIENTS} clients, per answer", min(ours), "FastAPI over DINOv2", min(theirs), note)

        boxes = [{"bbox": [37 * x, 37 * y, 64, 64]} for x in range(6) for y in range(13)]
        image = swatches(pictures[:1])["0/1.png"]
        (seconds,) = best_times(
            lambda: ok(service.api.form("/classify-regions", model=model, image=image, regions=boxes)), rounds=2
        )
        yield Row(f"{len(boxes)} regions of 64×64 in one request, per region", seconds / len(boxes))
