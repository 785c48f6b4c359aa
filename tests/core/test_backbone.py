"""Run this file to record `dinov2_reference.npy` again, which needs PyTorch and transformers."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

from texcore.errors import InputError
from texcore.features import dinov2
from texcore.features.resampling import DEVIATION, MEAN
from texcore.model import Model
from texcore.references import Reference
from texcore.region import Region
from texcore.sampling.random_regions import random_shape
from texcore.studies.demo import demo_textures
from texcore.training import train
from texcore_worker.weights import fetch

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


@pytest.fixture(scope="module")
def weights():
    try:
        return dinov2.convert(fetch(dinov2.PRETRAINED, None))
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def backbone(weights):
    return dinov2.shared(weights)


def test_every_pooled_layer_agrees_with_the_reference_implementation(backbone):
    ours, theirs = (
        rows.reshape(2, -1, dinov2.WIDTH) for rows in (backbone.features(pictures(), ZOOM), np.load(RECORDED))
    )
    between_pictures = np.linalg.norm(theirs[0] - theirs[1], axis=1)
    assert (np.linalg.norm(ours - theirs, axis=2) < 0.2 * between_pictures).all()


def test_a_regions_features_do_not_depend_on_its_batch(backbone):
    np.testing.assert_array_equal(backbone.features(pictures(), ZOOM)[1:], backbone.features(pictures()[1:], ZOOM))


def test_equal_weights_share_one_running_copy(weights, backbone):
    assert dinov2.shared({name: array.copy() for name, array in weights.items()}) is backbone


def test_a_saved_default_model_answers_by_itself_and_only_from_inside_the_mask(weights):
    references = [Reference.of(name, name, image) for name, image in demo_textures(64, 0).items()]
    model = Model.from_bytes(train(references, weights=partial(fetch, folder=None)).to_bytes())
    mask = random_shape(18, np.random.default_rng(0))
    for name, image in demo_textures(64, 1).items():
        image = image[: mask.shape[0], : mask.shape[1]]
        plain, spoiled = (model.classify(Region.of(pixels, mask)) for pixels in (image, image * mask[..., None]))
        assert plain.classes[0][0] == name
        assert plain.classes == spoiled.classes


if __name__ == "__main__":
    np.save(RECORDED, reference_features())
