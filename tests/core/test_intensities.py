import numpy as np
import pytest

from texcore.errors import InputError
from texcore.images.intensities import survey
from texcore.model import Model
from texcore.references import Reference
from texcore.region import Box, Region
from texcore.studies.demo import demo_textures
from texcore.training import train

KNOWN, UNSEEN = (
    {label: pixels[..., 1] for label, pixels in demo_textures(size, seed).items()} for size, seed in [(96, 1), (64, 2)]
)
DEPTHS = {
    "8 bits": lambda pixels: pixels,
    "12 bits": lambda pixels: pixels.astype(np.uint16) * 16,
    "16 bits": lambda pixels: pixels.astype(np.uint16) * 257,
    "floats to 255": lambda pixels: pixels.astype(np.float32),
}


def trained(convert, *more):
    references = [Reference.of(label, label, convert(pixels)) for label, pixels in KNOWN.items()]
    return train([*references, *more], "sumdiff", calibrate=False)


def answers(model, convert):
    return [model.classify(Region.of(convert(pixels))).label for pixels in UNSEEN.values()]


@pytest.mark.parametrize(
    ("usual", "odd"),
    [("12 bits", "8 bits"), ("12 bits", "16 bits"), ("8 bits", "floats to 255"), ("8 bits", "12 bits")],
)
def test_one_reference_of_another_depth_is_converted_and_sets_no_window(usual, odd):
    label, pixels = next(iter(KNOWN.items()))
    snapshot = Reference.of("snapshot", label, DEPTHS[odd](pixels))
    model = trained(DEPTHS[usual], snapshot)
    assert model.intensities.high == trained(DEPTHS[usual]).intensities.high
    assert answers(model, DEPTHS[usual]) == list(UNSEEN)
    converted = snapshot.read_as(model.intensities)
    np.testing.assert_allclose(converted.load().grey(), pixels / 255, atol=0.01)
    np.testing.assert_array_equal(converted.placement.read(Box(0, 0, 96, 96)).grey(), converted.load().grey())


def test_a_class_that_is_much_brighter_than_the_rest_is_within_the_window():
    levels = [200] * 12 + [3000] * 3
    noise = np.random.default_rng(1).random((20, 20))
    references = [Reference.of(str(n), str(top), (noise * top).astype(np.uint16)) for n, top in enumerate(levels)]
    assert survey(references, colour=False).high > 2900 / 65535


@pytest.mark.parametrize("depth", ["8 bits", "16 bits"])
def test_12_bits_in_a_16_bit_file_are_refused_with_both_ranges(depth):
    model = trained(DEPTHS[depth])
    with pytest.raises(InputError, match=r"to 0\.0\d+, .* window of 0 to 1"):
        answers(model, DEPTHS["12 bits"])
    dark = UNSEEN["brick"] // 8
    assert model.classify(Region.of(DEPTHS["16 bits"](dark))).label == model.classify(Region.of(dark)).label


def test_a_fourth_channel_is_alpha_only_if_it_is_opacity():
    pixels = np.random.default_rng(1).integers(1, 256, (20, 30, 4), np.uint8)
    pixels[:15, :, 3] = 0
    assert (Region.of(pixels).pixels.shape[2], Region.of(pixels).area) == (4, 600)
    pixels[16:, :, 3] = 255
    assert (Region.of(pixels).pixels.shape[2], Region.of(pixels).area) == (3, 150)


NAMES = ("blue", "green", "red", "nir", "swir1", "swir2")


def scene(seed):
    tops = np.array([300, 400, 500, 9000, 2000, 50])
    return (np.random.default_rng(seed).random((40, 40, 6)) * tops).astype(np.uint16)


def test_each_of_many_channels_has_its_own_window_and_is_found_by_name():
    window = survey([Reference.of(str(n), "a", scene(n), channel_names=NAMES) for n in range(3)], colour=True)
    planes = Region.of(scene(5)).read_as(window).planes()
    assert (window.channels, planes.shape) == (6, (6, 40, 40))
    np.testing.assert_allclose(planes.mean(axis=(1, 2)), 0.5, atol=0.05)
    reversed_ = Region.of(scene(5)[..., ::-1], channel_names=NAMES[::-1])
    np.testing.assert_array_equal(reversed_.read_as(window).planes(), planes)
    with pytest.raises(InputError, match=r"3 channel.* reads 6: blue"):
        Region.of(scene(5)[..., :3]).read_as(window)


def test_a_method_of_one_channel_says_what_it_does_with_many():
    references = [Reference.of(str(n), str(n % 2), scene(n), channel_names=NAMES) for n in range(4)]
    model = Model.from_bytes(train(references, "sumdiff", calibrate=False).to_bytes())
    assert model.intensities.channel_names == NAMES
    assert "mean of the 6 channels" in model.classify(Region.of(scene(5))).warnings[0]
    with pytest.raises(InputError, match="'photo' has 3 channel"):
        train([*references, Reference.of("photo", "0", scene(0)[..., :3])], "sumdiff")
    with pytest.raises(InputError, match="`bands`"):
        trained(DEPTHS["8 bits"]).classify(Region.of(scene(5)))


def test_the_pixel_size_reaches_a_reference_and_its_surroundings():
    reference = Reference.of("a", "a", KNOWN["brick"], KNOWN["brick"] > 99, pixel_size=2e-6)
    assert reference.load().pixel_size == reference.placement.read(Box(0, 0, 5, 5)).pixel_size == 2e-6
