import base64
import io

import numpy as np
import PIL.Image
import pytest

from tests.support.api import ok, png, refused, textures

PICTURE = png(np.hstack([textures(128, 1)["brick"], textures(128, 1)["dots"]]))
FORMATS = ["png", "overlay", "confidence", "geojson", "coco"]


def pixels(file):
    return np.asarray(PIL.Image.open(io.BytesIO(file)))


@pytest.fixture(scope="module")
def reply(api, model):
    return ok(api.form("/segment", model=model, image=PICTURE))


def test_every_pixel_gets_its_class(api, model, reply):
    labels = pixels(base64.b64decode(reply["labels_png"]))
    index = {entry["label"]: entry["index"] for entry in reply["classes"]}
    assert np.mean(labels == np.repeat([index["brick"], index["dots"]], 128)) > 0.9
    assert [entry["pixels"] for entry in reply["classes"]] == np.bincount(labels.ravel(), minlength=6)[1:].tolist()
    assert (pixels(api.form("/segment", model=model, image=PICTURE, format="png").content) == labels).all()


def test_a_region_limits_the_result(api, model):
    labels = pixels(
        api.form("/segment", model=model, image=PICTURE, format="png", region={"bbox": [9, 7, 50, 40]}).content
    )
    assert labels.shape == (128, 256)
    assert labels[7:47, 9:59].all()
    assert np.count_nonzero(labels) == 2000


@pytest.mark.parametrize("format", ["geojson", "coco"])
def test_outlines_sent_back_select_the_pixels_of_their_class(api, model, reply, format):
    outlines = api.form("/segment", model=model, image=PICTURE, format=format).content
    for entry in reply["classes"]:
        if entry["pixels"] > 5000:
            assert (
                api.classify(model, PICTURE, region=outlines, select=entry["label"])["region"]["pixels"]
                == entry["pixels"]
            )


def test_a_job_gives_every_format_as_the_request_would(api, model, reply):
    response = api.form("/segment", model=model, image=PICTURE, background=True)
    assert response.status_code == 202
    assert api.result(response) == reply
    for format in FORMATS:
        stored = api.get(f"/jobs/{response.json()['id']}/segmentation", params={"format": format})
        assert stored.content == api.form("/segment", model=model, image=PICTURE, format=format).content


@pytest.mark.parametrize("background", [False, True])
def test_bad_params_are_refused_at_once(api, model, background):
    response = api.form("/segment", model=model, image=PICTURE, params={"sigmas": 2}, background=background)
    assert "sigma" in refused(response, 422, "invalid_params")
