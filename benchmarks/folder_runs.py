"""A command's run over a folder, start-up and table included, beside the library on the same files and cores."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.commands import texcore
from benchmarks.harness import Row, best_times
from benchmarks.serving import embedded_service, files_of
from tests.support.processes import Service
from texcore.images import open_image
from texcore.kernels.threads import spread
from texcore.model import Model

METHODS = ("default", "patchnet")
TRAINING_IMAGES = 30


def library(model: Model, files: list[Path]) -> None:
    spread(lambda file: model.classify(open_image(file.read_bytes()).region()), files)


def command(service: Service, name: str, folder: Path, table: Path) -> None:
    table.unlink(missing_ok=True)
    texcore(service, "classify", name, folder, "-o", table)


def measure(service: Service, folder: Path, method: str, table: Path, rounds: int = 2) -> Iterator[Row]:
    files = files_of(folder)
    training = dict(list(files.items())[:: max(1, len(files) // TRAINING_IMAGES)])
    name = service.api.train(service.api.database(training), method=method)["name"]
    model = Model.from_bytes(service.api.get(f"/models/{name}/export", params={"fit_heads": False}).content)
    paths, case = [folder / id for id in files], f"{len(files)} images of {folder.name}, {method}"
    ours, theirs = best_times(
        partial(command, service, name, folder, table), partial(library, model, paths), rounds=rounds
    )
    yield Row(f"{case}: classify", ours, "the library", theirs, f"{theirs / ours:.0%} of its throughput")
    resume = partial(texcore, service, "classify", name, folder, "-o", table)
    yield Row(f"{case}: resume a whole table", *best_times(resume, rounds=1))


def run(data: Path) -> Iterator[Row]:
    with embedded_service() as service, tempfile.TemporaryDirectory() as scratch:
        for method in METHODS:
            yield from measure(service, data / "kth-tips", method, Path(scratch, "rows.csv"))
