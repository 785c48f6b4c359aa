"""A database and a model named `demo`, made from synthetic textures, and a picture to try them on."""

import functools
from pathlib import Path

import sqlalchemy as sa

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


@functools.cache
def query_png() -> bytes:
    return preview(Region.of(demo_query()[0]), None)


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
        pictures = [
            _picture(f"{label}/1.png", label, preview(Region.of(pixels), None))
            for label, pixels in demo_textures(SIDE).items()
        ]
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
