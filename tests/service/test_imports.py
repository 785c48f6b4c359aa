import json

from tests.support.api import ok, refused, unseen, zipped

COUNTS = ("added", "unchanged", "replaced", "left_out")


def test_an_import_replaces_only_when_asked_and_then_keeps_metadata(api):
    route = f"/databases/{api.database()}"
    ok(api.form(f"{route}/images", image=unseen("dots"), id="oak/1.png", label="oak", metadata={"camera": "a"}))
    ok(api.form(f"{route}/images", image=unseen("dots"), id="oak/2.png", label="oak"))
    ok(api.form(f"{route}/images", image=unseen("dots"), id="oak/3.png", label="relabelled"))
    files = {f"oak/{n}.png": unseen("brick" if n == 1 else "dots") for n in (1, 2, 3, 4)}

    result = api.result(api.form(f"{route}/archives", archive=zipped(files)))
    assert [result[count] for count in COUNTS] == [1, 1, 0, 2]
    assert ["`replace`" in entry["reason"] for entry in result["skipped"]] == [True, True]
    assert api.get(f"{route}/files/oak/1.png").content == unseen("dots")
    assert ok(api.get(f"{route}/images/oak/3.png"))["label"] == "relabelled"

    files["oak/1.json"] = json.dumps({"site": "b"})
    result = api.result(api.form(f"{route}/archives", archive=zipped(files), replace=True))
    assert [result[count] for count in (*COUNTS, "imported")] == [0, 2, 2, 0, 2]
    assert api.get(f"{route}/files/oak/1.png").content == unseen("brick")
    assert ok(api.get(f"{route}/images/oak/1.png"))["metadata"] == {"camera": "a", "site": "b"}


def test_a_dry_run_stores_nothing_and_its_archive_is_imported_with_corrections(api):
    route = f"/databases/{api.database()}"
    files = {f"train/{site}/{label}/1.png": unseen(label, 16) for site in "ab" for label in ("dots", "brick")}
    job = api.ended(ok(api.form(f"{route}/archives", archive=zipped(files), dry_run=True)))
    assert [entry["label"] for entry in job["result"]["classes"]] == ["a", "b"]
    assert (job["result"]["splits"], ok(api.get(route))["image_count"]) == ({"train": 4}, 0)

    corrections = {"class_level": -1, "rename": {"dots": "spots"}, "ignore": ["b/brick/*"], "pixel_size": 1e-4}
    imported = api.ended(ok(api.form(f"{route}/archives", dry_run_id=job["id"], **corrections)))
    items = ok(api.get(f"{route}/images"))["items"]
    assert [item["label"] for item in items] == ["spots", "brick", "spots"]
    assert (items[0]["metadata"], items[0]["image"]["pixel_size"]) == ({"split": "train"}, 1e-4)
    refused(api.form(f"{route}/archives", dry_run_id=imported["id"]), 409)
    assert "encoding" in refused(api.form(f"{route}/archives", dry_run_id=job["id"], encoding="klingon"), 422)
