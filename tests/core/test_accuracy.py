"""Floors on the learned methods' accuracy, on textures that are hard enough for a regression to show."""

import io

import numpy as np
import PIL.Image
import pytest
import skimage.data
from scipy import ndimage

from texcore import Reference, Region, train
from texcore.features.cache import FeatureCache
from texcore.sampling.random_regions import random_regions

SIDE = 192


def surfaces():
    """Photographs and filtered noise, each 192 by 384, with one histogram so that only texture tells them apart."""
    noise = np.random.default_rng(0).standard_normal((4, 512, 512))
    found = {name: getattr(skimage.data, name)() for name in ("brick", "grass", "gravel")} | {
        "clouds": ndimage.gaussian_filter(noise[0], 1) + 4 * ndimage.gaussian_filter(noise[0], 5),
        "fibres": ndimage.gaussian_filter(noise[1], (1, 5)),
        "veins": np.abs(ndimage.gaussian_filter(noise[2], 3)),
        "cells": ndimage.distance_transform_edt(noise[3] < 2.5),
    }
    ranks = {name: image[:SIDE, : 2 * SIDE].argsort(None, stable=True).argsort() for name, image in found.items()}
    return {name: np.uint8(30 + 195 * rank / rank.size).reshape(SIDE, -1) for name, rank in ranks.items()}


def photographed_again(image, rng):
    """By other means than the training's own augmentation."""
    zoom = 2 ** rng.uniform(-0.8, 0.9)
    picture = PIL.Image.fromarray(image).resize((round(SIDE * zoom), round(SIDE * zoom * rng.uniform(0.85, 1))))
    picture = picture.rotate(rng.uniform(0, 360), PIL.Image.Resampling.BICUBIC)
    left, top = (n // 2 - 32 for n in picture.size)
    gain, gamma = rng.uniform(0.7, 1.1), rng.uniform(0.8, 1.25)
    picture = picture.crop((left, top, left + 64, top + 64)).point(lambda v: 255 * gain * (v / 255) ** gamma)
    picture.save(file := io.BytesIO(), "JPEG", quality=80)
    return Region.of(np.asarray(PIL.Image.open(file)))


@pytest.fixture(scope="module", params=["patchnet", pytest.param("default", marks=pytest.mark.backbone)])
def model(request):
    return train([Reference.of(name, name, image[:, :SIDE]) for name, image in surfaces().items()], request.param)


def answers(model, regions_of):
    rng = np.random.default_rng(1)
    return [(name, model.classify(r)) for name, image in surfaces().items() for r in regions_of(image[:, SIDE:], rng)]


def accuracy(found):
    return np.mean([answer.classes[0][0] == name for name, answer in found])


@pytest.mark.parametrize(("radius", "floor"), [(8, 0.9), (20, 0.97)])
def test_regions_of_the_same_photograph(model, radius, floor):
    assert accuracy(answers(model, lambda image, rng: random_regions(Region.of(image), radius, 20, rng))) >= floor


def test_other_photographs_are_recognised_with_honest_confidence_and_found_by_search(model):
    found = answers(model, lambda image, rng: [photographed_again(image, rng) for _ in range(20)])
    assert accuracy(found) >= 0.93
    assert np.mean([answer.classes[0][1] for _, answer in found]) == pytest.approx(accuracy(found), abs=0.1)
    assert np.mean([answer.label is None for _, answer in found]) <= 0.15
    index = np.array([model.describe(Region.of(image[:, :SIDE])) for image in surfaces().values()])
    names = list(surfaces())
    assert np.mean([names[np.argmax(index @ answer.descriptor)] == name for name, answer in found]) >= 0.9


@pytest.mark.backbone
@pytest.mark.slow
def test_classes_that_differ_only_in_the_last_two_of_six_bands_are_told_apart_and_a_second_training_reuses_features(
    tmp_path,
):
    def scene(sigma, seed):
        noise = np.random.default_rng([seed, sigma]).standard_normal((64, 64, 6))
        bands = np.dstack([ndimage.gaussian_filter(noise[..., n], sigma if n > 3 else 1) for n in range(6)])
        return np.uint8((128 + 30 * bands / bands.std(axis=(0, 1))).clip(0, 255))

    def trained(sigmas):
        references = [Reference.of(str(sigma), str(sigma), scene(sigma, 0)) for sigma in sigmas]
        return train(references, cache=FeatureCache(tmp_path)), len(list(tmp_path.glob("*/*")))

    (_, first), (model, both) = trained([1, 2]), trained([1, 2, 4])
    assert both < 1.5 * first
    assert all(model.classify(scene(sigma, seed)).classes[0][0] == str(sigma) for sigma in (1, 2, 4) for seed in (1, 2))
