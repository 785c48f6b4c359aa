import base64
import io

import numpy as np
import PIL.Image
import pytest

from tests.support.api import ok, png, refused, textures


def sound(seed):
    return textures(96, seed)["dots"]


def faulty(seed):
    image, mask = sound(seed).copy(), np.zeros((96, 96), np.uint8)
    image[30:54, 40:70], mask[30:54, 40:70] = textures(96, seed)["brick"][30:54, 40:70], 255
    return png(image), png(mask)


def pixels(file):
    return np.asarray(PIL.Image.open(io.BytesIO(file)))


@pytest.fixture(scope="module")
def api(embedded):
    return embedded.api


@pytest.fixture(scope="module")
def database(api):
    """In MVTec AD's layout."""
    files = {f"dots/train/good/{n:03}.png": png(sound(n)) for n in range(4)}
    files |= {f"dots/test/good/{n:03}.png": png(sound(10 + n)) for n in range(2)}
    for n in range(2):
        files[f"dots/test/patch/{n:03}.png"], files[f"dots/ground_truth/patch/{n:03}_mask.png"] = faulty(20 + n)
    return api.database(files)


@pytest.fixture(scope="module")
def model(api, database):
    return api.train(database, method="patchnet")["name"]


def test_a_defect_is_scored_mapped_and_outlined_alike_in_every_format(api, model):
    def ask(**fields):
        return api.form("/anomalies", model=model, image=faulty(30)[0], **fields)

    reply = ok(ask())
    assert reply["anomalous"]
    assert reply["score"] > reply["threshold"]
    x, y, width, height = reply["defects"][0]["bbox"]
    assert x < 55 < x + width
    assert y < 42 < y + height
    assert ask(format="png").content == base64.b64decode(reply["map_png"])
    levels, area = pixels(ask(format="png").content), sum(defect["area"] for defect in reply["defects"])
    assert (levels.dtype, levels.shape) == (np.uint16, (96, 96))
    assert np.count_nonzero(levels / 65535 > reply["map_threshold"]) == pytest.approx(area, abs=2)
    assert api.classify(model, faulty(30)[0], region=ask(format="geojson").content)["region"]["pixels"] == area
    assert np.ptp(pixels(ask(format="overlay").content)[42, 55]) > 0
    assert ok(ask(include_map=False)) == reply | {"map_png": None}


def test_a_sound_picture_passes_and_the_rate_moves_the_threshold(api, model):
    strict, lax = (
        ok(api.form("/anomalies", model=model, image=png(sound(31)), false_alarm_rate=rate)) for rate in (0.01, 0.3)
    )
    assert (strict["anomalous"], strict["defects"]) == (False, [])
    assert strict["threshold"] > lax["threshold"]
    assert ok(api.form("/anomalies", model=model, image=png(sound(31)), format="geojson"))["features"] == []


def test_a_region_limits_the_search(api, model):
    reply = ok(api.form("/anomalies", model=model, image=faulty(32)[0], region={"bbox": [4, 56, 90, 40]}))
    levels = pixels(base64.b64decode(reply["map_png"]))
    assert not reply["anomalous"]
    assert np.count_nonzero(levels) == np.count_nonzero(levels[56:, 4:94]) == 3600


def test_a_data_set_in_mvtecs_layout_evaluates_as_it_is(api, model, database):
    result = api.result(api.post("/evaluations", json={"model": model, "database": database}))["anomalies"]
    assert (result["sound"], result["faulty"], result["auroc"]) == (2, 2, 100)
    assert result["pixel_average_precision"] > 60


def test_bad_requests_name_their_cause(api, model):
    image = png(sound(0))
    assert "false_alarm_rate" in refused(api.form("/anomalies", model=model, image=image, false_alarm_rate=5), 422)
    refused(api.form("/anomalies", model=model, image=image, region={"bbox": [0, 0, 5, 5]}), 422, "region_too_small")
    other = api.train(api.database({"a/1.png": image, "b/1.png": faulty(0)[0]}), method="sumdiff")["name"]
    assert "patchnet" in refused(api.form("/anomalies", model=other, image=image), 422, "cannot_detect")
