"""Run this file to record `dinov2_reference.npy` again, which needs PyTorch and transformers."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from texcore.errors import InputError
from texcore.features import dinov2, runtime
from texcore.features.backbones import BACKBONES, backbone_arrays, load_backbone
from texcore.features.resampling import DEVIATION, MEAN
from texcore.features.weights import default_weights
from texcore.kernels.threads import spread
from texcore.model import Model
from texcore.references import Reference
from texcore.sampling.random_regions import random_shape
from texcore.studies.demo import demo_textures
from texcore.training import train

pytestmark = pytest.mark.backbone

RECORDED = Path(__file__).with_name("dinov2_reference.npy")
ZOOM = 2


def pictures():
    """Two (3, 28, 42) patterns of waves."""
    channel, y, x = np.indices((3, 28, 42))
    waves = [np.sin(0.9 * x + channel) * np.cos(0.05 * x * y), np.sin(0.02 * (x * x + y * y) * (1 + channel))]
    return np.float32(0.5 + 0.4 * np.array(waves))


def reference_features():
    import torch
    from torch.nn import functional

    from benchmarks.peers import dinov2_reference

    with torch.inference_mode():
        pixels = functional.interpolate(torch.tensor((pictures() - MEAN) / DEVIATION), None, ZOOM, "bicubic")
        states = dinov2_reference()(pixels, output_hidden_states=True).hidden_states
        layers = [functional.layer_norm(states[layer], [dinov2.WIDTH], eps=1e-6) for layer in dinov2.BLOCKS]
        return torch.hstack([*(tokens[:, 1:].mean(dim=1) for tokens in layers), layers[-1][:, 0]]).numpy()


def running(name):
    return load_backbone(name, backbone_arrays(name, default_weights))


@pytest.fixture
def choose_providers(monkeypatch):
    runtime.providers.cache_clear()
    yield lambda names: monkeypatch.setenv("TEXCORE_PROVIDERS", names)
    runtime.providers.cache_clear()


def test_a_provider_that_is_not_installed_is_named(choose_providers):
    choose_providers("cpu, Imagined")
    with pytest.raises(InputError, match=r"names imagined, but .* has only .*cpu"):
        runtime.providers()


@pytest.mark.parametrize("name", BACKBONES)
def test_a_lone_run_on_several_threads_gives_what_runs_side_by_side_give(name):
    backbone = running(name)
    alone = [backbone.pooled(picture, ZOOM) for picture in pictures()]
    np.testing.assert_array_equal(alone, spread(lambda picture: backbone.pooled(picture, ZOOM), pictures()))


@pytest.mark.parametrize(("providers", "tolerance"), [("", 0.2), ("AzureExecutionProvider", 0.1)])
def test_every_layer_of_dinov2_agrees_with_the_reference_implementation(choose_providers, providers, tolerance):
    """Stock builds have the Azure provider, which takes none of these nodes. So the CPU runs an accelerator's graph."""
    choose_providers(providers)
    backbone = dinov2.Dinov2(dinov2.Dinov2.convert(default_weights(dinov2.Dinov2.pretrained)))
    found = np.array([backbone.pooled(picture, ZOOM) for picture in pictures()])
    assert runtime.providers()[0] == (providers or runtime.CPU)
    ours, theirs = (rows.reshape(2, -1, dinov2.WIDTH) for rows in (found, np.load(RECORDED)))
    between_pictures = np.linalg.norm(theirs[0] - theirs[1], axis=1)
    assert (np.linalg.norm(ours - theirs, axis=2) < tolerance * between_pictures).all()


def test_the_first_two_layers_of_resnet_match_their_definition():
    published = default_weights(BACKBONES["resnet18"].pretrained)

    def convolve(values, name, stride=1):
        kernel, norm = published[f"{name}.weight"], name.replace("conv", "bn")
        padded = np.pad(values, [(0, 0), *[(kernel.shape[2] // 2,) * 2] * 2])
        windows = sliding_window_view(padded, kernel.shape[2:], (1, 2))[:, ::stride, ::stride]
        mean, variance, gain, bias = (
            published[f"{norm}.{k}"] for k in ("running_mean", "running_var", "weight", "bias")
        )
        found = (np.einsum("cyxij,ocij->yxo", windows, kernel, optimize=True) - mean) / np.sqrt(variance + 1e-5)
        return (found * gain + bias).transpose(2, 0, 1)

    picture = pictures()[1, :, :16, :32]
    stem = convolve((picture - MEAN) / DEVIATION, "conv1", 2).clip(0)
    values = ndimage.maximum_filter(stem, (1, 3, 3))[:, ::2, ::2]
    for block in ("layer1.0", "layer1.1"):
        values = (values + convolve(convolve(values, f"{block}.conv1").clip(0), f"{block}.conv2")).clip(0)
    for ours, theirs in zip(running("resnet18").maps(picture, depth=2), (stem, values), strict=True):
        np.testing.assert_allclose(ours.transpose(2, 0, 1) ** 2, theirs, atol=0.01 * theirs.max())


@pytest.mark.parametrize("name", BACKBONES)
def test_maps_have_their_declared_channels_and_strides_and_equal_weights_share_one_running_copy(name):
    backbone = running(name)
    shapes = [cells.shape for cells in backbone.maps(np.tile(pictures()[0], (1, 4, 8)))]
    assert shapes == [(112 // stride, 336 // stride, n) if stride else (1, 1, n) for n, stride in backbone.layers]
    assert running(name) is backbone


@pytest.mark.parametrize("name", BACKBONES)
def test_a_saved_model_answers_by_itself_and_only_from_inside_the_mask(name):
    references = [Reference.of(label, label, image) for label, image in list(demo_textures(64, 0).items())[:3]]
    model = Model.from_bytes(train(references, params={"backbones": [name]}).to_bytes(heads=()))
    mask = random_shape(18, np.random.default_rng(0))
    for label in model.classes:
        image = demo_textures(64, 1)[label][: mask.shape[0], : mask.shape[1]]
        plain, spoiled = (model.classify(pixels, mask) for pixels in (image, image * mask[..., None]))
        assert plain.classes[0][0] == label
        assert plain.classes == spoiled.classes


def test_a_mirror_without_the_pinned_revision_still_serves_the_weights():
    pinned = BACKBONES["resnet18"].pretrained
    assert "conv1.weight" in default_weights(replace(pinned, revision="0" * 40))


if __name__ == "__main__":
    np.save(RECORDED, reference_features())
