import json
import os
import pty
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from tests.support.api import png, texture_files, textures, unique, unseen
from tests.support.processes import TEXCORE, environment, eventually, free_port

QUICK = ("--method", "ftcm", "-p", "atoms=32", "-p", "samples=1000", "-p", "rounds=5")


def imported_by(*arguments, **settings):
    command = [sys.executable, "-X", "importtime", TEXCORE, *map(str, arguments)]
    done = subprocess.run(command, env=environment(settings), capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_commands_import_only_what_they_need(embedded, model, folder_of):
    folder = folder_of(texture_files(64))
    assert not {"httpx", "pydantic", "rich"} & imported_by("--help")
    for arguments in (
        ("classify", model, folder / "brick/1.png"),
        ("add", unique("db"), folder),
        ("describe", model, folder),
    ):
        assert not {"numpy", "rich", "fastapi", "sqlalchemy"} & imported_by(*arguments, url=embedded.url)


def test_from_a_folder_to_an_answer(texcore, folder_of):
    name, folder = unique("db"), folder_of(texture_files() | {"brick/bad.png": b"no"})
    added = texcore("add", name, folder)
    assert "Added 5, unchanged 0, skipped 1" in added.stdout
    assert "bad.png" in added.stderr
    assert json.loads(texcore("add", name, folder, "--json").stdout)["unchanged"] == 5
    assert f"{name}@1 is ready" in texcore("train", name, "--name", name, *QUICK).stdout
    assert texcore("classify", name, "brick.png").stdout.startswith("brick (")
    answer = json.loads(texcore("classify", name, "brick.png", "--bbox", "4,4,50,50", "--top-k", "1", "--json").stdout)
    assert (answer["label"], answer["region"]["pixels"], len(answer["matches"])) == ("brick", 2500, 1)


def test_segment_lists_areas_or_saves_a_file(texcore, model, tmp_path):
    assert "4096" in texcore("segment", model, "brick.png", "-p", "sigma=8").stdout
    texcore("segment", model, "brick.png", "-o", "labels.png", "--format", "png")
    assert PIL.Image.open(tmp_path / "labels.png").getpixel((30, 30)) == 2
    assert "also an input" in texcore("segment", model, "brick.png", "-o", "./brick.png", code=1).stderr
    assert (tmp_path / "brick.png").read_bytes() == unseen("brick")


def test_a_folder_gives_a_table_in_a_file_or_on_stdout(command, model, folder_of, tmp_path):
    folder = folder_of({"=a.png": unseen("brick"), "bad.png": b"no"})
    shown = command("classify", model, "-o", "rows.csv", folder)
    assert all(text in shown for text in ("answered 1, kept 0, failed 1", "Failed on bad.png"))
    assert command("classify", model, folder).startswith((tmp_path / "rows.csv").read_bytes().decode())
    assert [row["image"] for row in command("describe", model, folder, "--json")] == ["=a.png", "bad.png"]
    assert "No image could be answered" in command("describe", model, folder / "bad.png", code=1)


def test_a_pixel_size_takes_its_unit(command, model, tmp_path):
    (tmp_path / "brick.png").write_bytes(unseen("brick"))
    assert "Pixel size: 2.5e-07 m" in command("info", "brick.png", "--pixel-size", "0.25um")
    answer = command("classify", model, "brick.png", "--pixel-size", "2mm", "--json")
    assert answer["region"]["size_m"] == pytest.approx([0.128, 0.128])


def test_strokes_segment_an_image_with_no_model(command, tmp_path):
    strokes = np.zeros((64, 128), np.uint8)
    strokes[8:56, 20], strokes[8:56, 110] = 1, 2
    (tmp_path / "strokes.png").write_bytes(png(strokes))
    (tmp_path / "scene.png").write_bytes(png(np.hstack([textures(64, 1)[label] for label in ("brick", "denim")])))
    painted = ("--annotations", "strokes.png", "--class-names", "background,brick,denim", "--method", "patchnet")
    fractions = {
        area["label"]: area["fraction"] for area in command("segment", "scene.png", *painted, "--json")["classes"]
    }
    assert fractions == pytest.approx({"brick": 0.5, "denim": 0.5}, abs=0.1)
    assert "also an input" in command("segment", "scene.png", *painted, "-o", "strokes.png", code=1)


def test_check_names_what_is_damaged(texcore, tmp_path):
    data = shutil.copytree(Path(__file__).parents[1] / "stored/0.1.0/data", tmp_path / "data")
    assert ": 0 damaged" in texcore("check", "--data-dir", data).stdout
    for blob in data.glob("blobs/*/*/*"):
        blob.write_bytes(blob.read_bytes()[:-1])
    assert ".png" in texcore("check", "--data-dir", data, code=1).stdout
    assert "no store" in texcore("check", "--data-dir", "absent", code=1).stderr


def test_a_comparison_is_shown_saved_and_listed(texcore, trained, tmp_path):
    asked = ("compare", trained["database"], "--methods", "sumdiff,wavelet", "-p", "regions=10", "-p", "radii=[12]")
    job = json.loads(texcore(*asked, "--no-wait", "--json").stdout)
    shown = texcore("jobs", job["id"], "--wait", "--report", "report.html", "--csv", "rows.csv").stdout
    assert all(word in shown for word in ("succeeded", "accuracy", "sumdiff", "wavelet"))
    assert all("wavelet" in (tmp_path / name).read_text() for name in ("report.html", "rows.csv"))
    assert [entry["id"] for entry in json.loads(texcore("jobs", "--limit", "1", "--json").stdout)] == [job["id"]]


def test_each_kind_of_failure_has_its_exit_code_and_message(texcore, model, guarded):
    refused = texcore("classify", "absent", "brick.png", "--json", code=1)
    assert json.loads(refused.stdout)["code"] == "model_not_found"
    assert "`texcore train`" in refused.stderr
    assert "absent.png: No such file" in texcore("classify", model, "absent.png", code=1).stderr
    assert "NAME=VALUE" in texcore("train", "any", "-p", "atoms", code=2).stderr
    assert "texcore serve" in texcore("jobs", url=f"http://127.0.0.1:{free_port()}", code=3).stderr
    assert "TEXCORE_API_KEY" in texcore("jobs", url=guarded.url, code=4).stderr
    texcore("jobs", url=guarded.url, api_key="sesame")


def test_a_terminal_gets_a_bar_and_names_stay_text(embedded, folder_of):
    label = "[red]oak\u202e"
    folder = folder_of({f"{label}/a.png": unseen("dots"), "\x1b]0;title\x07.txt": b""})
    ours, theirs = pty.openpty()
    env = environment({"url": embedded.url, "TERM": "xterm"})
    with subprocess.Popen([TEXCORE, "add", unique("db"), folder], env=env, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        screen = b""
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while data := terminal.read(4096):
                screen += data
    assert process.returncode == 0
    assert all(text in screen for text in (b"adding", b"100%", rb"[red]oak\u202e"))
    assert b"\x1b]0" not in screen


def test_ctrl_c_cancels_the_job(embedded, client, trained):
    name = unique("model")
    command = [TEXCORE, "train", trained["database"], "--name", name, "--method", "ftcm", "-p", "rounds=500"]
    with subprocess.Popen(
        command,
        env=environment({"url": embedded.url}),
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell job ignores it
    ) as process:
        (job,) = eventually(lambda: [job for job in client.jobs() if job.subject == name])
        eventually(lambda: f"/jobs/{job.id}" in embedded.log.read_text())
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert (process.returncode, client.job(job.id).state) == (130, "cancelled")
