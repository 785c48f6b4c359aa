"""An import shows its plan first, and afterwards says what it did."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.bench import upload
from tests.support.api import ok, png, texture_files, textures, unseen, zipped
from tests.support.processes import eventually


@pytest.fixture
def database(bench, embedded):
    name = embedded.api.database()
    bench.visit("references", database=name)
    return name


def folder(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def planned(bench):
    return bench.page.get_by_role("list", name="Classes").get_by_role("listitem")


def counts(api, database):
    return {entry["label"]: entry["image_count"] for entry in ok(api.get(f"/databases/{database}"))["classes"]}


def test_a_year_is_no_class_unless_the_user_says_so(bench, embedded, database, tmp_path):
    bench.choose(
        "Choose a folder", folder(tmp_path / "cotton", {f"2023/{n}.png": unseen("dots", seed=n) for n in (1, 2)})
    )
    expect(planned(bench)).to_have_text(["cotton 2"])
    bench.page.get_by_label("Classes come from").select_option(label="Folders such as 2023")
    expect(planned(bench)).to_have_text(["2023 2"])
    bench.page.reload()
    expect(planned(bench)).to_have_text(["2023 2"])
    assert counts(embedded.api, database) == {}
    bench.page.get_by_text("More corrections").click()
    bench.page.get_by_label("Encoding").fill("morse")
    bench.page.keyboard.press("Tab")
    expect(bench.page.get_by_role("status")).to_contain_text(re.compile("encoding", re.IGNORECASE))
    bench.forgive(422)
    expect(bench.page.get_by_label("Encoding")).to_have_value("morse")
    bench.page.reload()
    bench.press("Import")
    bench.sees("Added 2 references.")
    assert counts(embedded.api, database) == {"2023": 2}


def test_an_empty_cover_leaves_the_classes_and_a_class_takes_what_is_dropped_on_it(bench, embedded, database, tmp_path):
    bench.choose("Choose a folder", folder(tmp_path / "set", {"cover.png": b"", **texture_files(32)}))
    expect(planned(bench)).to_have_count(5)
    bench.press("Import")
    bench.follow("brick 1 image")
    bench.sees("to add them to brick")
    bench.choose("Choose a folder", folder(tmp_path / "monday", {"wall.png": unseen("brick")}))
    expect(planned(bench)).to_have_text(["brick 1"])
    bench.press("Import")
    bench.sees("wall.png")
    assert counts(embedded.api, database) == {"basket": 1, "brick": 2, "denim": 1, "dots": 1, "tartan": 1}


def test_a_broken_file_stands_out_in_a_macs_zip_and_the_report_stays_until_dismissed(bench, database):
    litter = {f"__MACOSX/dots/._{number}.png": b"x" for number in range(1100)}
    bench.choose("Choose files", upload("mac.zip", zipped({**litter, **texture_files(32), "dots/torn.png": b"torn"})))
    bench.press("Import")
    bench.sees("Added 5 references.")
    bench.follow("Models")
    bench.page.reload()
    bench.visit("references", database=database)
    bench.sees("1,100 hidden or system files ignored.")
    expect(bench.page.locator(".skips strong")).to_have_text(["dots/torn.png"])
    bench.press("Dismiss")
    expect(bench.page.get_by_text("Added 5 references.")).to_have_count(0)


def test_a_cancelled_import_says_what_it_kept(bench, embedded, database):
    api, picture = embedded.api, png(textures(8, 0)["dots"])
    job = ok(
        api.form(f"/databases/{database}/archives", archive=zipped({f"a/{n}.png": picture for n in range(20_000)}))
    )
    eventually(lambda: counts(api, database))
    ok(api.post(f"/jobs/{job['id']}/cancel"))
    bench.page.reload()
    bench.sees(f"Cancelled. {counts(api, database)['a']:,} references had been added by then")


def test_a_file_that_was_moved_is_not_blamed_on_the_service(bench, database, tmp_path):
    root = folder(tmp_path / "set", texture_files(32))
    hold = """addEventListener("change", (event) => {
        event.stopPropagation();
        window.resume = () => event.target.dispatchEvent(new Event("change"));
    }, { capture: true, once: true })"""
    bench.page.evaluate(hold)
    bench.choose("Choose a folder", root)
    bench.page.wait_for_function("() => 'resume' in window")
    (root / "dots/1.png").unlink()
    bench.page.evaluate("resume()")
    expect(bench.page.get_by_role("alert")).to_contain_text("set/dots/1.png was moved, changed or deleted")
