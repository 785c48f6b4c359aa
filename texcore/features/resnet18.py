"""ResNet-18 (He et al., 2016) up to its third stage, with timm's ImageNet weights."""

import functools

import numpy as np

from texcore.arrays import Arrays, Floats
from texcore.features.backbone import Backbone, Layer
from texcore.features.graph import Graph
from texcore.features.runtime import Session
from texcore.features.weights import Pretrained

STAGES = 3


class Resnet18(Backbone):
    """The maps are the square roots of the stem's and each stage's outputs, which evens out their long tails."""

    name = "resnet18"
    pretrained = Pretrained(
        "timm/resnet18.a1_in1k",
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "model.safetensors",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    )
    layers = (Layer(64, 2), Layer(64, 4), Layer(128, 8), Layer(256, 16))
    input_multiple = 16

    @staticmethod
    def convert(published: Arrays) -> Arrays:
        """Batch normalisation is folded into the convolutions."""
        arrays: Arrays = {}
        for key, kernel in published.items():
            if kernel.ndim == 4 and not key.startswith(f"layer{STAGES + 1}"):
                name = key.removesuffix(".weight")
                norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
                gain = published[f"{norm}.weight"] / np.sqrt(published[f"{norm}.running_var"] + 1e-5)
                arrays[f"{name}/weight"] = (kernel * gain[:, None, None, None]).astype(np.float16)
                arrays[f"{name}/bias"] = published[f"{norm}.bias"] - gain * published[f"{norm}.running_mean"]
        return arrays

    def __init__(self, arrays: Arrays) -> None:
        self._network = functools.cache(functools.partial(_network, arrays))

    def forward(self, image: Floats, mask: Floats, depth: int) -> list[Floats]:
        return [cells[0] for cells in self._network(depth)(image=image[None])]


def _network(arrays: Arrays, depth: int) -> Session:
    graph = Graph()

    def convolve(name: str, values: str, stride: int = 1) -> str:
        kernel, bias = arrays[f"{name}/weight"].astype(np.float32), arrays[f"{name}/bias"]
        return graph("Conv", values, kernel, bias, strides=[stride] * 2, pads=[kernel.shape[2] // 2] * 4)

    maps = [graph("Relu", convolve("conv1", "image", 2))]
    values = graph("MaxPool", maps[0], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in range(1, depth):
        for block in (0, 1):
            name, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
            residual = convolve(f"{name}.conv2", graph("Relu", convolve(f"{name}.conv1", values, stride)))
            shortcut = convolve(f"{name}.downsample.0", values, stride) if stride == 2 else values
            values = graph("Relu", graph("Add", residual, shortcut))
        maps.append(values)
    outputs = [graph("Sqrt", graph("Transpose", cells, perm=[0, 2, 3, 1])) for cells in maps]
    return graph.compile({"image": (1, 3, "height", "width")}, outputs)
