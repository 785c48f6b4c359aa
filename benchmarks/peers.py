"""What one would use instead: a pretrained network in PyTorch, with its feature maps averaged under the mask.

Images are 8-bit, grey or RGB. PyTorch gets as many threads as texcore has.
"""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from transformers import Dinov2Model

from texcore.arrays import Array, Floats, Mask
from texcore.features.resnet18 import Resnet18
from texcore.kernels.threads import thread_count
from texcore.region import Box
from texcore_worker.weights import fetch

torch.set_num_threads(thread_count())


@torch.inference_mode()
def dinov2_features(image: Array, mask: Mask) -> Floats:
    """Layers 3, 6 and 12 of DINOv2-small, at the image's own scale but on at least 4×4 tokens."""
    pixels, inside = _prepared(image, mask)
    grid = [max(4, round(side / 14)) for side in inside.shape[2:]]
    pixels = functional.interpolate(pixels, [14 * cells for cells in grid], mode="bicubic")
    result = dinov2_reference()(pixels, output_hidden_states=True)
    layers = (result.hidden_states[3], result.hidden_states[6], result.last_hidden_state)
    return _averaged((tokens[:, 1:].mT.unflatten(2, grid) for tokens in layers), inside)


@torch.inference_mode()
def resnet18_features(image: Array, mask: Mask) -> Floats:
    """The stem and first three stages of ResNet-18, square-rooted."""
    pixels, inside = _prepared(image, mask)
    maps = [_convolved(pixels, "conv1", "bn1", 2).relu()]
    values = functional.max_pool2d(maps[0], 3, 2, 1)
    for stage, stride in (("layer1", 1), ("layer2", 2), ("layer3", 2)):
        values = _residual(_residual(values, f"{stage}.0", stride), f"{stage}.1", 1)
        maps.append(values)
    return _averaged((values.sqrt() for values in maps), inside)


PEERS = {"default": ("DINOv2", dinov2_features), "patchnet": ("ResNet-18", resnet18_features)}


@functools.cache
def dinov2_reference() -> Any:
    return Dinov2Model.from_pretrained("facebook/dinov2-small")


@functools.cache
def _resnet18() -> dict[str, torch.Tensor]:
    return {name: torch.tensor(array) for name, array in fetch(Resnet18.pretrained, None).items()}


def _convolved(values: torch.Tensor, convolution: str, norm: str, stride: int) -> torch.Tensor:
    weights = _resnet18()
    kernel = weights[f"{convolution}.weight"]
    mean, variance, gain, bias = (weights[f"{norm}.{end}"] for end in ("running_mean", "running_var", "weight", "bias"))
    values = functional.conv2d(values, kernel, stride=stride, padding=kernel.shape[2] // 2)
    return functional.batch_norm(values, mean, variance, gain, bias)


def _residual(values: torch.Tensor, block: str, stride: int) -> torch.Tensor:
    inner = _convolved(values, f"{block}.conv1", f"{block}.bn1", stride).relu()
    if stride > 1:
        values = _convolved(values, f"{block}.downsample.0", f"{block}.downsample.1", stride)
    return (values + _convolved(inner, f"{block}.conv2", f"{block}.bn2", 1)).relu()


def _prepared(image: Array, mask: Mask) -> tuple[torch.Tensor, torch.Tensor]:
    """The mask's bounding box, standardised and with the region's mean outside the mask; and the mask."""
    box = Box.around(mask).slices
    values, mask = np.atleast_3d(image[box]) / np.float32(255), mask[box]
    values[~mask] = values[mask].mean(axis=0)
    values = (values - np.array([0.485, 0.456, 0.406], np.float32)) / np.array([0.229, 0.224, 0.225], np.float32)
    return torch.tensor(values).permute(2, 0, 1)[None].contiguous(), torch.tensor(mask).float()[None, None]


def _averaged(maps: Iterable[torch.Tensor], inside: torch.Tensor) -> Floats:
    means = []
    for values in maps:
        shares = functional.adaptive_avg_pool2d(inside, (values.shape[2], values.shape[3]))
        means.append(values[0].flatten(1) @ (shares / shares.sum()).flatten())
    return torch.cat(means).numpy()
