import io
import json
import tarfile
from urllib.parse import quote

import numpy as np
import PIL.Image
import pytest

from tests.support.api import ok, png, refused, texture_files, textures, unique, unseen, zipped

SQUARE = [[0, 0], [10, 0], [10, 10], [0, 10]]


def ids(api, database, **params):
    return [item["id"] for item in ok(api.get(f"/databases/{database}/images", params=params))["items"]]


def test_a_database_is_created_listed_read_and_deleted(api):
    name = unique("étoffes")
    assert api.post("/databases", json={"name": name}).status_code == 201
    refused(api.post("/databases", json={"name": name}), 409, "database_exists")
    assert name in [item["name"] for item in ok(api.get("/databases", params={"limit": 1000}))["items"]]
    assert ok(api.get(f"/databases/{name}"))["image_count"] == 0
    assert api.delete(f"/databases/{name}").status_code == 204
    refused(api.get(f"/databases/{name}"), 404, "database_not_found")


@pytest.mark.parametrize("name", ["", "a/b", "a@1", "..", "a\0", "a\n", "x" * 101, 3])
def test_a_name_that_a_path_cannot_hold_is_refused(api, name):
    assert "name" in refused(api.post("/databases", json={"name": name}), 422)


def test_an_archive_adds_classes_and_lists_what_it_skipped(api):
    database = api.database()
    files = {f"set/{name}": data for name, data in texture_files(32).items()} | {"set/dots/broken.png": b"no"}
    result = api.result(api.form(f"/databases/{database}/archives", archive=zipped(files)))
    assert result["imported"] == 5
    assert ["broken.png" in entry["name"] for entry in result["skipped"]] == [True]
    assert ok(api.get(f"/databases/{database}"))["classes"] == [
        {"label": label, "image_count": 1} for label in sorted(textures(32, 0))
    ]
    assert sorted(ids(api, database)) == sorted(texture_files(32))


def test_a_compressed_tar_is_read_like_a_zip(api):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:xz") as archive:
        for name, data in texture_files(32).items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    database = api.database()
    api.result(api.form(f"/databases/{database}/archives", archive=file.getvalue()))
    assert sorted(ids(api, database)) == sorted(texture_files(32))


def test_an_archive_that_is_useless_says_why(api):
    route = f"/databases/{api.database()}/archives"
    assert "zip" in refused(api.form(route, archive=b"not an archive"), 422)
    job = api.ended(ok(api.form(route, archive=zipped({"a/1.png": b"no"}))))
    assert (job["state"], job["error"]["code"]) == ("failed", "empty_archive")


@pytest.mark.parametrize("id", ["a/b c.png", "50% #1?.png", "亚麻/../x", "<script>'\";--"])
def test_any_id_can_be_added_replaced_read_and_deleted(api, id):
    database = api.database()
    route, path = f"/databases/{database}", quote(id, safe="")
    assert api.form(f"{route}/images", image=unseen("dots"), id=id, label="old").status_code == 201
    added = ok(
        api.form(f"{route}/images", image=unseen("brick"), id=id, label="new", metadata={"a": [1]}, region=SQUARE)
    )
    assert ids(api, database) == [id]
    stored = ok(api.get(f"{route}/images/{path}"))
    assert stored == {name: value for name, value in added.items() if name != "warnings"}
    assert (stored["label"], stored["metadata"], stored["region"]["pixels"]) == ("new", {"a": [1]}, 100)
    assert api.get(f"{route}/files/{path}").content == unseen("brick")
    assert PIL.Image.open(io.BytesIO(api.get(stored["thumbnail"]).content)).size == (10, 10)
    assert api.delete(f"{route}/images/{path}").status_code == 204
    refused(api.delete(f"{route}/images/{path}"), 404, "image_not_found")


@pytest.mark.parametrize(
    ("fields", "word"),
    [
        ({"image": b"text"}, "image"),
        ({"image": unseen("dots")[:200]}, "image"),
        ({"image": "photo.png"}, "name=@path"),
        ({"mask": png(np.zeros((64, 64), np.uint8))}, "empty"),
        ({"region": "[[1, 2], [3"}, "region"),
        ({"region": SQUARE, "mask": png(np.ones((64, 64), bool))}, "not both"),
        ({"metadata": [1]}, "metadata"),
        ({"metadata": '{"a": "\\ud800"}'}, "metadata"),
        ({"metadata": {"a": "x" * 70_000}}, "limit"),
        ({"label": "a\nb"}, "control character"),
        ({"id": "x" * 2000}, "bytes"),
        ({"lable": "dots"}, "lable"),
    ],
)
def test_a_bad_upload_names_its_cause_and_stores_nothing(api, fields, word):
    database = api.database()
    assert word in refused(api.form(f"/databases/{database}/images", **{"image": unseen("dots"), **fields}), 422)
    assert ids(api, database) == []


def test_pages_neither_skip_nor_repeat_while_images_go(api):
    files = {f"{label}/{n}.png": unseen("dots", 16) for label in "ab" for n in range(5)}
    database = api.database(files)
    seen, params = [], {"limit": 3}
    while True:
        page = ok(api.get(f"/databases/{database}/images", params=params))
        seen += [item["id"] for item in page["items"]]
        api.delete(f"/databases/{database}/images/{seen[-1]}")
        if page["next_cursor"] is None:
            break
        params["cursor"] = page["next_cursor"]
    assert sorted(seen) == sorted(files)
    assert {id[0] for id in ids(api, database, label="b")} == {"b"}
    refused(api.get(f"/databases/{database}/images", params={"cursor": "x"}), 422)
    assert ids(api, database, offset=3) == ids(api, database)[3:]


def test_an_annotated_picture_is_added_replaced_and_deleted_as_one(api):
    def upload(*labels):
        shapes = [
            {"label": label, "shape_type": "rectangle", "points": [[20 * n, 0], [20 * n + 20, 30]]}
            for n, label in enumerate(labels)
        ]
        annotations = json.dumps({"imageWidth": 64, "imageHeight": 64, "shapes": shapes}).encode()
        return ok(api.form(f"{route}/annotated-images", image=unseen("dots"), annotations=annotations, id="p.png"))

    database = api.database()
    route = f"/databases/{database}"
    items = upload("oak", "ash", "oak")["items"]
    assert [(item["label"], item["region"]["pixels"]) for item in items] == [("oak", 600), ("ash", 600), ("oak", 600)]
    assert [upload("elm")["items"][0]["id"]] == ids(api, database)
    assert api.delete(f"{route}/images/p.png").status_code == 204
    assert ids(api, database) == []


def test_a_preview_keeps_the_place_of_an_image_with_a_transparent_border(api):
    pixels = np.zeros((30, 40, 4), np.uint8)
    pixels[10:20, 5:15] = 255
    response = api.form("/preview", image=png(pixels))
    assert (response.headers["image-width"], response.headers["image-height"]) == ("40", "30")
    assert (np.asarray(PIL.Image.open(io.BytesIO(response.content)).convert("RGBA"))[..., 3] == pixels[..., 3]).all()
