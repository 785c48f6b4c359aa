import json

import numpy as np
import pytest

from tests.support.api import png, textures, unique, unseen, zipped

FILES = {f"{label}/{seed}.png": unseen(label, 96, seed) for label in ("brick", "denim", "dots") for seed in range(2, 6)}


@pytest.fixture
def database(client):
    name = client.create_database(unique("db")).name
    client.wait(client.start_archive(name, zipped(FILES)))
    return name


def labels(client, database):
    return {entry.label: entry.image_count for entry in client.database(database).classes}


def test_every_form_of_an_example_gives_one_ranking(client, model, tmp_path):
    pixels, path, box = textures(64, 1)["denim"], tmp_path / "denim.png", tmp_path / "box.json"
    path.write_bytes(png(pixels))
    box.write_text('{"bbox": [0, 0, 64, 64]}')
    vector = client.describe(model, pixels).vector
    forms = (pixels, path, [str(path)], vector, np.array([vector])[0], [vector], {"image": pixels, "region": box})
    first, *others = ([match.id for match in client.search(model, like).matches] for like in forms)
    assert first[0] == "denim/1.png"
    assert others == [first] * len(others)


def test_search_pages_and_takes_unliked_examples(command, model, tmp_path):
    (tmp_path / "brick.png").write_bytes(unseen("brick"))
    asked = ("search", model, "brick.png", "--bbox", "0,0,60,60", "--unlike-id", "dots/1.png", "--top-k", 2, "--json")
    first = command(*asked)
    second = command(*asked, "--cursor", first["next_cursor"])
    found = [match["label"] for match in first["matches"] + second["matches"]]
    assert (found[0], sorted(found)) == ("brick", ["basket", "brick", "denim", "tartan"])
    assert "brick/1.png" not in command("search", model, "--like-id", "brick/1.png")


def test_a_batch_answers_as_single_requests_do(client, model):
    images, mask = [unseen("brick"), b"no", unseen("dots")], np.tri(64, dtype=bool)
    first, bad, last = client.classify_images(model, images, mask=mask, top_k=2).results
    assert [first.answer, last.answer] == [client.classify(model, image, mask=mask, top_k=2) for image in images[::2]]
    assert (bad.answer, bad.error.code) == (None, "invalid_image")
    stored, absent = client.describe_images(model, image_ids=["dots/1.png", "absent"]).results
    assert (stored.answer, absent.error.status) == (client.describe(model, image_id="dots/1.png"), 404)


def test_labels_and_metadata_are_changed_in_place(client, command, database, tmp_path):
    command("edit", database, "dots/2.png", "dots/3.png", "--label", "a/..", "--set", "price=5", "--set", "site=b")
    command("edit", database, "dots/2.png", "--set", "site=null")
    assert [client.image(database, f"dots/{n}.png").metadata for n in (2, 3)] == [
        {"price": 5},
        {"price": 5, "site": "b"},
    ]
    assert "--merge" in command("rename", database, "a/..", "denim", code=1)
    assert "Changed 2 images" in command("rename", database, "a/..", "denim", "--merge")
    (tmp_path / "patches.json").write_text(json.dumps([{"id": "dots/4.png", "label": "spots"}]))
    command("edit", database, "--patches", "patches.json")
    assert client.update_image(database, "dots/5.png", label=None).label is None
    assert "Deleted 1 image" in command("delete", database, "brick/2.png", "absent")
    assert labels(client, database) == {"brick": 3, "denim": 6, "spots": 1}


def test_an_evaluation_and_an_audit_name_a_wrong_label_and_a_copy(client, command, model, database):
    client.update_image(database, "dots/2.png", label="brick")
    client.add_image(database, FILES["denim/2.png"], "denim", id="copy")
    assert [mistake.id for mistake in client.evaluate(model, database).mistakes] == ["dots/2.png"]
    assert "Accuracy 92.3%" in command("evaluate", model, database)
    audit = client.audit(model, database)
    assert (audit.suspect_labels[0].id, audit.exact_duplicates) == ("dots/2.png", [["copy", "denim/2.png"]])
    shown = command("audit", model, database)
    assert all(text in shown for text in ("dots/2.png", "copy"))
