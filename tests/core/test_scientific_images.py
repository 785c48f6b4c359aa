"""Composites, stacks, slides and scenes."""

import io

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import rasterio
import tifffile

from tests.support.files import geotiff, sparse_tiff, tiff
from texcore.errors import InputError, LimitError
from texcore.images import open_image, preview, preview_window
from texcore.images.georeference import to_map
from texcore.images.label_tiff import label_tiff
from texcore.region import Box
from texcore.regions import Selection, read_annotations, read_region

RNG = np.random.default_rng(1)
STACK = RNG.integers(0, 4096, (3, 5, 20, 30), np.uint16)
RGB = RNG.integers(1, 256, (32, 48, 3), np.uint8)
NAMES = ("DAPI", "FITC", "Cy3", "Cy5", "Cy7")
HYPERSTACKS = {
    "OME": {"ome": True, "metadata": {"axes": "ZCYX", "Channel": {"Name": NAMES}, "PhysicalSizeX": 0.5}},
    "ImageJ": {"imagej": True, "resolution": (2, 2), "metadata": {"axes": "ZCYX", "unit": "um", "Labels": NAMES * 3}},
}
HYPERSTACKS["OME"]["metadata"]["PhysicalSizeY"] = 0.5
HYPERSTACKS["one directory"] = HYPERSTACKS["ImageJ"] | {"truncate": True}


def shown(png):
    return np.asarray(PIL.Image.open(io.BytesIO(png)))


@pytest.mark.parametrize("kind", HYPERSTACKS)
def test_a_page_of_a_hyperstack_has_all_its_channels_with_their_names_and_scale(kind):
    data = tiff(STACK, **HYPERSTACKS[kind])
    region = open_image(data, page=2).region()
    np.testing.assert_array_equal(region.pixels, np.moveaxis(STACK[2], 0, -1))
    assert (region.channel_names, region.pixel_size) == (NAMES, 5e-7)
    assert open_image(data, page=1, bands=[4, 0]).region().channel_names == ("Cy7", "DAPI")
    np.testing.assert_array_equal(open_image(data, page=7, channels_as_pages=True).region().pixels[..., 0], STACK[1, 2])
    with pytest.raises(InputError, match="3 pages"):
        open_image(data).region()


def test_plain_arrays_of_channels_are_read_as_they_were_saved():
    channels = RNG.integers(0, 256, (20, 30, 6), np.uint8)
    np.testing.assert_array_equal(open_image(tiff(channels)).region().pixels, channels)
    first = tiff(np.moveaxis(channels, 2, 0))
    np.testing.assert_array_equal(open_image(first, bands=range(6)).region().pixels, channels)


@pytest.mark.parametrize("extra", ["unassalpha", "assocalpha", "unspecified"])
def test_infrared_is_a_channel_however_it_is_tagged(extra):
    pixels = np.dstack([RGB, RGB[..., 0] * (np.arange(48) > 30)]).astype(np.uint8)
    data = tiff(pixels, photometric="rgb", extrasamples=[extra])
    np.testing.assert_array_equal(open_image(data).region().pixels, pixels)
    np.testing.assert_array_equal(open_image(data, bands=[0, 1, 2]).region().pixels, RGB)
    assert shown(preview(open_image(data).region(), None)).shape == RGB.shape


def test_true_alpha_in_a_tiff_masks_the_picture_and_says_so():
    alpha = np.broadcast_to((np.arange(48) >= 30) * np.uint8(255), (32, 48))
    image = open_image(tiff(np.dstack([RGB, alpha]), photometric="rgb", extrasamples=["unassalpha"]))
    assert (image.region().pixels.shape, "alpha" in image.warnings[0]) == ((32, 18, 3), True)


def test_a_palette_with_several_levels_of_transparency_keeps_its_clear_pixels():
    picture, file = PIL.Image.fromarray(np.arange(4, dtype=np.uint8).repeat(5)[None].repeat(5, 0)), io.BytesIO()
    picture.putpalette([0, 0, 255] * 4)
    picture.save(file, "PNG", transparency=bytes([0, 85, 170]))
    assert open_image(file.getvalue()).region().box == Box(5, 0, 15, 5)


@pytest.mark.parametrize("encode", [imagecodecs.jpeg2k_encode, imagecodecs.jpegxl_encode])
def test_jpeg_2000_and_jpeg_xl_keep_their_pixels_and_depth(encode):
    exact = {"reversible": True} if encode is imagecodecs.jpeg2k_encode else {"lossless": True}
    np.testing.assert_array_equal(open_image(encode(RGB, **exact)).region().pixels, RGB)
    deep = open_image(encode(STACK[0, 0], bitspersample=12, **exact)).region()
    np.testing.assert_allclose(deep.grey(), STACK[0, 0] / 4095, atol=1e-4)


def test_dicom_is_refused_by_name():
    with pytest.raises(InputError, match="DICOM"):
        open_image(bytes(128) + b"DICM" + bytes(100))


def test_aperio_tiles_of_luma_and_chroma_give_rgb_and_the_slides_scale():
    planes = np.array(PIL.Image.fromarray(RGB[:, :32]).convert("YCbCr"))
    tiles = iter([imagecodecs.jpeg2k_encode(planes, codecformat="j2k", mct=False, reversible=True)])
    about = "Aperio Image Library v12\r\n32x32 (32x32) J2K/YUV16|AppMag = 20|MPP = 0.4990"
    layout = {"shape": planes.shape, "dtype": "u1", "tile": (32, 32), "compression": 33003, "photometric": "rgb"}
    region = open_image(tiff(tiles, description=about, metadata=None, **layout)).region()
    np.testing.assert_allclose(region.pixels, RGB[:, :32], atol=3)
    assert region.pixel_size == pytest.approx(4.99e-7)


@pytest.mark.parametrize(
    ("dots", "unit", "metres"), [(72, "inch", None), (1270, "inch", 2e-5), (1e4, "centimeter", 1e-6)]
)
def test_a_resolution_is_the_pixel_size_unless_it_is_for_printing(dots, unit, metres):
    data = tiff(RGB, resolution=(dots, dots), resolutionunit=unit)
    assert (open_image(data).pixel_size, open_image(data, pixel_size=3.0).pixel_size) == (metres, 3)


def test_a_damaged_scale_or_georeference_leaves_the_pixels_readable():
    placed = [(33550, "d", 3, (1, 1, 0)), (33922, "d", 6, (0, 0, 0, 5, 5, 0)), (34735, "s", 0, "none")]
    for data in (tiff(RGB, resolution=(0, 0), resolutionunit="inch"), tiff(RGB, extratags=placed)):
        assert open_image(data).region().pixel_size is None


def test_shapes_are_cut_from_the_planes_that_qupath_names():
    def shape(name, **plane):
        geometry = {"type": "Polygon", "coordinates": [[[0, 0], [4, 0], [4, 4], [0, 4]]], **plane}
        return {"type": "Feature", "geometry": geometry, "properties": {"classification": {"name": name}}}

    features = [shape("top"), shape("deep", plane={"c": -1, "z": 2, "t": 0})]
    image = open_image(tiff(STACK, **HYPERSTACKS["OME"]))
    found = read_annotations(str(features).replace("'", '"').encode(), 30, 20, image=image)
    assert [image.region(one.selection).pixels[0, 0, 0] for one in found] == list(STACK[[0, 2], 0, 0, 0])
    assert read_region(features, 30, 20, select="deep", image=image).page == 2
    with pytest.raises(InputError, match="`page`"):
        read_region(features, 30, 20, image=image)


def box(west, south, east, north, **members):
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    return {"type": "Polygon", "coordinates": [ring], **members}


def named(crs):
    return {"type": "name", "properties": {"name": crs}}


UTM = geotiff(RGB, "EPSG:32633", 500_000, 5_000_000, 10)


def test_map_coordinates_are_placed_whether_or_not_they_name_their_system():
    image = open_image(UTM)
    pixels = {"type": "FeatureCollection", "features": [{"type": "Feature", "geometry": box(8, 4, 28, 14)}]}
    degrees, metres = to_map(pixels, image.georeference), box(500_080, 4_999_860, 500_280, 4_999_960)
    assert degrees["features"][0]["geometry"]["coordinates"][0][0] == pytest.approx([15.001, 45.153], abs=2e-3)
    for document in (
        pixels,
        degrees,
        degrees | {"crs": named("EPSG:4326")},
        metres,
        metres | {"crs": named("EPSG:32633")},
    ):
        assert read_region(document, 48, 32, image=image).box == Box(8, 4, 20, 10)
    assert image.region().pixel_size == 10


def test_map_coordinates_that_cannot_be_placed_are_refused_by_name():
    regional = open_image(geotiff(RGB, "EPSG:4326", 10, 30, 0.5))
    for document, image in [
        (box(12, 20, 20, 28, crs=named("urn:ogc:def:crs:OGC:1.3:CRS84")), open_image(tiff(RGB))),
        (box(12, 20, 20, 28, crs=named("EPSG:1")), regional),
        (box(12, 20, 20, 28), regional),
        (box(8.54, 17.37, 8.55, 17.38), open_image(tiff(RGB))),
    ]:
        with pytest.raises(InputError) as caught:
            read_region(document, 48, 32, image=image)
        assert caught.value.code == "map_coordinates"
    assert read_region(box(12, 20, 20, 28, crs=None), 48, 32, image=regional).box == Box(12, 20, 8, 8)


def test_a_pixel_of_web_mercator_has_its_size_on_the_ground():
    assert open_image(geotiff(RGB, "EPSG:3857", 0, 8_399_738, 10)).pixel_size == pytest.approx(5, rel=0.01)


def test_labels_come_back_on_the_map():
    labels = RNG.integers(0, 3, (10, 20), np.uint16)
    box = Box(8, 4, 20, 10)
    data = label_tiff([(box, labels)], box, open_image(UTM).georeference, [[9, 9, 9], [1, 2, 3]], ["a", "b"])
    with rasterio.MemoryFile(data) as memory, memory.open() as result:
        assert (result.crs.to_epsg(), result.nodata, result.tags(1)["CLASS_2"]) == (32633, 0, "b")
        assert tuple(result.bounds) == (500_080, 4_999_860, 500_280, 4_999_960)
        np.testing.assert_array_equal(result.read(1), labels)


class CountedFile(io.BytesIO):
    bytes_read, fault = 0, None

    def read(self, size=-1):
        if self.fault:
            raise self.fault
        self.bytes_read += len(data := super().read(size))
        return data


@pytest.mark.parametrize("layout", [{}, {"planarconfig": "separate"}, {"compression": "jpeg"}])
def test_a_window_of_a_tiled_file_equals_that_of_the_whole_and_reads_little(layout):
    pixels = np.tile(RGB, (66, 45, 1))[:2100, :2150]
    stored = np.moveaxis(pixels, 2, 0) if "planarconfig" in layout else pixels
    file = CountedFile(tiff(stored, photometric="rgb", tile=(128, 128), **layout))
    whole = tifffile.imread(io.BytesIO(file.getvalue())) if "compression" in layout else pixels
    image = open_image(file)
    for place in (Box(100, 120, 200, 30), Box(2040, 2000, 110, 100)):
        np.testing.assert_array_equal(image.window(place).pixels, whole[place.slices])
    assert file.bytes_read < len(file.getvalue()) / 10
    file.fault = ConnectionError("the store is away")
    with pytest.raises(ConnectionError):
        image.window(Box(1000, 1000, 10, 10))


@pytest.mark.parametrize("subifds", [0, 1])
def test_a_pyramid_is_read_at_any_level_and_previewed_from_the_one_that_fits(subifds):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        options = {"tile": (16, 16), "metadata": None}
        writer.write(np.tile(RGB, (4, 4, 1)), subifds=subifds, **options)
        writer.write(RGB, subfiletype=1, **options)
    image, small = open_image(file.getvalue()), open_image(file.getvalue(), level=1, pixel_size=1.0)
    assert (len(image.levels), small.width, small.pixel_size) == (2, 48, 4)
    np.testing.assert_array_equal(shown(preview_window(image, Box(64, 0, 64, 64), 16)), RGB[:16, 16:32])
    with pytest.raises(InputError, match="no level 2"):
        open_image(file.getvalue(), level=2)


def test_gigapixels_are_read_only_in_parts():
    patch = np.tile(RGB[..., 0], (16, 11))[:512, :512]
    image = open_image(sparse_tiff(50_000, 40_000, {(30_208, 20_480): patch}))
    region = image.region(Selection(Box(30_300, 20_500, 300, 300), np.ones((300, 300), bool)))
    np.testing.assert_array_equal(region.pixels[..., 0], patch[20:320, 92:392])
    assert image.too_large
    assert image.sample_boxes(512, 100) == [Box(30_208, 20_480, 512, 512)]
    assert shown(preview_window(image, image.box, 100)).shape == (80, 100)
    for too_much in (image.region, lambda: read_region({"bbox": [0, 0, 20_000, 20_000]}, 50_000, 40_000)):
        with pytest.raises(LimitError, match="smaller region"):
            too_much()


def test_the_overview_of_a_slide_with_no_pyramid_shows_things_where_they_are():
    white = np.full((512, 512), 255, np.uint8)
    tiles = {(x, y): white for x in range(4096, 6144, 512) for y in range(4096, 6144, 512)}
    image = open_image(sparse_tiff(13_000, 13_000, tiles))
    centre = np.argwhere(shown(preview_window(image, image.box, 1300)) > 127).mean(axis=0)
    assert centre == pytest.approx([512, 512], abs=28)  # half a block


def test_the_windows_of_a_deep_picture_are_stretched_alike():
    image = open_image(tiff(np.sort(STACK[0, 0], axis=1)))
    whole, part = (shown(preview_window(image, place, None)) for place in (image.box, Box(0, 0, 10, 20)))
    np.testing.assert_array_equal(part, whole[:, :10])
