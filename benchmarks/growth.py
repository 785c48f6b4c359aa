"""Requests and jobs at one size, and at ten times the images, classes, pixels or stored jobs."""

import io
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import Row, best_times, duration
from benchmarks.serving import embedded_service, watched
from tests.support.api import ok, png, zipped
from tests.support.processes import Service
from texcore_service.settings import Settings
from texcore_service.store import Store, jobs


def crops(data: Path, classes: int, each: int, side: int) -> dict[str, bytes]:
    rng, files = np.random.default_rng(0), {}
    for path in sorted(data.glob("brodatz/*.png"))[:classes]:
        pixels = np.asarray(Image.open(path))
        for number, (y, x) in enumerate(rng.integers(0, len(pixels) - side, (each, 2))):
            files[f"{path.stem}/{number}.png"] = png(pixels[y : y + side, x : x + side])
    return files


def images(service: Service, data: Path, count: int) -> Iterator[Row]:
    api, files = service.api, crops(data, 10, count // 10, 64)
    name, archive, query = api.database(), zipped(files), next(iter(files.values()))

    def change() -> None:
        ok(api.form(f"/databases/{name}/images", image=query, id="new"))
        api.classify(name, query)
        api.delete(f"/databases/{name}/images/new").raise_for_status()

    yield watched(service, "import", lambda: api.result(api.form(f"/databases/{name}/archives", archive=archive)))
    yield watched(service, "train patchnet", lambda: api.train(name, name, method="patchnet"))
    yield watched(service, "first query", lambda: api.classify(name, query))
    yield Row("query", *best_times(lambda: api.classify(name, query), calls=10))
    yield Row("add, query and delete one", *best_times(change, calls=10))
    yield Row("list a page", *best_times(lambda: ok(api.get(f"/databases/{name}/images"))))
    yield watched(service, "export the vectors", lambda: api.get(f"/models/{name}/vectors").raise_for_status())
    yield watched(service, "delete the database", lambda: api.delete(f"/databases/{name}").raise_for_status())


def classes(service: Service, data: Path, count: int) -> Iterator[Row]:
    api, files = service.api, crops(data, count, 1, 256)
    database, query = api.database(files), png(np.asarray(Image.open(io.BytesIO(next(iter(files.values())))))[:64, :64])
    for method in ("sumdiff", "ftcm", "patchnet"):
        yield watched(service, f"train {method}", lambda m=method: api.train(database, m, method=m))
        yield Row(f"query {method}", *best_times(lambda m=method: api.classify(m, query), calls=10))
    request = {"database": database, "protocol": "cross-validation", "methods": ["sumdiff", "wavelet"]}
    yield watched(service, "cross-validate two methods", lambda: api.result(api.post("/comparisons", json=request)))


def pixels(service: Service, data: Path, count: int) -> Iterator[Row]:
    api, database = service.api, service.api.database(crops(data, 4, 1, 128))
    plates = [np.asarray(Image.open(path)) for path in sorted(data.glob("brodatz/*.png"))[:4]]
    side = round(count**0.5)
    image = png(np.tile(np.block([plates[:2], plates[2:]]), (1 + side // 1280,) * 2)[:side, :side])
    models = {method: api.train(database, method=method)["name"] for method in ("sumdiff", "ftcm", "patchnet")}
    yield watched(service, "upload", lambda: ok(api.form(f"/databases/{database}/images", image=image)))
    for method, model in models.items():
        yield watched(service, f"classify all with {method}", lambda m=model: api.classify(m, image))
    for method in ("ftcm", "patchnet"):
        ok(api.form("/segment", model=models[method], image=png(plates[0][:64, :64])))  # which fits the segmenter
        fields = {"model": models[method], "image": image, "background": True}
        yield watched(service, f"segment with {method}", lambda f=fields: api.result(api.form("/segment", **f)))
    path = f"/jobs/{ok(api.get('/jobs'))['items'][0]['id']}/segmentation"
    for format in ("overlay", "geojson", "coco"):
        yield watched(service, f"fetch as {format}", lambda f=format: api.get(f"{path}?format={f}").raise_for_status())


def stored_jobs(service: Service, data: Path, count: int) -> Iterator[Row]:
    store = Store(Settings(data_dir=service.data_dir))
    with store.write() as connection:
        for _ in range(count):
            jobs.end(connection, jobs.submit(connection, jobs.Order("archive", "none", None, {})).key, "cancelled")
    store.close()
    api, files = service.api, {"a.png": png(np.eye(32, dtype=np.uint8))}
    yield Row("run a tiny job", *best_times(lambda: api.database(files)))
    yield Row("list a page", *best_times(lambda: ok(api.get("/jobs"))))


def measured(cases: Callable[[Service, Path, int], Iterator[Row]], data: Path, count: int) -> list[Row]:
    """On a new service, so that the memory is this size's own."""
    with embedded_service() as service:
        service.api.database(crops(data, 2, 1, 64))  # waits for the job runner to start
        return list(cases(service, data, count))


def run(data: Path) -> Iterator[Row]:
    for cases, count in ((images, 1000), (classes, 10), (pixels, 2_000_000), (stored_jobs, 2000)):
        for small, large in zip(measured(cases, data, count), measured(cases, data, 10 * count), strict=True):
            growth = f"{large.seconds / small.seconds:.1f} times the {duration(small.seconds)} of a tenth"
            note = f"{growth}; {large.note}, from {small.note}" if large.note else growth
            yield replace(large, case=f"{10 * count:,} {cases.__name__.replace('_', ' ')}: {large.case}", note=note)
