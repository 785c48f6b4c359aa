"""The manual's commands, run as written. Only the port differs, and a real `texcore serve --demo` stands for `make`."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import Service, environment
from texcore.errors import InputError
from texcore.features import dinov2
from texcore_service.settings import Settings
from texcore_worker.weights import fetch

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
MARK = "--- next block ---"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A folder as `make serve` leaves it."""
    folder = tmp_path_factory.mktemp("checkout")
    (folder / ".venv/bin").mkdir(parents=True)
    (folder / ".venv/bin/activate").write_text(f"export PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH\n")
    (folder / ".curlrc").write_text("fail-with-body\nsilent\nshow-error\nnoproxy = 127.0.0.1\n")
    return folder


@pytest.fixture(scope="module")
def demo(checkout):
    with Service(checkout, "--demo", data_dir=checkout / "texcore-data") as service:
        yield service


@pytest.fixture
def follow(demo, checkout):
    def run(page):
        """Runs a page in one shell. A `text` or `json` block right after a command is what it must print."""
        text = (ROOT / page).read_text().replace("http://127.0.0.1:8000", demo.url)
        commands, shown, end = [], {}, None
        for block in BLOCK.finditer(text):
            language, code = block.groups()
            if language == "sh":
                commands.append(re.sub(r"^(make|docker|pip) .*", "", code, flags=re.MULTILINE))
            elif language == "python":
                commands.append(f"python - <<'END'\n{code}END\n")
            elif end and not text[end : block.start()].strip():
                shown[len(commands) - 1] = code
            end = block.end() if language in ("sh", "python") else None
        script = f"echo '{MARK}'\n".join(commands)
        env = environment({"url": demo.url, "CURL_HOME": checkout})
        command = ["bash", "-euo", "pipefail", "-c", f". .venv/bin/activate\n{script}"]
        done = subprocess.run(command, cwd=checkout, env=env, capture_output=True, text=True, errors="replace")
        outputs = done.stdout.split(MARK)
        assert done.returncode == 0, f"{commands[len(outputs) - 1]}\n{outputs[-1][-2000:]}\n{done.stderr}"
        for place, expected in shown.items():
            pattern = ".*".join(re.escape(part.strip(",")) for part in "".join(expected.split()).split("…"))
            assert re.fullmatch(pattern, "".join(outputs[place].split())), outputs[place]
        return len(shown)

    return run


def test_the_readme_runs_as_written(follow):
    assert follow("README.md") == 1


@pytest.mark.backbone
def test_the_tutorial_runs_as_written(follow, checkout):
    try:
        fetch(dinov2.Dinov2.pretrained, Settings().weights_dir)
    except InputError as error:
        pytest.skip(str(error))
    assert follow("docs/tutorial.md")
    saved = ("overlay.png", "outlines.geojson", "objects.csv", "overlays/4.jpg.png", "marked/scratched.png.png")
    assert all((checkout / name).stat().st_size for name in saved)


def test_the_clients_page_runs_as_written(follow):
    assert follow("docs/clients.md")


def test_the_api_page_runs_as_written_and_calls_every_route(follow, demo):
    follow("docs/api.md")
    assert not demo.api.get("/jobs", params={"state": "failed"}).json()["items"]
    metrics = demo.api.get("/metrics").text.replace(":path}", "}")
    called = set(re.findall(r'method="(\w+)",route="([^"]+)",status="2', metrics))
    paths = demo.api.get("/openapi.json").json()["paths"]
    assert {(method.upper(), path) for path, methods in paths.items() for method in methods} <= called


def test_every_link_leads_to_a_file():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", BLOCK.sub("", page.read_text())):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
