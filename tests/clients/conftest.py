import json
import subprocess
import sys

import pytest

from tests.support.api import texture_files, unseen
from tests.support.processes import TEXCORE, Service, environment
from texcore_service.cli import main
from texcore_service.client import Client


@pytest.fixture(scope="session")
def client(embedded):
    with Client(embedded.url, "") as client:
        yield client


@pytest.fixture(scope="session")
def trained(embedded):
    """A small FTCM model. Tests leave it and its database as they are."""
    return embedded.api.train(embedded.api.database(texture_files()))


@pytest.fixture(scope="session")
def model(trained):
    return trained["name"]


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    """A service that wants a key, computes one request at a time, and may be restarted."""
    with Service(tmp_path_factory.mktemp("guarded"), api_key="sesame", max_queries=1) as service:
        yield service


@pytest.fixture
def folder_of(tmp_path):
    def write(files):
        for name, content in files.items():
            path = tmp_path / "photos" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return tmp_path / "photos"

    return write


@pytest.fixture
def texcore(embedded, tmp_path):
    (tmp_path / "brick.png").write_bytes(unseen("brick"))

    def run(*arguments, code=0, **settings):
        env = environment({"url": embedded.url, **settings})
        done = subprocess.run([TEXCORE, *arguments], env=env, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture
def command(embedded, tmp_path, monkeypatch, capsys):
    """Runs a command in this process, which is much quicker. Gives what it printed, parsed if that is JSON."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TEXCORE_URL", embedded.url)
    monkeypatch.delenv("TEXCORE_API_KEY", raising=False)

    def run(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["texcore", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert ended.value.code == code, err
        return json.loads(out) if "--json" in arguments else out + err

    return run
