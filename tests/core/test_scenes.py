"""Learning in place from masks, strokes and points, and the paint loop."""

import pickle

import numpy as np
import pytest
from scipy import ndimage
from sklearn.base import clone

from texcore.errors import InputError
from texcore.estimators.segmenter import TextureSegmenter
from texcore.features.weights import default_weights
from texcore.heads.pixels import hypercolumns, scenes, targets, validation, views
from texcore.heads.pixels.pretrained import WINDOW_STEP, Backbones, pretrained_arrays
from texcore.methods.registry import method_named
from texcore.model import Model
from texcore.protocol import TrainingSet
from texcore.references import Reference
from texcore.region import Intensities, Region
from texcore.regions import Annotation, Selection
from texcore.segmentation import painting
from texcore.segmentation.tiling import segment
from texcore.stages import no_progress

CLASSES = ("fibre", "matrix", "nucleus")


def tissue(seed, shape=(150, 170), channels=1):
    """Dark fibres 3 pixels wide and a few bright nuclei of radius 4, in a noisy matrix."""
    rng, (y, x) = np.random.default_rng(seed), np.indices(shape)
    truth = np.where((y + 9 * np.sin(x / 17 + seed) + x // 3) % 47 < 3, 1, 2)
    for centre in rng.uniform(5, np.array(shape) - 5, (y.size // 2500, 2)):
        truth[np.hypot(y - centre[0], x - centre[1]) < 4] = 3
    values = ndimage.gaussian_filter(np.array([0, 70.0, 120, 175])[truth], 0.7)[..., None]
    image = values * np.linspace(1, 0.6, channels) + rng.normal(0, 12, (*shape, channels))
    return image.clip(0, 255).astype(np.uint8), truth


def strokes_of(truth):
    """A grid of lines, 1 pixel wide, that stop short of the matrix's boundaries."""
    y, x = np.indices(truth.shape)
    inner = (truth != 2) | ndimage.binary_erosion(truth == 2, iterations=3)
    return truth * (inner & np.where(truth == 2, y % 40 == 9, x % 7 == 0))


def training_set(*pictures, channels=1):
    references = [
        Reference.of(f"{number}/{label}", label, image, labels == index)
        for number, (image, labels) in enumerate(pictures)
        for index, label in enumerate(CLASSES, 1)
        if (labels == index).any()
    ]
    window = Intensities(colour=channels > 1, channel_names=tuple("abcde") if channels == 5 else ())
    params = method_named("patchnet").params()
    return TrainingSet([r.read_as(window) for r in references], CLASSES, params, 0, window, default_weights)


def model_of(data, method="patchnet"):
    """Without the part that classifies regions."""
    chosen = method_named(method)
    arrays = chosen.heads["pixels"].fit(data, no_progress)
    return Model.from_bytes(Model(chosen, data.params, 0, CLASSES, data.intensities, arrays, None).to_bytes())


def annotations_of(labels):
    return [Annotation(c, c, Selection.around(labels == k)) for k, c in enumerate(CLASSES, 1) if (labels == k).any()]


def ious(truth, found):
    return validation.class_ious(truth, found.labels, len(CLASSES))


@pytest.fixture(scope="module")
def from_masks():
    return model_of(training_set(tissue(0)))


def test_thin_and_rare_classes_are_learned_from_masks_and_reported_truly(from_masks):
    image, truth = tissue(1)
    found = segment(from_masks, Region.of(image))
    assert ious(truth, found).min() > 0.8
    assert list(found.held_out_iou.values()) == pytest.approx(ious(truth, found), abs=0.15)
    assert found.confidence.mean() / 255 == pytest.approx(np.mean(found.labels == truth), abs=0.02)


@pytest.mark.parametrize(("method", "channels"), [("default", 1), ("patchnet", 5)])
def test_strokes_one_pixel_wide_teach_a_model(method, channels):
    (image, truth), (other, wanted) = (tissue(seed, channels=channels) for seed in (0, 1))
    model = model_of(training_set((image, strokes_of(truth)), channels=channels), method)
    assert ious(wanted, segment(model, Region.of(other))).min() > 0.65


def test_labels_that_cannot_be_learned_give_a_low_held_out_iou():
    image, _ = tissue(0, (96, 96))
    labels = np.random.default_rng(0).integers(1, 4, (24, 24)).repeat(4, 0).repeat(4, 1)
    assert max(segment(model_of(training_set((image, labels))), Region.of(image)).held_out_iou.values()) < 0.4


def test_tiles_agree_with_the_whole_and_what_is_outside_the_mask_never_counts(from_masks):
    image, _ = tissue(2, (70, 900))
    mask = np.hypot(*np.indices((70, 900)) - 40) > 20
    whole = segment(from_masks, Region.of(image, mask))
    tiled = segment(from_masks, Region.of(np.where(mask[..., None], image, 255 - image), mask), tile_side=192)
    assert np.mean(whole.labels == tiled.labels) > 0.9995
    assert np.array_equal(whole.labels > 0, mask)


def test_pretrained_features_agree_in_a_tile_that_starts_on_their_grid():
    planes, backbones = Region.of(tissue(0, (832, 32))[0]).planes(), Backbones.load(pretrained_arrays(default_weights))
    for whole, tile in zip(backbones.maps(planes), backbones.maps(planes[:, WINDOW_STEP:]), strict=True):
        core = len(whole) * (832 - 2 * WINDOW_STEP) // 832
        assert np.allclose(whole[-core:], tile[-core:], atol=1e-3)


def test_mosaics_are_kept_for_swatches_only():
    pictures = [tissue(seed)[0] for seed in range(3)]
    whole, line = np.ones((150, 170), int), np.eye(150, 170, dtype=int)
    assert scenes.are_swatches(training_set(*((image, k * whole) for k, image in enumerate(pictures, 1))))
    assert not scenes.are_swatches(training_set(*((image, k * line) for k, image in enumerate(pictures, 1))))
    assert not scenes.are_swatches(training_set((pictures[0], 1 + np.arange(170) // 60 * whole)))


def test_only_the_labelled_parts_of_a_large_picture_are_read_and_every_label_is_in_its_place():
    labels = np.zeros((700, 2000), np.uint8)
    labels[10:20, 490:510], labels[650, 30], labels[5, 5] = 1, 2, 3
    found = scenes.gather_scenes(training_set((labels * 80, labels)), np.random.default_rng(0), no_progress)
    assert len(found) == 3
    assert all(np.array_equal(np.rint(scene.planes[0] * 255), 80 * scene.labels) for scene in found)
    assert targets.class_areas([scene.labels for scene in found], 3).sum(axis=0).tolist() == [200, 1, 1]


def test_a_single_point_is_never_held_out():
    labels = np.ones((128, 128), np.uint16)
    labels[7, 9] = 2
    for seed in range(20):
        (held,) = targets.held_blocks([labels], 2, np.random.default_rng(seed))
        assert not held[7, 9]
        assert 0.1 < held.mean() < 0.2


def test_views_are_not_turned_when_direction_tells_classes_apart():
    noise, labels = np.random.default_rng(0).random((64, 64), np.float32), np.tri(64, dtype=np.uint16) + 1

    def matters(*grains):
        image = np.choose(labels - 1, [ndimage.gaussian_filter(noise, grain) for grain in grains])
        return views.direction_matters([scenes.Scene(image[None], labels)], 2)

    assert matters((0.5, 2.5), (2.5, 0.5))
    assert not matters(0.6, 2)


def test_a_hypercolumn_is_each_map_enlarged_bilinearly():
    rng = np.random.default_rng(0)
    maps = [rng.random((16 // stride, 32 // stride, 3), np.float32) for stride in (1, 2, 16)]
    rows = hypercolumns.Hypercolumns(np.ones((13, 30), bool), maps).rows(np.arange(13 * 30))
    enlarged = [ndimage.zoom(m, (16 / len(m), 16 / len(m), 1), order=1, mode="nearest", grid_mode=True) for m in maps]
    assert np.allclose(rows.reshape(13, 30, 9), np.dstack(enlarged)[:13, :30], atol=1e-5)


def test_painting_labels_the_rest_keeps_the_strokes_and_reuses_the_features(monkeypatch):
    (image, truth), painter = tissue(0), painting.Painter()
    strokes = strokes_of(truth)
    found = painter.segment(Region.of(image), annotations_of(strokes), pretrained=False)
    assert found.classes == CLASSES
    assert ious(truth, found).min() > 0.65
    monkeypatch.delattr(painting, "feature_maps")
    strokes[20:23, 20:60] = 3
    again = painter.segment(Region.of(image.copy()), annotations_of(strokes), pretrained=False)
    assert np.array_equal(again.labels[strokes > 0], strokes[strokes > 0])


def test_strokes_add_a_class_to_a_models_result_and_leave_the_rest(from_masks):
    image, truth = tissue(1)
    stain, stroke = np.zeros((2, *truth.shape), bool)
    stain[40:80, 50:100], stroke[58:61, 56:94] = True, True
    image[stain] = 20
    painted = [Annotation("1", "stain", Selection.around(stroke))]
    found = painting.Painter().segment(Region.of(image), painted, model=from_masks, pretrained=False)
    assert found.classes == (*CLASSES, "stain")
    assert np.mean(found.labels[stain] == 4) > 0.6
    assert np.mean((found.labels == truth)[~stain]) > 0.96


@pytest.mark.parametrize(
    ("shape", "classes", "code"), [((64, 64), 1, "too_few_classes"), ((2100, 2100), 2, "too_large_to_paint")]
)
def test_what_cannot_be_painted_is_refused(shape, classes, code):
    with pytest.raises(InputError) as refusal:
        painting.Painter().segment(Region.of(np.zeros(shape, np.uint8)), annotations_of(np.diag([1, classes])))
    assert refusal.value.code == code


def test_the_estimator_gives_back_the_users_label_values():
    options, noise = (
        {"atoms": 16, "sparsity": 2, "samples": 500, "rounds": 4},
        np.random.default_rng(0).random((80, 160)),
    )
    halves = np.repeat([10, 2], 80) * np.ones((80, 1), int)
    two = np.where(halves == 10, *(ndimage.gaussian_filter(noise, grain) for grain in ((0.5, 2.5), (2.5, 0.5))))
    estimator = pickle.loads(pickle.dumps(clone(TextureSegmenter("ftcm", options)).fit([two], [halves])))
    assert estimator.classes_.tolist() == [2, 10]
    assert np.mean(estimator.predict([two])[0] == halves) > 0.9
    assert 0.8 < estimator.score([two], [halves]) <= 1
    with pytest.raises(InputError, match="its own height"):
        estimator.fit([two], [halves.T])
