"""Nothing that the user drew or typed is lost."""

from playwright.sync_api import expect

from tests.browser.bench import IN_BRICK, MOSAIC
from tests.support.api import png, textures


def test_a_match_opens_with_its_box_and_the_shape_outlasts_it_and_a_reload(bench, picture_view):
    bench.open("mosaic.png", MOSAIC)
    first = bench.box()
    picture_view.locator(".matches a").first.click()
    expect(picture_view.get_by_role("heading", name=first["matches"][0]["id"])).to_be_visible()
    shown, box = (picture_view.locator(part).bounding_box() for part in (".stage img", ".stage .box"))
    assert round(box["width"] / shown["width"] * 128) == first["matches"][0]["bbox"][2]
    expect(picture_view.get_by_role("link", name="Back to mosaic.png")).to_be_visible()
    for leave in (picture_view.go_back, picture_view.reload):
        expect(picture_view.locator(".verdict")).to_be_visible()
        assert bench.answer_to(leave)["region"] == first["region"]
    bench.follow("texcore")
    expect(picture_view.get_by_role("list", name="Recent pictures")).to_contain_text("mosaic.png a shape")


def test_an_open_polygon_outlasts_the_move_tool_and_a_reload_and_closes_with_one_handle_per_corner(bench, picture_view):
    bench.open("mosaic.png", MOSAIC)
    for corner in IN_BRICK[:3]:
        picture_view.mouse.click(*bench.on_screen(*corner))
    bench.press("Move")
    bench.drag([(100, 100), (110, 110)])
    bench.press("Polygon")
    expect(picture_view.locator(".sketch circle")).to_have_count(3)
    picture_view.reload()
    expect(picture_view.locator(".sketch circle")).to_have_count(3)
    picture_view.mouse.click(*bench.on_screen(*IN_BRICK[3]))
    x, y = bench.on_screen(*IN_BRICK[3])
    assert bench.answer_to(lambda: picture_view.mouse.dblclick(x + 4, y))["label"] == "brick"
    expect(picture_view.locator(".sketch circle")).to_have_count(4)


def test_a_form_keeps_what_was_typed_and_a_failed_job_stays_in_sight(bench, embedded):
    page = bench.page
    database = embedded.api.database({f"{label}/1.png": png(pixels) for label, pixels in textures(4, 0).items()})
    bench.visit("models", train=database)
    page.get_by_label("ftcm", exact=True).check()
    page.get_by_text("Settings of ftcm").click()
    page.get_by_label("Atoms", exact=True).fill("33")
    page.get_by_label("Name").fill("a/b")
    bench.press("Train")
    expect(page.get_by_role("alert")).to_contain_text("Name: ")
    expect(page.get_by_role("alert")).not_to_contain_text("/docs")
    bench.forgive(422)

    page.get_by_label("Name").fill(f"tiny-{database}")
    bench.press("Train")
    expect(page.get_by_role("link", name=f"tiny-{database}")).to_contain_text("Failed")
    expect(page.get_by_role("link", name="Jobs")).to_contain_text("failed")
    bench.follow("Back to the form")
    expect(page.get_by_label("Atoms", exact=True)).to_have_value("33")
    expect(page.get_by_label("Name")).to_have_value(f"tiny-{database}")
    bench.follow("Jobs")
    expect(page.get_by_role("listitem").filter(has_text=f"tiny-{database}").get_by_role("alert")).to_be_visible()


def test_the_grid_holds_only_what_is_in_view_and_keeps_its_place(bench, embedded):
    page, picture = bench.page, png(textures(8, 0)["dots"])
    database = embedded.api.database({f"dots/{number:03}.png": picture for number in range(450)})
    bench.visit("references", database=database, label="dots")
    bench.sees("000.png")
    page.keyboard.press("End")
    last = page.get_by_role("link", name="449.png")
    expect(last).to_be_in_viewport()
    assert page.locator(".cell").count() < 60
    last.click()
    expect(page.get_by_role("heading", name="dots/449.png")).to_be_visible()
    page.go_back()
    expect(last).to_be_in_viewport()
