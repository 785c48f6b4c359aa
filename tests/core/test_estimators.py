import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import pywt
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info, threadpool_limits

import texcore
from texcore.methods.cooccurrence import cooccurrence_features
from texcore.studies.demo import demo_textures

LABELS = ["brick", "denim", "dots"]
IMAGES = [demo_textures(48 + 2 * seed, seed)[label] for seed in range(4) for label in LABELS]
TRUTH = LABELS * 4


def test_a_grid_search_compares_methods_on_images_of_different_sizes():
    search = GridSearchCV(texcore.TextureClassifier(), {"method": ["sumdiff", "wavelet"]}, cv=2).fit(IMAGES, TRUTH)
    assert search.best_score_ == 1
    assert repr(search.best_estimator_) == "TextureClassifier(method='sumdiff')"


def test_labels_keep_their_type_and_their_order():
    numbers = [{"brick": 10, "denim": 9, "dots": 100}[label] for label in TRUTH]
    classifier = texcore.TextureClassifier("sumdiff").fit(IMAGES[3:], numbers[3:])
    assert classifier.predict(IMAGES[:3]).tolist() == [10, 9, 100]
    assert classifier.predict_proba(IMAGES[:3]).argmax(axis=1).tolist() == [1, 0, 2]


def test_a_classifier_pickles_saves_and_leaves_thread_counts_alone(tmp_path):
    with threadpool_limits(2):
        before = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
        classifier = texcore.TextureClassifier("patchnet").fit(IMAGES, TRUTH)
        expected = classifier.predict_proba(IMAGES)
        assert before.items() <= {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}.items()
    copy = pickle.loads(pickle.dumps(classifier))
    np.testing.assert_array_equal(copy.predict_proba(IMAGES), expected)
    np.testing.assert_allclose(np.linalg.norm(copy.transform(IMAGES), axis=1), 1, atol=1e-5)
    assert copy.model_.missing_heads == ["pixels", "anomalies"]

    copy.model_.save(tmp_path / "model")
    model, mask = texcore.load(tmp_path / "model"), np.indices((48, 48))[0] > 10
    assert (repr(model), model.missing_heads) == ("<texcore model: patchnet, 3 classes>", [])
    assert model.classify(IMAGES[1], mask).label == "denim"
    assert np.mean(model.segment(IMAGES[1], mask).labels == 2 * mask) > 0.9


def test_misuse_is_named():
    with pytest.raises(NotFittedError):
        texcore.TextureClassifier().predict(IMAGES)
    with pytest.raises(texcore.InputError, match="12 images but 3 labels"):
        texcore.TextureClassifier().fit(IMAGES, LABELS)
    with pytest.raises(texcore.InputError, match="no features 'gabor'"):
        texcore.TextureFeatures(["gabor"]).transform(IMAGES)


@pytest.mark.parametrize(
    "features",
    [
        texcore.TextureFeatures(["haralick"]),
        pytest.param(texcore.BackboneFeatures("resnet18"), marks=pytest.mark.backbone),
    ],
    ids=repr,
)
def test_features_of_masked_regions_go_through_a_pipeline(features):
    mask = np.indices((48, 48)).sum(axis=0) > 20
    noise = np.random.default_rng(0).integers(0, 256, (48, 48, 3), np.uint8)
    regions = [texcore.Region.of(np.where(mask[..., None], image[:48, :48], noise), mask) for image in IMAGES]
    pipeline = make_pipeline(pickle.loads(pickle.dumps(features)), StandardScaler(), LogisticRegression())
    assert cross_val_score(pipeline, regions, TRUTH, cv=2).min() == 1
    np.testing.assert_array_equal(features.transform(regions[:1]), features.transform(IMAGES[:1], [mask]))
    assert features.transform(regions[:1]).shape == (1, len(set(features.get_feature_names_out())))


def test_columns_hold_what_their_names_say():
    image = IMAGES[0][:32, :32, 0]
    features = texcore.TextureFeatures(params={"wavelet": {"depth": 2}})
    row = dict(zip(features.get_feature_names_out(), features.transform([image])[0], strict=True))
    assert row["haralick_correlation_d2_90"] == cooccurrence_features(image)[1, 2, 2]
    assert row["sumdiff_contrast_d3_135"] == pytest.approx(row["haralick_contrast_d3_135"])
    for node in pywt.WaveletPacket2D(image.astype(float), "db2", "periodization").get_level(2)[1:]:
        assert row[f"wavelet_{node.path}"] == pytest.approx(np.abs(node.data).mean(), rel=1e-3)


def test_importing_texcore_is_light_and_turns_telemetry_off():
    script = "import os, sys, texcore; print('numpy' in sys.modules, os.environ['ORT_DISABLE_TELEMETRY'])"
    assert subprocess.check_output([sys.executable, "-c", script], env={}, text=True).split() == ["False", "1"]


@pytest.mark.backbone
def test_the_examples_of_the_librarys_page_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    code = "".join(
        re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/library.md").read_text(), re.S)
    )
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^print\(.*\)  # (.*)$", code, re.M)
