"""The workbench's grid of 100,000 references, in Chromium. The references are copies of one, made here."""

import shutil
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import sqlalchemy as sa
from playwright.sync_api import CDPSession, Page, sync_playwright

from benchmarks.harness import Row, once
from benchmarks.serving import embedded_service
from tests.support.api import unseen
from texcore_service.store.tables import images

REFERENCES = 100_000
JUMPS = 40
SCROLL = """async (frames) => {
    const times = [];
    for (let frame = 0; frame <= frames; frame++) {
        scrollBy(0, 20);
        times.push(await new Promise(requestAnimationFrame));
    }
    return times.slice(1).map((time, frame) => (time - times[frame]) / 1000);
}"""


def run(data: Path) -> Iterator[Row]:
    with embedded_service() as service, sync_playwright() as playwright:
        database = service.api.database({"dots/0.png": unseen("dots")})
        _multiply(service.data_dir / "texcore.db")
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.goto(service.url)
        page.wait_for_selector(".offers")

        def open_grid() -> None:
            page.goto(f"{service.url}/#references?database={database}&images=all")
            page.wait_for_selector(".cell img[src]")

        yield Row(f"Open a grid of {REFERENCES:,} references", once(open_grid))
        frames = page.evaluate(SCROLL, 300)
        note = f"The median. The 95th percentile is {statistics.quantiles(frames, n=20)[-1] * 1000:.0f} ms"
        yield Row("A frame while it scrolls", statistics.median(frames), note=note)
        session = page.context.new_cdp_session(page)
        before = _memory(session)
        seconds = [once(partial(_jump, page, jump / JUMPS)) for jump in range(1, JUMPS + 1)]
        note = f"The median. Before: {before}. After {JUMPS} jumps: {_memory(session)}"
        yield Row("Jump to another part of it", statistics.median(seconds), note=note)


def _multiply(file: Path) -> None:
    with sa.create_engine(f"sqlite:///{file}", poolclass=sa.NullPool).begin() as connection:
        row = dict(connection.execute(sa.select(images)).mappings().one())
        del row["key"]
        ids = (f"dots/{number}.png" for number in range(1, REFERENCES))
        connection.execute(sa.insert(images), [row | {"id": id, "picture": id} for id in ids])


def _jump(page: Page, share: float) -> None:
    first = page.locator(".cell a").first.get_attribute("title")
    page.evaluate("(share) => scrollTo(0, share * document.body.scrollHeight)", share)
    page.wait_for_selector(f".cell a[title='{first}']", state="detached")
    page.wait_for_selector(".cell img[src]")


def _memory(session: CDPSession) -> str:
    session.send("HeapProfiler.collectGarbage")
    heap, nodes = session.send("Runtime.getHeapUsage")["usedSize"], session.send("Memory.getDOMCounters")["nodes"]
    return f"{heap / 1e6:.1f} MB of heap and {nodes:,} nodes"
