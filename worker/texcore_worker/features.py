"""The workers' feature cache. Features reveal their pictures, so it is emptied whenever a picture is erased."""

import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from texcore.features.cache import FeatureCache
from texcore_service.store import OUTAGES, Store
from texcore_service.store.garbage import PICTURES_ERASED
from texcore_service.store.space import free_bytes
from texcore_service.store.tables import facts


def open_features(store: Store) -> FeatureCache:
    """A thread watches over it for the life of the process."""
    settings = store.settings
    folder = (settings.feature_cache_dir or settings.data_dir / "features") / store.installation

    def watch() -> None:
        while True:
            with suppress(OSError, *OUTAGES):
                _empty_if_due(store, folder)
            time.sleep(settings.sweep_seconds)

    threading.Thread(target=watch, daemon=True).start()
    return FeatureCache(folder, settings.feature_cache_bytes)


def _empty_if_due(store: Store, folder: Path) -> None:
    """A file in the folder is named after the last erasure that it has been emptied for."""
    if not folder.exists():
        return
    with store.read() as connection:
        erasure = connection.scalar(sa.select(facts.c.value).where(facts.c.name == PICTURES_ERASED))
    mark = folder / f"emptied-{erasure}"
    if (erasure and not mark.exists()) or free_bytes(folder) < 2 * store.settings.min_free_bytes:
        shutil.rmtree(folder)
        folder.mkdir()
        mark.touch()
