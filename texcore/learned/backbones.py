"""The pretrained networks together. Models that hold the same weights share one running copy."""

import hashlib
import threading
import weakref

import numpy as np

from texcore.arrays import Arrays, Floats, nest, under
from texcore.learned import dinov2
from texcore.learned.sizes import Size
from texcore.methods.protocol import Weights
from texcore.region import Box

PRETRAINED = {"dinov2": dinov2.PRETRAINED}


def backbone_arrays(weights: Weights) -> Arrays:
    return nest("dinov2", dinov2.convert(weights(dinov2.PRETRAINED)))


class Backbones:
    def __init__(self, arrays: Arrays) -> None:
        self._dinov2 = dinov2.Dinov2(under("dinov2", arrays))

    def features(self, cuts: Floats, size: Size) -> list[Floats]:
        rows = []
        for planes in cuts:
            mask = ~np.isnan(planes[0])
            down, across = Box.around(mask).slices
            rows.append(self._dinov2.features(planes[:, down, across], mask[down, across], size.dinov2_zoom))
        return [np.array(rows)]


_running: weakref.WeakValueDictionary[bytes, Backbones] = weakref.WeakValueDictionary()
_lock = threading.Lock()


def shared_backbones(arrays: Arrays) -> Backbones:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[name]).data)
    with _lock:
        backbones = _running[digest.digest()] = _running.get(digest.digest()) or Backbones(arrays)
    return backbones
