"""Every backbone, by name. A new one is a module with a `Backbone`, and its name here."""

import hashlib
import threading
import weakref

import numpy as np

from texcore.arrays import Arrays, nest, under
from texcore.features.backbone import Backbone
from texcore.features.dinov2 import Dinov2
from texcore.features.resnet18 import Resnet18
from texcore.features.weights import Weights

BACKBONES: dict[str, type[Backbone]] = {Dinov2.name: Dinov2, Resnet18.name: Resnet18}

_running: weakref.WeakValueDictionary[bytes, Backbone] = weakref.WeakValueDictionary()
_lock = threading.Lock()


def backbone_arrays(name: str, weights: Weights) -> Arrays:
    """A backbone as a model stores it. Heads that use the same one give the same arrays, so it is stored once."""
    backbone = BACKBONES[name]
    return nest(f"backbones/{name}", backbone.convert(weights(backbone.pretrained)))


def load_backbone(name: str, arrays: Arrays) -> Backbone:
    """From a model's arrays. All models that hold the same weights share one running copy."""
    own, digest = under(f"backbones/{name}", arrays), hashlib.sha256(name.encode())
    for key in sorted(own):
        digest.update(np.ascontiguousarray(own[key]).data)
    with _lock:
        backbone = _running[digest.digest()] = _running.get(digest.digest()) or BACKBONES[name](own)
    return backbone
