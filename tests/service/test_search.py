import base64
import json

import numpy as np
import pytest

from tests.support.api import ok, png, refused, texture_files, textures, unseen

LABELS = sorted(textures(64, 0))


def encoded(data):
    return base64.b64encode(data).decode()


def stocked(api):
    """A database with three images of each texture, and a quick model of it."""
    database = api.database({f"{label}/{n}.png": unseen(label, 48, n) for label in LABELS for n in range(3)})
    return database, api.train(database, method="sumdiff")["name"]


@pytest.fixture
def stock(api):
    return stocked(api)


@pytest.fixture(scope="module")
def fixed(embedded):
    return embedded.api, *stocked(embedded.api)


def search(api, model, **fields):
    return ok(api.post("/search", json={"model": model, "like": [{"image": encoded(unseen("dots", 48, 9))}], **fields}))


def ids(reply):
    return [match["id"] for match in reply["matches"]]


def labelme(count, label="dots"):
    boxes = [[[4 * n, 0], [4 * n + 32, 32]] for n in range(count)]
    return json.dumps(
        {"shapes": [{"label": label, "shape_type": "rectangle", "points": box} for box in boxes]}
    ).encode()


def test_a_patch_merges_and_searches_follow_at_once(api, stock):
    database, model = stock
    route = f"/databases/{database}/images/dots/1.png"
    before, listed = ok(api.get(route)), ok(api.get(f"/databases/{database}/images"))["items"]
    assert search(api, model, top_k=50)["matches"][0]["metadata"] == {}
    ok(api.patch(route, json={"metadata": {"price": 5, "old": 1, "size": {"w": 1, "h": 2}}}))
    patch = json.dumps({"label": "spots", "metadata": {"old": None, "size": {"w": 3}}})
    after = ok(api.patch(route, content=patch, headers={"Content-Type": "application/merge-patch+json"}))
    assert (
        after == ok(api.get(route)) == before | {"label": "spots", "metadata": {"price": 5, "size": {"w": 3, "h": 2}}}
    )
    (match,) = search(api, model, filter={"price": 5, "label": "spots"})["matches"]
    assert (match["id"], match["label"], match["metadata"]) == ("dots/1.png", "spots", after["metadata"])
    others = ids(search(api, model, filter={"price": {"ne": 5}}, top_k=100))
    assert sorted([*others, "dots/1.png"]) == sorted(item["id"] for item in listed)
    assert [item["id"] for item in ok(api.get(f"/databases/{database}/images"))["items"]] == [i["id"] for i in listed]
    assert ok(api.patch(route, json={"label": None, "metadata": None})) == before | {"label": None}
    refused(api.patch(route, json={"metadata": {"text": "x" * 70_000}}), 422, "invalid_metadata")
    refused(api.patch(f"{route}.absent", json={"label": "a"}), 404, "image_not_found")


def test_bulk_changes_are_all_or_nothing_and_classes_merge_only_when_asked(api, stock):
    database, model = stock
    route, items = f"/databases/{database}", [{"id": f"dots/{n}.png", "metadata": {"n": n}} for n in range(3)]
    refused(api.patch(f"{route}/images", json={"items": [*items, {"id": "absent"}]}), 404)
    assert ids(search(api, model, filter={"n": {"gte": 0}})) == []
    assert ok(api.patch(f"{route}/images", json={"items": items})) == {"updated": 3}
    assert ids(search(api, model, filter={"n": 2})) == ["dots/2.png"]
    assert ok(api.patch(f"{route}/classes/dots", json={"label": "a/b"})) == {"updated": 3}
    refused(api.patch(f"{route}/classes/dots", json={"label": "c"}), 404, "class_not_found")
    refused(api.patch(f"{route}/classes/a/b", json={"label": "brick"}), 409, "class_exists")
    assert "'a/b'" in api.classify(model, unseen("dots"))["warnings"][-1]
    ok(api.patch(f"{route}/classes/a/b", json={"label": "brick", "merge": True}))
    assert len(ids(search(api, model, filter={"label": "brick"}))) == 6
    assert ok(api.post(f"{route}/deletions", json={"ids": ["dots/0.png", "brick/0.png", "absent"]})) == {"deleted": 2}
    assert len(ids(search(api, model, filter={"label": "brick"}))) == 4


def test_a_stored_image_its_file_and_its_vector_find_the_same(fixed):
    api, _, model = fixed
    file, region = unseen("dots", 48, 1), {"bbox": [4, 4, 40, 40]}
    vector = ok(api.form("/describe", model=model, image=file, region=region))["vector"]
    stored, *others = (
        search(api, model, like=[example], top_k=100)["matches"]
        for example in (
            {"image_id": "dots/1.png", "region": region},
            {"image": encoded(file), "region": region},
            {"vector": vector},
        )
    )
    assert others[0] == others[1] == api.classify(model, file, region=region, top_k=100)["matches"]
    assert stored == [match for match in others[0] if match["id"] != "dots/1.png"]
    assert str(len(vector)) in refused(api.post("/search", json={"model": model, "like": [{"vector": [1]}]}), 422)


def test_liked_examples_are_averaged_and_unliked_ones_subtracted(fixed):
    api, _, model = fixed
    examples = [{"image": encoded(unseen(label, 48, 9))} for label in LABELS[:3]]

    def scores(**fields):
        return np.array([m["score"] for m in sorted(search(api, model, top_k=100, **fields)["matches"], key=str)])

    a, b, c = (scores(like=[example]) for example in examples)
    assert scores(like=examples[:2], unlike=examples[2:]) == pytest.approx((a + b - c) / 2, abs=1e-3)


def test_pages_neither_repeat_nor_skip_while_the_database_and_the_model_change(api, stock):
    database, model = stock
    everything, page = ids(search(api, model, top_k=100)), search(api, model, top_k=5)
    seen = ids(page)
    api.delete(f"/databases/{database}/images/{seen[0]}")
    for n in range(8):
        ok(api.form(f"/databases/{database}/images", image=unseen("dots", 48, 9), id=f"new {n}"))
    api.train(database, model, method="wavelet")
    refused(api.post("/search", json={"model": model, "like": [{"vector": [1]}], "cursor": page["next_cursor"]}), 422)
    while page["next_cursor"]:
        page = search(api, model, top_k=5, cursor=page["next_cursor"])
        seen += ids(page)
    assert (seen, page["model"]) == (everything, f"{model}@1")


def test_a_picture_can_be_matched_once_and_its_metadata_is_not_sent_without_end(embedded):
    api, metadata = embedded.api, {"site": "b", "notes": "x" * 58_000}
    database = api.database(texture_files(48))
    model, wide = api.train(database, method="sumdiff")["name"], png(np.tile(textures(64, 3)["dots"], (1, 4, 1)))
    fields = {"image": wide, "annotations": labelme(50), "id": "wide", "metadata": metadata}
    ok(api.form(f"/databases/{database}/annotated-images", **fields))
    page, seen = {"next_cursor": None}, []
    while not seen or page["next_cursor"]:
        page = search(api, model, top_k=2, one_per_picture=True, cursor=page["next_cursor"])
        seen += ids(page)
    assert sorted(id.partition("#")[0] for id in seen) == sorted([*texture_files(), "wide"])
    many = {"model": model, "image": wide, "annotations": labelme(50), "top_k": 50}
    assert "`metadata`" in refused(api.form("/classify-regions", **many), 413, "max_reply_metadata_bytes")
    reply = api.form("/classify-regions", **many, metadata=["site"])
    assert {"site": "b"} in [match["metadata"] for match in ok(reply)["results"][0]["answer"]["matches"]]
    assert len(reply.content) < 1e6
    assert (
        ok(api.patch(f"/databases/{database}/images", json={"items": [{"id": "wide", "label": "x"}]}))["updated"] == 50
    )


@pytest.mark.parametrize(
    ("count", "side", "code"), [(100_000, 8, "max_query_regions"), (400, 1000, "max_query_pixels")]
)
def test_a_request_for_too_much_work_is_refused(fixed, count, side, code):
    api, _, model = fixed
    image, regions = png(np.zeros((1000, 1000), np.uint8)), [{"bbox": [0, 0, side, side]}] * count
    refused(api.form("/classify-regions", model=model, image=image, regions=regions, top_k=1), 413, code)
