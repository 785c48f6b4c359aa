import io
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
import skimage.data
from scipy.stats import binomtest
from sklearn import metrics

from texcore.errors import InputError
from texcore.features.backbones import backbone_arrays
from texcore.features.weights import default_weights
from texcore.references import Reference
from texcore.segmentation.tiling import segment
from texcore.studies.audit import Audit
from texcore.studies.evaluation import Evaluation
from texcore.training import train

PHOTOS = {name: getattr(skimage.data, name)() for name in ("brick", "grass", "gravel")}


def crops(side, top, count):
    return [
        Reference.of(f"{label}/{top}/{n}", label, photo[top : top + side, n * side : (n + 1) * side])
        for label, photo in PHOTOS.items()
        for n in range(count)
    ]


@pytest.fixture(scope="module")
def model():
    return train(crops(64, 0, 4), "sumdiff")


def test_the_figures_are_those_of_scikit_learn_and_scipy(model):
    tests = crops(12, 200, 30)
    result = Evaluation(model, tests, []).run()
    truth, (answers, probabilities) = (
        [r.label for r in tests],
        zip(*(model.classify(r.load()).classes[0] for r in tests), strict=True),
    )
    right = np.equal(truth, answers)
    assert 0 < result["mistake_count"] == (~right).sum()
    assert result["accuracy"] == pytest.approx(100 * right.mean(), abs=0.01)
    interval = binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson")
    assert result["accuracy_interval"] == pytest.approx(100 * np.array(interval), abs=0.01)
    expected = np.transpose(metrics.precision_recall_fscore_support(truth, answers, average=None)[:3])
    found = [[row[name] for name in ("precision", "recall", "f1")] for row in result["classes"]]
    assert found == pytest.approx(100 * expected, abs=0.01)
    matrix = metrics.confusion_matrix(truth, answers)
    assert [cell["count"] for cell in result["confusion"]] == matrix[matrix > 0].tolist()
    bins = result["calibration"]["bins"]
    gaps = [abs(row["confidence"] - row["accuracy"]) * row["count"] / len(tests) for row in bins]
    assert result["calibration"]["error"] == pytest.approx(sum(gaps), abs=0.02)
    assert result["mistakes"][0]["probability"] == max(np.array(probabilities)[~right])


def test_copies_of_the_test_images_do_not_narrow_the_interval(model):
    tests = crops(12, 200, 10)
    once, thrice = (Evaluation(model, tests * copies).run() for copies in (1, 3))
    assert thrice["accuracy_interval"] == pytest.approx(once["accuracy_interval"], abs=0.01)


def test_only_regions_that_meet_a_training_region_count_as_trained_on(model):
    def strip(id, start, end):
        return Reference.of(
            id, "brick", PHOTOS["brick"], np.broadcast_to(np.isin(range(512), range(start, end)), (512, 512))
        )

    result = Evaluation(model, [strip("meets", 90, 150), strip("beside", 100, 150)], [strip("own", 0, 100)]).run()
    assert result["trained_on"] == ["meets"]


def test_iou_is_that_of_the_whole_picture_over_its_labelled_pixels():
    model = train(crops(64, 0, 1), "ftcm", {"atoms": 32, "samples": 500, "rounds": 3}, calibrate=False)
    picture, truth = np.hstack([photo[300:364, :64] for photo in PHOTOS.values()]), np.zeros((64, 192), int)
    truth[8:] = np.repeat([1, 2, 3], 64)
    references = [Reference.of(label, label, picture, truth == n) for n, label in enumerate(PHOTOS, 1)]
    scores = Evaluation(model, references, masked=PHOTOS).run()["segmentation"]
    labels = segment(model, Reference.of("", None, picture).load()).labels
    expected = metrics.jaccard_score(truth[8:].ravel(), labels[8:].ravel(), labels=[1, 2, 3], average=None)
    assert [row["iou"] for row in scores["classes"]] == pytest.approx(100 * expected, abs=0.01)


def test_swapped_labels_lead_the_audit_even_when_they_are_copied(model):
    references = crops(64, 100, 8) + crops(64, 200, 8) + crops(64, 300, 8)
    swapped = {references[n].id: references[n].label for n in (0, 33, 66)}
    for n, label in ((0, "gravel"), (33, "brick"), (66, "brick")):
        references[n] = replace(references[n], label=label)
    references += [replace(references[0], id=f"copy {n}") for n in range(3)]
    suspects = Audit(model, references).run()["suspect_labels"]
    assert {s["id"]: s["suggested"] for s in suspects[:6]} == swapped | {f"copy {n}": "brick" for n in range(3)}


def test_resized_and_recompressed_pictures_are_duplicates_and_other_crops_are_not(model):
    references = crops(128, 100, 4) + crops(128, 300, 4)
    original = references[5].load().pixels[..., 0]
    PIL.Image.fromarray(original).resize((96, 96)).save(file := io.BytesIO(), "JPEG", quality=60)
    versions = {"same": original.copy(), "small": np.asarray(PIL.Image.open(file)), "dim": original // 2}
    versions |= {"black": np.zeros((9, 9), np.uint8), "grey": np.full((9, 9), 99, np.uint8)}
    result = Audit(model, references + [Reference.of(id, None, pixels) for id, pixels in versions.items()]).run()
    assert result["duplicates"] == [["dim", references[5].id, "same", "small"]]
    assert result["exact_duplicates"] == [[references[5].id, "same"]]


@pytest.mark.slow
@pytest.mark.backbone
def test_the_default_method_finds_a_wrong_label_that_it_was_trained_on():
    try:
        backbone_arrays("dinov2", default_weights)
    except InputError as error:
        pytest.skip(error.detail)
    references = crops(48, 100, 8)
    references[3] = replace(references[3], label="gravel")
    (suspect,) = Audit(train(references), references).run()["suspect_labels"]
    assert (suspect["id"], suspect["suggested"]) == (references[3].id, "brick")
