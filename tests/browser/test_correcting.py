"""Putting a wrong answer or a wrong label right."""

import io

import numpy as np
import tifffile
from playwright.sync_api import expect

from tests.browser.bench import MOSAIC
from tests.support.api import ok, textures


def stored(api, database, **query):
    return {image["id"]: image for image in ok(api.get(f"/databases/{database}/images", params=query))["items"]}


def save(bench, label, train=False):
    bench.press("Save as reference")
    bench.page.get_by_label("Label", exact=True).fill(label)
    bench.page.get_by_label("again now").set_checked(train)
    bench.press("Save")
    expect(bench.page.get_by_role("dialog")).to_have_count(0)


def test_a_saved_shape_changes_the_answer_and_keeps_only_its_last_label(bench, embedded, own_model):
    page, name = bench.page, own_model["name"]
    bench.visit("picture", model=own_model["model"])
    bench.open("mosaic.png", MOSAIC)
    bench.box([(150, 150), (230, 230)])
    save(bench, "check")
    bench.sees(f"The references have changed since {name}@1")
    expect(page.get_by_role("button", name="Save as reference")).to_be_focused()
    save(bench, "plaid", train=True)
    expect(page.locator(".verdict h2")).to_have_text("plaid")
    expect(page.get_by_label("Model", exact=True)).to_have_value(f"{name}@2")
    expect(page.get_by_text("The references have changed")).to_have_count(0)
    labels = [image["label"] for image in stored(embedded.api, own_model["database"]).values()]
    assert (labels.count("check"), labels.count("plaid")) == (0, 1)


def test_a_blank_label_is_refused(bench, picture_view):
    bench.open("mosaic.png", MOSAIC)
    bench.box()
    bench.press("Save as reference")
    picture_view.get_by_label("Label", exact=True).fill("  ")
    bench.press("Save")
    expect(picture_view.locator("dialog input:invalid")).to_be_focused()


def test_a_region_opens_with_its_outline_and_label_and_is_saved_as_that_region(bench, embedded, own_model):
    api, database, other = embedded.api, own_model["database"], embedded.api.database()
    triangle = [[20, 20], [140, 20], [20, 140]]
    part = ok(api.form(f"/databases/{database}/images", image=MOSAIC, id="part", label="wicker", region=triangle))
    bench.visit("picture", database=database, id="part")
    expect(bench.page.get_by_role("button", name="wicker")).to_be_visible()
    bench.page.wait_for_function(
        """() => document.querySelector(".outline").getContext("2d").getImageData(0, 0, 1, 1).data[3]"""
    )
    assert [bench.colour_at(".outline", *point)[3] > 0 for point in [(40, 40), (120, 120)]] == [False, True]

    bench.press("Save as reference")
    bench.page.get_by_label("Database").select_option(other)
    bench.press("Save")
    bench.sees(f"Saved in {other}")
    assert [image["region"] for image in stored(api, other).values()] == [part["region"]]
    save(bench, "cane")
    expect(bench.page.get_by_role("button", name="cane")).to_be_visible()
    assert [(id, image["region"]) for id, image in stored(api, database, label="cane").items()] == [
        ("part", part["region"])
    ]


def test_a_reference_from_a_stack_shows_its_own_page(bench, embedded, own_model):
    file, pages = io.BytesIO(), np.stack([textures(64, 1)["dots"][..., 1] // 4 + level for level in (0, 190)])
    tifffile.imwrite(file, pages)
    ok(embedded.api.form(f"/databases/{own_model['database']}/images", image=file.getvalue(), id="stack", page=1))
    bench.visit("picture", database=own_model["database"], id="stack")
    bench.sees("page 1")
    corner = """(image) => {
        const context = new OffscreenCanvas(1, 1).getContext("2d");
        context.drawImage(image, 0, 0);
        return context.getImageData(0, 0, 1, 1).data[0];
    }"""
    assert bench.page.locator(".stage img").evaluate(corner) == pages[1, 0, 0]


def test_references_are_edited_selected_relabelled_and_deleted_and_a_class_is_renamed(bench, embedded, own_model):
    page, api, database = bench.page, embedded.api, own_model["database"]
    bench.visit("references", database=database, images="all")
    page.get_by_label("Select basket/1.png").click()
    page.get_by_label("Select denim/1.png").click(modifiers=["Shift"])
    bench.sees("3 selected")
    bench.press("Relabel…")
    page.get_by_label("Label", exact=True).fill("cloth")
    bench.press("Relabel")
    expect(page.locator(".tile small", has_text="cloth")).to_have_count(3)

    bench.press("Edit dots/1.png")
    page.get_by_label("Metadata").fill('{"price": 5')
    bench.press("Save")
    expect(page.get_by_role("alert")).to_contain_text("must be a JSON object")
    page.get_by_label("Metadata").fill('{"price": 5}')
    bench.press("Save")
    expect(page.get_by_role("button", name="Edit dots/1.png")).to_be_focused()

    page.get_by_label("Select tartan/1.png").click()
    bench.press("Delete")
    bench.press("Delete")
    bench.sees("4 images")
    bench.visit("references", database=database, label="cloth")
    bench.press("Rename class…")
    page.get_by_label("New name").fill("dots")
    bench.sees("will be merged")
    bench.press("Rename")
    expect(page.locator(".tile small", has_text="dots")).to_have_count(4)
    assert stored(api, database)["dots/1.png"]["metadata"] == {"price": 5}
