"""Opening the image files that are stored. One that is read by window is never fetched whole."""

import json
import threading
from functools import partial
from weakref import WeakKeyDictionary

from cachetools import TTLCache, cached

from texcore.images import Image
from texcore.limits import Limits
from texcore_service.pictures import Layer, StoredFile, open_layer
from texcore_service.store import Store
from texcore_service.store.blobs import Blobs

MAX_KEPT_BYTES = 512 << 20
KEPT_SECONDS = 300
READING_KEYS = ("page", "plane", "bands", "level")
"""Those parts of a layer that change the pixels."""


class OpenImages:
    """Keeps the pictures that were opened last, with whatever of them has been decoded."""

    def __init__(self, store: Store) -> None:
        kept: TTLCache[str, Image] = TTLCache(MAX_KEPT_BYTES, KEPT_SECONDS, getsizeof=_kept_bytes)
        self.open = cached(kept, _key, condition=threading.Condition())(partial(_open, store.blobs, store.settings))


_shared: WeakKeyDictionary[Store, OpenImages] = WeakKeyDictionary()


def stored_file(store: Store, blob: str, sha256: str, *, keep: bool = False) -> StoredFile:
    """A file that is read by window stays open for the next request, and so does any other that is to `keep`."""

    def open(layer: Layer) -> Image:
        if not (keep or layer.get("windowed")):
            return _open(store.blobs, store.settings, blob, layer)
        return (_shared.get(store) or _shared.setdefault(store, OpenImages(store))).open(blob, layer)

    return StoredFile(blob, sha256, open, partial(store.blobs.get, blob))


def reading_of(layer: Layer) -> str:
    return json.dumps({key: layer[key] for key in READING_KEYS if key in layer}, sort_keys=True)


def _key(blob: str, layer: Layer) -> str:
    return f"{blob} {reading_of(layer)} {layer.get('pixel_size')}"


def _open(blobs: Blobs, limits: Limits, blob: str, layer: Layer) -> Image:
    return open_layer(blobs.open(blob) if layer.get("windowed") else blobs.get(blob), layer, limits)


def _kept_bytes(image: Image) -> int:
    """An estimate for the file and its pixels, or for its list of tiles. The largest picture is still kept, alone."""
    pixels = image.width * image.height
    size = pixels // 256 + (4 << 20) if image.windowed else 2 * image.raster.pixel_bytes * pixels + 10_000
    return min(size, MAX_KEPT_BYTES)
