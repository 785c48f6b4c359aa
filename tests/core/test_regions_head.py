import numpy as np
import pytest
from scipy import ndimage

from texcore.errors import InputError
from texcore.kernels import threads
from texcore.references import Reference
from texcore.region import Region
from texcore.retrieval.tiles import TILE, describe_tiles
from texcore.sampling.random_regions import random_regions, random_shape
from texcore.training import train

GRAINS = {"fine": (0.7, 0.7), "coarse": (2.5, 2.5), "streaked": (0.7, 5)}


def texture(name, seed, side=96):
    rng = np.random.default_rng([seed, *name.encode()])
    if name == "checks":
        return np.uint8(40 + 170 * ((np.indices((side, side)) // 3).sum(axis=0) % 2) + rng.integers(0, 9, (side, side)))
    noise = ndimage.gaussian_filter(rng.standard_normal((side, side)), GRAINS[name], mode="wrap")
    return np.uint8((128 + 35 * noise / noise.std()).clip(0, 255))


def references(label=lambda name: name):
    return [Reference.of(name, label(name), texture(name, 0)) for name in GRAINS]


def regions(image, radius=16, count=10):
    return list(random_regions(Region.of(image), radius, count, np.random.default_rng(0)))


def accuracy(model, change=lambda image: image, radius=16):
    found = [(name, model.classify(r)) for name in GRAINS for r in regions(change(texture(name, 1, 128)), radius)]
    return np.mean([answer.classes[0][0] == name for name, answer in found])


def train_patchnet(references, params=None):
    return train(references, "patchnet", params)


@pytest.fixture(scope="module")
def model():
    return train_patchnet(references())


def test_unseen_regions_get_their_class_at_every_size(model):
    assert all(accuracy(model, radius=radius) >= 0.95 for radius in (10, 16, 40))


def test_ordinary_changes_of_light_are_tolerated(model):
    assert accuracy(model, lambda image: np.uint8(255 * 0.8 * (image / 255) ** 1.2)) >= 0.95


def test_pixels_outside_the_mask_never_count(model):
    mask = random_shape(14, np.random.default_rng(0))
    image = texture("fine", 1)[: mask.shape[0], : mask.shape[1]]
    plain, spoiled = (model.classify(Region.of(np.where(mask, image, np.uint8(fill)), mask)) for fill in (0, 255))
    assert plain.classes == spoiled.classes
    np.testing.assert_array_equal(plain.descriptor, spoiled.descriptor)


def test_pixels_outside_a_references_mask_never_count_even_where_a_held_strip_is_empty():
    y, x = np.indices((96, 96))
    mask = (y < 60) & (x > y // 2) | (y == 95) & (x == 0)

    def trained(fill):
        images = {name: np.where(mask, texture(name, 0), np.uint8(fill)) for name in GRAINS}
        return train_patchnet([Reference.of(name, name, image, mask) for name, image in images.items()])

    first = trained(0)
    assert first.to_bytes(heads=()) == trained(255).to_bytes(heads=())
    assert accuracy(first) >= 0.9


def test_the_same_seed_gives_the_same_bytes_on_any_number_of_threads(model, monkeypatch):
    other = 1 if threads.thread_count() > 1 else 3
    monkeypatch.setattr(threads, "thread_count", lambda: other)
    assert train_patchnet(references()).to_bytes(heads=()) == model.to_bytes(heads=())


def test_confidence_falls_with_size(model):
    def confidence(radius):
        return np.mean([model.classify(r).classes[0][1] for name in GRAINS for r in regions(texture(name, 1), radius)])

    assert confidence(3) < confidence(16)


def test_a_texture_unlike_every_class_gets_no_label_and_known_ones_do(model):
    assert all(model.classify(region).label is None for region in regions(texture("checks", 1)))
    assert np.mean([model.classify(r).label == name for name in GRAINS for r in regions(texture(name, 1))]) >= 0.8


def test_a_speck_is_refused_but_a_line_and_a_huge_region_are_answered(model):
    with pytest.raises(InputError, match="too small"):
        model.classify(Region.of(texture("fine", 1)[:2, :2]))
    assert np.isfinite(model.classify(Region.of(texture("fine", 1)[:1])).descriptor).all()
    assert model.classify(Region.of(np.tile(texture("coarse", 1), (20, 30)))).label == "coarse"


def test_a_class_with_small_references_is_still_found_in_a_large_region():
    sides = {"fine": 24, "coarse": 160, "streaked": 160}
    model = train_patchnet([Reference.of(name, name, texture(name, 0, side)) for name, side in sides.items()])
    assert accuracy(model, radius=50) >= 0.95


@pytest.mark.parametrize("params", [None, {"rotation_invariant": True}])
def test_turned_textures_are_recognised_with_or_without_the_option(params):
    model = train_patchnet(references(), params)
    for angle in (35, 90):
        assert accuracy(model, lambda image, a=angle: ndimage.rotate(image, a, reshape=False, mode="grid-wrap")) >= 0.95


def test_colour_alone_tells_classes_apart():
    tints = {"moss": (0.6, 1, 0.6), "rust": (1, 0.6, 0.6)}
    model = train_patchnet([Reference.of(k, k, np.uint8(texture("fine", 0)[..., None] * v)) for k, v in tints.items()])
    for name, tint in tints.items():
        assert model.classify(Region.of(np.uint8(texture("fine", 1, 30)[..., None] * tint))).classes[0][0] == name


@pytest.mark.parametrize("labels", [{}, {"fine": "fine"}, {"fine": "fine", "coarse": "coarse"}], ids=len)
def test_small_regions_land_near_whole_images_with_no_one_or_some_labels(labels):
    model, names = train_patchnet(references(labels.get)), [*GRAINS, "checks"]
    index = np.array([model.describe(Region.of(texture(name, 2))) for name in names])
    np.testing.assert_allclose(np.linalg.norm(index, axis=1), 1, atol=1e-5)
    found = [(name, model.classify(region)) for name in names for region in regions(texture(name, 1))]
    assert np.mean([names[np.argmax(index @ answer.descriptor)] == name for name, answer in found]) >= 0.95
    # An unlabelled grain is the fine one enlarged or blurred, which may pass for another photograph of it.
    for known in [*labels, "checks"]:
        assert np.mean([answer.label == labels.get(name) for name, answer in found if name == known]) >= 0.9


@pytest.mark.parametrize(
    "images", [[np.zeros((40, 40)), np.ones((40, 40))], [np.eye(4), np.eye(3)[::-1]]], ids=["flat", "tiny"]
)
def test_degenerate_references_still_give_finite_answers(images):
    model = train_patchnet([Reference.of(str(n), str(n), image) for n, image in enumerate(images)])
    answer = model.classify(Region.of(texture("fine", 1)))
    assert sum(probability for _, probability in answer.classes) == pytest.approx(1)
    assert np.isfinite(answer.descriptor).all()


def test_classes_that_differ_only_in_direction_or_scale_stay_apart():
    def looks(seed):
        streaked = texture("streaked", seed, 160)
        return {"level": streaked, "upright": streaked.T, "enlarged": ndimage.zoom(streaked[:100, :100], 1.6)}

    model = train_patchnet([Reference.of(name, name, image) for name, image in looks(0).items()])
    found = [model.classify(r).label == name for name, image in looks(1).items() for r in regions(image, 24)]
    assert np.mean(found) >= 0.85


def test_a_stated_pixel_size_tells_a_coarse_texture_from_a_near_view_of_a_fine_one():
    def weave(period):
        y, x = np.indices((200, 200)) * 2 * np.pi / period
        return np.uint8(128 + 50 * (np.sin(x) + np.sin(y)) + np.random.default_rng(period).normal(0, 4, x.shape))

    model = train_patchnet(
        [Reference.of(k, k, weave(v), pixel_size=1e-4) for k, v in {"fine": 6, "coarse": 18}.items()]
    )

    def best(period, pixel_size):
        return model.classify(Region.of(weave(period), pixel_size=pixel_size)).classes[0][0]

    assert [best(18, None), best(18, 1e-4 / 3), best(6, None), best(6, 3e-4)] == ["coarse", "fine", "fine", "coarse"]


def test_a_small_patch_is_found_in_a_large_picture_at_its_own_scale_and_at_four_times_it(model):
    picture = np.tile(texture("fine", 3), (12, 14))
    picture[100:300, 900:1100] = texture("streaked", 3, 200)
    picture[500:1140, 100:740] = ndimage.zoom(texture("checks", 3, 160), 4, order=1)
    vectors, boxes = describe_tiles(model, Region.of(picture))
    assert len(vectors) < 1.8 * picture.size / TILE**2
    for name, (x, y, side) in {"streaked": (900, 100, 200), "checks": (100, 500, 640)}.items():
        box = boxes[np.argmax(vectors @ model.classify(texture(name, 4)).descriptor)]
        assert x < box[0] + box[2] / 2 < x + side
        assert y < box[1] + box[3] / 2 < y + side


def test_the_default_method_never_falls_back_when_it_has_no_weights(tmp_path, monkeypatch):
    monkeypatch.setenv("TEXCORE_WEIGHTS_DIR", str(tmp_path))
    with pytest.raises(InputError, match="patchnet") as caught:
        train(references())
    assert caught.value.code == "weights_unavailable"
