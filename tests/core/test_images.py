import contextlib
import io
import struct
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile
from PIL import ImageOps, PngImagePlugin

from texcore.errors import InputError, LimitError
from texcore.images import open_image, preview
from texcore.limits import Limits
from texcore.region import Box, Region, unit_scale
from texcore.regions import Selection

RGB = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
GREY = RGB[..., :1]
DEEP = np.random.default_rng(1).integers(0, 65536, (20, 30, 3), np.uint16)
RAMP = np.repeat(np.arange(255, -1, -1, dtype=np.uint8), 3)


def saved(pixels, kind="PNG", palette=None, **options):
    picture, buffer = PIL.Image.fromarray(pixels.squeeze()), io.BytesIO()
    if palette is not None:
        picture.putpalette(bytes(palette))
    picture.save(buffer, kind, **options)
    return buffer.getvalue()


def tiff(*pages, **options):
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer, byteorder=options.pop("byteorder", None)) as writer:
        for page in pages:
            writer.write(page.squeeze(), **options)
    return buffer.getvalue()


def refusal(data, **options):
    with pytest.raises(InputError) as caught:
        open_image(data, **options).region()
    return caught.value


FILES = {
    **{kind: (saved(RGB, kind), RGB) for kind in ("PNG", "BMP", "PPM", "TIFF")},
    "WebP": (saved(RGB, "WEBP", lossless=True), RGB),
    "GIF": (saved(GREY, "GIF"), GREY),
    "palette": (saved(255 - GREY, palette=RAMP), GREY),
    "1 bit": (saved(GREY > 127), (GREY > 127) * np.uint8(255)),
    "16-bit PNG": (imagecodecs.png_encode(DEEP), DEEP),
    "16-bit PPM": (b"P6 # note\n30 20\n65535\n" + DEEP.astype(">u2").tobytes(), DEEP),
    "PGM from Windows": (b"P5\r\n30 20\r\n255\r\n" + GREY.tobytes(), GREY),
    "plain PGM": (b"P2 30 20 15\n" + " ".join(map(str, (GREY // 17).ravel())).encode(), GREY // 17 * 17),
    "PBM": (saved(GREY > 127, "PPM"), (GREY > 127) * np.uint8(255)),
    "PFM": (saved(unit_scale(GREY), "PPM"), GREY),
    "big-endian TIFF": (tiff(DEEP, byteorder=">", compression="zlib", tile=(16, 16)), DEEP),
    "planar": (tiff(np.moveaxis(RGB, 2, 0), photometric="rgb", planarconfig="separate"), RGB),
    "min-is-white": (tiff(255 - GREY, photometric="miniswhite"), GREY),
    "CMYK": (tiff(np.dstack([255 - RGB, 0 * GREY]), photometric="separated"), RGB),
    "TIFF palette": (tiff(255 - GREY, colormap=RAMP.reshape(-1, 3).T * np.uint16(257)), GREY),
    "float": (tiff(GREY / 255), GREY),
    "bands marked grey": (tiff(RGB, photometric="minisblack", planarconfig="contig"), RGB),
    "pyramid": (tiff(RGB, RGB[::2, ::2], RGB[::4, ::4]), RGB),
}


@pytest.mark.parametrize("name", FILES)
def test_every_encoding_gives_the_pixels_that_were_saved(name):
    data, pixels = FILES[name]
    region = open_image(data).region()
    assert region.mask.all()
    np.testing.assert_allclose(unit_scale(region.pixels), unit_scale(pixels), atol=1e-6)


def test_deep_avif_keeps_its_depth():
    data = imagecodecs.avif_encode(DEEP >> 6, level=100, bitspersample=10, speed=10)
    np.testing.assert_allclose(unit_scale(open_image(data).region().pixels), (DEEP >> 6) / 1023, atol=1.1e-3)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_coordinates_are_those_of_the_displayed_picture(kind, orientation):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    data = saved(RGB, kind, exif=exif)
    shown = np.asarray(ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(data))))
    image, box = open_image(data), Box(2, 5, 7, 4)
    region = image.region(Selection(box, np.ones((4, 7), bool)))
    assert (image.height, image.width) == shown.shape[:2]
    assert region.box == box
    np.testing.assert_array_equal(region.pixels, shown[box.slices])


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"subsampling": 0},
        {"progressive": True},
        {"restart_marker_blocks": 3},
        {"progressive": True, "restart_marker_rows": 1},
        {"keep_rgb": True},
        {"comment": saved(RGB, "JPEG")},  # as a thumbnail would be
    ],
    ids=lambda options: "-".join(options),
)
def test_a_region_read_alone_equals_that_of_the_whole_jpeg(mode, options):
    pixels = np.random.default_rng(0).integers(0, 256, (301, 45, 3), np.uint8)
    data = saved(pixels if mode == "RGB" else pixels[..., 0], "JPEG", **options) + b"what a phone appends"
    whole, image = np.atleast_3d(PIL.Image.open(io.BytesIO(data))), open_image(data)
    for top in range(0, 290, 17):
        selection = Selection(Box(3, top, 40, 12), np.ones((12, 40), bool))
        np.testing.assert_array_equal(image.region(selection, alone=True).pixels, whole[selection.box.slices])
    with pytest.raises(InputError, match="cut short"):
        open_image(data[:-200]).region(Selection(Box(0, 0, 4, 4), np.ones((4, 4), bool)), alone=True)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_small_region_does_not_keep_its_picture_in_memory(kind):
    image = open_image(saved(RGB, kind))
    region = image.region(Selection(Box(2, 5, 7, 4), np.ones((4, 7), bool)))
    assert not np.shares_memory(region.pixels, image.region().pixels)


HIDDEN = np.arange(30) < np.full((20, 1), 10)
ALPHA = ~HIDDEN * np.uint8(255)
LEAST_FLOAT = float(np.finfo(np.float32).min)


def with_stencil(pixels, mask):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(pixels, metadata=None)
        writer.write(mask, photometric="mask", subfiletype=4, metadata=None)
    return file.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        saved(np.dstack([RGB, ALPHA])),
        saved(np.dstack([GREY, ALPHA])),
        saved(ALPHA // 2, transparency=0),
        saved(ALPHA, palette=RAMP, transparency=0),
        saved(ALPHA, "GIF", palette=RAMP, transparency=0),
        imagecodecs.png_encode(np.dstack([DEEP[..., 0], ALPHA])),
        tiff(np.where(HIDDEN, np.nan, 0.5)),
        tiff(np.where(HIDDEN, -9999, 7).astype(np.int16), extratags=[(42113, "s", 0, "-9999")]),
        tiff(np.dstack([RGB, ALPHA]), photometric="rgb", extrasamples=["unassalpha"]),
        tiff(np.where(HIDDEN, -9999, 7).astype(np.int16), extratags=[(42113, "s", 0, "-9999.0")]),
        tiff(np.where(HIDDEN, 32767, 7).astype(np.int16), extratags=[(42113, "s", 0, "32767")]),
        tiff(np.where(HIDDEN, LEAST_FLOAT, 7).astype(np.float32), extratags=[(42113, "s", 0, repr(LEAST_FLOAT))]),
        tiff(ALPHA, colormap=np.tile(np.arange(256, dtype=np.uint16) * 257, (3, 1)), extratags=[(42113, "s", 0, "0")]),
        with_stencil(RGB, ~HIDDEN),
    ],
    ids=range(14),
)
@pytest.mark.parametrize("bands", [None, [0]])
def test_transparent_and_nan_pixels_are_outside(data, bands):
    image = open_image(data, bands=bands)
    assert image.region().box == Box(10, 0, 20, 20)
    with pytest.raises(InputError, match="empty"):
        image.region(Selection(Box(0, 0, 5, 5), np.ones((5, 5), bool)))


def test_an_alpha_band_that_is_named_is_a_measurement():
    region = open_image(saved(np.dstack([RGB, ALPHA])), bands=[3]).region()
    assert region.mask.all()
    np.testing.assert_array_equal(region.pixels[..., 0], ALPHA)


def test_a_deep_avif_sequence_gives_each_page():
    frames = np.stack([np.full((20, 30, 3), level, np.uint16) for level in (200, 800)])
    data = imagecodecs.avif_encode(frames, bitspersample=10, speed=10)
    means = [unit_scale(open_image(data, page=page).region().pixels).mean() for page in (0, 1)]
    assert means == pytest.approx([200 / 1023, 800 / 1023], abs=0.01)


def test_a_bmp_with_a_black_and_white_palette_keeps_its_pixels():
    data = saved(ALPHA // 255, "BMP", palette=[0, 0, 0, 255, 255, 255])
    np.testing.assert_array_equal(open_image(data).region().pixels[..., 0], ALPHA)


def test_a_png_with_very_long_text_is_read():
    notes = PngImagePlugin.PngInfo()
    notes.add_text("history", "x" * 3_000_000, zip=True)
    np.testing.assert_array_equal(open_image(saved(RGB, pnginfo=notes)).region().pixels, RGB)


def test_video_range_ycbcr_reaches_black_and_white():
    samples = np.dstack([np.where(HIDDEN, 16, 235), *np.full((2, 20, 30), 128)]).astype(np.uint8)
    stated = (532, 5, 6, (16, 1, 235, 1, 128, 1, 240, 1, 128, 1, 240, 1))
    data = tiff(samples, photometric="ycbcr", subsampling=(1, 1), extratags=[stated])
    np.testing.assert_array_equal(open_image(data).region().pixels, np.dstack([ALPHA] * 3))


def test_premultiplied_heic_keeps_its_brightness():
    file = io.BytesIO()
    pytest.importorskip("pillow_heif").encode("RGBa", (32, 32), bytes([100, 100, 100, 128]) * 1024, file, quality=-1)
    assert open_image(file.getvalue()).region().pixels.mean() == pytest.approx(200, abs=3)


def test_a_stack_that_lists_its_pages_oddly_is_still_a_stack():
    scanned = tiff(*[GREY] * 11, ~GREY, description="state.configPath=1", metadata=None)
    np.testing.assert_array_equal(open_image(scanned, page=11).region().pixels, ~GREY)
    assert refusal(tiff(np.stack([GREY[..., 0]] * 5), truncate=True)).code == "image_stack"


def test_a_stack_needs_a_page():
    frames = [PIL.Image.fromarray(~GREY[..., 0])]
    for data in (tiff(GREY, ~GREY), saved(GREY, save_all=True, append_images=frames)):
        assert refusal(data).code == "image_stack"
        assert refusal(data, page=2).code == "invalid_page"
        np.testing.assert_array_equal(open_image(data, page=1).region().pixels, ~GREY)


def test_all_bands_are_read_unless_some_are_named():
    data = tiff(np.dstack([~RGB, RGB]), photometric="minisblack", planarconfig="contig")
    np.testing.assert_array_equal(open_image(data).region().pixels, np.dstack([~RGB, RGB]))
    assert refusal(data, bands=[6]).code == refusal(data, bands=[]).code == "invalid_bands"
    assert refusal(tiff(np.tile(GREY, 65), photometric="minisblack", planarconfig="contig")).code == "too_many_bands"
    np.testing.assert_array_equal(open_image(data, bands=[3, 4, 5]).region().pixels, RGB)


def test_heic_is_read_with_the_extra_and_names_it_without(monkeypatch):
    buffer = io.BytesIO()
    pytest.importorskip("pillow_heif").from_bytes("L", (30, 20), GREY.tobytes()).save(buffer, quality=-1)
    np.testing.assert_allclose(open_image(buffer.getvalue()).region().pixels, GREY, atol=2)
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    assert "`heic` extra" in refusal(buffer.getvalue()).detail


def test_size_is_refused_from_the_header_alone():
    header = b"IHDR" + struct.pack(">IIBBBBB", 50_000, 50_000, 8, 0, 0, 0, 0)
    huge = saved(GREY)[:12] + header + struct.pack(">I", zlib.crc32(header)) + saved(GREY)[33:]
    with pytest.raises(LimitError, match="50000 × 50000"):
        open_image(huge)
    for name in ("max_pixels", "max_side", "max_decoded_bytes", "max_file_bytes"):
        assert {refusal(data, limits=Limits(**{name: 25})).code for data, _ in FILES.values()} == {name}


@pytest.mark.parametrize("name", [*FILES, "JPEG"])
def test_half_a_file_is_refused_every_time(name):
    data = FILES[name][0] if name in FILES else saved(np.tile(RGB, (4, 4, 1)), "JPEG")
    with contextlib.suppress(InputError):
        image = open_image(data[: len(data) // 2])
        for _ in range(2):
            with pytest.raises(InputError, match="image"):
                image.region()
    assert refusal(data[: len(data) // 2]).code == "invalid_image"


@pytest.mark.filterwarnings("ignore")
def test_damage_raises_only_input_errors():
    random, refused = np.random.default_rng(0), 0
    for data in [*(data for data, _ in FILES.values()), saved(RGB, "JPEG")]:
        for _ in range(30):
            damaged = np.frombuffer(data, np.uint8).copy()
            damaged[random.integers(0, min(len(data), 200), 3)] = random.integers(0, 256, 3)
            try:
                preview(open_image(damaged.tobytes(), limits=Limits(max_pixels=100_000)).region(), 16)
            except InputError:
                refused += 1
    assert refused > 100


def test_threads_can_share_an_image():
    image = open_image(saved(np.tile(RGB, (20, 20, 1))))
    with ThreadPoolExecutor(4) as pool:
        regions = list(pool.map(lambda _: image.region(), range(8)))
    assert all(np.array_equal(region.pixels[-20:, -30:], RGB) for region in regions)


def test_a_preview_stretches_deep_pixels_and_hides_the_outside():
    region = Region.of(GREY.astype(np.uint16) + 1000, ~HIDDEN)
    shown = np.asarray(PIL.Image.open(io.BytesIO(preview(region, None))))
    np.testing.assert_array_equal(shown[..., 1], ALPHA)
    np.testing.assert_allclose(shown[..., 0], GREY[..., 0] * ~HIDDEN, atol=4)
    assert PIL.Image.open(io.BytesIO(preview(region, 15))).size == (15, 10)
