"""The first screen's demos, and the views for search, quality, defects and large pictures."""

import io

import numpy as np
import pytest
import tifffile
from playwright.sync_api import expect

from tests.browser.bench import QUICK, pixels_of
from tests.support.api import ok, png, textures, unseen
from tests.support.processes import Service


@pytest.fixture(scope="module")
def offline(tmp_path_factory):
    """An empty service, which has no pretrained weights and cannot fetch them."""
    folder = tmp_path_factory.mktemp("offline")
    with Service(
        folder, weights_dir=folder / "weights", HF_HUB_OFFLINE=1, HF_HOME=folder, HF_HUB_CACHE=folder
    ) as service:
        yield service


@pytest.fixture(scope="module")
def swatches(embedded):
    """Six pictures of each texture. One of brick is labelled dots, and one of denim is there twice."""
    files = {f"{label}/{seed}.png": png(pixels) for seed in range(6) for label, pixels in textures(48, seed).items()}
    return embedded.api.database(
        files | {"dots/wall.png": unseen("brick", 48, 9), "denim/copy.png": files["denim/0.png"]}
    )


def demo(bench, service, job):
    bench.page.goto(service.url)
    bench.page.get_by_role("region", name=job).get_by_role("button", name="Try the demo").click()


def test_the_classifying_demo_names_a_polygon(bench, offline):
    demo(bench, offline, "Classify")
    expect(bench.page.locator(".verdict h2")).to_have_text("basket")


def test_the_searching_demo_is_refined_by_votes_and_filters(bench, offline):
    page = bench.page
    labels = page.locator(".results strong")
    demo(bench, offline, "Search")
    expect(labels.first).to_have_text("basket")
    bench.press("Like denim/1.png")
    bench.press("Unlike basket/2.png")
    expect(labels.first).to_have_text("denim")
    bench.press("Add a filter")
    page.get_by_label("Test").select_option("ne")
    page.get_by_label("Value").fill("denim")
    page.keyboard.press("Tab")
    expect(labels.filter(has_text="denim")).to_have_count(0)
    page.locator(".results a").first.click()
    bench.press("Find more")
    expect(page.locator(".examples .cell")).to_have_count(1)
    bench.choose("Add a picture", {"name": "wall.png", "mimeType": "image/png", "buffer": unseen("brick")})
    expect(page.locator(".examples .cell")).to_have_count(2)
    page.locator(".examples button").first.click()
    page.reload()
    expect(labels.first).to_have_text("brick")


def test_the_segmenting_demo_labels_the_mosaic(bench, offline):
    demo(bench, offline, "Segment")
    bench.sees("Paint where it is wrong.")
    assert (
        len(
            {tuple(bench.colour_at(".overlay", *at)) for at in [(90, 90), (300, 90), (90, 300), (300, 300), (192, 200)]}
        )
        == 5
    )


def test_the_defects_demo_marks_the_stain_and_follows_its_threshold(bench, offline):
    demo(bench, offline, "Find defects")
    expect(bench.page.locator(".verdict h2")).to_have_text("Defective")
    stain, sound = (270, 264), (60, 320)
    assert bench.colour_at(".heat", *stain)[3] > 2 * bench.colour_at(".heat", *sound)[3]
    bench.page.get_by_label("Outline above").fill("0")
    assert bench.colour_at(".heat", *sound)[3] > 0
    with bench.page.expect_response("**/anomalies") as response:
        bench.page.get_by_label("False alarms allowed").select_option("0.2")
    bench.sees(f"threshold of {response.value.json()['threshold']:.2f}")


def test_a_cell_of_the_confusion_matrix_opens_its_mistakes(bench, own_model, swatches):
    page = bench.page
    bench.visit("models", model=own_model["model"])
    bench.follow("Evaluate")
    page.get_by_label("Database").select_option(swatches)
    bench.press("Run evaluation")
    bench.press("1 of dots taken for brick")
    expect(page.get_by_role("heading", name="dots taken for brick")).to_be_visible()
    page.locator("virtual-grid a").click()
    expect(page.get_by_role("heading", name="dots/wall.png")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("heading", name="dots taken for brick")).to_be_visible()


def test_an_audit_mends_a_label_in_one_click(bench, embedded, swatches):
    api, path = embedded.api, f"/databases/{swatches}/images/dots/wall.png"
    bench.visit("quality", new="audit", model=api.train(swatches, **QUICK)["model"])
    bench.press("Run audit")
    bench.page.locator(".finding", has_text="wall.png").get_by_role("button", name="Change to brick").click()
    bench.sees("Now brick")
    assert ok(api.get(path))["label"] == "brick"
    bench.press("Undo")
    bench.sees("Labelled dots")
    expect(bench.page.locator(".card", has_text="copy.png")).to_contain_text("0.png")


def test_a_scene_has_channels_a_scale_bar_and_detail_past_its_preview(bench):
    page, file, scene = bench.page, io.BytesIO(), np.zeros((5, 64, 9000), np.uint8)
    scene[4, :, ::2] = 255  # stripes that the preview is too coarse for
    metadata = {"axes": "CYX", "Channel": {"Name": list("ABCDE")}, "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    tifffile.imwrite(file, scene, ome=True, metadata=metadata, compression="zlib")
    bench.visit("picture")
    bench.open("scene.ome.tif", file.getvalue())
    bench.press("Channels…")
    page.get_by_label("Channels", exact=True).select_option("1")
    page.get_by_label("Channel", exact=True).select_option(label="E")
    bench.press("Show")
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.locator(".scale-bar")).to_have_text("500 µm")
    widths = [page.locator(part).first.bounding_box()["width"] for part in (".scale-bar", ".stage img")]
    assert widths[0] / widths[1] == pytest.approx(1000 / 9000, rel=0.02)
    for _ in range(10):
        page.get_by_role("application").press("+")
    expect(page.locator(".scale-bar")).to_have_text("10 µm")
    page.wait_for_function("() => document.querySelector('.detail')?.naturalWidth < 200")
    row = pixels_of(page.get_by_role("application").screenshot())
    assert np.ptp(row[len(row) // 2, 100:200, 0]) > 200
