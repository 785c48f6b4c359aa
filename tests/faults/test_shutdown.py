"""A planned stop finishes the requests in hand, and hands tasks back without counting against their jobs."""

import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.faults.scene import ENDLESS, fitting, job_host, runner_of, tasks_of
from tests.support.api import ok, texture_files, unseen
from tests.support.processes import Worker, eventually

pytestmark = pytest.mark.slow


def test_the_api_finishes_an_upload_and_ends_a_long_poll(either):
    api, image = either.api, unseen("brick")
    database = api.database(texture_files())
    job = ok(api.start_training(database, **ENDLESS))
    whole = api.build_request("POST", f"/databases/{database}/images", files={"image": image}, data={"id": "late"})

    def refuses_connections():
        with socket.socket() as probe:
            return probe.connect_ex((whole.url.host, whole.url.port)) != 0

    def stopping_halfway(body):
        yield body[:100]
        fitting(either, job)
        ok(api.get("/health/ready"))  # by now the service has read both of the earlier requests
        either.process.terminate()
        eventually(refuses_connections)
        yield body[100:]

    with ThreadPoolExecutor(1) as pool, httpx.Client(timeout=120, trust_env=False) as other:
        poll = pool.submit(other.get, f"{either.url}/jobs/{job['id']}?wait=3600")
        try:
            ok(api.post(whole.url, content=stopping_halfway(whole.read()), headers=whole.headers))
            assert ok(poll.result())["state"] == "running"
            either.process.wait(30)
        finally:
            either.stop()
            either.start()
    assert api.get(f"/databases/{database}/files/late").content == image


def test_stopping_hands_a_task_back_at_once(either):
    host = job_host(either)
    job = ok(either.api.start_training(either.api.database(texture_files()), **ENDLESS))
    task, runner = fitting(either, job), runner_of(host)
    host.stop()
    try:
        assert host.process.returncode == 0
        assert not runner.is_running()
        assert [(found.state, found.deaths) for found in tasks_of(either, job, key=task.key)] == [("queued", 0)]
    finally:
        host.start()
    assert fitting(either, job).attempt == task.attempt + 1


def test_a_worker_of_several_processes_runs_as_many_tasks_and_hands_them_all_back(own_cluster, tmp_path):
    api = own_cluster.api
    with Worker(tmp_path, "--concurrency", "2", **own_cluster.settings):
        job = ok(api.start_training(api.database(texture_files()), **ENDLESS))
        eventually(lambda: len(tasks_of(own_cluster, job, state="running")) == 3)
    assert len(tasks_of(own_cluster, job, state="running")) == 1
