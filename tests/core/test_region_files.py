import base64
import io
import json
from fractions import Fraction

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from texcore.errors import InputError, LimitError
from texcore.limits import Limits
from texcore.regions import Selection, parse_json, read_annotations, read_mask, read_region
from texcore.regions.run_lengths import to_text

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=80)
W, H = 80, 60
CORNERS = [[10, 10], [60, 10], [60, 25], [30, 25], [30, 50], [10, 50]]
MASK = np.zeros((H, W), bool)
MASK[10:25, 10:60] = MASK[10:50, 10:30] = True
WHITE = MASK * np.uint8(255)
TWO = MASK.astype(np.uint8)
TWO[52:58, 40:70] = 2


def whole(selection, width=W, height=H):
    mask = np.zeros((height, width), bool)
    mask[selection.box.slices] = selection.mask
    return mask


def drawn(document, width=W, height=H, **options):
    try:
        return whole(read_region(document, width, height, **options), width, height)
    except InputError as error:
        assert error.code in ("empty_region", "region_outside")
        return np.zeros((height, width), bool)


def saved(pixels, kind="PNG", palette=None, **options):
    picture, buffer = PIL.Image.fromarray(pixels), io.BytesIO()
    if palette:
        picture.putpalette(palette)
    picture.save(buffer, kind, **options)
    return buffer.getvalue()


def tiff(pixels):
    tifffile.imwrite(buffer := io.BytesIO(), pixels)
    return buffer.getvalue()


def square(x, y, side):
    return [[x, y], [x + side, y], [x + side, y + side], [x, y + side]]


def feature(ring, **properties):
    return {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}, "properties": properties}


def counts_of(mask):
    flat = mask.ravel(order="F")
    return np.diff(np.flatnonzero(np.diff(flat, prepend=False, append=not flat[-1])), prepend=0)


def slow_ring(ring, size):
    """Count, in exact arithmetic, the edges at or to the left of each pixel's centre."""
    points = [(Fraction(x), Fraction(y)) for x, y in ring]
    mask = np.zeros((size, size), bool)
    for (x0, y0), (x1, y1) in zip(points, points[1:] + points[:1], strict=True):
        for row in range(size):
            if min(y0, y1) <= (y := row + Fraction(1, 2)) < max(y0, y1):
                x = x0 + (y - y0) * (x1 - x0) / (y1 - y0)
                mask[row] ^= [x <= column + 0.5 for column in range(size)]
    return mask


halves = st.integers(-6, 30).map(lambda number: number / 2)
rings = st.lists(st.lists(halves, min_size=2, max_size=2), min_size=3, max_size=7)


@seeded
@given(st.lists(st.lists(rings, min_size=1, max_size=3), min_size=1, max_size=3))
def test_polygons_hold_the_pixels_whose_centres_are_inside(polygons):
    expected = np.zeros((12, 12), bool)
    for shell, *holes in polygons:
        expected |= slow_ring(shell, 12) & ~np.any([slow_ring(hole, 12) for hole in holes], axis=0)
    np.testing.assert_array_equal(drawn({"type": "MultiPolygon", "coordinates": polygons}, 12, 12), expected)


@seeded
@given(st.floats(0, 12) | halves.filter(lambda x: 0 <= x <= 12), st.floats(0, 12))
def test_shapes_that_share_edges_share_no_pixel(x, y):
    corners = square(0, 0, 12)
    assert (sum(drawn([corners[at - 1], corners[at], [x, y]], 12, 12) for at in range(4)) == 1).all()


@pytest.mark.parametrize(
    "document",
    [
        CORNERS,
        [CORNERS],
        [[str(x), str(y)] for x, y in CORNERS],
        [[point] for point in CORNERS],
        [{"x": x, "y": y} for x, y in CORNERS],
        np.ravel(CORNERS).tolist(),
        [np.ravel(CORNERS).tolist()],
        {"segmentation": [[10, 10, 60, 10, 60, 25, 10, 25], [10, 10, 30, 10, 30, 50, 10, 50]], "bbox": [0, 0, 1, 1]},
        {"size": [H, W], "counts": counts_of(MASK).tolist()},
        {"type": "Polygon", "coordinates": [[[*point, 0] for point in CORNERS]], "bbox": [0, 0, 1, 1]},
        [feature(CORNERS)],
        {"type": "GeometryCollection", "geometries": [{"type": "Point"}, feature(CORNERS)["geometry"]]},
        {"shapes": [{"label": "a", "points": CORNERS}]},
        {
            "shapes": [
                {"shape_type": "mask", "points": [[0, 0], [79, 59]], "mask": base64.b64encode(saved(WHITE)).decode()}
            ]
        },
        {
            "shapes": [
                {"label": "a", "shape_type": "rectangle", "points": [[60, 50], [10, 10]]},
                {"label": "_background_", "points": square(30, 25, 30)},
            ]
        },
    ],
)
def test_every_form_gives_the_same_pixels(document):
    selection = read_region(document, W, H)
    assert selection.warnings == ()
    np.testing.assert_array_equal(whole(selection), MASK)


def test_a_circle_is_exact():
    ys, xs = np.mgrid[:H, :W] + 0.5
    circle = {"shapes": [{"shape_type": "circle", "points": [[20.3, 10.2], [40, 12]]}]}
    np.testing.assert_array_equal(drawn(circle), np.hypot(xs - 20.3, ys - 10.2) < np.hypot(19.7, 1.8))


def test_repairs_and_clipping_are_told_and_stored():
    selection = read_region([[-10, 0], [30, 40], [30, 0], [-10, 40]], W, H)
    assert ["clipped" in selection.warnings[0], "crosses" in selection.warnings[1]] == [True, True]
    restored = Selection.from_bytes(selection.to_bytes())
    assert (restored.box, restored.warnings) == (selection.box, selection.warnings)
    np.testing.assert_array_equal(restored.mask, selection.mask)


@seeded
@given(arrays(bool, (9, 40)))
def test_both_forms_of_run_lengths_give_back_the_mask(mask):
    for counts in (counts_of(mask).tolist(), to_text(counts_of(mask))):
        np.testing.assert_array_equal(drawn({"size": [9, 40], "counts": counts}, 40, 9), mask)


def test_run_length_text_is_the_reference_tools():
    encoded = pytest.importorskip("pycocotools.mask").encode(np.asfortranarray(MASK, np.uint8))
    assert to_text(counts_of(MASK)) == encoded["counts"].decode()


@pytest.mark.parametrize(
    ("document", "code"),
    [
        (square(100, 100, 5), "region_outside"),
        (square(0.1, 0.1, 0.3), "empty_region"),
        ({"type": "LineString", "coordinates": CORNERS}, "empty_region"),
        ({"size": [H, W], "counts": [5, 5]}, "region_size"),
        ({"size": [W, H], "counts": [0, W * H]}, "region_size"),
        ({"imageWidth": H, "imageHeight": W, "shapes": []}, "region_size"),
        ({"bbox": [0, 0, 5, 5], "angle": 30}, "unknown_region"),
        ([0, 0, 5, 5], "unknown_region"),
        ([CORNERS, CORNERS], "invalid_region"),
        ([[0, 0], [5, "five"], [0, 5]], "invalid_region"),
    ],
)
def test_unusable_regions_are_refused_by_cause(document, code):
    with pytest.raises(InputError) as caught:
        read_region(document, W, H)
    assert caught.value.code == code


def test_a_selector_narrows_a_file_and_annotations_split_it():
    oak = {"classification": {"name": "oak"}}
    features = [feature(square(0, 0, 4), **oak), feature(square(9, 0, 3), **oak), feature(CORNERS, label="ash\0")]
    document = {"type": "FeatureCollection", "features": features}
    assert [drawn(document, select=word).sum() for word in ("oak", "#2", None)] == [25, 9, 25 + MASK.sum()]
    assert "'oak', 'ash'" in read_region(document, W, H).warnings[0]
    with pytest.raises(InputError, match="'oak', 'ash'"):
        read_region(document, W, H, select="elm")
    found = read_annotations(json.dumps(document).encode("utf-16"), W, H)
    assert [(one.key, one.label) for one in found] == [("1", "oak"), ("2", "oak"), ("3", "ash")]


def test_a_coco_file_of_several_images_needs_the_name():
    document = {
        "images": [{"id": id, "file_name": f"set\\{id}.jpg", "width": W, "height": H} for id in (1, 2)],
        "annotations": [{"image_id": float(id), "bbox": [0, 0, id, 5]} for id in (1, 2)],
    }
    assert drawn(document, image_name="2.JPG").sum() == 10
    with pytest.raises(InputError, match="2 images"):
        read_region(document, W, H, image_name="3.jpg")


WORDS = (
    "type features geometry coordinates properties shapes points shape_type label mask bbox segmentation size counts"
)
WORDS += " images annotations categories id image_id Feature FeatureCollection Polygon MultiPolygon circle rectangle"
words = st.sampled_from(WORDS.split())
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | words | rings,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(words, inner, max_size=4),
    max_leaves=12,
)


@settings(seeded, max_examples=300)
@given(values)
def test_any_json_is_a_region_or_a_refusal(document):
    try:
        assert whole(read_region(document, W, H)).any()
    except InputError as error:
        assert error.detail.endswith(".")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_json_is_read_in_every_unicode_encoding(encoding):
    document = {"chêne": ['\\"' + "[" * 50, "\\", "1e999", 1e300]}
    assert parse_json(json.dumps(document, ensure_ascii=False).encode(encoding), "filter") == document


@pytest.mark.parametrize("text", ["", "[1,", "[NaN]", "[1e999]", "[-1E+999]", '"\\ud800"', b'"\xff"', "[" * 10**5])
def test_bad_json_is_refused_by_name(text):
    with pytest.raises(InputError, match="filter"):
        parse_json(text, "filter")


@pytest.mark.parametrize("name", ["max_vertices", "max_regions", "max_json_depth", "max_json_values", "max_pixels"])
def test_each_limit_holds(name):
    with pytest.raises(LimitError) as caught:
        read_annotations(json.dumps([feature(CORNERS)] * 4).encode(), W, H, limits=Limits(**{name: 3}))
    assert caught.value.code == name


SOFT = ndimage.gaussian_filter(WHITE, 1.0)
MASKS = {
    "0/1": saved(MASK.astype(np.uint8)),
    "1 bit": saved(MASK),
    "0/65535": saved(MASK * np.uint16(65535)),
    "float": tiff(MASK * 1.0),
    "Boolean TIFF": tiff(MASK),
    "red": saved(np.dstack([WHITE, 0 * WHITE, 0 * WHITE])),
    "alpha alone": saved(np.dstack([0 * WHITE, WHITE])),
    "white with alpha": saved(np.dstack([WHITE | 255] * 3 + [WHITE])),
    "cut-out": saved(np.dstack([np.random.default_rng(0).integers(0, 256, (H, W, 3), np.uint8), WHITE])),
    "palette": saved(WHITE // 255, palette=[0, 0, 0, 128, 0, 0]),
    "white first": saved(1 - WHITE // 255, palette=[255, 255, 255, 0, 0, 0]),
    "no black": saved(WHITE // 255, palette=[68, 1, 84, 253, 231, 37]),
    "VOC": saved(np.where(TWO == 2, 255, TWO), palette=[0, 0, 0] + [128, 0, 0] * 254 + [224, 224, 192]),
}
BLURRED = {
    "JPEG": saved(WHITE, "JPEG", quality=30),
    "dark red JPEG": saved(np.dstack([WHITE // 2, 0 * WHITE, 0 * WHITE]), "JPEG", quality=85),
    "JPEG saved as PNG": saved(np.asarray(PIL.Image.open(io.BytesIO(saved(WHITE, "JPEG", quality=50))))),
    "WebP": saved(WHITE, "WEBP"),
    "feathered": saved(SOFT),
    "feathered GIF": saved(SOFT, "GIF"),
    "feathered alpha": saved(np.dstack([WHITE | 255, SOFT])),
    "probabilities": tiff(SOFT / 255),
}


@pytest.mark.parametrize("name", MASKS | BLURRED)
def test_masks_are_read_alike(name):
    wrong = whole(read_mask((MASKS | BLURRED)[name], W, H)) != MASK
    assert wrong.sum() <= (0 if name in MASKS else 0.01 * MASK.sum())


def test_a_mask_of_several_labels_needs_a_selector():
    colours = np.array([[0, 0, 0], [255, 0, 0], [0, 255, 0]], np.uint8)[TWO]
    for data, first, both in [(saved(TWO), "1", "'1', '2'"), (saved(colours), "#FF0000", "'#00ff00', '#ff0000'")]:
        with pytest.raises(InputError, match=both):
            read_mask(data, W, H)
        np.testing.assert_array_equal(whole(read_mask(data, W, H, select=first)), MASK)


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (saved(0 * WHITE), "empty_region"),
        (saved(0 * WHITE, "JPEG"), "empty_region"),
        (saved(WHITE.T), "mask_size"),
        (saved(TWO * 120, "JPEG", quality=95), "unclear_mask"),
        (saved(np.tile(np.arange(W, dtype=np.uint8) * 3, (H, 1))), "unclear_mask"),
        (b"text", "invalid_image"),
    ],
    ids=range(6),
)
def test_unusable_masks_are_refused_by_cause(data, code):
    with pytest.raises(InputError, match="mask") as caught:
        read_mask(data, W, H)
    assert caught.value.code == code


def test_a_lossless_file_of_a_lossy_format_keeps_its_labels_apart():
    data = imagecodecs.avif_encode(np.choose(TWO, np.uint8([0, 200, 255])), level=100, speed=10)
    np.testing.assert_array_equal(whole(read_mask(data, W, H, select="200")), TWO == 1)


def test_class_names_are_never_guessed():
    for names in (["oak", "ash"], ["background", "oak", "ash", "elm"], ["__ignore__", "_background_", "oak", "ash"]):
        assert [one.label for one in read_annotations(saved(TWO), W, H, class_names=names)] == ["oak", "ash"]
    for names in (["sky", "oak", "ash"], ["background", "oak"]):
        with pytest.raises(InputError, match="class name"):
            read_annotations(saved(TWO), W, H, class_names=names)


def labels_in(data, **options):
    return {one.label: int(one.selection.mask.sum()) for one in read_annotations(data, W, H, **options)}


def test_an_imagej_mask_is_read_by_its_stored_values():
    file = io.BytesIO()
    tifffile.imwrite(file, WHITE, photometric="miniswhite", description="ImageJ=1.54f\n", metadata=None)
    for data in (file.getvalue(), saved(WHITE, palette=np.arange(255, -1, -1).repeat(3).tolist())):
        np.testing.assert_array_equal(whole(read_mask(data, W, H)), MASK)


def test_255_is_ignored_beside_class_numbers_and_is_a_class_beside_shades():
    for values, labels in [([0, 3, 255], ["3"]), ([0, 128, 255], ["128", "255"])]:
        assert list(labels_in(saved(np.uint8(values)[TWO]))) == labels


@pytest.mark.parametrize("width", [1, 2])
def test_thin_strokes_in_a_mask_keep_their_labels(width):
    strokes = np.zeros((H, W), np.uint8)
    for level in (80, 160, 240):
        strokes[5:45, level // 4 : level // 4 + width] = level
    assert labels_in(saved(strokes)) == dict.fromkeys(["80", "160", "240"], 40 * width)


def test_lines_and_points_are_strokes_with_their_labels():
    line, point = [[5, 5], [25.5, 5], [25.5, 14]], [70.2, 50.9]
    labelme = [{"label": "vein", "shape_type": "linestrip", "points": line}]
    labelme += [{"label": "pore", "shape_type": "point", "points": [point]}]
    qupath = [
        {"type": "Feature", "geometry": {"type": kind, "coordinates": points}, "properties": {"label": label}}
        for label, kind, points in [("vein", "LineString", line), ("pore", "MultiPoint", [point])]
    ]
    for document in ({"shapes": labelme}, qupath):
        assert labels_in(json.dumps(document).encode()) == {"vein": 30, "pore": 1}


def test_a_box_is_turned_clockwise_about_its_centre():
    def rotated(degrees):
        return drawn({"image_id": 1, "bbox": [20, 26, 40, 8], "attributes": {"rotation": degrees}})

    np.testing.assert_array_equal(rotated(90), drawn({"bbox": [36, 10, 8, 40]}))
    assert (rotated(45)[42, 52], rotated(45)[18, 52]) == (True, False)


def test_yolo_and_voc_files_give_their_shapes():
    yolo = "0 0.25 0.5 0.25 0.5 0.93\r\n\r\n1 0 0 0.125 0 0.125 0.5 0 0.5\r\n".encode("utf-8-sig")
    assert labels_in(yolo, class_names=["oak", "ash"]) == {"oak": 600, "ash": 300}
    edges = "<bndbox><xmin>10</xmin><ymin>15</ymin><xmax>30</xmax><ymax>45.0</ymax></bndbox>"
    assert labels_in(f"<annotation><object><name>oak</name>{edges}</object></annotation>".encode()) == {"oak": 600}
    for data, word in [(b"0 20 30 20 30", "fractions"), (b"2 .5 .5 .1 .1", "class 2"), (b"<annotations/>", "VOC")]:
        with pytest.raises(InputError, match=word):
            labels_in(data, class_names=["oak", "ash"])
