"""The command line, with its own start-up, on five small pictures and on the 810 photographs of KTH-TIPS."""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Row, best_times
from benchmarks.serving import embedded_service, watched
from tests.support.api import texture_files
from tests.support.processes import TEXCORE, Service, environment


def texcore(service: Service, *arguments: object) -> None:
    command = [TEXCORE, *map(str, arguments)]
    subprocess.run(command, env=environment({"url": service.url}), check=True, capture_output=True)


def session(service: Service, folder: Path, output: Path) -> Iterator[Row]:
    name, photos = folder.name, sorted(folder.glob("*/*"))
    for case, arguments in {
        "add": ["add", name, folder],
        "add again": ["add", name, folder],
        "train": ["train", name],
        "compare": ["compare", name, "--report", output / "report.html"],
    }.items():
        yield watched(service, f"{len(photos)} images: {case}", partial(texcore, service, *arguments))
    for case, options in {"classify": [], "segment": ["-o", output / "overlay.png"]}.items():
        yield Row(
            f"{len(photos)} images: {case}", *best_times(partial(texcore, service, case, name, photos[0], *options))
        )


def run(data: Path) -> Iterator[Row]:
    with embedded_service() as service, tempfile.TemporaryDirectory() as scratch:
        service.api.database(texture_files())  # waits for the job runner to start
        for id, file in texture_files().items():
            (path := Path(scratch, "swatches", id)).parent.mkdir(parents=True)
            path.write_bytes(file)
        yield Row("--help", *best_times(partial(texcore, service, "--help")))
        for folder in (Path(scratch, "swatches"), data / "kth-tips"):
            yield from session(service, folder, Path(scratch))
