"""The irregular-region paper's five experiments on thirty Brodatz textures, as jobs of a real service."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import Row
from benchmarks.serving import embedded_service
from tests.support.api import png
from texcore.studies.study import CLASSICAL_METHODS

PLATES = "3 4 6 9 11 16 19 21 24 29 34 36 52 53 55 57 65 68 74 77 78 79 82 83 84 92 95 102 103 105"


def run(data: Path) -> Iterator[Row]:
    """Each class is one image: the central 512×512 pixels of a 640×640 scan."""
    scans = {n: np.asarray(Image.open(data / f"brodatz/D{n}.png").convert("L")) for n in PLATES.split()}
    with embedded_service() as service:
        api = service.api
        database = api.database({f"D{n}/centre.png": png(scan[64:-64, 64:-64]) for n, scan in scans.items()})
        for method in CLASSICAL_METHODS:
            request = {"database": database, "protocol": "irregular-regions", "methods": [method]}
            start = time.perf_counter()
            rows = api.result(api.post("/comparisons", json=request))["rows"]
            scores = ", ".join(f"{row['boundary_score']:.1f}" for row in rows)
            yield Row(f"{method}, 64,920 regions", time.perf_counter() - start, note=f"boundary scores {scores}")
