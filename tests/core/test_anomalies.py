import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage
from sklearn.base import clone
from sklearn.metrics import average_precision_score

from texcore.errors import InputError
from texcore.estimators.detector import AnomalyDetector
from texcore.features.dinov2 import Dinov2
from texcore.features.weights import default_weights
from texcore.heads.anomalies.detection import Detector
from texcore.heads.anomalies.filters import blur
from texcore.heads.anomalies.fitting import fit_anomalies
from texcore.heads.anomalies.memory import nearest_distances
from texcore.heads.anomalies.threshold import Thresholds
from texcore.heads.anomalies.tiles import MAX_SIDE, tile_boxes
from texcore.model import Model
from texcore.protocol import TrainingSet
from texcore.references import Reference
from texcore.region import Intensities, Region, numbered_channels
from texcore.stages import no_progress
from texcore.studies.anomaly_evaluation import evaluate_anomalies, is_anomaly_evaluation

GREY = Intensities(colour=False)


def material(seed, shape=(112, 112), grain=(1, 1)):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), grain, axes=(0, 1), mode="wrap")
    return (140 + 12 * noise / noise.std()).astype(np.uint8)


def scratched(image, x=30, y=50):
    mask = np.zeros(image.shape, bool)
    mask[y : y + 2, x : x + 40] = True
    return image - np.uint8(70) * mask, mask


def fitted(references, intensities=GREY, chosen=None, pretrained=False):
    """The head's arrays, without the rest of a model."""
    classes = tuple(sorted({reference.label for reference in references} - {None}))
    references = [reference.read_as(intensities) for reference in references]
    data = TrainingSet(references, classes, SimpleNamespace(sound_classes=chosen), 0, intensities, default_weights)
    return fit_anomalies(data, no_progress, pretrained=pretrained)


def sound_references(label=None, count=3, **options):
    return [Reference.of(f"{label}{n}", label, material(n, **options)) for n in range(count)]


@pytest.fixture(scope="module")
def estimator():
    return AnomalyDetector("patchnet").fit([material(seed) for seed in range(4)])


def test_a_thin_scratch_is_found_and_placed_to_the_pixel(estimator):
    image, mask = scratched(material(10))
    found = estimator.detect(image)
    assert found.anomalous
    assert average_precision_score(mask.ravel(), found.map.ravel()) > 0.6
    assert mask[found.defects[0].box.slices].sum() > 0.75 * mask.sum()


def test_sound_pictures_pass_and_have_no_defects(estimator):
    found = [estimator.detect(material(seed)) for seed in range(10, 40)]
    assert sum(one.anomalous for one in found) <= 2
    assert not any(one.defects or one.mask.any() for one in found if not one.anomalous)


def test_a_scratch_across_a_seam_of_a_large_picture_survives(estimator):
    sound = material(11, (700, 700))
    image, mask = scratched(sound, 330, 349)
    found = estimator.detect(image)
    assert found.anomalous
    assert mask.flat[found.map.argmax()]
    assert not estimator.detect(sound).anomalous


def test_what_is_outside_the_mask_counts_for_nothing(estimator):
    image, mask = material(12), np.hypot(*(np.indices((112, 112)) - 60)) < 40
    found, other = estimator.detect(image, mask), estimator.detect(image * mask, mask)
    assert not found.anomalous
    assert found.score == other.score
    assert ((found.map > 0) == mask).all()


@pytest.mark.parametrize("shape", [(14, 14), (1, 600), (500, 3)])
def test_tiny_and_thin_regions_get_finite_maps(estimator, shape):
    found = estimator.detect(material(13, (600, 600))[: shape[0], : shape[1]])
    assert found.map.shape == shape
    assert np.isfinite([found.score, found.threshold, *found.map.flat]).all()


def test_the_estimator_keeps_scikit_learns_conventions(estimator):
    images = [material(14), scratched(material(15))[0]]
    assert estimator.predict(images).tolist() == [1, -1]
    assert np.sign(estimator.decision_function(images)).tolist() == [1, -1]
    assert (pickle.loads(pickle.dumps(estimator)).score_samples(images) == estimator.score_samples(images)).all()
    with pytest.raises(InputError, match="-1 for a faulty one"):
        clone(estimator).fit(images, [0, 1])


def test_a_saved_model_detects_alike(estimator):
    image = scratched(material(16))[0]
    assert (Model.from_bytes(estimator.model_.to_bytes()).detect(image).map == estimator.detect(image).map).all()


def test_evaluation_agrees_with_scikit_learn_on_the_test_split(estimator):
    cases = [(material(20), None), scratched(material(21)), scratched(material(22), 60, 20)]
    tests = [
        Reference.of(str(n), "good" if mask is None else "scratch", image, mask, {"split": "test"})
        for n, (image, mask) in enumerate(cases)
    ]
    assert is_anomaly_evaluation(estimator.model_, tests)
    assert not is_anomaly_evaluation(estimator.model_, tests[:1])
    result = evaluate_anomalies(estimator.model_, sound_references("good") + tests)
    truth = np.ravel([np.zeros(image.shape, bool) if mask is None else mask for image, mask in cases])
    expected = average_precision_score(truth, np.ravel([estimator.detect(image).map for image, _ in cases]))
    assert (result.sound, result.faulty, result.auroc, result.errors) == (1, 2, 100, [])
    assert result.pixel_average_precision == pytest.approx(100 * expected, abs=0.1)


def test_faulty_examples_are_not_taken_as_sound_and_test_pictures_are_not_learned():
    sound = sound_references("good", shape=(56, 56))
    faulty = Reference.of("faulty", "scratch", *scratched(material(5)))
    unseen = Reference.of("unseen", "good", scratched(material(6))[0], metadata={"split": "test"})
    plain, taught = fitted(sound), fitted([*sound, faulty, unseen])
    assert all((plain[name] == taught[name]).all() for name in plain if "/memory/" in name)
    assert taught["anomalies/thresholds/faulty"].min() > taught["anomalies/thresholds/sound"].max()
    again = Region.of(scratched(material(7))[0]).read_as(GREY)
    before, after = (Detector(arrays).detect(again) for arrays in (plain, taught))
    assert after.score - after.threshold > before.score - before.threshold


def test_too_little_sound_material_and_unknown_classes_are_refused():
    with pytest.raises(InputError, match="needs sound references"):
        fitted([Reference.of("speck", None, material(0, (20, 20)))])
    with pytest.raises(InputError, match="'fine'"):
        fitted(sound_references("good"), chosen=["fine"])


def test_a_blank_material_shows_a_spot():
    blank = np.full((56, 56), 200, np.uint8)
    detector = Detector(fitted([Reference.of("blank", None, blank)]))
    spotted = blank.copy()
    spotted[20:24, 20:24] = 150
    found = [detector.detect(Region.of(image).read_as(GREY)) for image in (blank, spotted)]
    assert [one.anomalous for one in found] == [False, True]
    assert "fewer than 3 sound pictures" in found[1].warnings[-1]


@pytest.mark.parametrize("pretrained", [False, pytest.param(True, marks=pytest.mark.backbone)])
def test_a_defect_that_leaves_the_mean_of_five_channels_alone_is_found(pretrained):
    if pretrained:
        try:
            default_weights(Dinov2.pretrained)
        except InputError as error:
            pytest.skip(error.detail)
    images = [material(seed, (84, 84, 5)) for seed in range(5)]
    intensities = Intensities(channel_names=numbered_channels(5))
    references = [Reference.of(str(n), None, image) for n, image in enumerate(images[:3])]
    detector = Detector(fitted(references, intensities, pretrained=pretrained))
    images[4][30:50, 30:50, 3] += 60
    images[4][30:50, 30:50, 4] -= 60
    sound, faulty = (detector.detect(Region.of(image).read_as(intensities)) for image in images[3:])
    assert (sound.anomalous, faulty.anomalous) == (False, True)
    assert faulty.mask[40, 40]


def test_foreign_material_is_novel_and_a_boundary_between_classes_is_not():
    grains = {"across": (0.5, 3), "down": (3, 0.5)}
    detector = Detector(fitted([r for name, grain in grains.items() for r in sound_references(name, grain=grain)]))
    image = np.hstack([material(9, grain=grain) for grain in grains.values()])
    image[28:84, 28:84] = material(8, (56, 56), (0.5, 0.5))
    labels = np.repeat(np.uint16([[1, 2]] * 112), 112, axis=1)
    foreign = detector.novelty(Region.of(image).read_as(GREY), labels) > 0
    assert foreign[35:77, 35:77].mean() > 0.9
    assert foreign[:, 105:].mean() < 0.1


@pytest.mark.parametrize("count", [3, 10, 100])
def test_the_false_alarm_rate_holds_for_any_number_of_sound_pictures(count):
    scores = 0.3 * np.exp(0.2 * np.random.default_rng(0).normal(size=(300, count + 100))) - 0.05
    alarms = [row[count:] > Thresholds.fit(row[:count, None], [], 1).at(0.05, 1) for row in scores]
    assert 0.015 < np.mean(alarms) < 0.055


def test_the_threshold_heeds_the_rate_the_area_and_faulty_examples():
    def threshold(faulty=(), rate=0.02, area=100):
        return Thresholds.fit(np.array([[0, 0.2], [0, 0.25], [0, 0.3]]), faulty, 100).at(rate, area)

    assert 0.3 <= threshold(rate=0.2) < threshold() < threshold(area=1000)
    slipping = threshold() - 0.01
    assert 0.3 < threshold([slipping]) < slipping
    assert threshold([0.1]) == threshold([2.0]) == threshold()


@pytest.mark.parametrize("shape", [(1, 1), (448, 449), (30, 2000), (901, 869)])
def test_tiles_cover_the_mask(shape):
    mask, covered = np.random.default_rng(0).random(shape) < 0.7, np.zeros(shape, bool)
    for box in tile_boxes(mask):
        assert max(box.width, box.height) <= MAX_SIDE
        covered[box.slices] = True
    assert covered[mask].all()


def test_the_quick_blur_and_search_match_the_plain_ones():
    rng = np.random.default_rng(0)
    plane, points = rng.random((40, 9), np.float32), rng.random((700, 9), np.float32)
    plain = [ndimage.gaussian_filter(values, 3, mode="constant") for values in (plane, np.ones_like(plane))]
    np.testing.assert_allclose(blur(plane, 3), plain[0] / plain[1], atol=1e-5)
    expected = np.square(plane[:, None] - points).sum(axis=2).min(axis=1)
    np.testing.assert_allclose(nearest_distances(plane, points), expected, atol=1e-5)
