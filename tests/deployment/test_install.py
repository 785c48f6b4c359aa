"""The package works when it is installed outside the checkout, with only its declared dependencies."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.api import unseen
from tests.support.processes import Service

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder


def pip(venv, *arguments):
    subprocess.run([venv / "bin/python", "-I", "-m", "pip", "--quiet", *arguments], check=True, cwd=venv)


def wheel(venv, folder):
    """Built from the files that the Docker image is built from."""
    source = folder / "source"
    source.mkdir()
    for line in (ROOT / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            (shutil.copytree if (ROOT / line[1:]).is_dir() else shutil.copy)(ROOT / line[1:], source / line[1:])
    pip(venv, "wheel", "--no-deps", "--wheel-dir", folder, source)
    shutil.rmtree(source)
    return next(folder.glob("*.whl"))


def git_url(venv, folder):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("origin", [wheel, git_url])
def test_an_installed_copy_serves_the_demo(origin, venv, tmp_path):
    pip(venv, "uninstall", "--yes", "texcore")
    pip(venv, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", origin(venv, tmp_path))
    service = Service(tmp_path, "--demo", PYTHONPATH="")
    service.command[0], service.options["cwd"] = venv / "bin/texcore", tmp_path
    with service:
        assert service.api.classify("demo", unseen("brick"))["label"] == "brick"
        assert service.api.get("/").headers["content-type"].startswith("text/html")
