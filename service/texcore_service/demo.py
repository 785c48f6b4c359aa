"""The demos' files, made from synthetic textures, and the database and model that `serve --demo` installs."""

import functools
import io
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from texcore.images import open_image, preview
from texcore.region import Region
from texcore.studies.demo import demo_query, demo_textures
from texcore_service.runtime import Runtime
from texcore_service.store import databases, jobs, tables, uploads, versions
from texcore_service.store.uploads import NewPicture, NewReference

NAME = "demo"
METHOD = "patchnet"
SIDE = 160
"""Small references make the first start quick."""
QUERY_FILE = "demo.png"
REGION = "[[20,20],[90,30],[80,95],[25,80]]"
SWATCH_SIDE = 96
SWATCH_TINTS = [(1, 1, 1), (1.1, 0.95, 0.8), (0.8, 0.95, 1.1), (0.75, 0.75, 0.75), (0.85, 1.1, 0.85), (1.1, 0.8, 1)]
SOUND_PICTURES = 8
CLOTH = "denim"


@functools.cache
def query_png() -> bytes:
    return _png(demo_query()[0])


def references() -> dict[str, bytes]:
    return {f"{label}/1.png": _png(pixels) for label, pixels in demo_textures(SIDE).items()}


def swatches() -> dict[str, bytes]:
    """Each texture in several tints, to search among."""
    return {
        f"{label}/{seed + 1}.png": _png((pixels * np.array(tint)).clip(0, 255).astype(np.uint8))
        for seed, tint in enumerate(SWATCH_TINTS)
        for label, pixels in demo_textures(SWATCH_SIDE, seed).items()
    }


def sound_cloth() -> dict[str, bytes]:
    return {f"good/{seed}.png": _png(demo_textures(SIDE, seed)[CLOTH]) for seed in range(SOUND_PICTURES)}


def faulty_cloth_png() -> bytes:
    """Another piece of the sound cloth, with a tear and a stain."""
    pixels = demo_textures(2 * SIDE, SOUND_PICTURES)[CLOTH]
    y, x = np.indices(pixels.shape[:2])
    pixels[(abs(y - 60 - x / 4 - 3 * np.sin(x / 9)) < 2.5) & (abs(x - 100) < 45)] = (225, 220, 205)
    stain = np.exp(-((np.hypot(x - 225, (y - 220) * 1.3) / 20) ** 4))[..., None]
    return _png((pixels * (1 - stain * np.array([0.2, 0.5, 0.8]))).astype(np.uint8))


FILES: dict[str, Callable[[], bytes]] = {
    QUERY_FILE: query_png,
    "demo.zip": lambda: _zipped(references()),
    "demo-search.zip": lambda: _zipped(swatches()),
    "demo-defects.zip": lambda: _zipped(sound_cloth()),
    "demo-defects.png": faulty_cloth_png,
}
"""What the workbench sets its demos up from."""


def install(runtime: Runtime) -> Path:
    """Make whatever is missing, and wait for the model. Returns the picture's path."""
    store = runtime.store
    path = runtime.settings.data_dir / QUERY_FILE
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(query_png())
    with store.write() as connection:
        if versions.find(connection, name=NAME) or jobs.active(connection, subject=NAME):
            key = None
        else:
            existing = connection.execute(sa.select(tables.databases).filter_by(name=NAME)).first()
            key = (existing or databases.create(connection, NAME)).key
    if key is not None:
        pictures = [_picture(id, id.partition("/")[0], data) for id, data in references().items()]
        uploads.add(store, runtime.models, key, pictures, store.write)
        runtime.submit(jobs.Order("training", NAME, key, {"database": NAME, "method": METHOD, "params": {}, "seed": 0}))
    while not runtime.closing.wait(0.05):
        with store.read() as connection:
            if not jobs.active(connection, subject=NAME):
                break
    return path


def _picture(id: str, label: str, data: bytes) -> NewPicture:
    image = open_image(data)
    return NewPicture(id, data, image, [NewReference(id, label, None, image.region())])


def _png(pixels: NDArray[np.uint8]) -> bytes:
    return preview(Region.of(pixels), None)


def _zipped(files: dict[str, bytes]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()
