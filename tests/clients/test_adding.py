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
    "mvtec": {
        "train/good/0.png": picture(1),
        "test/good/0.png": picture(2),
        "test/cut/0.png": picture(3),
        "ground_truth/cut/0_mask.png": mask(),
    },
    "yolo": {
        "data.yaml": b"names: [moss, bark]",
        **{f"train/images/{n}.png": picture(n) for n in (0, 1)},
        **{f"train/labels/{n}.txt": f"{n} 0.5 0.5 0.5 0.5".encode() for n in (0, 1)},
    },
    "table": {"a.png": picture(1), "b.png": picture(2), "labels.csv": b"file;label;price\na.png;oak;3\nb.png;ash;4"},
    "latin-1 names": {"fr\udceane/a.png": picture(1), "oak/a.png": picture(2)},
    "voc": {
        "JPEGImages/a.png": picture(1),
        "JPEGImages/b.png": picture(2),
        "SegmentationClass/a.png": mask(values=(1, 2)),
        "class_names.txt": b"background\nmoss\nbark\n",
    },
}


def contents(client, database):
    return sorted(
        (image.id, image.label, image.sha256, image.region.model_dump(), image.metadata)
        for image in client.images(database)
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_folder_in_batches_gives_what_its_archive_does(client, folder_of, tmp_path, monkeypatch, layout):
    monkeypatch.setattr(adding, "BATCH_PICTURES", 1)
    folder, whole, batched = folder_of(LAYOUTS[layout]), client.create_database(unique("db")).name, unique("db")
    archive = shutil.make_archive(tmp_path / "archive", "gztar", tmp_path, folder.name)
    expected = client.wait(client.start_archive(whole, archive)).result
    plan = client.wait(client.start_archive(whole, archive, dry_run=True)).result
    assert client.plan(folder).model_dump() == plan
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
def test_what_changed_is_left_out_unless_it_may_replace_and_keeps_its_metadata(client, folder_of, name, content, id):
    folder, database = folder_of(LAYOUTS["classes"]), unique("db")
    client.add(database, folder)
    client.update_images(database, [{"id": id, "metadata": {"price": 5}}])
    before = list(client.images(database))
    (folder / name).write_bytes(content) if content else (folder / name).unlink()
    for replace in (False, True):
        assert list(client.images(database)) == before
        added = client.add(database, folder, replace=replace)
        assert (added.added, added.unchanged, added.replaced, added.left_out) == (
            0,
            len(before) - 1,
            replace,
            not replace,
        )
    (changed,) = (image for image in client.images(database) if image not in before)
    assert (changed.id.partition("#")[0], changed.metadata) == (id, {"price": 5})


def test_the_command_counts_each_outcome_and_takes_corrections(client, command, folder_of):
    folder, database = (
        folder_of({f"site/{n}/{label}/a.png": picture(n) for n, label in enumerate(["oak", "ash", "x"])}),
        unique("db"),
    )
    corrections = ("--class-level", "-1", "--rename", "ash=5", "--ignore", "*/x/*")
    assert "Would add 2 images" in command("add", database, folder, "--dry-run", *corrections)
    assert database not in {entry.name for entry in client.databases()}
    assert "Added 2, unchanged 0, skipped 0" in command("add", database, folder, *corrections, "--pixel-size", "2mm")
    assert {(image.label, image.image.pixel_size) for image in client.images(database)} == {
        ("oak", 0.002),
        ("5", 0.002),
    }
    (folder / "site/0/oak/a.png").write_bytes(picture(9))
    assert "Added 0, unchanged 1, left out 1" in command("add", database, folder, *corrections)
    assert "Added 0, unchanged 1, replaced 1" in command("add", database, folder, *corrections, "--replace")
    assert "not a known encoding" in command("add", database, folder, "--encoding", "none", code=1)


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


def test_one_large_file_is_streamed_under_the_same_rules(client, folder_of, monkeypatch):
    monkeypatch.setattr(adding, "MAX_BATCHED_FILE_BYTES", 10)
    path, database = folder_of({"slide.png": picture(1)}) / "slide.png", unique("db")
    assert (client.add(database, path).added, client.add(database, path).unchanged) == (1, 1)
    client.update_image(database, "slide.png", label="oak", metadata={"price": 5})
    path.write_bytes(picture(2))
    assert (client.add(database, path).left_out, client.add(database, path, replace=True).replaced) == (1, 1)
    assert [(image.label, image.metadata) for image in client.images(database)] == [("oak", {"price": 5})]
    assert client.image_file(database, "slide.png") == picture(2)
    assert database not in {job.subject for job in client.jobs(kind="archive")}
