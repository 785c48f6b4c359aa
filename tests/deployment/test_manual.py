"""What docs/deployment.md says of settings and backups."""

import re
import shutil
import sqlite3
import ssl
import subprocess
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.support.api import texture_files, unique, unseen
from tests.support.processes import Service
from tests.support.servers import Seaweed, postgres_program
from texcore_service.broker import Broker
from texcore_service.settings import Settings

MANUAL = Path(__file__).parents[2] / "docs/deployment.md"


def test_the_manual_lists_every_setting_and_no_other():
    listed = {name.lower() for name in re.findall(r"TEXCORE_(\w+)", MANUAL.read_text())}
    limits = set(re.findall(r"^\| `(max_\w+)`", MANUAL.with_name("inputs.md").read_text(), re.MULTILINE))
    assert listed | limits == {*Settings.model_fields, "threads", "providers"}


@pytest.mark.parametrize("query", ["", "?ssl_ca_certs=authority.pem"])
def test_a_broker_behind_tls_has_its_certificate_checked(query, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "redis://127.0.0.1:1/9")
    connection = Broker(f"rediss://127.0.0.1:2/0{query}").app.connection_for_write()
    assert (connection.port, connection.ssl["ssl_cert_reqs"]) == (2, ssl.CERT_REQUIRED)


def filled(api):
    """A check that another service holds what has now been put into this one."""
    files = texture_files()
    database = api.database(files)
    model = api.train(database)["model"]
    answer = api.classify(model, unseen("brick"))

    def check(restored):
        assert restored.classify(model, unseen("brick")) == answer
        assert {id: restored.get(f"/databases/{database}/files/{id}").content for id in files} == files

    return check


@pytest.mark.slow
def test_a_backup_of_a_running_embedded_service_is_a_data_folder(embedded, tmp_path):
    check, backup = filled(embedded.api), tmp_path / "data"
    backup.mkdir()
    with closing(sqlite3.connect(embedded.data_dir / "texcore.db")) as live:
        live.execute("VACUUM INTO ?", [str(backup / "texcore.db")])
    shutil.copytree(embedded.data_dir / "blobs", backup / "blobs")
    with Service(tmp_path) as restored:
        check(restored.api)


@pytest.mark.slow
def test_a_dump_and_a_copy_of_the_storage_folder_restore_a_cluster(cluster, tmp_path):
    check, servers = filled(cluster.api), cluster.servers
    dump = subprocess.check_output([postgres_program("pg_dump"), "-Fc", cluster.settings["database_url"]])
    storage = psutil.Process(servers.seaweed.process.pid)
    storage.suspend()
    try:
        shutil.copytree(storage.cwd(), tmp_path / "seaweed", ignore=shutil.ignore_patterns("*.sock"))
    finally:
        storage.resume()

    database_url = servers.postgres.create(unique("restored"))
    subprocess.run([postgres_program("pg_restore"), "-d", database_url], input=dump, check=True)
    with Seaweed(tmp_path) as seaweed:
        settings = cluster.settings | {"database_url": database_url, "AWS_ENDPOINT": seaweed.url}
        with Service(tmp_path, **settings) as restored:
            check(restored.api)
