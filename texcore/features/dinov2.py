"""DINOv2-small (Oquab et al., 2023) with 8-bit weights, run only on the tokens that a mask covers."""

import functools

import numpy as np

from texcore.arrays import Array, Arrays, Floats, nest, under
from texcore.features.backbone import Backbone, Layer, cell_weights
from texcore.features.graph import Graph
from texcore.features.resampling import resize
from texcore.features.runtime import Session
from texcore.features.weights import Pretrained

PATCH = 14
WIDTH = 384
HEADS = 6
BLOCKS = (2, 4, 6, 9, 12)
"""The transformer blocks whose outputs are the layers."""
MAX_WEIGHT = 64
"""Not 127: x86 processors without VNNI add pairs of 8-bit products in 16 bits, which larger weights overflow."""


class Dinov2(Backbone):
    """The maps are the standardised tokens after each of `BLOCKS`, and then the last class token."""

    name = "dinov2"
    pretrained = Pretrained(
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "model.safetensors",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    )
    layers = (*[Layer(WIDTH, PATCH)] * len(BLOCKS), Layer(WIDTH, None))
    input_multiple = PATCH

    @staticmethod
    def convert(published: Arrays) -> Arrays:
        embeddings = under("embeddings", {name.replace(".", "/", 1): array for name, array in published.items()})
        positions = embeddings["position_embeddings"][0]
        arrays = {
            "patch": embeddings["patch_embeddings.projection.weight"].reshape(WIDTH, -1).T,
            "start": embeddings["cls_token"] + positions[0],
            "positions": (positions[1:] + embeddings["patch_embeddings.projection.bias"]).astype(np.float16),
        }
        for index in range(BLOCKS[-1]):
            prefix = f"encoder.layer.{index}."
            block = {name.removeprefix(prefix): array for name, array in published.items() if name.startswith(prefix)}
            for kind in ("weight", "bias"):
                parts = [block[f"attention.attention.{part}.{kind}"] for part in ("query", "key", "value")]
                block[f"qkv.{kind}"] = np.concatenate(parts)
                arrays |= {f"{index}/{norm}/{kind}": block[f"{norm}.{kind}"] for norm in ("norm1", "norm2")}
            for name, source, gain in (
                ("qkv", "qkv", 1),
                ("mix", "attention.output.dense", block["layer_scale1.lambda1"]),
                ("widen", "mlp.fc1", 1),
                ("narrow", "mlp.fc2", block["layer_scale2.lambda1"]),
            ):
                weight, bias = block[f"{source}.weight"].T * gain, block[f"{source}.bias"] * gain
                arrays |= nest(f"{index}/{name}", _quantised(weight, bias))
        return arrays

    def __init__(self, arrays: Arrays) -> None:
        self._network = functools.cache(functools.partial(_network, arrays))
        side = round(len(arrays["positions"]) ** 0.5)
        grid = np.ascontiguousarray(arrays["positions"].T, np.float32).reshape(WIDTH, side, side)
        self._positions = functools.lru_cache(128)(lambda *shape: resize(grid, *shape).reshape(WIDTH, -1).T.copy())

    def forward(self, image: Floats, mask: Floats, depth: int) -> list[Floats]:
        # One image per run: activations are scaled to 8 bits together, so a batch would let images affect each other.
        rows, columns = mask.shape
        patches = image.reshape(3, rows, PATCH, columns, PATCH).transpose(1, 3, 0, 2, 4).reshape(rows * columns, -1)
        kept = np.flatnonzero(cell_weights(mask))
        network = self._network(min(depth, len(BLOCKS)))
        (states,) = network(patches=patches[kept][None], positions=self._positions(rows, columns)[kept][None])
        maps = np.zeros((len(states), rows * columns, WIDTH), np.float32)
        maps[:, kept] = states[:, 1:]
        return [*maps.reshape(-1, rows, columns, WIDTH), states[-1:, :1]][:depth]


def _network(arrays: Arrays, depth: int) -> Session:
    graph = Graph()

    def linear(name: str, values: str) -> str:
        return graph.quantised_linear(values, **under(name, arrays))

    def norm(name: str, values: str) -> str:
        return graph("LayerNormalization", values, arrays[f"{name}/weight"], arrays[f"{name}/bias"], epsilon=1e-6)

    tokens = graph("Add", graph("MatMul", "patches", arrays["patch"]), "positions")
    tokens, states = graph("Concat", arrays["start"], tokens, axis=1), []
    for index in range(BLOCKS[depth - 1]):
        qkv = linear(f"{index}/qkv", norm(f"{index}/norm1", tokens))
        split = graph.several(3, "Split", qkv, axis=2, num_outputs=3)
        attended = graph("com.microsoft.MultiHeadAttention", *split, num_heads=HEADS)
        tokens = graph("Add", tokens, linear(f"{index}/mix", attended))
        hidden = graph("com.microsoft.Gelu", linear(f"{index}/widen", norm(f"{index}/norm2", tokens)))
        tokens = graph("Add", tokens, linear(f"{index}/narrow", hidden))
        if index + 1 in BLOCKS:
            states.append(graph("LayerNormalization", tokens, np.ones(WIDTH, np.float32), epsilon=1e-6))
    inputs = {"patches": (1, "tokens", 3 * PATCH**2), "positions": (1, "tokens", WIDTH)}
    return graph.compile(inputs, [graph("Concat", *states, axis=0)])


def _quantised(weight: Array, bias: Array) -> Arrays:
    scale = (np.abs(weight).max(axis=0) / MAX_WEIGHT + 1e-20).astype(np.float32)
    return {"weight": np.rint(weight / scale).astype(np.int8), "scale": scale, "bias": bias}
