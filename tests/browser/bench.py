"""The workbench's page, with the things that a person does on it."""

import io
import json
import os
import subprocess
from urllib.parse import urlencode

import numpy as np
import PIL.Image
from playwright.sync_api import expect

from tests.support.api import png
from texcore.studies.demo import demo_query

MARKUP = "<img src=x onerror=alert(1)> & 'é' $(id)"
MOSAIC = png(demo_query()[0])
QUICK = {"method": "sumdiff"}
IN_BRICK = [(270, 30), (350, 25), (360, 105), (295, 100)]


class Workbench:
    def __init__(self, page, url):
        self.page, self.url, self.faults = page, url, []
        page.on("console", lambda message: message.type == "error" and self.faults.append(message.text))
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.dismiss()))

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).last.click()

    def follow(self, name):
        self.page.get_by_role("link", name=name).first.click()

    def choose(self, button, files):
        with self.page.expect_file_chooser() as chooser:
            self.press(button)
        chooser.value.set_files(files)

    def open(self, name, content, button="Open a picture"):
        self.choose(button, upload(name, content))
        expect(self.page.get_by_role("heading", name=name)).to_be_visible()

    def visit(self, view, **query):
        self.page.goto(f"{self.url}/#{view}?{urlencode(query)}")

    def sees(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def forgive(self, *statuses):
        """The browser logs each refusal as an error."""
        self.faults[:] = [fault for fault in self.faults if not any(str(status) in fault for status in statuses)]

    def box(self, corners=((20, 280), (100, 360))):
        self.press("Box")
        return self.answer_to(lambda: self.drag(corners))

    def colour_at(self, canvas, x, y):
        """Red, green, blue and alpha at a point of the mosaic."""
        script = """(canvas, [x, y]) =>
            [...canvas.getContext("2d").getImageData(canvas.width * x / 384, canvas.height * y / 384, 1, 1).data]"""
        return self.page.locator(f"{canvas}:visible").evaluate(script, [x, y])

    def on_screen(self, x, y):
        """Where a point of the mosaic is, going by the picture's box and not by the page's own arithmetic."""
        box = self.page.locator(".stage img").first.bounding_box()
        return box["x"] + x / 384 * box["width"], box["y"] + y / 384 * box["height"]

    def drag(self, points):
        self.page.mouse.move(*self.on_screen(*points[0]))
        self.page.mouse.down()
        for point in points[1:]:
            self.page.mouse.move(*self.on_screen(*point), steps=3)
        self.page.mouse.up()

    def answer_to(self, act):
        with self.page.expect_response("**/classify-region") as response:
            act()
        answer = response.value.json()
        expect(self.page.locator(".verdict")).to_contain_text(f"{answer['region']['pixels']:,} pixels")
        return answer

    def downloaded(self, button):
        with self.page.expect_download() as download:
            self.press(button)
        return download.value.path().read_bytes()

    def run_copied_command(self, folder, **variables):
        self.page.get_by_role("button", name="Copy as curl").first.click()
        expect(self.page.get_by_text("Copied as curl.")).to_be_visible()
        command = self.page.evaluate("navigator.clipboard.readText()")
        environment = {"PATH": os.environ["PATH"], **variables}
        return command, json.loads(subprocess.check_output(["sh", "-c", command], cwd=folder, env=environment))

    def expect_pictures(self, selector, count):
        expect(self.page.locator(f"{selector} img[src]")).to_have_count(count)
        for image in self.page.locator(f"{selector} img").all():
            expect(image).not_to_have_js_property("naturalWidth", 0)


def upload(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def pixels_of(content):
    return np.asarray(PIL.Image.open(io.BytesIO(content)))
