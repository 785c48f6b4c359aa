"""Texture classification, retrieval, segmentation and defect detection.

Names are imported when they are first used, so that the command line starts without NumPy.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from texcore.errors import InputError
    from texcore.estimators.classifier import TextureClassifier
    from texcore.estimators.detector import AnomalyDetector
    from texcore.estimators.segmenter import TextureSegmenter
    from texcore.estimators.transformers import BackboneFeatures, TextureFeatures
    from texcore.model import Model, load
    from texcore.references import Reference
    from texcore.region import Region
    from texcore.training import train

__all__ = [
    "AnomalyDetector",
    "BackboneFeatures",
    "InputError",
    "Model",
    "Reference",
    "Region",
    "TextureClassifier",
    "TextureFeatures",
    "TextureSegmenter",
    "load",
    "train",
]

_MODULES = {
    "AnomalyDetector": "estimators.detector",
    "BackboneFeatures": "estimators.transformers",
    "InputError": "errors",
    "Model": "model",
    "Reference": "references",
    "Region": "region",
    "TextureClassifier": "estimators.classifier",
    "TextureFeatures": "estimators.transformers",
    "TextureSegmenter": "estimators.segmenter",
    "load": "model",
    "train": "training",
}

# Read by onnxruntime and the hub's client as they are imported, which texcore does only after this.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'texcore' has no attribute {name!r}")
    return getattr(importlib.import_module(f"texcore.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
