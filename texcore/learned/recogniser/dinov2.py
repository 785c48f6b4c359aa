"""DINOv2-small (Oquab et al., 2023) with 8-bit weights, run only on the tokens that a region covers."""

import functools
import hashlib
import threading
import weakref

import numpy as np

from texcore.arrays import Array, Arrays, Floats, nest, under
from texcore.learned.recogniser.graph import Graph
from texcore.learned.recogniser.resampling import coverage, network_input, resize
from texcore.protocol import Pretrained
from texcore.region import Box

PRETRAINED = Pretrained(
    "facebook/dinov2-small", "model.safetensors", "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
)
PATCH = 14
WIDTH = 384
HEADS = 6
POOLED_LAYERS = (2, 4, 6, 9, 12)
LEAST_COVERAGE = 0.3
GREATEST_WEIGHT = 64
"""Not 127: x86 processors without VNNI add pairs of 8-bit products in 16 bits, which larger weights overflow."""


def convert(published: Arrays) -> Arrays:
    """The published weights in the form that a model stores."""
    embeddings = under("embeddings", {name.replace(".", "/", 1): array for name, array in published.items()})
    positions = embeddings["position_embeddings"][0]
    arrays = {
        "patch": embeddings["patch_embeddings.projection.weight"].reshape(WIDTH, -1).T,
        "start": embeddings["cls_token"] + positions[0],
        "positions": (positions[1:] + embeddings["patch_embeddings.projection.bias"]).astype(np.float16),
    }
    for layer in range(max(POOLED_LAYERS)):
        prefix = f"encoder.layer.{layer}."
        block = {name.removeprefix(prefix): array for name, array in published.items() if name.startswith(prefix)}
        for kind in ("weight", "bias"):
            parts = [block[f"attention.attention.{part}.{kind}"] for part in ("query", "key", "value")]
            block[f"qkv.{kind}"] = np.concatenate(parts)
            arrays |= {f"{layer}/{norm}/{kind}": block[f"{norm}.{kind}"] for norm in ("norm1", "norm2")}
        for name, source, gain in (
            ("qkv", "qkv", 1),
            ("mix", "attention.output.dense", block["layer_scale1.lambda1"]),
            ("widen", "mlp.fc1", 1),
            ("narrow", "mlp.fc2", block["layer_scale2.lambda1"]),
        ):
            arrays |= nest(
                f"{layer}/{name}", _quantised(block[f"{source}.weight"].T * gain, block[f"{source}.bias"] * gain)
            )
    return arrays


class Dinov2:
    def __init__(self, arrays: Arrays) -> None:
        graph = Graph()

        def linear(name: str, values: str) -> str:
            part = under(name, arrays)
            return graph("com.microsoft.DynamicQuantizeMatMul", values, part["weight"], part["scale"], "", part["bias"])

        def norm(name: str, values: str) -> str:
            return graph("LayerNormalization", values, arrays[f"{name}/weight"], arrays[f"{name}/bias"], epsilon=1e-6)

        tokens = graph("Add", graph("MatMul", "patches", arrays["patch"]), "positions")
        tokens, states = graph("Concat", arrays["start"], tokens, axis=1), []
        for layer in range(max(POOLED_LAYERS)):
            qkv = linear(f"{layer}/qkv", norm(f"{layer}/norm1", tokens))
            split = graph.several(3, "Split", qkv, axis=2, num_outputs=3)
            attended = graph("com.microsoft.MultiHeadAttention", *split, num_heads=HEADS)
            tokens = graph("Add", tokens, linear(f"{layer}/mix", attended))
            wide = graph("com.microsoft.Gelu", linear(f"{layer}/widen", norm(f"{layer}/norm2", tokens)))
            tokens = graph("Add", tokens, linear(f"{layer}/narrow", wide))
            if layer + 1 in POOLED_LAYERS:
                states.append(graph("LayerNormalization", tokens, np.ones(WIDTH, np.float32), epsilon=1e-6))
        inputs = {"patches": (1, "tokens", 3 * PATCH**2), "positions": (1, "tokens", WIDTH)}
        self._run = graph.compile(inputs, [graph("Concat", *states, axis=0)])
        side = round(len(arrays["positions"]) ** 0.5)
        grid = np.ascontiguousarray(arrays["positions"].T, np.float32).reshape(WIDTH, side, side)
        self._positions = functools.lru_cache(128)(lambda *shape: resize(grid, *shape).reshape(WIDTH, -1).T.copy())

    def features(self, cuts: Floats, zoom: float) -> Floats:
        """For each cut, each pooled layer's standardised tokens averaged under the mask, and the last class token."""
        # One run for each: activations are scaled to 8 bits together, so a batch would let regions affect each other.
        return np.array([self._describe(planes, zoom) for planes in cuts])

    def _describe(self, planes: Floats, zoom: float) -> Floats:
        down, across = Box.around(~np.isnan(planes[0])).slices
        planes = planes[:, down, across]
        mask = ~np.isnan(planes[0])
        rows, columns = (max(1, round(n * zoom / PATCH)) for n in mask.shape)
        image = network_input(planes, mask, rows * PATCH, columns * PATCH)
        patches = image.reshape(3, rows, PATCH, columns, PATCH).transpose(1, 3, 0, 2, 4).reshape(rows * columns, -1)
        shares = coverage(mask, rows, columns).ravel()
        kept = shares >= LEAST_COVERAGE * shares.max()
        (states,) = self._run(patches=patches[kept][None], positions=self._positions(rows, columns)[kept][None])
        return np.concatenate([(shares[kept] / shares[kept].sum() @ states[:, 1:]).ravel(), states[-1, 0]])


_running: weakref.WeakValueDictionary[bytes, Dinov2] = weakref.WeakValueDictionary()
_lock = threading.Lock()


def shared(arrays: Arrays) -> Dinov2:
    """One running copy for all the models that hold the same weights."""
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[name]).data)
    with _lock:
        backbone = _running[digest.digest()] = _running.get(digest.digest()) or Dinov2(arrays)
    return backbone


def _quantised(weight: Array, bias: Array) -> Arrays:
    scale = (np.abs(weight).max(axis=0) / GREATEST_WEIGHT + 1e-20).astype(np.float32)
    return {"weight": np.rint(weight / scale).astype(np.int8), "scale": scale, "bias": bias}
