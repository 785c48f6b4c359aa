import numpy as np
import pytest
from scipy.special import softmax

from texcore.heads.calibration import FALSE_REJECTION_RATES, Calibration
from texcore.protocol import Evidence
from texcore.references import Reference
from texcore.sampling.holdout import hold_out
from texcore.training import train

CLASSES = 6


def held_out(signals, radius, count=1500, seed=0):
    """Each member scores the true class higher by its signal, in unit noise. Its ideal weight is that signal."""
    rng = np.random.default_rng([seed, radius])
    truth = rng.integers(CLASSES, size=count)
    scores = rng.normal(size=(count, len(signals), CLASSES)) + np.eye(CLASSES)[truth, None] * np.c_[list(signals)]
    sizes = {"area": np.full(count, 3 * radius**2), "radius": np.full(count, radius)}
    return {
        "scores": scores,
        "in_distribution": rng.normal(radius, 1, (count, 1, 1)),
        "class": truth,
        "domain": 0 * truth,
        **sizes,
    }


def joined(*parts):
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def evidence(found):
    return [Evidence(s, np.zeros(1), f) for s, f in zip(found["scores"], found["in_distribution"], strict=True)]


@pytest.fixture(scope="module")
def calibration():
    return Calibration.fit(joined(held_out((1.5, 0.3), 8), held_out((0.3, 2.0), 32)))


def test_each_size_learns_which_member_to_trust(calibration):
    np.testing.assert_allclose(calibration.weights[:, 0], [(1.5, 0.3), (0.3, 2.0)], atol=0.3)


def test_claimed_accuracy_is_true_accuracy_on_fresh_regions(calibration):
    fresh = held_out((1.5, 0.3), 8, 3000, seed=1)
    probabilities = np.array([softmax(calibration.weigh(one, 3 * 8**2)[0]) for one in evidence(fresh)])
    claimed, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == fresh["class"]
    for group in np.array_split(np.argsort(claimed), 3):
        assert claimed[group].mean() == pytest.approx(right[group].mean(), abs=0.04)


def test_few_known_regions_are_unknown_at_any_size(calibration):
    for radius in (8, 32):
        fresh = evidence(held_out((1, 1), radius, seed=1))
        share = np.mean([not calibration.weigh(one, 3 * radius**2)[1] for one in fresh])
        assert share == pytest.approx(FALSE_REJECTION_RATES[0], abs=0.02)


def test_the_gate_trusts_each_domains_own_member():
    parts = [held_out(signals, 16) for signals in ((2, 0), (0, 2))]
    for domain, part in enumerate(parts):
        part["domain"] += domain
        part["in_distribution"] = np.random.default_rng(domain).normal([[4 - 4 * domain], [1]], 1, (1500, 2, 1))
    calibration = Calibration.fit(joined(*parts))
    for domain, part in enumerate(parts):
        gated = np.mean([calibration.weigh(one, 768)[0].argmax() for one in evidence(part)] == part["class"])
        assert gated > np.mean(part["scores"][:, domain].argmax(axis=1) == part["class"]) - 0.04  # the domains overlap
        assert gated > np.mean(part["scores"].sum(axis=1).argmax(axis=1) == part["class"]) + 0.1


def test_no_errors_in_a_few_held_out_is_not_certainty():
    found = held_out((30,), 8, count=15)
    assert 0.9 < softmax(Calibration.fit(found).weigh(evidence(found)[0], 192)[0]).max() < 0.999


def test_too_few_held_out_give_no_calibration():
    assert Calibration.fit(held_out((1,), 8, count=5)) is None


def numbered(count, shape, mask=None):
    """References in which no two pixels are equal."""
    images = np.arange(count * shape[0] * shape[1], dtype=np.int32).reshape(count, *shape)
    return [Reference.of(str(n), "a", image, mask) for n, image in enumerate(images)]


LOPSIDED = (np.indices((200, 80))[0] >= 120) | (np.indices((200, 80))[1] == 0)


@pytest.mark.parametrize(
    "group",
    [numbered(1, (64, 100)), numbered(1, (200, 80), LOPSIDED), numbered(3, (20, 20)), numbered(9, (8, 8))],
    ids=["strip", "masked", "three", "many"],
)
def test_about_a_quarter_is_held_out_and_no_pixel_is_on_both_sides(group):
    sides = []
    for side in hold_out(group):
        regions = [reference.load() for reference in side]
        assert [(r.shape, r.area) for r in side] == [(r.trimmed().mask.shape, r.area) for r in regions]
        sides.append({int(value) for region in regions for value in region.pixels[region.mask].ravel()})
    fitted, held = sides
    assert not fitted & held
    assert len(fitted | held) == sum(reference.area for reference in group)
    assert 0.2 <= len(held) / len(fitted | held) <= 0.34


def test_a_model_with_nothing_to_hold_out_says_that_it_is_uncalibrated():
    rng = np.random.default_rng(0)
    references = [
        Reference.of(name, name, rng.integers(0, top, (30, 30), np.uint8)) for name, top in (("a", 40), ("b", 255))
    ]
    answer = train(references, "sumdiff").classify(references[1].load())
    assert answer.label == "b"
    assert "uncalibrated" in answer.warnings[0]
