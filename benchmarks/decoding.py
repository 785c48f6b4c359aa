"""Reading images, outlines and archives, and writing outlines. The inputs are made here."""

import io
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ImageOps
from scipy import ndimage
from skimage import draw, measure

from benchmarks.harness import Row, best_times, compare
from texcore.archives.reading import read_archive
from texcore.arrays import Array
from texcore.images import open_image
from texcore.region import Box
from texcore.regions import read_mask, read_region
from texcore.segmentation.outputs import geojson
from texcore.segmentation.result import Segmentation


def run(data: Path) -> Iterator[Row]:
    yield from _images()
    yield from _outlines()
    for count in (1000, 10_000):
        yield Row(f"Read a zip of {count:,} small images", *best_times(partial(_read, _archive(count)), rounds=1))


def _texture(*shape: int) -> Array:
    return np.random.default_rng(0).integers(96, 160, shape, np.uint8)


def _saved(pixels: Array, kind: str, orientation: int = 1) -> bytes:
    buffer, exif = io.BytesIO(), PIL.Image.Exif()
    if orientation != 1:
        exif[0x0112] = orientation
    PIL.Image.fromarray(pixels).save(buffer, kind, exif=exif or b"")
    return buffer.getvalue()


def _pillow(data: bytes) -> Array:
    return np.asarray(ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(data))))


def _images() -> Iterator[Row]:
    photo, tile = _saved(_texture(3000, 4000, 3), "JPEG", orientation=6), _saved(_texture(64, 64), "PNG")
    box = read_region({"bbox": [900, 700, 64, 64]}, 3000, 4000)
    yield compare(
        "64×64 region of a sideways 12-megapixel JPEG",
        lambda: open_image(photo).region(box, alone=True),
        "Pillow, decoding only",
        lambda: PIL.Image.open(io.BytesIO(photo)).load(),
    )
    yield compare("All of that JPEG, upright", lambda: open_image(photo).region(), "Pillow", partial(_pillow, photo))
    yield compare("64×64 PNG", lambda: open_image(tile).region(), "Pillow", partial(_pillow, tile), calls=200)
    mask = _saved((_texture(64, 64) > 128) * np.uint8(255), "PNG")
    yield Row("64×64 mask", *best_times(partial(read_mask, mask, 64, 64), calls=200))


def _outline(count: int, size: int) -> Array:
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    radii = size * (0.4 + 0.08 * np.sin(9 * angles))
    return size / 2 + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])


def _outlines() -> Iterator[Row]:
    small = _outline(100, 512)
    yield compare(
        "Fill 100 vertices on 512×512",
        partial(read_region, small.tolist(), 512, 512),
        "scikit-image",
        partial(draw.polygon2mask, (512, 512), small),
    )
    large = partial(read_region, _outline(300_000, 4000).tolist(), 4000, 4000)
    yield Row("Fill 300,000 vertices on 4000×4000", *best_times(large, rounds=3))
    labels = (ndimage.gaussian_filter(_texture(4, 1024, 1024) / 255, (0, 12, 12)).argmax(axis=0) + 1).astype(np.uint16)
    segmentation = Segmentation(tuple("abcd"), Box(0, 0, 1024, 1024), labels, labels.astype(np.uint8), [])
    yield compare(
        "Outline 4 classes on 1024×1024",
        partial(geojson, segmentation),
        "scikit-image",
        lambda: [measure.find_contours(labels == value) for value in range(1, 5)],
        rounds=3,
    )


def _archive(count: int) -> bytes:
    buffer, tile = io.BytesIO(), _saved(_texture(64, 64), "PNG")
    with zipfile.ZipFile(buffer, "w") as archive:
        for number in range(count):
            archive.writestr(f"{number % 10}/{number}.png", tile)
    return buffer.getvalue()


def _read(archive: bytes) -> int:
    return sum(1 for _ in read_archive(io.BytesIO(archive)))
