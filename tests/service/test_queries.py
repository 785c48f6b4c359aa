import base64
import json

import numpy as np
import pytest

from tests.support.api import ok, png, refused, textures, unseen

BOX = {"bbox": [8, 4, 40, 50]}
CORNERS = [[8, 4], [48, 4], [48, 54], [8, 54]]
MASK = np.zeros((64, 64), bool)
MASK[4:54, 8:48] = True


def test_a_region_gets_ranked_classes_and_matches(api, model):
    answer = api.classify(model, unseen("brick"), region=BOX)
    probabilities, scores = [c["probability"] for c in answer["classes"]], [m["score"] for m in answer["matches"]]
    assert (answer["label"], answer["matches"][0]["id"]) == ("brick", "brick/1.png")
    assert probabilities == sorted(probabilities, reverse=True)
    assert sum(probabilities) == pytest.approx(1)
    assert scores == sorted(scores, reverse=True)
    assert answer["region"] == {"pixels": 2000, "bbox": [8, 4, 40, 50]}
    assert answer["image"] == {"width": 64, "height": 64}
    assert api.get(answer["matches"][0]["thumbnail"]).headers["content-type"] == "image/png"
    assert len(api.classify(model, unseen("brick"), top_k=2)["matches"]) == 2


def test_every_way_to_send_a_region_gives_one_answer(api, model):
    image = unseen("brick")
    expected = api.classify(model, image, region=BOX)
    as_windows_saves = json.dumps(CORNERS, indent=2).replace("\n", "\r\n").encode("utf-8-sig")
    padded = json.dumps(CORNERS) + " " * 9_000_000  # enough for the form to go to disk
    for fields in ({"region": CORNERS}, {"region": as_windows_saves}, {"region": padded}, {"mask": png(MASK)}):
        assert api.classify(model, image, **fields) == expected
    for text in (base64.encodebytes(image).decode(), "data:image/png;base64," + base64.b64encode(image).decode()):
        assert ok(api.post("/classify-region", json={"model": model, "image": text, "region": BOX})) == expected


def test_a_stored_image_is_left_out_of_its_own_matches(api, model):
    answer = ok(api.post("/classify-region", json={"model": model, "image_id": "dots/1.png"}))
    assert answer["label"] == "dots"
    assert {match["label"] for match in answer["matches"]} == textures(128, 0).keys() - {"dots"}


def test_a_flat_region_has_finite_numbers_no_label_and_a_warning(api, model):
    answer = api.classify(model, png(np.full((40, 40), 90, np.uint8)))
    assert answer["label"] is None
    assert np.isfinite([entry["probability"] for entry in answer["classes"]]).all()
    assert "flat" in answer["warnings"][0]


@pytest.mark.parametrize(
    ("fields", "word"),
    [
        ({"region": {"bbox": [5, 5, 1, 1]}}, "small"),
        ({"region": [[100, 100], [200, 100], [200, 200]]}, "outside"),
        ({"region": ""}, "region"),
        ({"mask": b""}, "mask"),
        ({"image": "http://localhost/a.png"}, "never fetched"),
        ({"image_id": "dots/1.png"}, "either"),
        ({"top_k": 0}, "top_k"),
        ({"topk": 3}, "topk"),
        ({"params": {"sigma": 3}}, "sigma"),
        ({"filter": {"a": {"near": 1}}}, "operators"),
        ({"image": png((textures(64, 1)["dots"][..., 0] / 255 * 65535).astype(np.uint16)), "page": 3}, "page"),
    ],
)
def test_a_bad_query_names_its_cause(api, model, fields, word):
    assert word in refused(api.form("/classify-region", **{"model": model, "image": unseen("dots"), **fields}), 422)


def test_a_body_of_the_wrong_type_says_what_to_send(api, model):
    as_curl_sends = {"content-type": "application/x-www-form-urlencoded"}
    assert "Content-Type" in refused(api.post("/databases", content='{"name": "a"}', headers=as_curl_sends), 415)
    refused(api.post("/classify-region", content=unseen("dots")), 415)
    assert "query string" in refused(api.form("/classify-region?top_k=1", model=model, image=unseen("dots")), 422)
    refused(api.get("/absent"), 404, "not_found")
    refused(api.get("/classify-region"), 405, "method_not_allowed")


def test_forms_are_read_in_any_stated_encoding_and_a_broken_one_is_refused(api, model):
    path, image = f"/databases/{api.database()}/images", unseen("dots")
    stated = (None, "chêne".encode("cp1252"), "text/plain; charset=windows-1252")
    request = api.build_request("POST", path, files={"image": ("chYne.png", image), "label": stated})
    body, headers = request.read().replace(b"chYne", b"ch\xeane"), {"content-type": request.headers["content-type"]}
    assert ok(api.post(path, content=body, headers=headers))["label"] == "chêne"
    assert "UTF-8" in refused(api.post(path, files={"image": image, "label": stated[:2]}), 422, "invalid_text")
    assert "form" in refused(api.post(path, content=body[:-20], headers=headers), 422, "invalid_request")
    plain = {"image": base64.b64encode(image).decode(), "label": "chêne"}
    assert ok(api.post(path, data=plain))["label"] == "chêne"


def test_many_regions_each_get_a_status_and_the_answer_they_would_get_alone(api, model):
    regions = [BOX, {"bbox": [5, 5, 1, 1]}, "nonsense", [[0, 0], [60, 0], [0, 60]]]
    results = ok(api.form("/classify-regions", model=model, image=unseen("denim"), regions=regions))["results"]
    assert [result["status"] for result in results] == [200, 422, 422, 200]
    assert results[1]["error"]["code"] == "region_too_small"
    for place in (0, 3):
        alone = api.classify(model, unseen("denim"), region=regions[place])
        assert results[place]["answer"].items() <= alone.items()


def test_each_region_of_an_annotation_file_is_classified(api, model):
    indexed = png(MASK.astype(np.uint8) + np.roll(MASK, 30, axis=1))
    results = ok(api.form("/classify-regions", model=model, image=unseen("denim"), annotations=indexed))["results"]
    assert [result["status"] for result in results] == [200, 200]
    assert sum(result["answer"]["region"]["pixels"] for result in results) == 50 * 64
