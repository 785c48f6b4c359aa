import json
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.api import ok, png, texture_files, textures, unique, unseen
from tests.support.processes import Service, eventually
from texcore.images import open_image
from texcore.model import Model

LABELS = sorted(textures(64, 0))


def found(api, model, image, **fields):
    return [match["id"] for match in api.classify(model, image, top_k=100, **fields)["matches"]]


@pytest.fixture(scope="module")
def unlabelled_file(embedded):
    """A patchnet model that saw no label, as a file."""
    files = {f"{label}-{seed}.png": unseen(label, 96, seed) for label in LABELS for seed in (2, 3)}
    version = embedded.api.train(embedded.api.database(files), method="patchnet")
    assert version["classes"] == []
    return embedded.api.get(f"/models/{version['name']}/export").content


def empty_collection(api, file):
    database = api.database()
    return database, api.result(api.form("/model-imports", name=unique("model"), file=file, database=database))["name"]


@pytest.fixture
def collection(api, unlabelled_file):
    return empty_collection(api, unlabelled_file)


def test_matches_follow_uploads_replacements_and_deletes(api, collection):
    database, model = collection
    route = f"/databases/{database}/images"
    assert found(api, model, unseen("dots")) == []
    for label in LABELS:
        ok(api.form(route, image=unseen(label, 96, 5), id=label))
    answer = api.classify(model, unseen("dots"))
    assert (answer["label"], answer["classes"], answer["matches"][0]["id"], answer["warnings"]) == (
        None,
        [],
        "dots",
        [],
    )
    ok(api.form(route, image=unseen("dots"), id="brick", label="new"))
    answer = api.classify(model, unseen("dots"))
    assert [match["id"] for match in answer["matches"][:2]] == ["brick", "dots"]
    assert "'new'" in answer["warnings"][0]
    api.delete(f"{route}/brick")
    assert sorted(found(api, model, unseen("dots"))) == [label for label in LABELS if label != "brick"]
    assert api.classify(model, unseen("dots"))["warnings"] == []


def test_filters_and_thresholds_apply_before_ranking(api, collection):
    database, model = collection
    for year, label in enumerate(LABELS, 2020):
        metadata = {"year": year, "site": "ab"[year % 2]}
        ok(api.form(f"/databases/{database}/images", image=unseen(label), id=label, label=label, metadata=metadata))
    query = unseen(LABELS[0])
    for where, expected in [
        ({"site": "b"}, LABELS[1::2]),
        ({"label": LABELS[2:4]}, LABELS[2:4]),
        ({"year": {"gte": 2021, "lt": 2024}, "site": "a"}, [LABELS[2]]),
        ({"absent": 1}, []),
    ]:
        matches = api.classify(model, query, filter=where, top_k=len(expected) or 1)["matches"]
        assert sorted(match["id"] for match in matches) == expected
    assert found(api, model, query, params={"min_score": 0.999}) == [LABELS[0]]


def test_a_texture_in_one_corner_of_a_picture_is_found_there(api, collection):
    database, model = collection
    picture = np.tile(textures(256, 4)["denim"], (3, 3, 1))
    picture[512:, 512:] = textures(256, 4)["tartan"]
    ok(api.form(f"/databases/{database}/images", image=png(picture), id="large"))
    ok(api.form(f"/databases/{database}/images", image=unseen("basket"), id="other"))
    matches = api.classify(model, unseen("tartan"))["matches"]
    x, y, width, height = matches[0]["bbox"]
    assert [match["id"] for match in matches] == ["large", "other"]
    assert min(x + width / 2, y + height / 2) > 512


def test_exported_vectors_and_a_description_give_the_scores_of_matches(api, collection):
    database, model = collection
    for label in LABELS:
        ok(api.form(f"/databases/{database}/images", image=unseen(label, 96, 5), id=label))
    description = ok(api.form("/describe", model=model, image=unseen("dots")))
    exported = map(json.loads, api.get(f"/models/{model}/vectors").text.splitlines())
    scores = {line["id"]: np.dot(line["vector"], description["vector"]) for line in exported}
    assert description["metric"] == "cosine"
    assert {m["id"]: m["score"] for m in api.classify(model, unseen("dots"))["matches"]} == pytest.approx(
        scores, abs=1e-5
    )


def test_an_older_version_catches_up_when_queried_and_says_so_meanwhile(api):
    database, name = api.database(texture_files(64)), unique("model")
    for _ in range(2):
        api.train(database, name, method="sumdiff")
    ok(api.form(f"/databases/{database}/images", image=unseen("dots"), id="late", label="dots"))
    api.delete(f"/databases/{database}/images/brick/1.png")
    assert found(api, name, unseen("dots"))[0] == "late"
    first = api.classify(f"{name}@1", unseen("dots"))
    assert any("catching up" in warning for warning in first["warnings"])
    assert "brick/1.png" not in [match["id"] for match in first["matches"]]
    eventually(lambda: "catching up" not in str(api.classify(f"{name}@1", unseen("dots"))["warnings"]))
    assert found(api, f"{name}@1", unseen("dots")) == found(api, name, unseen("dots"))


def test_images_that_arrive_during_a_training_are_all_found(api):
    database = api.database(texture_files())
    job, added = ok(api.start_training(database)), list(texture_files())
    while len(added) < 90 and ok(api.get(f"/jobs/{job['id']}", params={"wait": 0.02}))["state"] != "succeeded":
        added.append(ok(api.form(f"/databases/{database}/images", image=unseen("dots", 32)))["id"])
    assert sorted(found(api, api.ended(job)["result"]["name"], unseen("dots"))) == sorted(added)


def brute_force(file, pictures, query):
    model = Model.from_bytes(file)
    vector = model.classify(open_image(query).region()).descriptor
    return {id: float(model.describe(open_image(data).region()) @ vector) for id, data in pictures.items()}


def scores_of(api, model, query):
    return {match["id"]: match["score"] for match in api.classify(model, query, top_k=1000)["matches"]}


@pytest.mark.slow
def test_two_processes_agree_with_brute_force_under_concurrent_changes_and_after_kill_9(
    service, unlabelled_file, tmp_path
):
    database, model = empty_collection(service.api, unlabelled_file)
    route, query = f"/databases/{database}/images", unseen("dots")
    pictures = [unseen(label, 48, seed) for label in LABELS for seed in range(3)]
    truth = brute_force(unlabelled_file, dict(enumerate(pictures)), query)

    def churn(client):
        """Each client has ids of its own, so it knows what every query must say of them."""
        rng, held = random.Random(client), {}
        for _ in range(30):
            writer, reader = rng.sample([service.api, second.api], 2)
            id = f"{client}/{rng.randrange(6)}"
            if id in held and rng.random() < 0.5:
                assert writer.delete(f"{route}/{id}").status_code == 204
                del held[id]
            else:
                choice = rng.randrange(len(pictures))
                ok(writer.form(route, image=pictures[choice], id=id))
                held[id] = truth[choice]
            mine = {id: score for id, score in scores_of(reader, model, query).items() if id.startswith(f"{client}/")}
            assert mine == pytest.approx(held, abs=1e-5)
        return held

    with Service(tmp_path, **service.settings, shared_index_vectors=4) as second, ThreadPoolExecutor(4) as pool:
        expected = {id: score for held in pool.map(churn, range(4)) for id, score in held.items()}
        for api in (service.api, second.api):
            assert scores_of(api, model, query) == pytest.approx(expected, abs=1e-5)

        def upload_until_killed():
            while True:
                expected[ok(second.api.form(route, image=pictures[0]))["id"]] = truth[0]

        before, uploading = len(expected), pool.submit(upload_until_killed)
        eventually(lambda: len(expected) > before + 5)
        second.kill()
        assert uploading.exception()
        second.start()
        stored = {item["id"] for item in ok(second.api.get(route, params={"limit": 1000}))["items"]}
        assert stored >= expected.keys()
        assert scores_of(second.api, model, query) == pytest.approx(
            dict.fromkeys(stored, truth[0]) | expected, abs=1e-5
        )
