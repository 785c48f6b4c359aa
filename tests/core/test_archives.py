import io
import json
import subprocess
import sys
import tarfile
import unicodedata
import zipfile

import imagecodecs
import numpy as np
import pytest

from texcore.archives.listing import check_archive
from texcore.archives.names import Skipped
from texcore.archives.reading import ArchivedPicture, read_archive
from texcore.errors import InputError, LimitError
from texcore.limits import DEFAULT_LIMITS, Limits

PICTURE = imagecodecs.png_encode(np.random.default_rng(0).integers(0, 256, (10, 12), np.uint8))
LABELS = np.zeros((10, 12), np.uint8)
LABELS[:2], LABELS[7:] = 1, 2
INDEXED, MASK = imagecodecs.png_encode(LABELS), imagecodecs.png_encode((LABELS == 1) * np.uint8(255))
LABELME = json.dumps({"shapes": [{"label": "elm", "shape_type": "rectangle", "points": [[0, 0], [2, 3]]}]}).encode()
KINDS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA, "", "gz", "bz2", "xz"]


def packed(files, kind=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    if isinstance(kind, int):
        with zipfile.ZipFile(buffer, "w", kind) as archive:
            for name, data in files.items():
                archive.writestr(name, data)
    else:
        with tarfile.open(fileobj=buffer, mode=f"w:{kind}") as archive:
            for name, data in files.items():
                info = tarfile.TarInfo(name)
                info.size, info.type = len(data), tarfile.REGTYPE if data else tarfile.SYMTYPE
                archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def read(data, limits=DEFAULT_LIMITS):
    items = list(read_archive(io.BytesIO(data), limits))
    entries = [entry for item in items if isinstance(item, ArchivedPicture) for entry in item.references]
    skipped = {item.name: item.reason for item in items if isinstance(item, Skipped)}
    return {entry.id: (entry.label, entry.region.area) for entry in entries}, skipped


@pytest.mark.parametrize("kind", KINDS)
def test_the_rest_is_imported_and_what_is_not_is_listed(kind):
    good = {"set/oak/a.mask.png": MASK, "set/oak/a.png": PICTURE, "set/ash/B.PNG": PICTURE}
    bad = {"set/notes.txt": b"0", "set/ash/c.png": PICTURE[:90], "../d.png": PICTURE}
    bad |= {"set/oak/e.mask.png": MASK, "set/ash/B.json": b"[1]", "set/ash/f.doc": b"0"}
    entries, skipped = read(packed(bad | good | {"__MACOSX/set/._a.png": b"0"}, kind))
    assert entries == {"oak/a.png": ("oak", 24), "ash/B.PNG": ("ash", 120)}
    assert skipped.keys() == bad.keys()


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["oak/a.png"], {"oak/a.png": "oak"}),
        (["a.png", "oak/b.png"], {"a.png": None, "oak/b.png": "oak"}),
        (["set/oak/a.png"], {"oak/a.png": "oak"}),
        (["set/a.png", "set/oak/b.png"], {"a.png": None, "oak/b.png": "oak"}),
        (["set/set/oak/a.png", "set/set/ash/x/b.png"], {"oak/a.png": "oak", "ash/x/b.png": "ash"}),
        (["train/oak/a.png", "test/oak/a.png"], {"train/oak/a.png": "oak", "test/oak/a.png": "oak"}),
        (["C:\\set\\oak\\a.png", "/set/./ash/a.png"], {"oak/a.png": "oak", "ash/a.png": "ash"}),
        (["masks/a.png", "hats/a.png"], {"masks/a.png": "masks", "hats/a.png": "hats"}),
        (["labels/a.png", "image/b.png"], {"labels/a.png": "labels", "image/b.png": "image"}),
        ([unicodedata.normalize("NFD", "chêne/a.png")], {"chêne/a.png": "chêne"}),
    ],
)
def test_folders_give_ids_and_labels(names, labels):
    entries, _ = read(packed(dict.fromkeys(names, PICTURE)))
    assert {id: label for id, (label, _) in entries.items()} == labels


def test_names_need_not_be_flagged_as_utf8():
    data = packed({"XXXXXX/a.png": PICTURE, "chYne/a.png": PICTURE})
    entries, _ = read(data.replace(b"XXXXXX", "亚麻".encode()).replace(b"chYne", "chêne".encode("cp437")))
    assert entries.keys() == {"亚麻/a.png", "chêne/a.png"}


def test_links_duplicates_and_encrypted_members_are_skipped():
    entries, skipped = read(packed({"a.png": MASK[:40], "./a.png": PICTURE, "b.png": b""}, "gz"))
    assert (list(entries), "same name" in skipped["a.png"], "link" in skipped["b.png"]) == (["a.png"], True, True)
    data = bytearray(packed({"a.png": PICTURE}))
    data[data.index(b"PK\1\2") + 8] |= 1
    assert "encrypted" in read(data)[1]["a.png"]


COCO = {
    "images": [{"id": 1, "file_name": "a.png"}, {"id": 2, "file_name": "absent.png"}],
    "annotations": [{"id": 7, "image_id": 1, "category_id": 3, "bbox": [0, 0, 2, 2]}],
    "categories": [{"id": 3, "name": "elm"}],
}
NAMES = "background\r\noak\r\nash\r\n".encode("utf-8-sig")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.png": PICTURE, "a.json": LABELME}, {"a.png#1": ("elm", 6)}),
        ({"img/a.png": PICTURE, "ann/a.png.json": LABELME}, {"img/a.png#1": ("elm", 6)}),
        ({"oak/a.png": PICTURE, "oak/a.json": b'{"bbox": [0, 0, 3, 3]}'}, {"oak/a.png": ("oak", 9)}),
        ({"oak/a.png": PICTURE, "oak/a.json": LABELME[:20]}, {}),
        (
            {"set/a.png": PICTURE, "set/a.json": LABELME, "set/b.png": PICTURE},
            {"set/a.png#1": ("elm", 6), "set/b.png": (None, 120)},
        ),
        (
            {"images/a.png": PICTURE, "images/b.png": PICTURE, "annotations/all.json": json.dumps(COCO).encode()},
            {"images/a.png#7": ("elm", 4), "images/b.png": (None, 120)},
        ),
        (
            {"voc/JPEGImages/a.png": PICTURE, "voc/SegmentationClass/a.png": INDEXED, "voc/class_names.txt": NAMES},
            {"JPEGImages/a.png#1": ("oak", 24), "JPEGImages/a.png#2": ("ash", 36)},
        ),
        ({"a.png": PICTURE, "a.mask.png": INDEXED}, {"a.png#1": ("1", 24), "a.png#2": ("2", 36)}),
        ({"oak/a.png": PICTURE, "oak/a.mask.png": INDEXED, "ash/a.png": PICTURE}, {"ash/a.png": ("ash", 120)}),
    ],
)
def test_annotated_pictures_give_one_entry_for_each_region(files, expected):
    assert read(packed(files, "gz"))[0] == expected


@pytest.mark.parametrize("kind", [zipfile.ZIP_DEFLATED, "gz"])
@pytest.mark.parametrize("limit", [{"max_archive_entries": 9}, {"max_archive_bytes": 9 * len(PICTURE)}])
def test_a_limit_is_raised_before_anything_is_yielded(kind, limit):
    file = io.BytesIO(packed({f"{number}.png": PICTURE for number in range(10)}, kind))
    with pytest.raises(LimitError):
        next(read_archive(file, Limits(**limit)))
    if kind != "gz":
        with pytest.raises(LimitError):
            check_archive(file, Limits(**limit))


@pytest.mark.parametrize("kind", KINDS)
def test_damage_is_refused_or_listed_and_raises_nothing_else(kind):
    data = packed({f"oak/{number}.png": PICTURE for number in range(3)}, kind)
    with pytest.raises(InputError):
        read(data[: min(len(data) // 2, 1100)])
    random = np.random.default_rng(0)
    for _ in range(40):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[random.integers(0, min(len(data), 3000), 2)] = random.integers(0, 256, 2)
        try:
            assert all(area == 120 for _, area in read(damaged.tobytes())[0].values())
        except InputError as error:
            assert "archive" in error.detail


def test_other_files_are_not_archives():
    for data in (b"", PICTURE, imagecodecs.gzip_encode(PICTURE)):
        with pytest.raises(InputError, match="not a zip or tar"):
            check_archive(io.BytesIO(data), DEFAULT_LIMITS)


def test_the_naming_rules_load_without_numpy():
    code = "import sys, texcore.archives.names; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_zip_that_understates_its_entries_is_still_refused():
    data = packed({f"{number}.png": b"0" for number in range(10)})
    with pytest.raises(LimitError, match="10 or more"):
        check_archive(io.BytesIO(data[:-14] + bytes(4) + data[-10:]), Limits(max_archive_entries=9))
    check_archive(io.BytesIO(data), Limits(max_archive_entries=10))
