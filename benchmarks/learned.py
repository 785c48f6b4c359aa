"""`patchnet` and the default method on the left halves of the 112 Brodatz textures, beside pretrained peers.

A peer's training is only its describing 40 regions a class at each of radii 8, 16 and 32, worked out from a sample.
"""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import Row, best_times, peak_megabytes
from texcore.arrays import Array, Mask
from texcore.kernels import warm_up
from texcore.model import Model
from texcore.random_regions import random_regions
from texcore.references import Reference
from texcore.region import Region
from texcore.training import train
from texcore_worker.weights import fetch

PEER_REGIONS_A_CLASS = 40
SAMPLED_REGIONS = 20


def run(data: Path) -> Iterator[Row]:
    # A fresh process each, and before PyTorch is imported, so that the peak memory is training's own.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        trained = {method: pool.submit(_train, data, method).result() for method in ("default", "patchnet")}
    from benchmarks import peers

    references, rng = _references(data), np.random.default_rng(0)
    regions = {
        radius: [
            cut for source in references[:SAMPLED_REGIONS] for cut in random_regions(source.load(), radius, 1, rng)
        ]
        for radius in (8, 16, 32, 64)
    }
    for method, peer, describe in (
        ("default", "DINOv2", peers.dinov2_features),
        ("patchnet", "ResNet-18", peers.resnet18_features),
    ):
        seconds, megabytes, saved = trained[method]
        model = Model.from_bytes(saved)
        paces = {radius: _paces(model, describe, cuts) for radius, cuts in regions.items()}
        theirs = sum(paces[radius][1] for radius in (8, 16, 32)) * PEER_REGIONS_A_CLASS * len(references)
        note = f"peak {megabytes:.0f} MB, model {len(saved) / 1e6:.0f} MB; peer from {SAMPLED_REGIONS} regions a radius"
        yield Row(f"train {method}, {len(references)} classes", seconds, peer, theirs, note)
        for radius, (ours, theirs) in paces.items():
            yield Row(f"classify with {method}, radius {radius}", ours, peer, theirs)


def _references(data: Path) -> list[Reference]:
    images = {path.stem: np.asarray(Image.open(path)) for path in sorted(data.glob("brodatz/*.png"))}
    return [Reference.of(name, name, image[:, : image.shape[1] // 2]) for name, image in images.items()]


def _train(data: Path, method: str) -> tuple[float, float, bytes]:
    references = _references(data)
    warm_up()
    start = time.perf_counter()
    model = train(references, method, weights=partial(fetch, folder=None))
    return time.perf_counter() - start, peak_megabytes(), model.to_bytes()


def _paces(model: Model, describe: Callable[[Array, Mask], object], regions: list[Region]) -> list[float]:
    """Our seconds for one region, and the peer's."""
    times = best_times(
        lambda: [model.classify(region) for region in regions],
        lambda: [describe(region.pixels, region.mask) for region in regions],
        rounds=2,
    )
    return [seconds / len(regions) for seconds in times]
