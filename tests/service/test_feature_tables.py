import json

import numpy as np
import pytest

from tests.support.api import ok, png, refused, textures
from texcore.methods.tables import KINDS, feature_table
from texcore.region import Region

PIXELS = textures(96, 0)["denim"]


def test_each_region_has_the_librarys_features_or_a_refusal_of_its_own(embedded):
    regions = [{"bbox": [8, 16, 64, 48]}, {"bbox": [500, 500, 9, 9]}]
    table = ok(embedded.api.form("/features", image=png(PIXELS), regions=regions))
    good, bad = table["rows"]
    expected = feature_table(Region.of(PIXELS[16:64, 8:72]), KINDS)
    assert dict(zip(table["columns"], good["values"], strict=True)) == pytest.approx(expected)
    assert (bad["key"], bad["status"], bad["values"]) == ("1", 422, None)
    refused(embedded.api.form("/features", image=png(PIXELS), region=regions[1]), 422, bad["error"]["code"])


def test_annotations_bring_their_labels_and_a_stored_image_its_mask(embedded):
    api, mask = embedded.api, np.zeros((96, 96), np.uint8)
    mask[:48, :64], database = 255, api.database()
    ok(api.form(f"/databases/{database}/images", image=png(PIXELS), mask=png(mask), id="a"))
    shapes = [{"label": "warp", "shape_type": "rectangle", "points": [[0, 0], [64, 48]]}]
    sources = [
        {"image": png(PIXELS), "annotations": json.dumps({"shapes": shapes}).encode()},
        {"image_id": "a", "database": database},
    ]
    annotated, stored = (ok(api.form("/features", kinds=["sumdiff"], **source)) for source in sources)
    assert (annotated["rows"][0]["label"], annotated["rows"][0]["values"]) == ("warp", stored["rows"][0]["values"])
    assert stored["columns"] == list(feature_table(Region.of(PIXELS), ["sumdiff"]))
    refused(api.form("/features", image=png(PIXELS), kinds=["gabor"]), 422, "invalid_request")
    options = {"image": png(PIXELS), "kinds": ["haralick"]}
    assert len(ok(api.form("/features", params={"haralick": {"distances": 2}}, **options))["columns"]) == 32
    refused(api.form("/features", params={"haralick": {"levels": 1}}, regions=[], **options), 422, "invalid_params")
