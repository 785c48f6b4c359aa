import io

import PIL.Image
import pytest

from tests.support.api import QUICK_FTCM, ok, refused, texture_files, unique, unseen


def test_a_model_records_how_it_was_made(api, trained):
    assert trained == ok(api.get(f"/models/{trained['model']}"))
    assert (trained["method"], trained["params"]["atoms"], trained["params"]["block"]) == ("ftcm", 32, 5)
    assert (trained["seed"], trained["calibrated"], trained["trained_on"]["image_count"]) == (0, True, 5)
    assert [seen["id"] for seen in ok(api.get(f"/models/{trained['model']}/references"))] == sorted(texture_files())


def test_the_same_inputs_give_the_same_model_whatever_the_order_of_upload(api, trained):
    database = api.database(dict(reversed(texture_files().items())))
    again, reseeded = api.train(database), api.train(database, **QUICK_FTCM, seed=1)
    assert again["sha256"] == trained["sha256"] != reseeded["sha256"]
    assert again["trained_on"]["sha256"] == trained["trained_on"]["sha256"]


def test_a_name_means_the_newest_version_and_a_number_is_never_reused(api):
    database, name = api.database(texture_files(64)), unique("model")
    assert [api.train(database, name, method=method)["version"] for method in ("sumdiff", "wavelet")] == [1, 2]
    assert [api.classify(model, unseen("dots"))["model"] for model in (name, f"{name}@1")] == [f"{name}@2", f"{name}@1"]
    assert [item["version"] for item in ok(api.get("/models", params={"name": name}))["items"]] == [2, 1]
    assert api.delete(f"/models/{name}@2").status_code == 204
    assert ok(api.get(f"/models/{name}"))["method"] == "sumdiff"
    assert api.delete(f"/models/{name}").status_code == 204
    refused(api.form("/classify-region", model=name, image=unseen("dots")), 404, "model_not_found")
    assert api.train(database, name, method="sumdiff")["version"] == 3


def test_a_name_means_the_last_request_even_if_an_earlier_one_ends_later(api):
    database, name = api.database(texture_files(64)), unique("model")
    slow = api.start_training(database, name, method="ftcm", params={"atoms": 64, "samples": 2000, "rounds": 10})
    quick = api.result(api.start_training(database, name, method="sumdiff"))
    assert (api.result(slow)["version"], quick["version"]) == (1, 2)
    assert ok(api.get(f"/models/{name}"))["method"] == "sumdiff"


def test_a_model_is_stale_once_its_references_change(api):
    database = api.database(texture_files(48))
    for change in (
        lambda: api.form(f"/databases/{database}/images", image=unseen("dots"), id="dots/1.png", label="dots"),
        lambda: api.patch(f"/databases/{database}/images/denim/1.png", json={"label": "dots"}),
        lambda: api.delete(f"/databases/{database}/images/brick/1.png"),
    ):
        version = api.train(database, method="sumdiff")
        change().raise_for_status()
        assert (version["stale"], ok(api.get(f"/models/{version['model']}"))["stale"]) == (False, True)


@pytest.mark.parametrize(
    ("fields", "word"),
    [
        ({"method": "magic"}, "ftcm"),
        ({"method": "ftcm", "params": {"atom": 3}}, "atoms"),
        ({"method": "ftcm", "params": {"atoms": 10**9}}, "atoms"),
        ({"method": "ftcm", "sead": 1}, "sead"),
    ],
)
def test_bad_training_requests_are_refused_before_any_job(api, trained, fields, word):
    assert word in refused(api.start_training(trained["database"], **fields), 422)


def test_a_database_that_cannot_be_learned_is_refused(api):
    refused(api.start_training(api.database()), 422, "no_references")
    assert "patchnet" in refused(api.start_training(api.database({"a.png": unseen("dots")})), 422, "too_few_classes")
    refused(api.start_training("absent"), 404, "database_not_found")


def test_an_exported_model_answers_the_same_once_imported(api, trained):
    file = api.get(f"/models/{trained['model']}/export").content
    copy = api.result(api.form("/model-imports", name=unique("copy"), file=file, database=trained["database"]))
    alone = api.result(api.form("/model-imports", name=unique("alone"), file=file))
    original, copied, lone = (api.classify(version["model"], unseen("denim")) for version in (trained, copy, alone))
    assert copied == {**original, "model": copy["model"]}
    assert (lone["classes"], lone["matches"]) == (original["classes"], [])
    for damaged in (file[:-9], file[:-9] + bytes(byte ^ 1 for byte in file[-9:]), b"\x80\x04N."):
        refused(api.form("/model-imports", name="damaged", file=damaged), 422, "invalid_model")


def test_a_model_outlives_its_database(api):
    database = api.database(texture_files(64))
    model = api.train(database, method="sumdiff")["name"]
    before = api.classify(model, unseen("dots"))
    api.delete(f"/databases/{database}")
    ok(api.post("/databases", json={"name": database}))
    after = api.classify(model, unseen("dots"))
    assert (after["classes"], after["matches"]) == (before["classes"], [])
    assert ok(api.get(f"/models/{model}"))["database"] is None


@pytest.mark.slow
def test_every_method_that_needs_no_download_trains_and_answers(api, trained):
    for method in ok(api.get("/methods")):
        if not method["needs_download"]:
            version = api.train(trained["database"], method=method["name"])
            answer = api.classify(version["name"], unseen("tartan", 128))
            assert (answer["classes"][0]["label"], answer["matches"][0]["id"]) == ("tartan", "tartan/1.png"), method
            response = api.form("/segment", model=version["name"], image=unseen("tartan"))
            assert response.is_success if version["can_segment"] else "ftcm" in refused(response, 422, "cannot_segment")


def test_atoms_are_drawn_for_a_class(api, model):
    assert PIL.Image.open(io.BytesIO(api.get(f"/models/{model}/atoms", params={"label": "dots"}).content)).width > 20
    refused(api.get(f"/models/{model}/atoms", params={"label": "absent"}), 422, "no_atoms")
