"""What holds for every registered method, and what holds for all the nearest-reference ones."""

import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from texcore.errors import InputError
from texcore.methods.registry import METHODS
from texcore.references import Reference
from texcore.region import Region
from texcore.sampling.random_regions import random_regions, random_shape
from texcore.studies.demo import demo_textures
from texcore.studies.study import CLASSICAL_METHODS
from texcore.training import train

QUICK = {"ftcm": {"atoms": 32, "samples": 500, "rounds": 3}}
TEXTURES = dict(list(demo_textures(96, 0).items())[:3])
REFERENCES = [Reference.of(label, label, image) for label, image in TEXTURES.items()]
UNSEEN = demo_textures(96, 1)
classical = pytest.mark.parametrize("name", CLASSICAL_METHODS)


@functools.cache
def model_of(name):
    return train(REFERENCES, name, QUICK.get(name), calibrate=False)


def grain(blur, seed):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(256, 256)), blur)
    return (128 + 40 * noise / noise.std()).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("name", [name for name, method in METHODS.items() if not method.needs_download])
@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 2**32 - 1), radius=st.integers(12, 28), ring=st.booleans())
def test_pixels_outside_the_mask_change_nothing(name, seed, radius, ring):
    rng, model = np.random.default_rng(seed), model_of(name)
    shape, image = random_shape(radius, rng), UNSEEN["brick"]
    if ring:
        shape[radius - 3 : radius + 3, radius - 3 : radius + 3] = False
    mask = np.pad(shape, [(3, 93 - side) for side in shape.shape])
    other = image.copy()
    other[~mask] = rng.integers(0, 256, other[~mask].shape)
    first, second = Region.of(image, mask), Region.of(other, mask)
    assert model.classify(first).classes == model.classify(second).classes
    assert np.array_equal(model.classify(first).descriptor, model.classify(second).descriptor, equal_nan=True)
    assert np.array_equal(model.describe(first), model.describe(second))


@classical
def test_unseen_textures_get_their_class_and_match_their_reference(name):
    model = model_of(name)
    descriptors = np.array([model.describe(reference.load()) for reference in REFERENCES])
    for index, label in enumerate(TEXTURES):
        answer = model.classify(Region.of(UNSEEN[label]))
        assert answer.label == label
        assert model.fitted.similarity(answer.descriptor, descriptors).argmax() == index


@classical
def test_probabilities_are_about_as_high_as_the_accuracy(name):
    blurs, rng = [0.6, 0.75, 0.9, 1.1, 1.4], np.random.default_rng(0)
    model = train([Reference.of(str(b), str(b), grain(b, seed)) for seed, b in enumerate(blurs)], name)
    sources = {str(blur): Region.of(grain(blur, 10 + seed)) for seed, blur in enumerate(blurs)}
    for radius in (8, 24):
        trials = [(label, region) for label, s in sources.items() for region in random_regions(s, radius, 60, rng)]
        answers = [(label, *model.classify(region).classes[0]) for label, region in trials]
        assert np.mean([p for *_, p in answers]) == pytest.approx(np.mean([a == b for a, b, _ in answers]), abs=0.12)


@classical
@pytest.mark.parametrize("value", [0, 93, 255])
def test_flat_regions_and_references_give_finite_numbers(name, value):
    flat = np.full((130, 130), value, np.uint8)
    for model in (model_of(name), train([Reference.of(x, x, flat) for x in "ab"], name, calibrate=False)):
        answer = model.classify(Region.of(flat))
        assert answer.label is None
        assert sum(p for _, p in answer.classes) == pytest.approx(1)
        assert np.isfinite(model.fitted.similarity(answer.descriptor, model.describe(Region.of(flat))[None])).all()


@classical
@pytest.mark.parametrize("where", [np.s_[:1, :1], np.s_[:2, :2], np.s_[::20, ::20]])
def test_a_region_without_evidence_is_refused(name, where):
    mask = np.zeros((96, 96), bool)
    mask[where] = True
    with pytest.raises(InputError, match=r"too small.*at least"):
        model_of(name).classify(Region.of(UNSEEN["brick"], mask))


@classical
def test_a_single_row_is_judged_by_what_it_has(name):
    row = Region.of(UNSEEN["brick"][:1])
    assert np.isfinite([p for _, p in model_of(name).classify(row).classes]).all()
    assert np.isfinite(model_of(name).describe(row)).all()


@classical
def test_a_tiny_reference_is_skipped_unless_it_is_all_that_its_class_has(name):
    speck = UNSEEN["brick"][:2, :2]
    model = train([*REFERENCES, Reference.of("speck", "brick", speck)], name, calibrate=False)
    assert model.to_bytes() == model_of(name).to_bytes()
    with pytest.raises(InputError, match="'lint'"):
        train([*REFERENCES, Reference.of("speck", "lint", speck)], name)


@classical
def test_a_method_that_cannot_segment_names_those_that_can(name):
    with pytest.raises(InputError, match="ftcm"):
        _ = model_of(name).segmenter
