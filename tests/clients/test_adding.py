import json
import os
import shutil

import numpy as np
import pytest

from tests.support.api import png, unique, unseen
from texcore_service.client import ServiceError, adding


def picture(seed):
    return unseen("brick", 16, seed)


def mask(left=0, values=(255,)):
    pixels = np.zeros((16, 16), np.uint8)
    for row, value in enumerate(values):
        pixels[8 * row : 8 * row + 8, left : left + 8] = value
    return png(pixels)


def labelme(label):
    return json.dumps({"shapes": [{"label": label, "shape_type": "rectangle", "points": [[0, 0], [9, 9]]}]}).encode()


COCO = {
    "images": [{"id": n, "file_name": f"{n}.png", "width": 16, "height": 16} for n in (1, 2)],
    "categories": [{"id": 7, "name": "moss"}],
    "annotations": [
        {"id": n, "image_id": n, "category_id": 7, "segmentation": [[0, 0, 8 + n, 0, 8, 8]]} for n in (1, 2)
    ],
}
LAYOUTS = {
    "classes": {
        "oak/a.png": picture(1),
        "oak/a.mask.png": mask(),
        "oak/deep/er/b.PNG": picture(2),
        "frêne/c.png": picture(3),
        "frêne/c.json": labelme("bark"),
        "frêne/two.png": picture(4),
        "frêne/two.mask.png": mask(values=(1, 2)),
        "top.png": picture(5),
        "oak/broken.png": b"not a picture",
        "oak/.DS_Store": b"",
        "notes.txt": b"",
    },
    "wrapped": {"2024/all/oak/a.png": picture(1), "2024/all/ash/a.png": picture(2)},
    "flat": {"a.png": picture(1), "b.png": picture(2)},
    "splits": {"train/oak/a.png": picture(1), "test/ash/a.png": picture(2)},
    "coco": {f"images/{n}.png": picture(n) for n in (1, 2, 3)} | {"annotations/all.json": json.dumps(COCO).encode()},
    "voc": {
        "JPEGImages/a.png": picture(1),
        "JPEGImages/b.png": picture(2),
        "SegmentationClass/a.png": mask(values=(1, 2)),
        "class_names.txt": b"background\nmoss\nbark\n",
    },
}


def contents(client, database):
    return sorted((image.id, image.label, image.sha256, image.region.model_dump()) for image in client.images(database))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_folder_in_batches_gives_what_its_archive_does(client, folder_of, tmp_path, monkeypatch, layout):
    monkeypatch.setattr(adding, "BATCH_PICTURES", 1)
    folder, whole, batched = folder_of(LAYOUTS[layout]), client.create_database(unique("db")).name, unique("db")
    archive = shutil.make_archive(tmp_path / "archive", "gztar", tmp_path, folder.name)
    expected = client.wait(client.start_archive(whole, archive)).result
    added = client.add(batched, folder)
    assert contents(client, batched) == contents(client, whole)
    assert added.imported == expected["imported"]
    assert sorted((entry.name, entry.reason) for entry in added.skipped) == sorted(
        (entry["name"], entry["reason"]) for entry in expected["skipped"]
    )
    for database, source in ((whole, folder), (batched, archive)):
        again = client.add(database, source)
        assert (again.imported, again.unchanged, len(again.skipped)) == (0, added.imported, len(added.skipped))


@pytest.mark.parametrize(
    ("name", "content", "id"),
    [
        ("oak/deep/er/b.PNG", picture(9), "oak/deep/er/b.PNG"),
        ("oak/a.mask.png", mask(left=8), "oak/a.png"),
        ("oak/a.mask.png", None, "oak/a.png"),
        ("top.mask.png", mask(), "top.png"),
        ("frêne/c.json", labelme("leaf"), "frêne/c.png"),
    ],
    ids=["image", "mask moved", "mask removed", "mask added", "annotation"],
)
def test_adding_again_sends_only_what_changed(client, folder_of, name, content, id):
    folder, database = folder_of(LAYOUTS["classes"]), unique("db")
    client.add(database, folder)
    before = list(client.images(database))
    (folder / name).write_bytes(content) if content else (folder / name).unlink()
    added = client.add(database, folder)
    assert (added.imported, added.replaced, added.unchanged) == (1, 1, len(before) - 1)
    assert [image.id.partition("#")[0] for image in client.images(database) if image not in before] == [id]


def test_an_interrupted_add_carries_on(client, folder_of, monkeypatch):
    monkeypatch.setattr(adding, "BATCH_PICTURES", 2)
    folder, database = folder_of({f"{n % 2}/{n}.png": picture(n) for n in range(12)}), unique("db")

    def interrupt(share):
        if share >= 2 / 12:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        client.add(database, folder, progress=interrupt)
    for job in client.jobs(kind="archive"):
        if job.subject == database:
            client.wait(job.id)
    held, shares = client.database(database).image_count, []
    added = client.add(database, folder, progress=shares.append)
    assert 0 < held < 12
    assert (added.unchanged, added.imported, added.database.image_count, shares[-1]) == (held, 12 - held, 12, 1)


def test_one_image_brings_its_mask_and_a_label_keeps_ids_apart(client, folder_of):
    folder, database = folder_of({"a.png": picture(1), "a.mask.png": mask(), "b.png": picture(2)}), unique("db")
    for label in ("oak", "ash"):
        client.add(database, folder / "a.png", label)
    client.add(database, folder, "")
    assert [(image.id, image.label, image.region.pixels) for image in client.images(database)] == [
        ("oak/a.png", "oak", 64),
        ("ash/a.png", "ash", 64),
        ("photos/a.png", None, 64),
        ("photos/b.png", None, 256),
    ]


def test_links_are_followed_but_not_in_circles(client, folder_of):
    folder = folder_of({"oak/a.png": picture(1)})
    (folder / "ash").symlink_to(folder / "oak")
    (folder / "oak/up").symlink_to(folder)
    (folder / "gone.png").symlink_to(folder / "nothing")
    added = client.add(unique("db"), folder)
    assert [(entry.label, entry.image_count) for entry in added.database.classes] == [("ash", 1), ("oak", 1)]
    assert [entry.name for entry in added.skipped] == ["photos/gone.png"]


def test_what_cannot_be_read_is_skipped(client, folder_of):
    folder = folder_of({"oak/a.png": picture(1), "oak/shut.png": picture(2), "shut/a.png": picture(3)})
    for name in ("oak/shut.png", "shut"):
        (folder / name).chmod(0)
    added = client.add(unique("db"), folder)
    (folder / "shut").chmod(0o700)
    shut = [] if os.geteuid() == 0 else ["photos/shut", "photos/oak/shut.png"]
    assert ([entry.name for entry in added.skipped], added.imported) == (shut, 3 - len(shut))


def test_a_folder_without_images_makes_no_database(client, folder_of):
    database = unique("db")
    with pytest.raises(ServiceError, match=r"holds no image.*notes\.txt"):
        client.add(database, folder_of({"notes.txt": b""}))
    assert database not in {entry.name for entry in client.databases()}
