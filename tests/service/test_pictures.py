"""Slides, scenes and stacks over HTTP."""

import io
import json

import numpy as np
import PIL.Image
import pytest

from tests.support.api import ok, png, refused, textures, unseen
from tests.support.files import geotiff, sparse_tiff, tiff
from texcore.images import open_image
from texcore.region import Box


def test_a_slide_is_stored_once_then_queried_searched_learned_from_and_viewed(api):
    patches = {label: np.tile(pixels[..., 1], (4, 4)) for label, pixels in textures(128, 2).items()}
    slide = sparse_tiff(50_000, 40_000, {(30_208, 20_480): patches["brick"], (512, 39_424): patches["dots"]})
    database = api.database({f"{label}/1.png": png(pixels[:128, :128]) for label, pixels in patches.items()})
    route, model = f"/databases/{database}", api.train(database, method="sumdiff")["name"]
    stored = ok(api.form(f"{route}/images", image=slide, id="slide", pixel_size=5e-7))
    assert stored["region"]["area_m2"] == pytest.approx(2e9 * 25e-14)

    region = {"bbox": [30_208, 20_480, 128, 128]}
    answer = ok(api.form("/classify-region", model=model, image_id="slide", region=region))
    assert (answer["classes"][0]["label"], answer["region"]["size_m"]) == ("brick", [6.4e-5, 6.4e-5])
    refused(api.form("/classify-region", model=model, image_id="slide"), 413, "max_pixels")

    saved = ok(api.form(f"{route}/images", image_id="slide", region=region, label="brick"))
    assert (saved["sha256"], saved["image"]["pixel_size"]) == (stored["sha256"], 5e-7)
    for name in (model, api.train(database, method="sumdiff")["name"]):
        match = next(
            m for m in api.classify(name, png(patches["dots"][:64, :64]), top_k=9)["matches"] if m["id"] == "slide"
        )
        assert match["bbox"] == [640, 39_552, 256, 256]
    assert api.get(match["thumbnail"]).status_code == api.get(stored["thumbnail"]).status_code == 200

    window = api.form("/preview", database=database, image_id=saved["id"], bbox=[512, 39_424, 100, 50])
    np.testing.assert_array_equal(PIL.Image.open(io.BytesIO(window.content)), patches["dots"][:50, :100])
    assert api.get(f"{route}/files/slide").content == slide


@pytest.mark.slow
def test_a_whole_slide_is_segmented_by_window(api):
    patches = {label: np.tile(pixels[..., 1], (4, 4)).clip(1) for label, pixels in textures(128, 2).items()}
    places = {"brick": (8192, 4608), "dots": (512, 11_776)}
    no_data = [(42113, "s", 0, "0", True)]
    slide = sparse_tiff(13_000, 12_500, {at: patches[label] for label, at in places.items()}, extratags=no_data)
    database = api.database({f"{label}/1.png": png(patches[label][:128, :128]) for label in places})
    model = api.train(database, method="patchnet")["name"]
    refused(api.form("/segment", model=model, image=slide, format="geojson"), 422, "format_too_large")

    job = api.ended(ok(api.form("/segment", model=model, image=slide)))
    found, route = job["result"], f"/jobs/{job['id']}/segmentation"
    assert (found["png_bbox"], found["png_downsample"]) == ([0, 0, 13_000, 12_500], 13_000 / 2048)
    assert sum(entry["pixels"] for entry in found["classes"]) == 2 * 512 * 512
    labels = open_image(api.get(route, params={"format": "tiff"}).content)
    overview = np.asarray(PIL.Image.open(io.BytesIO(api.get(route, params={"format": "png"}).content)))
    assert (labels.box, overview.shape, len(labels.levels)) == ((0, 0, 13_000, 12_500), (1969, 2048), 3)
    for entry in found["classes"]:
        x, y = places[entry["label"]]
        assert np.mean(labels.samples(Box(x, y, 512, 512))[0] == entry["index"]) > 0.95
        assert overview[(y + 256) * 2048 // 13_000, (x + 256) * 2048 // 13_000] == entry["index"]
    overlay = api.get(route, params={"format": "overlay"}).raise_for_status()
    assert PIL.Image.open(io.BytesIO(overlay.content)).width == 2048
    refused(api.get(route, params={"format": "geotiff"}), 422, "no_georeference")


def test_geojson_on_the_map_is_placed_on_a_scene_and_refused_on_a_photograph(api, model):
    scene = geotiff(textures(64, 1)["dots"], "EPSG:32633", 500_000, 5_000_000, 10)
    ring = [[500_000, 5_000_000], [500_400, 5_000_000], [500_400, 4_999_700], [500_000, 4_999_700]]
    region = {"type": "Polygon", "coordinates": [ring], "crs": {"type": "name", "properties": {"name": "EPSG:32633"}}}
    extent = api.classify(model, scene, region=region)["region"]
    assert (extent["bbox"], extent["area_m2"]) == ([0, 0, 40, 30], 120_000)
    refused(api.form("/classify-region", model=model, image=unseen("dots"), region=region), 422, "map_coordinates")
    info = ok(api.form("/image-info", image=scene))
    assert (info["crs"], info["pixel_size"], info["transform"][2]) == ("EPSG:32633", 10, 500_000)


def test_each_shape_of_a_stack_is_stored_with_its_page_and_any_channel_can_be_viewed(api):
    stack = np.random.default_rng(1).integers(0, 256, (3, 2, 20, 30), np.uint8)
    image = tiff(stack, ome=True, metadata={"axes": "ZCYX", "Channel": {"Name": ["DAPI", "GFP"]}})
    square = {"type": "Polygon", "coordinates": [[[0, 0], [9, 0], [9, 9], [0, 9]]]}
    features = [{"type": "Feature", "geometry": square | {"plane": {"z": z}}} for z in (2, 1)]
    database = api.database()
    route, annotations = f"/databases/{database}/annotated-images", json.dumps(features).encode()
    items = ok(api.form(route, image=image, annotations=annotations, id="cells"))["items"]
    assert [(item["page"], item["picture"]) for item in items] == [(2, "cells"), (1, "cells")]
    shown = api.form("/preview", database=database, image_id="cells#1", bands=[1])
    np.testing.assert_array_equal(PIL.Image.open(io.BytesIO(shown.content)), stack[2, 1])
    info = ok(api.form("/image-info", image=image))
    assert (info["page_count"], info["channels"]) == (3, ["DAPI", "GFP"])


def test_metadata_that_many_shapes_would_each_copy_is_refused_before_anything_is_stored(api):
    shapes = [{"label": "a", "shape_type": "point", "points": [[n % 64, n // 64]]} for n in range(700)]
    route, annotations = f"/databases/{api.database()}", json.dumps({"shapes": shapes}).encode()
    sent = api.form(
        f"{route}/annotated-images", image=unseen("dots"), annotations=annotations, metadata={"a": "x" * 58_000}
    )
    assert "700 shapes" in refused(sent, 413, "metadata_too_large")
    assert ok(api.get(route))["image_count"] == 0
