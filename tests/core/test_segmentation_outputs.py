import csv
import io
import json

import numpy as np
import PIL.Image
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage import measure

from texcore.region import Box, Region
from texcore.regions import read_mask, read_region
from texcore.segmentation.outputs import (
    class_areas,
    class_colour,
    coco,
    confidence_png,
    geojson,
    labels_png,
    objects_csv,
    overlay_png,
)
from texcore.segmentation.result import Segmentation


def made(labels, x=0, y=0, classes=("oak", "chêne", "2")):
    labels = np.asarray(labels, np.uint16)
    return Segmentation(classes, Box(x, y, *labels.shape[::-1]), labels, (labels * 50).astype(np.uint8), [])


def opened(data):
    return PIL.Image.open(io.BytesIO(data))


@settings(derandomize=True, deadline=None, database=None, max_examples=80)
@given(st.integers(0, 10**6), st.integers(1, 14), st.integers(1, 14), st.integers(0, 2), st.floats(0.2, 1))
def test_outputs_sent_back_give_exactly_the_label_image(seed, rows, columns, margin, share):
    labels = np.random.default_rng(seed).choice(4, (rows, columns), p=np.roll([share] + [(1 - share) / 3] * 3, 1))
    segmentation, expected = made(labels, margin, margin), np.pad(labels, margin)
    height, width = expected.shape
    outlines, runs = (json.loads(json.dumps(one)) for one in (geojson(segmentation), coco(segmentation, width, height)))
    present = np.unique(labels[labels > 0])
    for index, feature, annotation in zip(present, outlines["features"], runs["annotations"], strict=True):
        label, pixels = segmentation.classes[index - 1], expected == index
        selections = [read_region(document, width, height, select=label) for document in (outlines, runs)]
        selections += [read_region(document, width, height) for document in (feature, annotation)]
        selections.append(read_mask(labels_png(segmentation, width, height), width, height, select=str(index)))
        for selection in selections:
            assert (selection.box, selection.warnings) == (Box.around(pixels), ())
            np.testing.assert_array_equal(selection.mask, pixels[selection.box.slices])
        shape = shapely.geometry.shape(feature["geometry"])
        assert shape.is_valid
        assert shapely.get_num_geometries(shape) == ndimage.label(pixels)[1]
        assert shape.area == annotation["area"] == class_areas(segmentation)[index - 1] == pixels.sum()
        assert annotation["bbox"] == list(Box.around(pixels))


def test_the_reference_tools_read_the_run_lengths():
    tools, labels = pytest.importorskip("pycocotools.mask"), np.random.default_rng(0).integers(0, 4, (30, 50))
    for annotation in coco(made(labels), 50, 30)["annotations"]:
        assert (
            annotation["segmentation"]["counts"].encode()
            == tools.encode(np.asfortranarray(labels == annotation["id"], np.uint8))["counts"]
        )


def test_label_and_confidence_images_cover_the_whole_image():
    picture = opened(labels_png(made([[1, 3]], 1, 1), 3, 2))
    assert np.asarray(picture).tolist() == [[0, 0, 0], [0, 1, 3]]
    assert [picture.convert("RGBA").getpixel((x, 1)) for x in (0, 1)] == [(0, 0, 0, 0), (*class_colour(1), 255)]
    assert np.asarray(opened(confidence_png(made([[1, 3]], 1, 1), 3, 2))).tolist() == [[0, 0, 0], [0, 50, 150]]
    many = made([[300, 0]], classes=tuple(map(str, range(300))))
    assert np.asarray(opened(labels_png(many, 2, 1))).tolist() == [[300, 0]]


def test_every_class_has_its_own_colour():
    assert len({class_colour(index) for index in range(1001)}) == 1001


def test_the_overlay_tints_only_labelled_pixels_and_adds_a_legend():
    picture = Region.of(np.full((40, 200), 100, np.uint8))
    shown = np.asarray(opened(overlay_png(made(np.full((10, 10), 2), 20, 5), picture, 200, 40)))
    tinted = (shown[:40] != 100).any(axis=2)
    assert (Box.around(tinted), tinted.sum()) == (Box(20, 5, 10, 10), 100)
    assert (shown[40:] == class_colour(2)).all(axis=2).any()
    assert not (shown[40:] == class_colour(1)).all(axis=2).any()


def test_objects_are_measured_as_scikit_image_measures_them():
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(90, 120)), (2, 4))
    labels = np.digitize(field, [-0.05, 0.08]).astype(np.uint16)
    found = Segmentation(("=a", "b"), Box(5, 7, 120, 90), labels, np.full(labels.shape, 51, np.uint8), [])
    rows = list(csv.DictReader(io.StringIO(objects_csv(found, 0.5))))
    wanted = measure.regionprops(measure.label(labels, connectivity=1), labels)
    assert len(rows) == len(wanted) > 10
    for row, piece in zip(rows, wanted, strict=True):
        assert row.pop("label") == ("'=a", "b")[int(piece.intensity_max) - 1]
        row = {name: float(value) for name, value in row.items()}
        top, left, bottom, right = piece.bbox
        assert [row[name] for name in ("x", "y", "width", "height")] == [left + 5, top + 7, right - left, bottom - top]
        assert (row["pixels"], row["area_m2"], row["confidence"]) == (piece.area, piece.area / 4, 0.2)
        assert (row["centroid_y"] - 7.5, row["centroid_x"] - 5.5) == pytest.approx(piece.centroid, abs=1e-4)
        assert row["major_axis"] ** 2 == pytest.approx(piece.axis_major_length**2 + 16 / 12, rel=1e-5)
        assert row["perimeter"] == pytest.approx(piece.perimeter_crofton, rel=1e-5)
        if piece.eccentricity > 0.5:
            assert np.sin(np.radians(row["orientation"] + 90) - piece.orientation) == pytest.approx(0, abs=1e-4)
