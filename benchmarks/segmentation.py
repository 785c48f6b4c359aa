"""Segmenting Brodatz mosaics: beside scikit-image, by area, in tiles against the whole, and with foreign patches."""

import multiprocessing
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import Row, best_times, peak_megabytes
from texcore.arrays import Array
from texcore.kernels.threads import thread_count
from texcore.model import Model
from texcore.references import Reference
from texcore.region import Region
from texcore.segmentation.tiling import segment, segmentation_stages
from texcore.stages import run_stages
from texcore.training import train

NUMBERS = range(1, 113, 7)
HALF = 320
"""References are the left halves, and mosaics are cut from the right."""
REGULAR_NUMBERS = (16, 55, 77)
FOREIGN_NUMBERS = range(4, 113, 7)
PATCH_RADIUS = 20
CELL = 160
SIDES = (1000, 2000, 4000, 8000)
PEER_PIXELS_PER_CLASS = 3000


def run(data: Path) -> Iterator[Row]:
    album = _album(data, NUMBERS)
    model = _trained(album)
    # A fresh process each, and before the peer is imported, so that the peak memory is the job's own.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        yield from [pool.submit(_job, model.to_bytes(["pixels"]), album, side).result() for side in SIDES]
    yield _beside_peer(model, album)

    region, start = Region.of(_mosaic(album, 2048)[0]), time.perf_counter()
    tiled, seconds = segment(model, region), time.perf_counter() - start
    agreement = np.mean(tiled.labels == segment(model, region, tile_side=2048).labels)
    yield Row("segment 2048×2048 in tiles", seconds, note=f"{agreement:.3%} of pixels as when untiled")

    foreign, regular = _album(data, FOREIGN_NUMBERS), _album(data, REGULAR_NUMBERS)
    yield _inspection(_trained(regular), regular, foreign)
    yield _inspection(model, album, foreign)


def _album(data: Path, numbers: Iterable[int]) -> Array:
    return np.stack([np.asarray(Image.open(data / f"brodatz/D{number}.png")) for number in numbers])


def _trained(album: Array) -> Model:
    references = [Reference.of(f"{n:02}", f"{n:02}", image[:, :HALF]) for n, image in enumerate(album)]
    return train(references, "patchnet", calibrate=False)


def _inspection(model: Model, album: Array, foreign: Array) -> Row:
    """Each class in turn, with a disc of a texture that the model has never seen in its middle."""
    distance = np.hypot(*(np.indices((256, 256)) - 128))
    patch, far = distance < PATCH_RADIUS, distance > PATCH_RADIUS + 8
    cases = [(index % len(album), texture) for index, texture in enumerate(foreign)]
    images = [np.where(patch, texture[:256, :256], album[index, :256, HALF : HALF + 256]) for index, texture in cases]
    segment(model, Region.of(images[0]), {"reject_unknown": True})  # which fits the heads
    start = time.perf_counter()
    labels = np.array([segment(model, Region.of(image), {"reject_unknown": True}).labels for image in images])
    seconds, own = (time.perf_counter() - start) / len(cases), np.array([[index + 1] for index, _ in cases])
    note = (
        f"{np.mean(labels[:, patch] == 0):.0%} of foreign pixels unlabelled, {np.mean(labels[:, patch] == own):.0%} "
        f"unnoticed; {np.mean(labels[:, far] == 0):.1%} of normal pixels unlabelled"
    )
    return Row(f"reject the unknown in 256×256, {len(album)} classes", seconds, note=note)


def _mosaic(album: Array, side: int) -> tuple[Array, Array]:
    """Wavy cells of random classes, and each pixel's label. A row at a time, so that it adds little to the peak."""
    cells = np.random.default_rng(0).integers(len(album), size=(side // CELL + 2,) * 2)
    image, truth, x = np.empty((side, side), np.uint8), np.empty((side, side), np.uint8), np.arange(side)
    for y in range(side):
        row = cells[(y + 20 + (20 * np.sin(x / 50)).astype(int)) // CELL, (x + 20 + int(20 * np.sin(y / 60))) // CELL]
        image[y], truth[y] = album[row, y % album.shape[1], HALF + x % HALF], row + 1
    return image, truth


def _job(saved: bytes, album: Array, side: int) -> Row:
    model, region = Model.from_bytes(saved), Region.of(_mosaic(album, side)[0])
    segment(model, Region.of(album[0, :64, :64]))
    start = time.perf_counter()
    run_stages(segmentation_stages(model, lambda: region, region.box))
    seconds, megapixels = time.perf_counter() - start, side**2 / 1e6
    note = f"{seconds / megapixels:.2f} s a megapixel, peak {peak_megabytes():.0f} MB"
    return Row(f"segment {megapixels:.0f} MP as a job", seconds, note=note)


def _beside_peer(model: Model, album: Array) -> Row:
    from skimage.feature import multiscale_basic_features
    from sklearn.ensemble import RandomForestClassifier

    def features(image: Array) -> Array:
        found: Array = multiscale_basic_features(image, sigma_min=0.5, sigma_max=8)
        return found.reshape(image.size, -1)

    rng, (image, truth) = np.random.default_rng(0), _mosaic(album, 512)
    samples = np.vstack([rng.choice(features(texture[:, :HALF]), PEER_PIXELS_PER_CLASS) for texture in album])
    forest = RandomForestClassifier(60, min_samples_leaf=3, random_state=0, n_jobs=thread_count())
    forest.fit(samples, np.arange(1, len(album) + 1).repeat(PEER_PIXELS_PER_CLASS))
    ours, theirs = best_times(
        lambda: segment(model, Region.of(image)), lambda: forest.predict(features(image)), rounds=3
    )
    error = np.mean(segment(model, Region.of(image)).labels != truth)
    note = f"{error:.1%} of pixels wrong; the peer's time includes no smoothing"
    return Row("segment 512×512", ours, "scikit-image features, random forest", theirs, note)
