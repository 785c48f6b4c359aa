import base64
import csv
import io

import numpy as np
import PIL.Image
import pytest
import rasterio
import shapely.geometry

from tests.support.api import ok, png, refused, textures

PICTURE = png(np.hstack([textures(128, 1)["brick"], textures(128, 1)["dots"]]))
FORMATS = ["png", "overlay", "confidence", "geojson", "coco", "objects"]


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


def test_fractions_and_objects_add_up_and_have_units(api, model):
    found = ok(api.form("/segment", model=model, image=PICTURE, pixel_size=0.5))
    assert sum(entry["fraction"] for entry in found["classes"]) == pytest.approx(1)
    table = api.form("/segment", model=model, image=PICTURE, pixel_size=0.5, format="objects")
    rows = list(csv.DictReader(io.StringIO(table.text)))
    for entry in found["classes"]:
        area = sum(float(row["area_m2"]) for row in rows if row["label"] == entry["label"])
        assert area == entry["area_m2"] == entry["pixels"] / 4


def paint(api, strokes, **fields):
    fields |= {"annotations": png(strokes), "class_names": ["background", "brick", "dots", "scratch"]}
    return api.form("/segment", image=PICTURE, method="patchnet", **fields)


@pytest.mark.parametrize("with_model", [False, True])
def test_strokes_label_the_rest_of_the_picture_and_stay(api, model, with_model):
    strokes = np.zeros((128, 256), np.uint8)
    strokes[20::40, 10:110], strokes[20::40, 146:246], strokes[5, 5] = 1, 2, 3
    found = ok(paint(api, strokes, **({"model": model} if with_model else {})))
    index = np.array([0, *map({c["label"]: c["index"] for c in found["classes"]}.get, ["brick", "dots", "scratch"])])
    labels, confidence = (pixels(base64.b64decode(found[name])) for name in ("labels_png", "confidence_png"))
    assert (found["model"] is not None) == with_model
    assert np.mean(labels == index[1:3].repeat(128)) > 0.85
    assert np.array_equal(labels[strokes > 0], index[strokes[strokes > 0]])
    assert confidence[strokes > 0].min() == 255 > confidence.min()


def test_painting_needs_two_classes_and_is_never_a_job(api):
    strokes = np.eye(128, 256, dtype=np.uint8)
    refused(paint(api, strokes), 422, "too_few_classes")
    assert "background" in refused(paint(api, strokes, background=True), 422, "invalid_request")
    assert "annotations" in refused(api.form("/segment", image=PICTURE), 422, "invalid_request")


def test_labels_of_a_geotiff_come_back_on_the_map(api, model, reply):
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(2, 0, 500_000, 0, -2, 6_000_000)}
    with rasterio.MemoryFile() as file:
        with file.open(driver="GTiff", width=256, height=128, count=3, dtype="uint8", **place) as dataset:
            dataset.write(pixels(PICTURE).transpose(2, 0, 1))
        image = file.read()
    with rasterio.open(io.BytesIO(api.form("/segment", model=model, image=image, format="geotiff").content)) as found:
        assert found.transform == place["transform"]
        assert np.array_equal(found.read(1), pixels(base64.b64decode(reply["labels_png"])))
    outline = shapely.geometry.shape(
        ok(api.form("/segment", model=model, image=image, format="map-geojson"))["features"][0]["geometry"]
    )
    assert outline.centroid.coords[0] == pytest.approx((15.0, 54.15), abs=0.02)
    refused(api.form("/segment", model=model, image=PICTURE, format="geotiff"), 422, "no_georeference")
