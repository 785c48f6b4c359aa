import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.bench import QUICK, Workbench
from tests.support.api import texture_files

TIMEOUT_MS = 1000 * int(os.environ.get("TEXCORE_TEST_BROWSER_SECONDS", "120"))


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright runs an event loop in this thread for as long as it is open."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        (pytest.fail if os.environ.get("TEXCORE_TEST_REQUIRE_ALL") else pytest.skip)("chromium is not on PATH")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def bench(browser, embedded):
    """Fails the test on any console error, script error or alert."""
    permissions = ["clipboard-read", "clipboard-write"]
    with browser.new_context(viewport={"width": 1280, "height": 800}, permissions=permissions) as context:
        context.set_default_timeout(TIMEOUT_MS)
        bench = Workbench(context.new_page(), embedded.url)
        yield bench
    assert bench.faults == []


@pytest.fixture(scope="session")
def model(embedded):
    """Shared, and able to segment."""
    return embedded.api.train(embedded.api.database(texture_files()))


@pytest.fixture
def own_model(embedded):
    """For a test that changes its database."""
    return embedded.api.train(embedded.api.database(texture_files(64)), **QUICK)


@pytest.fixture
def picture_view(bench, model):
    bench.visit("picture", model=model["model"])
    return bench.page
