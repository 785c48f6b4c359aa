"""Converting the arrays of a model of format 1 to today's layout."""

import re

import numpy as np

from texcore.arrays import Arrays, json_array, nest, nest_numbered, numbered, under
from texcore.heads.regions.ensemble import NETWORK_FEATURES

RENAMED = {
    r"method/dinov2/": "method/backbones/dinov2/",
    r"method/network/": "method/regions/networks/0/",
    r"method/projections/": "method/regions/embeddings/",
    r"method/heads/(\d+)/(\d+)/votes": r"method/regions/ensembles/\1/0/heads/\2/coefficients",
    r"method/heads/(\d+)/": r"method/regions/ensembles/\1/0/heads/",
}


def convert(arrays: Arrays) -> Arrays:
    """Format 1 had one domain, heads for each size, and no pixel size."""
    arrays = {_renamed(name): array for name, array in arrays.items()}
    if "calibration/weights" in arrays:
        arrays |= {name: arrays[name][:, None] for name in ("calibration/weights", "calibration/thresholds")}
        arrays["calibration/gates"] = np.zeros((len(arrays["calibration/weights"]), 0))
    if embeddings := numbered("method/regions/embeddings", arrays):
        arrays |= {f"method/regions/{name}": array for name, array in _regions(arrays, embeddings).items()}
    if segmenter := under("method/segmenter", arrays):
        arrays = {name: array for name, array in arrays.items() if not name.startswith("method/segmenter/")}
        arrays |= nest("method/pixels", _pixels(segmenter))
    return arrays


def _renamed(name: str) -> str:
    return next((re.sub(old, new, name) for old, new in RENAMED.items() if re.match(old, name)), name)


def _regions(arrays: Arrays, embeddings: list[Arrays]) -> Arrays:
    added = {
        "backbones": json_array(["dinov2"] if under("method/backbones", arrays) else []),
        "pixel_size": json_array(None),
        "zooms": np.array([3.2, 2.2, 1.45, 1, 1]),
        "networks/0/bands": np.array(3),
        "networks/0/steered": np.array(False),
        "groups": np.arange(len(embeddings)),
        "centres": np.zeros((len(embeddings), len(embeddings[0]["centre"])), np.float32),
    }
    for size in range(len(embeddings)):
        if heads := numbered(f"method/regions/ensembles/{size}/0/heads", arrays):
            added[f"ensembles/{size}/0/starts"] = NETWORK_FEATURES * np.arange(len(heads))
            settings = {"normalised": np.array(False), "distance_weight": np.array(0.3, np.float32)}
            added |= nest_numbered(f"ensembles/{size}/0/heads", [settings] * len(heads))
    return added


def _pixels(old: Arrays) -> Arrays:
    """A layer's bias becomes its last row, and confidence stays as it was."""
    layers = under("layers", old)
    joined = {
        name: np.vstack([weights.reshape(-1, weights.shape[3]), layers[f"{name}/bias"]])
        for name, weights in layers.items()
        if not name.endswith("/bias")
    }
    kept = {"weight": old["weight"], "gaussians": old["balls"], "calibration": np.arange(256, dtype=np.uint8)}
    return nest("layers", joined) | kept
