import csv
import functools
import io
import itertools
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import label as components

from texcore.errors import InputError
from texcore.references import Reference
from texcore.region import Region
from texcore.stages import no_progress
from texcore.studies.comparison import PROTOCOLS, Comparison
from texcore.studies.cross_validation import CrossValidation, CrossValidationParams
from texcore.studies.demo import demo_textures
from texcore.studies.grids import Candidate
from texcore.studies.irregular import Irregular, IrregularParams
from texcore.studies.masks import RADII, fourier_masks, recognisable
from texcore.studies.mosaics import MosaicParams, Mosaics, mosaic
from texcore.studies.report import to_csv, to_html
from texcore.studies.samples import samples_of as unpacked_samples

HOSTILE = ['=1+1"><script>alert(1)</script>', "</title></svg><img src=x>", "plain"]
TEXTURES = list(demo_textures(128, 0).values())
REFERENCES = [Reference.of(label, label, image) for label, image in zip(HOSTILE, TEXTURES, strict=False)]
QUICK_FTCM = {"atoms": 32, "samples": 500, "rounds": 3}
GRID = [Candidate(method="sumdiff", grid={"levels": [8, 16]}), "cooccurrence"]
ASKED = {
    "irregular-regions": (None, GRID),
    "cross-validation": ({"regions": 30}, GRID),
    "mosaics": ({"mosaics": 2}, [Candidate(method="ftcm", params=QUICK_FTCM, grid={"sigma": [1, 4]})]),
}


@functools.cache
def result_of(protocol):
    return Comparison(protocol, *ASKED[protocol], REFERENCES).run()


def numbered(shapes, mask=lambda shape: None, metadata=lambda label, number: {}):
    """Two classes of images in which no two pixels have the same value."""
    references, start = [], 0
    for label, (number, shape) in itertools.product("ab", enumerate(shapes)):
        image = np.arange(start, start := start + shape[0] * shape[1], dtype=np.float32).reshape(shape)
        references.append(Reference.of(f"{label}/{number}", label, image, mask(shape), metadata(label, number)))
    return references


def ring(shape):
    distance = np.hypot(*(np.indices(shape) / np.reshape(shape, (2, 1, 1)) - 0.5))
    return (distance > 0.25) & (distance < 0.5)


def samples_of(kind, params, references):
    return [sample for cut in kind(params, [], references, 0, None).cuts() for sample in cut()]


@pytest.mark.parametrize(
    ("symmetric", "counts", "total"),
    [(True, [25448, 1264, 7924, 25772, 1268], 1490920), (False, [25448, 1264, 7907, 25775, 1274], 1490209)],
)
def test_masks_have_their_areas_and_are_connected_and_nested(symmetric, counts, total):
    masks = fourier_masks(symmetric=symmetric)
    assert [masks[n, RADII.index(r)].sum() for n, r in [(0, 90), (0, 20), (4, 50), (8, 90), (8, 20)]] == counts
    assert masks.sum() == total
    assert all(components(mask)[1] == 1 for mask in masks.reshape(-1, 256, 256))
    assert (masks[:, 1:] <= masks[:, :-1]).all()
    assert fourier_masks(symmetric=symmetric, side=64).sum() == pytest.approx(total / 16, rel=0.01)


def test_one_error_rules_out_every_smaller_and_rougher_shape():
    correct = np.ones((3, 4), bool)
    correct[1, 2] = False
    assert recognisable(correct).sum(axis=1).tolist() == [4, 2, 2]


@pytest.mark.parametrize("mask", [lambda shape: None, ring])
@pytest.mark.parametrize("shapes", [[(130, 150)], [(90, 400)], [(80, 80), (100, 170)], [(64, 64)] * 9])
@pytest.mark.parametrize(
    ("kind", "params"),
    [(CrossValidation, CrossValidationParams()), (Irregular, IrregularParams()), (Mosaics, MosaicParams())],
)
def test_samples_share_no_pixel_and_every_class_is_in_two_folds(kind, params, shapes, mask):
    samples = samples_of(kind, params, numbered(shapes, mask))
    pixels = np.concatenate([sample.region.pixels[sample.region.mask] for sample in samples])
    assert len(np.unique(pixels)) == len(pixels)
    assert all(sample.region.area for sample in samples)
    for label in (0, 1):
        assert {0, 1} <= {sample.fold for sample in samples if sample.label == label}


def test_a_scan_its_centre_and_its_quadrants_give_the_same_squares():
    scan = np.random.default_rng(0).integers(0, 256, (640, 640), np.uint8)
    centre = scan[64:576, 64:576]
    quadrants = [centre[y : y + 256, x : x + 256] for y in (0, 256) for x in (0, 256)]
    for images in ([scan], [centre], quadrants):
        references = [Reference.of(f"{x}{n}", x, image) for x in "ab" for n, image in enumerate(images)]
        squares = [s.region.pixels[..., 0] for s in samples_of(Irregular, IrregularParams(), references)]
        assert np.array_equal(squares, quadrants * 2)


def test_a_group_stays_in_one_fold_however_its_value_is_typed():
    spellings = [int, float, str]
    references = numbered([(20, 20)] * 15, metadata=lambda label, n: {"slide": spellings[n % 3](n // 3)})
    samples = samples_of(CrossValidation, CrossValidationParams(group_by="slide"), references)
    assert len(samples) == 30
    assert len({(int(sample.id[2:]) // 3, sample.fold) for sample in samples}) == 5
    assert {sample.fold for sample in samples} == {0, 1, 2, 3}


def test_grouping_removes_the_credit_for_recognising_a_slide():
    rng = np.random.default_rng(0)
    references = [
        Reference.of(f"{n}/{k}", "ab"[n % 2], rng.integers(32 * n, 32 * n + 32, (24, 24), "u1"), None, {"slide": n})
        for n in range(8)
        for k in range(4)
    ]
    leaky, grouped = (
        Comparison("cross-validation", {"group_by": key, "regions": 20}, ["sumdiff"], references).run()["rows"][0]
        for key in (None, "slide")
    )
    assert leaky["accuracy"] > 95
    assert grouped["accuracy"] < 75


def test_a_big_database_is_sampled_and_its_huge_images_are_cropped():
    huge = Region(np.broadcast_to(np.uint8(0), (5000, 5000, 1)), np.broadcast_to(True, (5000, 5000)))
    assert huge.area
    references = [Reference(f"{n}", f"{n % 10}", (5000, 5000), huge.area, lambda: huge) for n in range(5000)]
    samples = samples_of(CrossValidation, CrossValidationParams(), references)
    assert len(samples) == 600
    assert sum(sample.region.area for sample in samples) <= 48e6


@pytest.mark.parametrize("mask", [lambda shape: None, ring])
@pytest.mark.parametrize("shape", [(200, 200), (24, 40)])
def test_a_mosaic_shows_each_source_in_its_cell_and_nothing_masked(shape, mask):
    inside = np.ones(shape, bool) if mask(shape) is None else mask(shape)
    sources = [[Region.of(np.where(inside, (n + 1) / 8, 0), inside)] for n in range(4)]
    region, cells = mosaic(sources, 128, np.random.default_rng(0))
    assert region.mask.mean() > 0.95
    assert np.array_equal(region.pixels[region.mask, 0], (cells[region.mask] + 1) / 8)
    assert np.bincount(cells.ravel(), minlength=4).min() > 1000


@pytest.mark.parametrize(
    ("protocol", "params", "methods", "references", "words"),
    [
        ("bootstrap", None, None, REFERENCES, "cross-validation"),
        ("mosaics", {"folds": 2}, None, REFERENCES, "folds"),
        ("mosaics", None, ["wavelet"], REFERENCES, "cannot segment.*ftcm"),
        ("mosaics", None, None, REFERENCES[:1], "2 classes"),
        ("mosaics", None, None, [replace(r, label=None) for r in REFERENCES], "labelled"),
        ("cross-validation", None, [], REFERENCES, "no methods"),
        ("cross-validation", None, ["gabor"], REFERENCES, "gabor"),
        ("cross-validation", None, [Candidate(method="ftcm", grid={"sigma": [2]})], REFERENCES, "ftcm.*sigma"),
        ("cross-validation", None, [Candidate(method="sumdiff", grid={"levels": [8, 1]})], REFERENCES, "levels"),
        ("mosaics", None, [Candidate(method="ftcm", grid={x: [1] * 99 for x in "abcdef"})], REFERENCES, "limit is 200"),
        ("cross-validation", None, None, numbered([(30, 30)]), "'a' has one distinct image"),
        ("cross-validation", {"group_by": "slide"}, None, REFERENCES, "no 'slide'"),
        ("cross-validation", {"group_by": "s"}, None, numbered([(9, 9)] * 3, metadata=lambda x, n: {"s": x}), "two"),
        ("irregular-regions", None, None, numbered([(60, 60)] * 3), "'a' has no room"),
    ],
)
def test_what_cannot_run_is_refused_with_its_cause(protocol, params, methods, references, words):
    with pytest.raises(InputError, match=words):
        Comparison(protocol, params, methods, [replace(r, load=None) for r in references]).check()


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_default_methods_pass_a_check_that_loads_nothing(protocol):
    comparison = Comparison(protocol, None, None, [replace(r, load=None) for r in REFERENCES])
    comparison.check()
    assert comparison.stages()[1].parts > 1


def test_parts_give_the_same_result_in_any_order_and_process():
    asked, outputs = functools.partial(Comparison, "irregular-regions", {"experiments": [4, 5]}, ["sumdiff"]), {}
    for number, stage in enumerate(asked(REFERENCES).stages()):
        outputs[stage.name] = [None] * stage.parts
        for part in reversed(range(stage.parts)):
            outputs[stage.name][part] = asked(REFERENCES[::-1]).stages()[number].run(part, outputs.get, no_progress)
    assert json.loads(outputs["result"][0]) == asked(REFERENCES).run()


def test_irregular_regions_scores_every_setting_in_five_experiments():
    rows = result_of("irregular-regions")["rows"]
    assert [row["experiment"] for row in rows] == [1, 2, 3, 4, 5] * 3
    for row in rows:
        assert 50 < row["boundary_score"] <= row["accuracy"] <= 100
        if row["experiment"] < 5:
            assert np.mean(row["boundaries"]) / 15 == pytest.approx(row["boundary_score"] / 100, abs=1e-4)


def test_only_the_first_experiment_tests_on_the_models_own_pixels():
    greys = np.uint8([[[0, 64], [128, 192]], [[64, 128], [192, 0]]]).repeat(32, axis=1).repeat(32, axis=2)
    references = [Reference.of(label, label, image) for label, image in zip("ab", greys, strict=True)]
    rows = Comparison("irregular-regions", None, ["sumdiff"], references).run()["rows"]
    assert [row["accuracy"] for row in rows] == [100, 0, 0, 0, 0]


def test_cross_validation_counts_every_trial_and_recommends_the_best():
    result = result_of("cross-validation")
    for row in result["rows"]:
        assert [size["radius"] for size in row["by_radius"]] == [8, 16, 32]
        assert sum(count for *_, count in row["confusion"]) == row["trials"] == 3 * 30 + 12
        assert row["whole_accuracy"] == 100
    chosen = [row for row in result["rows"] if row["params"] == result["recommendation"]["params"]]
    assert chosen[0]["accuracy"] == max(row["accuracy"] for row in result["rows"])


def test_mosaics_share_one_training_among_segmentation_settings():
    assert Comparison("mosaics", *ASKED["mosaics"], REFERENCES).stages()[1].parts == 1
    first, second = (row["pixel_error"] for row in result_of("mosaics")["rows"])
    assert first != second
    assert second < 15


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_page_has_plots_and_nothing_that_runs_or_is_fetched(protocol):
    page = to_html(result_of(protocol))
    assert "<polyline" in page
    assert result_of(protocol)["recommendation"]["method"] in page
    assert not re.search(r"<script|<img|<link|url\(|https?:", page)
    assert protocol == "mosaics" or "&lt;script&gt;" in page


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_spreadsheet_has_a_line_for_each_row(protocol):
    rows = result_of(protocol)["rows"]
    lines = list(csv.DictReader(io.StringIO(to_csv(result_of(protocol)))))
    score = "pixel_error" if protocol == "mosaics" else "accuracy"
    assert [(line["method"], float(line[score])) for line in lines] == [(row["method"], row[score]) for row in rows]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1"])
def test_formulas_stay_text_and_numbers_stay_numbers(text):
    table = to_csv({"rows": [{"method": "sumdiff", "params": {"name": text, "shift": -1}}]})
    assert list(csv.reader(io.StringIO(table)))[1] == ["sumdiff", f"'{text}", "-1"]


def headline_and_first_line(result):
    page = to_html(result)
    first = re.search(r"<tbody>\s*<tr>(.*?)</tr>", page, re.DOTALL)[1]
    return re.search(r"([\d.]+)%", result["recommendation"]["summary"])[1], re.findall(r">([^<\s][^<]*)<", first)


def test_the_table_of_irregular_regions_leads_with_the_recommended_setting_and_its_score():
    rng = np.random.default_rng(0)
    references = [Reference.of(x, x, rng.integers(0, top, (64, 64), "u1")) for x, top in (("a", 240), ("b", 256))]
    result = Comparison("irregular-regions", {"experiments": [1, 2, 5]}, GRID, references).run()
    score, line = headline_and_first_line(result)
    assert (line[0], line[-1]) == (result["recommendation"]["method"], score)
    assert result["recommendation"]["summary"].startswith(f"Use {line[0]}")


def test_a_tie_goes_to_the_setting_named_first_however_slow():
    flat = [
        Reference.of(x, x, np.random.default_rng(0).integers(n, n + 20, (64, 64), "u1"))
        for x, n in (("a", 0), ("b", 200))
    ]
    for distances in ([6, 1], [1, 6]):
        grid = [Candidate(method="sumdiff", grid={"distances": distances})]
        result = Comparison("cross-validation", {"regions": 10, "radii": [8]}, grid, flat).run()
        assert [row["accuracy"] for row in result["rows"]] == [100, 100]
        assert result["recommendation"]["params"] == {"distances": distances[0]}
        assert "tie" in result["recommendation"]["summary"]
        assert headline_and_first_line(result)[1][1] == f"distances={distances[0]}"


def test_a_class_that_is_too_small_for_a_radius_is_named_and_that_radius_promises_nothing():
    small = [Reference.of(f"s{n}", "small", TEXTURES[3][20 * n : 20 * n + 20, :20]) for n in range(4)]
    result = Comparison("cross-validation", {"regions": 20, "radii": [32]}, ["sumdiff"], REFERENCES + small).run()
    assert result["rows"][0]["by_radius"][0]["missing_classes"] == [result["classes"].index("small")]
    assert any("radius 32" in note and "'small'" in note for note in result["notes"])
    assert result["recommendation"]["least_radius"] is None


def test_refusals_are_in_the_confusion_matrix():
    methods = [Candidate(method="ftcm", params=QUICK_FTCM)]
    result = Comparison("cross-validation", {"regions": 30, "radii": [3], "folds": 2}, methods, REFERENCES).run()
    (row,) = result["rows"]
    assert sum(count for _, answer, count in row["confusion"] if answer is None) == row["refused"] > 0
    assert sum(count for *_, count in row["confusion"]) == row["trials"]
    assert "as (refused)" in to_html(result)


def test_samples_keep_their_channels_and_their_pixel_size():
    pixels, names = np.full((64, 64, 4), 255, np.uint8), ("red", "green", "blue", "infrared")
    references = [Reference.of(x, x, pixels, channel_names=names, pixel_size=0.5) for x in "ab"]
    stage = Comparison("cross-validation", None, None, references).stages()[0]
    samples = unpacked_samples(lambda _: [stage.run(part, None, no_progress) for part in range(stage.parts)])
    regions = [sample.reference("id", "label").load() for sample in samples]
    assert {(r.pixels.shape[2], r.channel_names, r.pixel_size) for r in regions} == {(4, names, 0.5)}
