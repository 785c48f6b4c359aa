"""docker-compose.yml, with no Docker engine: as Compose reads it, and run as local processes."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.api import Api, refused, texture_files, unseen
from tests.support.processes import Service, Worker, environment
from tests.support.servers import LOOPBACK, Postgres, Redis, Seaweed

ROOT = Path(__file__).parents[2]
NOT_NAMED_LOOPBACK = "127.1"
"""Binds to loopback, but the service does not know it as such, and so acts as it does on 0.0.0.0."""


def need(program):
    if not shutil.which(program):
        pytest.skip(f"needs {program} on the PATH")


def services_in(folder):
    need("docker-compose")
    shutil.copy(ROOT / "docker-compose.yml", folder)
    command = ["docker-compose", "config", "--format", "json"]
    found = subprocess.run(command, cwd=folder, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)
    assert (found.returncode, found.stderr) == (0, "")
    return json.loads(found.stdout)["services"]


def test_only_the_api_is_published_and_only_on_loopback(tmp_path):
    services = services_in(tmp_path)
    ports = [(name, port["host_ip"], port["published"]) for name, s in services.items() for port in s.get("ports", [])]
    assert ports == [("api", LOOPBACK, "8000")]


def test_every_service_is_checked_and_restarted_and_keeps_its_data(tmp_path):
    services = services_in(tmp_path)
    assert all(service["healthcheck"]["test"] and service["restart"] for service in services.values())
    assert all(services[name]["volumes"][0]["type"] == "volume" for name in ("postgres", "storage"))
    cache = re.search(r"NUMBA_CACHE_DIR=(\S+)", (ROOT / "Dockerfile").read_text())[1]
    assert all(services[name]["volumes"][0]["target"] == cache for name in ("api", "worker"))


def test_a_hosts_proxy_reaches_no_container_that_speaks_http(tmp_path):
    names = [case(f"{scheme}_proxy") for scheme in ("http", "https", "all") for case in (str.lower, str.upper)]
    (tmp_path / ".env").write_text("".join(f"{name}=http://127.0.0.1:1\n" for name in names))
    services = services_in(tmp_path)
    assert {services[service]["environment"][name] for service in ("api", "worker", "storage") for name in names} == {
        ""
    }


def test_storage_is_a_release_that_keeps_what_it_acknowledged(tmp_path):
    release = services_in(tmp_path)["storage"]["image"].partition(":")[2]
    assert tuple(map(int, release.split("."))) >= (4, 43)


def test_an_env_file_sets_passwords_workers_and_any_setting(tmp_path):
    (tmp_path / ".env").write_text("POSTGRES_PASSWORD=one\nSTORAGE_PASSWORD=two\nWORKERS=3\nTEXCORE_API_KEY=three\n")
    services = services_in(tmp_path)
    api, postgres, storage = (services[name]["environment"] for name in ("api", "postgres", "storage"))
    assert f":{postgres['POSTGRES_PASSWORD']}@" == ":one@" in api["TEXCORE_DATABASE_URL"]
    assert api["AWS_SECRET_ACCESS_KEY"] == storage["AWS_SECRET_ACCESS_KEY"] == "two"
    assert (api["TEXCORE_API_KEY"], services["worker"]["scale"]) == ("three", 3)


@pytest.mark.slow
def test_the_files_own_commands_and_settings_give_a_working_service(server_programs, tmp_path):
    """Only addresses and folders are changed. No two processes share a data folder."""
    need("wget")
    services = services_in(tmp_path)
    commands = {name: service["command"] for name, service in services.items()}
    owner = services["postgres"]["environment"]
    login = {"user": owner["POSTGRES_USER"], "password": owner["POSTGRES_PASSWORD"]}
    storage = Seaweed(tmp_path, *commands["storage"], **services["storage"]["environment"])
    postgres = Postgres(tmp_path, *commands["postgres"][1:], **login)
    redis = Redis(tmp_path, *commands["redis"][1:])
    ports = {"8333": storage.port, "5432": postgres.port, "6379": redis.port}

    def local(text):
        text = re.sub(r"\b(storage:8333|postgres:5432|redis:6379)", lambda m: f"{LOOPBACK}:{m[0][-4:]}", text)
        text = re.sub(rf"\b({'|'.join(ports)})\b", lambda found: str(ports[found[0]]), text)
        return text.replace("0.0.0.0", NOT_NAMED_LOOPBACK)

    def settings(name):
        return {variable: local(value) for variable, value in services[name].get("environment", {}).items()}

    def execute(name, program, *arguments):
        """As `docker compose exec` would."""
        variables = environment(settings(name)) | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        command = [program, *map(local, arguments)]
        return subprocess.run(
            command, env=variables, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    api, worker = Service(tmp_path / "api", **settings("api")), Worker(tmp_path / "worker", **settings("worker"))
    ports["8000"] = api.api.base_url.port
    for process, name in ((api, "api"), (worker, "worker")):
        assert commands[name][0] == "texcore"
        process.command[1:] = map(local, commands[name][1:])

    with ExitStack() as stack:
        stack.enter_context(postgres).create(owner["POSTGRES_DB"])
        for process in (storage, redis, worker, api):
            stack.enter_context(process)
        for name, service in services.items():
            execute(name, *service["healthcheck"]["test"][1:])

        refused(api.api.get("/databases"), 401)
        key = execute("api", "texcore", "key").strip()
        assert "texcore key" in api.log.read_text()
        assert key not in api.log.read_text()
        with Api(api.url, key) as client:
            model = client.train(client.database(texture_files()))["model"]
            assert client.classify(model, unseen("denim"))["classes"][0]["label"] == "denim"
    assert not api.data_dir.exists()
