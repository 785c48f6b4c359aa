"""Drawing, asking and training, driven as a person would in a real browser."""

import io

import numpy as np
import pytest
import tifffile
from playwright.sync_api import expect

from tests.browser.bench import IN_BRICK, MARKUP, MOSAIC, pixels_of, upload
from tests.support.api import QUICK_FTCM, ok, png, texture_files, textures, unique, zipped
from tests.support.processes import Service
from texcore.studies.demo import demo_query


def test_a_folder_becomes_a_model_that_names_a_drawn_polygon_and_segments(bench, service, tmp_path):
    page, name, requested = bench.page, unique("fabrics"), []
    page.on("request", lambda request: requested.append(request.url))
    for label, pixels in textures(128, 0).items():
        folder = tmp_path / name / (MARKUP if label == "brick" else label)
        folder.mkdir(parents=True)
        (folder / f"{'long' * 30}.png").write_bytes(png(pixels))
    (folder / "broken.png").write_bytes(b"not an image")
    for number in range(120):  # more files than are packed at once
        (folder.with_name("denim") / f"{number}.txt").write_text("x" * number)

    page.goto(service.url)
    bench.follow("References")
    bench.follow("New database")
    expect(page.get_by_role("heading", name="New database")).to_be_visible()
    bench.choose("Choose a folder", tmp_path / name)
    bench.press("Import")
    expect(page.locator(".notice.good", has_text="Added 5 references.")).to_contain_text("tartan/broken.png")
    expect(page.locator(".tile strong").first).to_have_text(MARKUP)
    bench.expect_pictures(".tile", 5)

    bench.follow("Train a model")
    page.get_by_label("ftcm", exact=True).check()
    page.get_by_text("Settings of ftcm").click()
    for param, value in QUICK_FTCM["params"].items():
        page.get_by_label(param.title(), exact=True).fill(str(value))
    bench.press("Train")
    bench.expect_pictures(".atoms", 5)
    assert QUICK_FTCM["params"].items() <= ok(service.api.get(f"/models/{name}"))["params"].items()

    bench.follow("Try on a picture")
    bench.open("mosaic.png", MOSAIC)
    fitted = page.locator(".stage img").bounding_box()["width"]
    page.mouse.move(*bench.on_screen(320, 30))
    page.mouse.wheel(0, -200)
    page.wait_for_function("(fitted) => document.querySelector('.stage img').width > 1.5 * fitted", arg=fitted)
    bench.drag([(300, 60), (285, 75)])
    answer = bench.answer_to(lambda: [page.mouse.click(*bench.on_screen(*p)) for p in [*IN_BRICK, IN_BRICK[0]]])
    assert answer["region"]["bbox"] == pytest.approx([270, 25, 90, 80], abs=1)
    expect(page.locator(".verdict h2")).to_have_text(MARKUP)
    expect(page.locator(".matches strong").first).to_have_text(MARKUP)

    bench.press("Clear the shape")
    bench.press("Segment")
    bench.press("Run segmentation")
    expect(page.locator(".legend li")).to_have_count(5)
    page.get_by_role("slider", name="Opacity").fill("100")
    swatch = page.get_by_label(MARKUP).evaluate("(box) => getComputedStyle(box).color")
    assert str(bench.colour_at(".overlay", 307, 58)) == f"[{swatch[4:-1]}, 255]"
    page.get_by_label("Format").select_option("png")
    labels = pixels_of(bench.downloaded("Download"))
    assert (np.array([2, 1, 3, 4, 5])[demo_query()[1]] == labels).mean() > 0.8  # the markup sorts first
    assert all(url.removeprefix("blob:").startswith(service.url) for url in requested)


def test_a_box_and_a_lasso_select_what_they_enclose(bench, picture_view):
    bench.open("mosaic.png", MOSAIC)
    bench.press("Box")
    box = bench.answer_to(lambda: bench.drag([(100, 360), (20, 280)]))
    assert (box["label"], box["region"]["bbox"]) == ("denim", pytest.approx([20, 280, 80, 80], abs=1))
    bench.press("Lasso")
    lasso = bench.answer_to(lambda: bench.drag(IN_BRICK))
    assert (lasso["label"], lasso["region"]["bbox"]) == ("brick", pytest.approx([270, 25, 90, 80], abs=1))


def test_a_shape_can_be_cleared_while_its_corner_is_dragged(bench, picture_view):
    bench.open("mosaic.png", MOSAIC)
    bench.press("Box")
    bench.answer_to(lambda: bench.drag([(100, 360), (20, 280)]))
    picture_view.mouse.down()
    picture_view.keyboard.press("Escape")
    picture_view.mouse.move(*bench.on_screen(40, 300))
    picture_view.mouse.up()
    expect(picture_view.get_by_role("button", name="Classify the whole picture")).to_be_visible()


def test_a_region_can_be_drawn_by_keyboard_and_saved(bench, picture_view, embedded, model):
    bench.open("mosaic.png", MOSAIC)
    picture_view.get_by_role("application").focus()
    right, down = ["Shift+ArrowRight"] * 2, ["Shift+ArrowDown"] * 2
    for key in ["Space", *right, "Space", *down, "Space"]:
        picture_view.keyboard.press(key)
    answer = bench.answer_to(lambda: picture_view.keyboard.press("Enter"))
    assert answer["classes"][0]["label"] == "tartan"
    bench.press("Save as reference")
    picture_view.get_by_label("Label", exact=True).fill("`plaid`")
    picture_view.get_by_label("again now").uncheck()
    picture_view.keyboard.press("Enter")
    expect(picture_view.get_by_role("status")).to_contain_text("as `plaid`.")
    expect(picture_view.locator(".matches strong").first).to_have_text("`plaid`")
    (saved,) = ok(embedded.api.get(f"/databases/{model['database']}/images?label=`plaid`"))["items"]
    assert saved["region"] == answer["region"]


def test_a_deep_tiff_shows_and_a_stack_asks_for_its_page(bench, picture_view):
    file = io.BytesIO()
    tifffile.imwrite(file, np.stack([textures(64, 1)[name][..., 1] * np.uint16(257) for name in ("dots", "brick")]))
    bench.choose("Open a picture", upload("stack.tif", file.getvalue()))
    picture_view.get_by_label("Page", exact=True).fill("1")
    bench.press("Open")
    bench.expect_pictures(".stage", 1)
    assert bench.answer_to(lambda: bench.press("Classify the whole picture"))["classes"][0]["label"] == "brick"
    bench.forgive(422)


def test_a_copied_command_gives_the_same_answer_whatever_the_file_is_called(bench, picture_view, tmp_path):
    name = """it's "a"; $(b),c.png"""
    (tmp_path / name).write_bytes(MOSAIC)
    bench.open(name, MOSAIC)
    bench.press("Lasso")
    answer = bench.answer_to(lambda: bench.drag(IN_BRICK))
    assert bench.run_copied_command(tmp_path)[1] == answer


def test_a_comparison_runs_a_grid_and_shows_its_report(bench, embedded):
    page = bench.page
    files = {f"{label}/{seed}.png": png(pixels) for seed in range(5) for label, pixels in textures(48, seed).items()}
    database = embedded.api.database(files)
    page.goto(f"{embedded.url}/#compare")
    page.get_by_label("Database").select_option(database)
    page.get_by_label("sumdiff", exact=True).check()
    page.get_by_text("Settings of sumdiff", exact=True).click()
    page.get_by_role("textbox", name="Levels").fill("8, 16")
    bench.press("Run comparison")
    expect(page.frame_locator("iframe").locator("table").first).to_contain_text("sumdiff")
    assert len(bench.downloaded("Download CSV").splitlines()) == 3


def test_the_key_is_asked_for_and_stays_out_of_copied_commands(bench, tmp_path):
    page, key = bench.page, "a-secret-of-some-length"
    with Service(tmp_path, api_key=key) as service:
        page.goto(f"{service.url}/#references")
        page.get_by_label("API key").fill("wrong")
        bench.press("Continue")
        expect(page.get_by_role("alert")).to_contain_text("did not accept")
        page.get_by_label("API key").fill(key)
        bench.press("Continue")
        bench.choose("Choose files", upload("cloth.zip", zipped(texture_files())))
        bench.press("Import")
        bench.expect_pictures(".tile", 5)
        bench.follow("Train a model")
        page.get_by_label("sumdiff", exact=True).check()
        command, job = bench.run_copied_command(tmp_path, TEXCORE_API_KEY=key)
        assert key not in command
        assert service.api.ended(job)["result"]["model"] == "cloth@1"
        page.close()
    bench.forgive(401)


def test_the_reference_lists_every_route(bench, embedded):
    paths = ok(embedded.api.get("/openapi.json"))["paths"]
    bench.page.goto(f"{embedded.url}/docs")
    listed = sum(len(operation["tags"]) for methods in paths.values() for operation in methods.values())
    expect(bench.page.locator(".opblock")).to_have_count(listed)
    bench.page.locator("[data-path='/classify-region']").click()
    expect(bench.page.locator(".opblock.is-open")).to_contain_text("top_k")
