"""The learned segmenter, and segmenting in tiles and stages."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import ndimage

from texcore.arrays import pack
from texcore.errors import InputError
from texcore.heads.pixels import costs as cell_costs
from texcore.heads.pixels.fitting import fit_segmenter
from texcore.heads.pixels.inference import SegmentParams
from texcore.kernels import threads
from texcore.methods.registry import method_named
from texcore.model import Model
from texcore.protocol import PixelLabels, TrainingSet
from texcore.references import Reference
from texcore.region import Box, Intensities, Region
from texcore.segmentation.result import Segmentation
from texcore.segmentation.tiling import segment, segmentation_stages
from texcore.segmentation.unknown import rejected
from texcore.stages import no_progress, run_stages
from texcore.training import fit_head, train

GRAINS = {"across": (0.5, 2.5), "down": (2.5, 0.5), "fine": (0.6, 0.6)}


def texture(grain, shape, seed):
    """Every grain has the same mean and contrast."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), grain, mode="wrap")
    return (128 + 36 * field / field.std()).clip(0, 255).astype(np.uint8)


def mosaic(height, width):
    y, x = np.indices((height, width))
    truth = ((y + 12 * np.sin(x / 25)) // 70 + x // 90).astype(int) % 3
    return np.choose(truth, [texture(grain, truth.shape, 9) for grain in GRAINS.values()]), truth + 1


def references(side=128):
    return [Reference.of(name, name, texture(grain, (side, side), 1)) for name, grain in GRAINS.items()]


def segmenting_model(sources, **options):
    """`patchnet` without the part that classifies regions."""
    method, window = method_named("patchnet"), Intensities(colour=False)
    classes, params = tuple(sorted({source.label for source in sources})), method.params.parse(options)
    sources = [source.read_as(window) for source in sources]
    arrays = fit_segmenter(TrainingSet(sources, classes, params, 0, window, None), no_progress, pretrained=False)
    return Model(method, params, 0, classes, window, arrays, None, partial(fit_head, references=sources))


@pytest.fixture(scope="module")
def learned():
    return segmenting_model(references())


@pytest.fixture(scope="module")
def ftcm():
    return train(references(64), "ftcm", {"atoms": 16, "sparsity": 2, "samples": 500, "rounds": 4}, calibrate=False)


@pytest.fixture(params=["learned", "ftcm"])
def model(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("light", [lambda v: v, lambda v: 0.75 * v, lambda v: v**1.3])
def test_a_mosaic_is_labelled_under_ordinary_changes_of_light(learned, light):
    image, truth = mosaic(203, 251)
    found = segment(learned, Region.of(light(image / 255)))
    wrong = found.labels != truth
    assert wrong.mean() < 0.04
    assert min(found.held_out_iou.values()) > 0.7
    assert found.confidence[wrong].mean() < 0.75 * found.confidence[~wrong].mean()


def test_more_smoothness_gives_shorter_boundaries(learned):
    region = Region.of(texture((1.1, 0.6), (128, 128), 3))
    found = [segment(learned, region, {"smoothness": factor}).labels for factor in (0, 0.1, 4)]
    rough, medium, smooth = (np.count_nonzero(np.diff(labels)) for labels in found)
    assert rough > medium > smooth


def test_a_foreign_patch_is_left_unlabelled_only_on_request(learned):
    image, _ = mosaic(210, 270)
    y, x = np.indices(image.shape)
    distance = np.hypot(y - 100, x - 135)
    image = np.where(distance < 20, 128 + 70 * np.sin((x + y) / 2), image).astype(np.uint8)
    assert segment(learned, Region.of(image)).labels.all()
    found = segment(learned, Region.of(image), {"reject_unknown": True})
    assert np.mean(found.labels[distance < 20] == 0) > 0.9
    assert np.mean(found.labels[distance > 32] == 0) < 0.01
    assert not found.confidence[found.labels == 0].any()


def test_a_faintly_foreign_island_with_a_label_of_its_own_is_rejected(learned, monkeypatch):
    island = np.hypot(*(np.indices((96, 96)) - 48)) < 16
    monkeypatch.setattr(type(learned.detector), "novelty", lambda *_: np.where(island, 0.15, -0.3).astype(np.float32))
    found = PixelLabels(island.astype(np.uint16) + 1, np.full(island.shape, 200, np.uint8))
    kept = rejected(learned, Region.of(island * np.uint8(9)), found, SegmentParams(reject_unknown=True), no_progress)
    assert ((kept.labels == 0) == island).all()


def test_turned_textures_are_labelled_after_learning_from_narrow_masks_and_small_images():
    stripes = np.broadcast_to(np.arange(128) % 40 < 16, (128, 128))
    sources = [Reference.of("a", "grain", texture(GRAINS["across"], (128, 128), 1), stripes)]
    sources += [Reference.of(f"b{n}", "round", texture((1.1, 1.1), (24, 24), n)) for n in range(12)]
    truth = np.tri(128, dtype=int)
    image = np.choose(truth, [texture(grain, truth.shape, 20) for grain in (GRAINS["down"], (1.1, 1.1))])
    found = segment(segmenting_model(sources, rotation_invariant=True), Region.of(image))
    assert np.mean(found.labels != truth + 1) < 0.06


def test_training_gives_the_same_bytes_on_another_number_of_threads(learned, monkeypatch):
    other = 1 if threads.thread_count() > 1 else 2
    monkeypatch.setattr(threads, "thread_count", lambda: other)
    assert pack(segmenting_model(references()).arrays) == pack(learned.arrays)


def test_pixels_outside_the_mask_never_count(model):
    image, _ = mosaic(150, 170)
    y, x = np.indices(image.shape)
    mask = (np.hypot(y - 80, x - 70) < 55) | ((y == 140) & (x > 20))
    clean, spoiled = (segment(model, Region.of(np.where(mask, image, fill), mask)) for fill in (image, 255 - image))
    assert clean.to_bytes() == spoiled.to_bytes()
    assert clean.box == Box.around(mask)
    assert np.array_equal(clean.labels > 0, mask[clean.box.slices])


@pytest.mark.parametrize(("name", "params"), [("learned", {}), ("ftcm", {}), ("ftcm", {"labelling": "potts"})])
def test_tiles_agree_with_the_whole(request, name, params):
    model, region = request.getfixturevalue(name), Region.of(mosaic(405, 531)[0])
    whole, tiled = (segment(model, region, params, tile_side=side) for side in (1024, 128))
    assert np.mean(whole.labels == tiled.labels) > 0.999


@pytest.mark.parametrize("dtype", ["u1", ">u2"])
def test_stages_load_once_and_give_what_one_call_gives(ftcm, dtype):
    image = mosaic(40, 3500)[0].astype(dtype) * (np.iinfo(dtype).max // 255)
    mask = np.ones(image.shape, bool)
    mask[:, :7] = mask[:, 800:1900] = False
    region, loads, shares = replace(Region.of(image.astype(dtype), mask), origin=(5, 9)), [], []
    stages = segmentation_stages(ftcm, lambda: loads.append(1) or region, region.box, {"sigma": 3})
    data = run_stages(stages, shares.append)
    assert data == segment(ftcm, region, {"sigma": 3}).to_bytes()
    assert Segmentation.from_bytes(data).box == Box(12, 9, 3493, 40)
    assert max(stage.parts for stage in stages) == 4
    assert len(loads) == 1
    assert len(shares) >= 4


@pytest.mark.parametrize(
    ("shape", "params", "code"),
    [((7, 90), {}, "region_too_small"), ((64, 64), {"smoothness": -1}, "invalid_params")],
)
def test_what_cannot_be_segmented_is_refused(model, shape, params, code):
    with pytest.raises(InputError) as refusal:
        segment(model, Region.of(texture((1, 1), shape, 0)), params)
    assert refusal.value.code == code


def test_a_flat_image_is_labelled_with_a_warning(model):
    found = segment(model, Region.of(np.full((8, 8), 90, np.uint8)))
    assert found.labels.all()
    assert "flat" in found.warnings[0]


def test_a_pixel_takes_the_best_label_of_its_nearest_cells():
    rng = np.random.default_rng(0)
    cells, costs = rng.integers(1, 4, (5, 6)).astype(np.uint16), 5 * rng.random((3, 5, 6), np.float32)
    labels, confidence = np.zeros((10, 12), np.uint16), np.zeros((10, 12), np.uint8)
    cell_costs._enlarge(cells, costs, np.ones((10, 12), bool), labels, confidence)
    support, fine = (
        ndimage.zoom(planes.astype(float), (1, 2, 2), order=1, mode="nearest", grid_mode=True)
        for planes in (cells == np.arange(1, 4)[:, None, None], costs)
    )
    best = np.where(support > 0, fine - cell_costs.CELL_AGREEMENT * support, np.inf).argmin(axis=0)
    assert np.array_equal(labels, best + 1)
    assert np.abs(confidence - 255 * np.exp(-np.choose(best, fine))).max() < 0.51
