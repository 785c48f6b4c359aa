"""Strokes become a segmentation, and then a model."""

import csv

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.bench import MARKUP, MOSAIC, pixels_of
from tests.support.api import ok, png, unique
from texcore.studies.demo import demo_query

ORANGE, BLUE = [230, 159, 0], [86, 180, 233]
IN_BASKET, IN_DOTS = [(30, 120), (60, 50), (140, 30)], [(250, 350), (335, 335), (350, 250)]


def after(bench, act):
    """The reply that an action brings, once it is on show."""
    with bench.page.expect_response("**/segment") as response:
        act()
    expect(bench.page.get_by_text("Learning from the strokes")).to_have_count(0)
    return response.value.json()


@pytest.fixture
def painted(bench):
    """Basket is `background`, a name that masks treat specially, and dots has markup for a name."""
    bench.visit("picture")
    bench.open("mosaic.png", MOSAIC)
    bench.press("Paint")
    for number, (name, stroke) in enumerate([("background", IN_BASKET), (MARKUP, IN_DOTS)], 1):
        bench.page.get_by_label(f"Name of class {number}").fill(name)
        bench.drag(stroke)
    bench.sees("Paint where it is wrong.")
    bench.page.get_by_role("slider", name="Opacity").fill("100")
    return bench.page


def test_the_overlay_follows_the_brush_the_eraser_and_undo_and_outlasts_a_reload(bench, painted):
    assert [bench.colour_at(".overlay", *point)[:3] for point in [(110, 90), (290, 290)]] == [ORANGE, BLUE]
    bench.press("Add a class")
    painted.keyboard.type("brick")
    after(bench, lambda: painted.keyboard.press("Enter"))
    assert len(after(bench, lambda: bench.drag([(260, 40), (340, 90)]))["classes"]) == 3
    bench.press("Eraser")
    painted.get_by_label("Brush size").fill("40")
    assert len(after(bench, lambda: bench.drag([(260, 40), (340, 90)]))["classes"]) == 2
    assert len(after(bench, lambda: painted.keyboard.press("Control+z"))["classes"]) == 3
    assert {one["label"] for one in after(bench, painted.reload)["classes"]} == {"background", MARKUP, "brick"}

    bench.press("Unsure")
    glow = {name: bench.colour_at(".heat", *point)[3] for name, point in [("painted", (60, 50)), ("new", (60, 320))]}
    assert glow["painted"] <= glow["new"]
    assert painted.locator(".heat:visible").evaluate(
        "(heat) => heat.getContext('2d').getImageData(0, 0, heat.width, heat.height).data.some(Boolean)"
    )
    painted.get_by_role("combobox", name="Format").select_option("objects")
    assert "brick" in {
        row["label"] for row in csv.DictReader(bench.downloaded("Download").decode("utf-8-sig").splitlines())
    }


def test_strokes_become_a_model_that_segments_another_picture(bench, painted, embedded):
    name = unique("painted")
    bench.press("Save as a model…")
    painted.get_by_label("Name", exact=True).fill(name)
    bench.press("Save and train")
    bench.sees(f"{name}@1 is ready")
    model = ok(embedded.api.get(f"/models/{name}"))
    assert (model["method"], sorted(model["classes"])) == ("default", [MARKUP, "background"])
    bench.open("turned.png", png(np.ascontiguousarray(demo_query()[0][::-1, ::-1])), "Open…")
    bench.press("Segment")
    bench.press("Run segmentation")
    painted.get_by_role("combobox", name="Format").select_option("png")
    labels = pixels_of(bench.downloaded("Download"))
    assert [model["classes"][labels[at, at] - 1] for at in (60, 320)] == [MARKUP, "background"]
