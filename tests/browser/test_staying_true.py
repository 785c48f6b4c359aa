"""What the page shows follows the service, and the controls."""

import json

import numpy as np
from playwright.sync_api import expect

from tests.browser.bench import MOSAIC, QUICK, pixels_of
from tests.support.api import ok, png, textures, unseen


def test_the_lists_and_the_matches_follow_changes_made_elsewhere(bench, embedded, own_model):
    page, api, (name, database) = bench.page, embedded.api, (own_model["name"], own_model["database"])
    bench.visit("picture", model=name)
    bench.open("mosaic.png", MOSAIC)
    best = bench.box()["matches"][0]["id"]
    api.delete(f"/databases/{database}/images/{best}")
    bench.follow("Models")
    api.start_training(database, name, **QUICK)
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.get_by_role("navigation", name="Models")).to_contain_text(f"{name}@2")
    expect(page.get_by_text("Training…")).to_have_count(0)
    bench.follow("Picture")
    expect(page.locator(".matches a")).to_have_count(4)
    expect(page.locator(f".matches a[title='{best}']")).to_have_count(0)
    bench.forgive(404)  # the deleted match's thumbnail, if it was still on its way


def test_the_legend_and_the_downloads_belong_to_the_result_on_show(bench, picture_view):
    page = picture_view
    bench.open("mosaic.png", MOSAIC)
    bench.press("Segment")
    bench.press("Run segmentation")
    page.get_by_role("slider", name="Opacity").fill("100")
    page.get_by_role("checkbox", name="brick").uncheck()
    overlay = pixels_of(bench.downloaded("Download"))[..., :3].astype(int)
    assert list(overlay[320, 60]) == bench.colour_at(".overlay", 60, 320)[:3]
    assert np.ptp(overlay[50, 320]) <= 1  # grey, since its class is hidden
    page.get_by_role("combobox", name="Format").select_option("coco")
    assert json.loads(bench.downloaded("Download"))["images"][0]["file_name"] == "mosaic.png"

    page.reload()
    expect(page.locator(".legend li")).to_have_count(5)
    bench.press("Box")
    bench.drag([(20, 290), (90, 360)])
    bench.sees("This result is for an earlier shape")
    bench.press("Run segmentation")
    expect(page.locator(".legend li").first).to_contain_text("denim")
    expect(page.get_by_role("checkbox", name="tartan")).to_have_count(0)


def test_comparisons_can_be_told_apart_and_their_reports_follow_dark_mode(bench, embedded):
    page, api = bench.page, embedded.api
    files = {f"{label}/{seed}.png": png(pixels) for seed in range(5) for label, pixels in textures(32, seed).items()}
    database = api.database(files)
    for method in ("sumdiff", "wavelet"):
        job = ok(
            api.post("/comparisons", json={"database": database, "protocol": "cross-validation", "methods": [method]})
        )
    page.emulate_media(color_scheme="dark")
    bench.visit("compare", job=job["id"])
    expect(page.get_by_role("link", name=database)).to_contain_text(["wavelet", "sumdiff"])
    table = page.frame_locator("iframe").locator("table").first
    expect(table).to_be_visible()
    assert np.median(pixels_of(table.screenshot())[..., :3]) < 80


def test_every_view_and_tab_fits_a_phone(bench, model):
    page = bench.page
    page.set_viewport_size({"width": 320, "height": 740})
    views = [
        ("home", {}, ".offers"),
        ("picture", {"database": model["database"], "id": "dots/1.png"}, ".verdict"),
        ("search", {}, ".search"),
        ("references", {"database": model["database"], "images": "all"}, ".cell"),
        ("models", {"model": model["model"]}, ".atoms"),
        ("quality", {}, "form"),
        ("compare", {}, ".choices"),
        ("jobs", {}, ".rows"),
    ]
    cut_off = """[...document.querySelectorAll("nav a, .switch button")]
        .filter((tab) => tab.scrollWidth > tab.clientWidth + 1 || tab.getBoundingClientRect().right > innerWidth)
        .map((tab) => tab.textContent)"""
    for view, query, content in views:
        bench.visit(view, **query)
        expect(page.locator(content).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, view
        assert page.evaluate(cut_off) == [], view


def test_a_model_of_more_classes_than_a_palette_holds_has_an_overlay(bench, embedded):
    noise = np.random.default_rng(0).integers(256, size=(256, 12, 12), dtype=np.uint8)
    database = embedded.api.database({f"{number}/1.png": png(pixels) for number, pixels in enumerate(noise)})
    model = embedded.api.train(database, method="ftcm", params={"atoms": 25, "samples": 100, "rounds": 1})
    bench.visit("picture", model=model["model"])
    bench.open("small.png", unseen("brick", 32))
    bench.press("Segment")
    bench.press("Run segmentation")
    bench.sees("Share of the labelled area")
    *colour, alpha = bench.colour_at(".overlay", 192, 192)
    assert alpha == 255 and np.ptp(colour) > 0
