from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter

from texcore.errors import InputError
from texcore.methods.ftcm import MAX_REFERENCES_PER_CLASS
from texcore.references import Reference
from texcore.region import Region
from texcore.retrieval.tiles import MAX_PLAIN_TILES, describe_tiles
from texcore.segmentation.tiling import segment
from texcore.sparse.atoms_picture import atoms_picture
from texcore.sparse.ormp import Frame
from texcore.studies.demo import demo_query, demo_textures
from texcore.studies.tile_model import PAPER_TEXTURES, TILE_A, TileTexture, paper_mosaic
from texcore.training import train

QUICK = {"atoms": 40, "samples": 2000, "rounds": 8}


def references(images, mask=None):
    return [Reference.of(name, name, image, mask) for name, image in images.items()]


@pytest.fixture(scope="module")
def model():
    return train(references(demo_textures(128)), "ftcm", QUICK)


def test_the_tile_model_passes_through_its_control_points_and_is_bilinear_between():
    image = TileTexture(TILE_A, 0, 1 / 8).render((16, 16), (1 / 8, 1 / 8))
    np.testing.assert_allclose(image[::2, ::2], np.tile(TILE_A, (2, 2)), atol=1e-6)
    assert image[3, 3] == pytest.approx(TILE_A[1:3, 1:3].mean())
    turned = TileTexture(TILE_A, 90, 1 / 4).render((4, 4), (7 / 8, 1 / 8))
    np.testing.assert_allclose(turned, np.rot90(TILE_A), atol=1e-6)


def test_the_papers_six_synthetic_textures_are_under_one_per_cent_wrong():
    rng = np.random.default_rng(0)
    images = {str(index): texture.sample((256, 256), rng) for index, texture in enumerate(PAPER_TEXTURES.values())}
    mosaic, truth = paper_mosaic(rng)
    found = segment(train(references(images), "ftcm", calibrate=False), Region.of(mosaic), {"sigma": 2})
    assert np.mean(found.labels != truth + 1) < 0.01


@pytest.mark.parametrize("nonlinearity", ["log", "sqrt", "arcsine", "none"])
def test_labels_are_the_least_smoothed_cost(model, nonlinearity):
    region = Region.of(demo_query(96)[0])
    blocks = sliding_window_view(region.grey(), (5, 5)).reshape(-1, 25)
    errors = np.array([Frame(atoms).code(blocks, 3).errors for atoms in model.arrays["frames"]], float)
    angles = np.arcsin(np.sqrt(errors) / np.linalg.norm(blocks, axis=1))
    costs = {"log": np.log(errors + 1e-5), "sqrt": np.sqrt(errors), "arcsine": angles, "none": errors}[nonlinearity]
    costs = np.pad(costs.reshape(-1, 92, 92), ((0, 0), (2, 2), (2, 2)), "edge")
    found = segment(model, region, {"sigma": 3, "nonlinearity": nonlinearity})
    assert np.mean(found.labels == gaussian_filter(costs, (0, 3, 3)).argmin(axis=0) + 1) > 0.9995


@pytest.mark.parametrize("nonlinearity", ["log", "sqrt", "arcsine", "none"])
def test_potts_labelling_finds_the_demo_mosaic_under_any_nonlinearity(model, nonlinearity):
    image, truth = demo_query(192)
    found = segment(model, Region.of(image), {"labelling": "potts", "nonlinearity": nonlinearity})
    assert np.mean(found.labels != truth + 1) < 0.05


def test_tiles_and_pixels_outside_the_mask_do_not_change_a_segmentation(model):
    image, _ = demo_query(200)
    mask = np.hypot(*(np.indices((200, 200)) - 100)) < 90
    whole = segment(model, Region.of(image, mask), {"sigma": 3})
    tiled = segment(model, Region.of(image * mask[..., None], mask), {"sigma": 3}, tile_side=64)
    np.testing.assert_array_equal(whole.labels, tiled.labels)
    assert np.count_nonzero(whole.labels) == mask.sum()


def test_a_region_is_nearest_to_its_own_texture(model):
    described = np.array([model.describe(Region.of(image)) for image in demo_textures(128).values()])
    for name, image in demo_textures(40, seed=1).items():
        found = model.classify(Region.of(image, np.tri(40)))
        assert found.label == model.classes[model.fitted.similarity(found.descriptor, described).argmax()] == name


def test_a_descriptor_is_the_mean_cost_of_the_blocks(model):
    region = Region.of(demo_textures(20, seed=1)["brick"])
    blocks = sliding_window_view(region.grey(), (5, 5)).reshape(-1, 25)
    expected = [np.log(Frame(atoms).code(blocks, 3).errors + 1e-5).mean() for atoms in model.arrays["frames"]]
    np.testing.assert_allclose(model.describe(region), expected, rtol=1e-5)


def test_training_depends_on_the_seed_and_on_nothing_outside_the_masks():
    images, mask = demo_textures(48), np.tri(48, dtype=bool)
    scrubbed = {name: image * mask[..., None] for name, image in images.items()}
    first, second, other = (
        train(references(source, mask), "ftcm", QUICK, seed=seed, calibrate=False)
        for source, seed in ((images, 0), (scrubbed, 0), (images, 1))
    )
    assert first.to_bytes() == second.to_bytes()
    assert not np.array_equal(first.arrays["frames"], other.arrays["frames"])


def test_a_class_learns_from_all_its_images_but_loads_a_bounded_number():
    images, loaded = demo_textures(32), set()

    def copy(number):
        reference = Reference.of(str(number), "either", images["brick" if number < 1500 else "dots"])
        return replace(reference, load=lambda: (loaded.add(number), reference.load())[1])

    many = [*map(copy, range(3000)), Reference.of("other", "other", images["basket"])]
    model = train(many, "ftcm", QUICK, calibrate=False)
    assert len(loaded) <= 2 * MAX_REFERENCES_PER_CLASS
    for name, label in (("brick", "either"), ("dots", "either"), ("basket", "other")):
        assert model.classify(Region.of(demo_textures(32, seed=1)[name])).label == label


@pytest.mark.parametrize("params", [{"block": 2, "sparsity": 1}, {"block": 8, "sparsity": 6}, {"accelerated": True}])
def test_other_settings_learn_too(params):
    model = train(references(demo_textures(64)), "ftcm", QUICK | params, calibrate=False)
    image, truth = demo_query(192)
    assert np.mean(segment(model, Region.of(image), {"sigma": 4}).labels != truth + 1) < 0.25


@pytest.mark.parametrize("params", [{"block": 2, "sparsity": 4}, {"atoms": 2}, {"atoms": 10**6}, {"block": 1}])
def test_impossible_settings_are_refused(params):
    with pytest.raises(InputError, match="Bad params"):
        train(references(demo_textures(16)), "ftcm", params)


def test_what_holds_no_whole_block_is_refused_by_name(model):
    images = demo_textures(64)
    with pytest.raises(InputError, match="5×5"):
        model.classify(Region.of(images["dots"], np.eye(64)))
    with pytest.raises(InputError, match="'thread'"):
        train([*references(images), Reference.of("t", "thread", images["dots"], np.eye(64))], "ftcm", QUICK)


def test_the_contact_sheet_shows_each_atom_at_full_contrast(model):
    picture, atom = atoms_picture(model.arrays["frames"][2]), model.arrays["frames"][2, 1].reshape(5, 5)
    assert picture.dtype == np.uint8
    np.testing.assert_allclose(picture[1:26:5, 28:53:5], 255 * (atom - atom.min()) / np.ptp(atom), atol=0.51)


def test_a_large_reference_has_a_tile_for_a_texture_that_fills_part_of_it(model):
    image, patch = demo_textures(520)["denim"], demo_textures(260, seed=2)["brick"]
    image[260:, 260:] = patch
    mask = np.ones((520, 520), bool)
    mask[:20] = mask[:250, :250] = False
    vectors, boxes = describe_tiles(model, Region.of(image, mask))
    assert boxes[0].tolist() == [0, 20, 520, 500]
    assert 4 < len(vectors) == len(boxes) <= MAX_PLAIN_TILES + 1
    assert all(mask[y : y + h, x : x + w].mean() > 0.5 for x, y, w, h in boxes)
    assert boxes[model.fitted.similarity(model.describe(Region.of(patch)), vectors).argmax(), :2].min() >= 260


@pytest.mark.parametrize(("shape", "rows"), [((4, 400), [0]), ((256, 256), [1]), ((6, 9000), range(20, 27))])
def test_tiles_are_bounded_whatever_the_shape(model, shape, rows):
    vectors, boxes = describe_tiles(model, Region.of(np.random.default_rng(0).random(shape)))
    assert len(vectors) == len(boxes) in rows
