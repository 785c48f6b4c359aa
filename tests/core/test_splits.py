import itertools
from dataclasses import replace

import numpy as np
import pytest

from texcore.references import Reference
from texcore.sampling.holdout import hold_out
from texcore.sampling.overlap import merge_overlapping
from texcore.studies.comparison import Comparison
from texcore.studies.cross_validation import CrossValidation, CrossValidationParams
from texcore.studies.irregular import Irregular, IrregularParams
from texcore.studies.mosaics import MosaicParams, Mosaics

SIDE = 160


def picture(number):
    """No two pixels of any two pictures have the same value."""
    return np.arange(number * SIDE**2, (number + 1) * SIDE**2, dtype=np.float32).reshape(SIDE, SIDE)


def square(x, y, side):
    mask = np.zeros((SIDE, SIDE), bool)
    mask[y : y + side, x : x + side] = True
    return mask


def disc(x, y, radius):
    return np.hypot(*(np.indices((SIDE, SIDE)) - np.reshape((y, x), (2, 1, 1)))) < radius


CASES = {
    "copies of one": [(0, None)] * 4,
    "copies of several": [(number, None) for number in range(5)] * 2,
    "masked copies": [(number, disc(80, 80, 70)) for number in range(2)] * 2,
    "sliding window": [(0, square(x, y, 80)) for x in (0, 40, 80) for y in (0, 40, 80)],
    "a picture and its parts": [(0, square(10, 10, 50)), (0, None), (0, disc(100, 100, 40)), (1, None)],
    "chains": [(number, disc(x, 80, 45)) for number in range(4) for x in (45, 80, 115)],
}


def references_of(case, label="a"):
    start = 10 * (label == "b")
    return [Reference.of(f"{label}{n}", label, picture(start + k), mask) for n, (k, mask) in enumerate(CASES[case])]


def values(regions):
    return np.concatenate([region.pixels[region.mask].ravel() for region in regions])


@pytest.mark.parametrize("case", CASES)
def test_calibration_holds_out_no_pixel_that_it_fits_and_loses_none(case):
    references = references_of(case)
    fitted, held = (values(r.load() for r in side) for side in hold_out(references))
    assert not np.intersect1d(fitted, held).size
    assert np.array_equal(np.union1d(fitted, held), np.unique(values(r.load() for r in references)))


@pytest.mark.parametrize("case", CASES)
def test_what_is_held_out_knows_its_place_in_its_picture(case):
    for reference in itertools.chain(*hold_out(references_of(case))):
        region, place = reference.load(), reference.placement
        assert np.array_equal(place.read(place.box).pixels[region.mask], region.pixels[region.mask])


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    ("kind", "params"),
    [(CrossValidation, CrossValidationParams()), (Irregular, IrregularParams()), (Mosaics, MosaicParams())],
)
def test_no_protocol_samples_a_pixel_twice(kind, params, case):
    study = kind(params, [], references_of(case) + references_of(case, "b"), 0, None)
    pixels = values(sample.region for cut in study.cuts() for sample in cut())
    assert len(np.unique(pixels)) == len(pixels)


def test_copying_every_file_changes_no_score():
    rng = np.random.default_rng(0)
    noise = [Reference.of(f"{n}", "ab"[n % 2], rng.integers(0, 256, (24, 24), "u1")) for n in range(12)]
    plain, copied = (
        Comparison("cross-validation", {"regions": 20}, ["sumdiff"], references).run()
        for references in (noise, noise + [replace(r, id=f"{r.id} copy") for r in noise])
    )
    assert copied["rows"][0]["confusion"] == plain["rows"][0]["confusion"]
    assert "24 labelled references count as 12" in copied["notes"][0]


def test_regions_that_only_touch_stay_apart():
    quadrants = [Reference.of(f"{x}{y}", "a", picture(0), square(x, y, 80)) for x in (0, 80) for y in (0, 80)]
    assert merge_overlapping(quadrants) == quadrants
