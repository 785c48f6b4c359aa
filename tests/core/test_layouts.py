"""Data sets as other tools lay them out."""

import io
import json
from contextlib import closing

import imagecodecs
import numpy as np
import pytest

from tests.support.api import zipped
from texcore.archives.corrections import Corrections
from texcore.archives.members import Spool
from texcore.archives.reading import ArchivedPicture, lay_out, read_archive
from texcore.archives.summary import summarise
from texcore.errors import InputError
from texcore.limits import DEFAULT_LIMITS
from texcore.stages import no_progress

PHOTO = imagecodecs.png_encode(np.random.default_rng(1).integers(0, 256, (10, 12), np.uint8))


def mask(top, bottom=0):
    """24 pixels of one value or colour, and 36 of another."""
    values = np.zeros((10, 12, *np.shape(top)), np.uint8)
    values[:2], values[7:] = top, bottom
    return imagecodecs.png_encode(values)


def pictures(files, **corrections):
    archive = files if isinstance(files, bytes) else zipped(files)
    found = read_archive(io.BytesIO(archive), corrections=Corrections(**corrections))
    return [item for item in found if isinstance(item, ArchivedPicture)]


def references(files, **corrections):
    return [(one.label, one.region.area) for picture in pictures(files, **corrections) for one in picture.references]


def labels(files, **corrections):
    return [label for label, _ in references(files, **corrections)]


def plan(files, **corrections):
    archive = files if isinstance(files, bytes) else zipped(files)
    with closing(Spool()) as spool:
        return summarise(lay_out(io.BytesIO(archive), spool, DEFAULT_LIMITS, no_progress, Corrections(**corrections)))


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ("neu/train/images/oak/a neu/validation/images/ash/b", ["oak", "ash"]),
        ("training_set/training_set/oak/a test_set/test_set/ash/b", ["oak", "ash"]),
        ("seg_train/seg_train/oak/a seg_test/seg_test/ash/b seg_pred/seg_pred/c", ["oak", "ash", None]),
        ("oak/images/a ash/images/b", ["oak", "ash"]),
        ("oak/train/a oak/test/b ash/train/c", ["oak", "oak", "ash"]),
        ("train/oak/a test/b", ["oak", None]),
        ("00000/000000001 00001/000010001", [None, None]),
        ("00000/00000_00001 00001/00000_00001", ["00000", "00001"]),
        ("part1/oak/a part2/ash/b", ["oak", "ash"]),
        ("part1/a part2/b", ["part1", "part2"]),
        ("cotton/2023/a cotton/2024/b", ["cotton", "cotton"]),
        ("1999/a 2000/b 0007/c", ["1999", "2000", "0007"]),
        ("cover set/oak/a set/ash/b", [None, "oak", "ash"]),
        ("test/a stress_test/b oak/c", ["test", "stress_test", "oak"]),
        ("with_mask/a mask/a face_mask/b_mask", ["with_mask", "mask", "face_mask"]),
    ],
)
def test_the_class_is_found_among_splits_wrappers_and_shards(paths, expected):
    assert labels({f"{path}.png": PHOTO for path in paths.split()}) == expected


def test_mvtec_gives_defects_as_regions_and_keeps_the_split():
    files = {"license.txt": b"CC"}
    for category in ("carpet", "grid"):
        files |= {f"{category}/{folder}/000.png": PHOTO for folder in ("train/good", "test/good", "test/cut")}
        files[f"{category}/ground_truth/cut/000_mask.png"] = mask(255)
    assert references(files) == [("good", 120), ("good", 120), ("cut", 24)] * 2
    assert pictures(files)[2].metadata == {"split": "test", "category": "carpet"}
    assert len(references(files, pair_masks=False)) == 8


COLOURED, BOTH = mask((48, 112, 32), (176, 112, 32)), [("oak", 24), ("ash", 36)]
YOLO = "0 0.5 0.1 1 0.2\n1 0 0.7 1 0.7 1 1 0 1\n"
VOC = "<annotation><object><name>oak</name><bndbox><xmin>0</xmin><ymin>0</ymin><xmax>12</xmax><ymax>2</ymax></bndbox></object></annotation>"  # noqa: E501
DATA_SETS = {
    "Roboflow masks": (
        {"train/a.jpg": PHOTO, "train/a_mask.png": mask(1, 2)}
        | {"train/_classes.csv": "Pixel Value, Class\n0, background\n1, oak\n2, ash\n"},
        BOTH,
    ),
    "Cellpose": ({"oak/a_img.tif": PHOTO, "oak/a_masks.tif": mask(1, 2)}, [("oak", 24), ("oak", 36)]),
    "mmsegmentation": ({"img_dir/train/a.jpg": PHOTO, "ann_dir/train/a.png": mask(1, 2)}, [("1", 24), ("2", 36)]),
    "CamVid": (
        {"train/b.png": PHOTO, "train_labels/b.png": COLOURED}
        | {"class_dict.csv": "name;r;g;b\r\nVoid;0;0;0\r\noak;48;112;32\r\nash;176;112;32\r\n"},
        BOTH,
    ),
    "CamVid, through a spreadsheet": (
        {"train/b.png": PHOTO, "train_labels/b.png": COLOURED}
        | {"class_dict.csv": "name,r,g,b\nVoid,0,0,0\noak,048,112.0,32\nash,1.76E+02,112,32\nTotal,48,112,32\n"},
        BOTH,
    ),
    "CVAT": (
        {"JPEGImages/a.jpg": PHOTO, "SegmentationClass/a.png": COLOURED, "SegmentationObject/a.png": COLOURED}
        | {"labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\noak:48,112,32::\nash:176,112,32::\n"},
        BOTH,
    ),
    "0/1 and 0/255 in class folders": (
        {
            "oak/images/a.jpg": PHOTO,
            "oak/masks/a.png": mask(1),
            "ash/images/a.jpg": PHOTO,
            "ash/masks/a.png": mask(0, 255),
        },
        BOTH,
    ),
    "white for the one named class": (
        {"images/a.jpg": PHOTO, "masks/a.png": mask(255), "classes.txt": "background\noak"},
        [("oak", 24)],
    ),
    "one of the set's values": (
        {"a.png": PHOTO, "a.mask.png": mask(128, 255), "b.png": PHOTO, "b.mask.png": mask(255)},
        [("128", 24), ("255", 36), ("255", 24)],
    ),
    "255 to ignore throughout": (
        {f"images/{name}.jpg": PHOTO for name in "abc"}
        | {"masks/a.png": mask(1, 2), "masks/b.png": mask(2, 255), "masks/c.png": mask(255)},
        [("1", 24), ("2", 36), ("2", 24)],
    ),
    "white beside a mask of labels": (
        {"oak/a.png": PHOTO, "oak/a.mask.png": mask(255), "ash/a.png": PHOTO, "ash/a.mask.png": mask(255, 1)},
        BOTH,
    ),
    "YOLO": (
        {"data.yaml": "names:\n  0: oak\n  1: ash\n", "images/val/a.jpg": PHOTO, "labels/val/a.txt": YOLO}
        | {"images/val/b.jpg": PHOTO, "labels/val/b.txt": ""},
        [*BOTH, (None, 120)],
    ),
    "LabelImg": ({"photos/classes.txt": "oak\nash\n", "photos/a.jpg": PHOTO, "photos/a.txt": YOLO}, BOTH),
    "VOC": ({"JPEGImages/a.jpg": PHOTO, "Annotations/a.xml": VOC}, [("oak", 24)]),
    "a table of boxes": (
        {"a.jpg": PHOTO, "boxes.csv": "filename,class,xmin,ymin,xmax,ymax\na.jpg,oak,0,0,12,2\na.jpg,ash,0,7,12,10"},
        BOTH,
    ),
}


@pytest.mark.parametrize("name", DATA_SETS)
def test_masks_and_annotations_are_paired_and_named(name):
    files, expected = DATA_SETS[name]
    assert references(files) == expected


TWO = {"photos/a.jpg": PHOTO, "photos/b.jpg": PHOTO}
TABLES = {
    "plain.csv": "file,label,price\nphotos/a.jpg,chêne,1.5\nb.jpg,ash,2",
    "excel.csv": "Stock list;;\r\n;;\r\nFile name;Class;price\r\na.jpg;chêne;1,5\r\nb.JPG; ash ;2\r\n".encode(
        "utf-8-sig"
    ),
    "unicode.tsv": "label\timage_id\tprice\r\nchêne\ta\t1.5\r\nash\tb\t2\r\n".encode("utf-16"),
    "flags.csv": "filename, chêne, ash, price\na.jpg, 1, 0, 1.5\nb.jpg, 0, 1, 2\n",
    "photos/metadata.jsonl": '{"file_name": "a.jpg", "label": "chêne", "price": 1.5}\n'
    '{"file_name": "b.jpg", "label": "ash", "price": 2}\n',
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_gives_labels_and_metadata(name):
    found = [(picture.references[0].label, picture.metadata) for picture in pictures(TWO | {name: TABLES[name]})]
    assert found == [("chêne", {"price": 1.5}), ("ash", {"price": 2})]


@pytest.mark.parametrize(
    ("rows", "first"),
    [
        (["1.200;1,5", "7;n/a"], {"x": 1200, "y": 1.5}),
        (["1,200;$1.5", "7;2"], {"x": 1200, "y": 1.5}),
        (["1.200;007", "7;12"], {"x": "1.200", "y": "007"}),
    ],
)
def test_a_number_is_read_only_if_its_table_shows_the_decimal_mark(rows, first):
    table = f"file;x;y\n;mm;kg\na.jpg;{rows[0]}\nb.jpg;{rows[1]}\nTotal;many;more"
    assert pictures(TWO | {"list.csv": table})[0].metadata == first


def test_a_table_that_is_unclear_says_what_to_name():
    files = TWO | {"list.csv": "file,wood,site\na.jpg,chêne,x\nb.jpg,ash,y".encode("cp1252")}
    with pytest.raises(InputError, match="`encoding`"):
        plan(files)
    unclear = plan(files, encoding="cp1252")
    assert (unclear["unlabelled_count"], "`label_column`: 'wood', 'site'" in unclear["warnings"][0]) == (2, True)
    assert labels(files, encoding="cp1252", label_column="wood") == ["chêne", "ash"]
    with pytest.raises(InputError, match="'wood', 'site'"):
        plan(files, encoding="cp1252", label_column="tree")


def test_a_box_that_lacks_an_edge_is_reported_and_a_row_with_none_has_no_box():
    found = plan(TWO | {"boxes.csv": "filename,class,xmin,ymin,xmax,ymax\na.jpg,oak,,0,12,2\nb.jpg,,,,,"})
    assert (found["unlabelled_count"], len(found["skipped"])) == (1, 1)


def test_predictions_that_were_saved_in_the_folder_are_not_labels():
    results = "image,given_label,label,fingerprint\na.jpg,,ash,1f\nb.jpg,,elm,2e"
    assert labels(TWO | {"photos/rows.csv": results}) == ["photos", "photos"]


def test_json_beside_an_image_is_its_metadata():
    (picture,) = pictures({"oak/a.jpg": PHOTO, "oak/a.json": '{"camera": {"iso": 100}}'})
    assert (picture.references[0].label, picture.metadata) == ("oak", {"camera": {"iso": 100}})


VIA = {"a.jpg123": {"filename": "a.jpg", "regions": [{"shape_attributes": {"name": "rect"}}]}}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("via.json", json.dumps(VIA)),
        ("via.csv", 'filename,region_shape_attributes\na.jpg,"{""name"":""rect""}"'),
        ("cvat.xml", '<annotations><image name="a.jpg"><box xtl="1"/></image></annotations>'),
        ("photos/a.json", '{"objects": [{"points": {"exterior": []}}]}'),
    ],
)
def test_annotations_that_are_not_understood_make_no_class_of_a_folder(name, content):
    found = plan(TWO | {name: content})
    assert (found["classes"], found["unlabelled_count"], found["skipped"][0]["name"]) == ([], 2, name)
    assert name in found["warnings"][0]


def test_names_in_a_code_page_are_right_with_it_and_kept_apart_without():
    archive = zipped({"AAAA/1.jpg": PHOTO, "BBBB/1.jpg": PHOTO})
    archive = archive.replace(b"AAAA", "表面".encode("cp932")).replace(b"BBBB", "表皮".encode("cp932"))
    assert labels(archive, encoding="cp932") == ["表面", "表皮"]
    assert (len(set(labels(archive))), "`encoding`" in plan(archive)["warnings"][0]) == (2, True)


def test_a_plan_counts_and_can_be_corrected():
    files = {f"{site}/{wood}/a.png": PHOTO for site in ("north", "south") for wood in ("oak", "ash")}
    files |= {"north/oak/a.txt": YOLO, "south/oak/a_mask.png": mask(0), "north/.DS_Store": b"", "notes.doc": b""}
    found = plan(files)
    assert found["classes"] == [{"label": "north", "image_count": 1}, {"label": "south", "image_count": 1}]
    assert [entry["label"] for entry in found["shape_labels"]] == ["0", "1"]
    assert [entry["name"] for entry in found["skipped"]] == ["notes.doc", "south/oak/a.png"]
    assert (found["folder_levels"], found["ignored_count"]) == ([["north", "south"], ["ash", "oak"]], 1)
    corrected = labels(files, class_level=2, rename={"ash": "elm", "0": "knot"}, ignore=["*_mask.png"])
    assert corrected == ["knot", "1", "elm", "oak", "elm"]
    assert [picture.id for picture in pictures(TWO, label="oak")] == ["oak/photos/a.jpg", "oak/photos/b.jpg"]
