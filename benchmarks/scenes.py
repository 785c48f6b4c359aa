"""Real pictures that people labelled: the paint loop beside a random forest, and a trained model on a large picture."""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from benchmarks.harness import Row, peak_megabytes
from texcore.arrays import Array
from texcore.estimators.segmenter import TextureSegmenter
from texcore.heads.pixels.validation import class_ious
from texcore.kernels.threads import thread_count
from texcore.model import Model
from texcore.region import Region
from texcore.regions import Annotation, Selection
from texcore.segmentation.painting import Painter
from texcore.segmentation.tiling import segment, segmentation_stages
from texcore.stages import run_stages

ROUNDS, STROKES_PER_CLASS, STROKE_LENGTH = 4, 8, 40
LARGE_SIDE, TILED_SIDE = 8000, 1536


def run(data: Path) -> Iterator[Row]:
    train, test = (_pictures(data / "scenes/aerial" / split) for split in ("train", "test"))
    model = TextureSegmenter().fit(*zip(*train, strict=True)).model_
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:  # so that the peak is the job's own
        yield pool.submit(large_job, model.to_bytes([]), test[0][0], LARGE_SIDE).result()
    yield tiled(model, test[0][0])
    yield paint_loop(test)


def _pictures(folder: Path) -> list[tuple[Array, Array]]:
    paths = sorted(folder.glob("??.png"))
    return [(np.asarray(Image.open(path)), np.asarray(Image.open(path.with_suffix(".labels.png")))) for path in paths]


def _repeated(image: Array, side: int) -> Region:
    return Region.of(np.pad(image, [(0, side - len(image)), (0, side - image.shape[1]), (0, 0)], "symmetric"))


def large_job(saved: bytes, image: Array, side: int) -> Row:
    model, region, start = Model.from_bytes(saved), _repeated(image, side), time.perf_counter()
    run_stages(segmentation_stages(model, lambda: region, region.box))
    note = f"peak {peak_megabytes():.0f} MB"
    return Row(f"segment {side**2 / 1e6:.0f} MP of aerial pictures as a job", time.perf_counter() - start, note=note)


def tiled(model: Model, image: Array) -> Row:
    region, start = _repeated(image, TILED_SIDE), time.perf_counter()
    labels, seconds = segment(model, region).labels, time.perf_counter() - start
    agreement = np.mean(labels == segment(model, region, tile_side=TILED_SIDE).labels)
    return Row(
        f"segment {TILED_SIDE}×{TILED_SIDE} in tiles", seconds, note=f"{agreement:.3%} of pixels as when untiled"
    )


def paint_loop(pictures: list[tuple[Array, Array]]) -> Row:
    """Each method gets the same first strokes, and then strokes on its own errors."""
    found = np.array([[_rounds(make(image), truth) for make in (_painter, _forest)] for image, truth in pictures])
    (first, last, seconds), (peer_first, peer_last, peer_seconds) = found.mean(axis=0)
    note = f"100 less mean IoU: {first:.1f} to {last:.1f}; the peer's: {peer_first:.1f} to {peer_last:.1f}"
    return Row("update after new strokes", seconds, "scikit-image features, 60 trees", peer_seconds, note)


def _rounds(update: Callable[[Array], Array], truth: Array) -> tuple[float, float, float]:
    """The first and last errors, and the median time of an update."""
    rng, strokes, wrong, errors, times = np.random.default_rng(0), np.zeros_like(truth), truth, [], []
    for _ in range(ROUNDS + 1):
        strokes, start = np.maximum(strokes, _strokes(wrong, rng)), time.perf_counter()
        found = update(strokes)
        times.append(time.perf_counter() - start)
        errors.append(100 - 100 * float(np.nanmean(class_ious(truth, found, int(truth.max())))))
        wrong = truth * (found != truth)
    return errors[0], errors[-1], float(np.median(times[1:]))


def _strokes(labels: Array, rng: np.random.Generator) -> Array:
    """Straight, 3 pixels wide and cut to their class. They start more often deep inside it."""
    drawn = np.zeros_like(labels)
    for label in np.unique(labels[labels > 0]):
        depth, lines = (
            np.minimum(ndimage.distance_transform_edt(labels == label), 4).ravel(),
            np.zeros(labels.shape, bool),
        )
        for middle in rng.choice(labels.size, STROKES_PER_CLASS, p=depth / depth.sum()):
            steps = np.linspace(-0.5, 0.5, 2 * STROKE_LENGTH) * STROKE_LENGTH * np.exp(1j * rng.uniform(0, np.pi))
            points = np.rint([steps.imag, steps.real]).astype(int) + np.c_[list(divmod(middle, labels.shape[1]))]
            lines.flat[np.ravel_multi_index(tuple(points), labels.shape, mode="clip")] = True
        drawn[ndimage.maximum_filter(lines, 3) & (labels == label)] = label
    return drawn


def _painter(image: Array) -> Callable[[Array], Array]:
    painter, region = Painter(), Region.of(image)

    def update(strokes: Array) -> Array:
        selections = {str(label): Selection.around(strokes == label) for label in range(1, int(strokes.max()) + 1)}
        found = painter.segment(region, [Annotation(name, name, own) for name, own in selections.items() if own])
        return np.array([0, *map(int, found.classes)]).take(found.labels)

    return update


def _forest(image: Array) -> Callable[[Array], Array]:
    from skimage.feature import multiscale_basic_features
    from sklearn.ensemble import RandomForestClassifier

    features = multiscale_basic_features(image, sigma_min=0.5, sigma_max=8, channel_axis=-1)
    forest = RandomForestClassifier(60, min_samples_leaf=3, random_state=0, n_jobs=thread_count())

    def update(strokes: Array) -> Array:
        found = forest.fit(features[strokes > 0], strokes[strokes > 0]).predict(features.reshape(strokes.size, -1))
        return np.where(strokes, strokes, found.reshape(strokes.shape))

    return update
