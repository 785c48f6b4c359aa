"""Beside an earlier release, whose `texcore` command `EARLIER_TEXCORE` names. Without that, it measures nothing."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, best_times, once
from benchmarks.queries import RADII, region_files, swatches, vistex
from benchmarks.serving import files_of
from tests.support.api import Api, texture_files
from tests.support.processes import TEXCORE, Service
from texcore.kernels.threads import thread_count

PEER = "the earlier release"


def _service(command: str, folder: Path, *arguments: str, **settings: object) -> Service:
    service = Service(folder, *arguments, threads=thread_count(), **settings)
    service.command[0] = command
    return service


def _first_start(command: str, folder: Path) -> float:
    service = _service(command, folder, "--demo", NUMBA_CACHE_DIR=folder / "kernels")

    def answer() -> None:
        image = (service.start().data_dir / "demo.png").read_bytes()
        service.api.classify("demo", image, region=[[20, 20], [90, 30], [80, 95], [25, 80]])

    try:
        return once(answer)
    finally:
        service.stop()


def _training(api: Api, files: dict[str, bytes], name: str, seed: int = 0) -> float:
    """Until it classifies. Another seed gives other crops, so the feature cache does not help."""
    database = api.database(files)
    return once(lambda: api.classify(api.train(database, name, method="default", seed=seed)["name"], files[min(files)]))


def _album(apis: list[Api], data: Path) -> Iterator[Row]:
    """The left halves of the VisTex pictures, a class each."""
    files = swatches(vistex(data, step=1))
    fewer = dict(list(files.items())[:-1])
    ours, theirs = (_training(api, fewer, "album") for api in apis)
    yield Row(f"Train on {len(fewer)} classes of VisTex", ours, PEER, theirs)
    yield Row("Train again with one more class", _training(apis[0], files, "album"), "the first training", ours)


def run(data: Path) -> Iterator[Row]:
    if not (earlier := os.environ.get("EARLIER_TEXCORE")):
        return
    photos, pictures, rng = files_of(data / "kth-tips"), vistex(data), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        commands = TEXCORE, earlier
        ours, theirs = (_first_start(command, Path(scratch, f"first-{n}")) for n, command in enumerate(commands))
        yield Row("The first start, until the demo answers", ours, PEER, theirs)
        apis = [stack.enter_context(_service(command, Path(scratch, f"{n}"))).api for n, command in enumerate(commands)]

        def beside(case: str, work: Callable[[Api], object], count: int = 1) -> Row:
            ours, theirs = best_times(*(partial(work, api) for api in apis))
            return Row(case, ours / count, PEER, theirs / count)

        yield beside(f"Import {len(photos)} photographs", lambda api: api.database(photos))
        for api in apis:
            api.train(api.database(texture_files()), "sumdiff", method="sumdiff")
            api.train(api.database(texture_files()), "patchnet", method="patchnet")
        ours, theirs = np.min([[_training(api, texture_files(), "five", n) for api in apis] for n in (0, 1)], axis=0)
        yield Row("Train on five small pictures", ours, PEER, theirs)
        ours, theirs = (_training(api, photos, "default") for api in apis)
        yield Row(f"Train on {len(photos)} photographs", ours, PEER, theirs)
        yield from _album(apis, data)
        files = [pair for radius in RADII for pair in region_files(pictures, radius, rng)]
        for model in ("sumdiff", "patchnet", "default"):

            def ask(api: Api, model: str = model) -> None:
                for image, mask in files:
                    api.classify(model, image, mask=mask)

            yield beside(f"/classify-region, {model}", ask, len(files))
