"""Work for a fault to interrupt, and ways to see and reach the processes that do it."""

import functools
import itertools
import json
import os
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from unittest.mock import patch

import httpx
import psutil
import sqlalchemy as sa

from tests.support.api import ok, texture_files, unique, unseen, zipped
from tests.support.processes import environment, eventually
from texcore_service.settings import Settings
from texcore_service.store import Store, garbage, tables
from texcore_service.store.blobs import DamagedBlobError
from texcore_service.store.sql import open_engines

SECONDS_LONG = {"method": "ftcm", "params": {"atoms": 128, "samples": 5000, "rounds": 30}}
ENDLESS = {"method": "ftcm", "params": {"atoms": 1024, "block": 12, "sparsity": 8, "samples": 10_000, "rounds": 500}}
FITTING = "trial parts"
RECOVERY_SECONDS = 90
MOMENT = 0.01


@contextmanager
def configured(settings):
    """The `Settings` that a process with these settings would have, in the environment that it would have."""
    with patch.dict(os.environ, environment(settings), clear=True):
        yield Settings()


@contextmanager
def store_of(settings, **changes):
    with configured(settings | changes) as parsed, closing(Store(parsed)) as store:
        yield store


def collect(store):
    """Enough passes to note and then delete whatever may go."""
    for _ in range(3):
        time.sleep(2 * MOMENT)
        garbage.collect_if_due(store)


def contents(store):
    """Of the blobs that can be read."""
    found = []
    for key in itertools.chain.from_iterable(store.blobs.batches(0)):
        with suppress(DamagedBlobError):
            found.append(store.blobs.get(key))
    return found


def tasks_of(service, job, **columns):
    with configured(service.settings) as settings:
        reader, _ = open_engines(settings)
    statement = sa.select(tables.tasks).filter_by(**columns).join(tables.jobs).where(tables.jobs.c.id == job["id"])
    try:
        with reader.connect() as connection:
            return connection.execute(statement).all()
    finally:
        reader.dispose()


def fitting(service, job):
    """Wait until a frame of a training is being designed. Returns that task."""
    return eventually(lambda: tasks_of(service, job, state="running", stage=FITTING), RECOVERY_SECONDS)[0]


def job_host(service):
    """The process whose child runs the jobs, and whose log tells of them."""
    return getattr(service, "worker", service)


def runner_of(host):
    (runner,) = [
        child
        for child in psutil.Process(host.process.pid).children()
        if child.status() != psutil.STATUS_ZOMBIE and "semaphore_tracker" not in " ".join(child.cmdline())
    ]
    return runner


def freeze_mid_task(service, job):
    """Pause the process that runs jobs, at a moment when it holds one of this job's tasks. Returns both."""
    runner = runner_of(job_host(service))
    while True:
        fitting(service, job)
        runner.suspend()
        if held := tasks_of(service, job, state="running"):
            return runner, held[0]
        runner.resume()


def logged(process, event, job):
    return [line for line in process.events() if line["event"].startswith(event) and line.get("job_id") == job["id"]]


def crashes(service):
    """Logged tracebacks, but for Celery's notes of the processes that tests have killed."""
    lines = [line for process in {service, job_host(service)} for line in process.events()]
    return [line for line in lines if "exception" in line and "signal 9 (SIGKILL)" not in line["event"]]


@contextmanager
def repeating(request):
    """Make `request(number)` again and again meanwhile. Yields the count of each status; None is no answer."""
    statuses, over = Counter(), threading.Event()

    def loop():
        for number in itertools.takewhile(lambda _: not over.wait(0.1), range(3000)):
            try:
                statuses[request(number).status_code] += 1
            except httpx.TransportError:
                statuses[None] += 1

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    try:
        yield statuses
    finally:
        over.set()
        thread.join()


@functools.cache
def undisturbed_sha256(api):
    return api.train(api.database(texture_files()), **SECONDS_LONG)["sha256"]


class Scene:
    """A training that is under way, and the uploads to its database that have been acknowledged."""

    def __init__(self, service):
        self.api, self.acknowledged, self.jobs = service.api, texture_files(), []
        self._sha256 = undisturbed_sha256(self.api)
        self.database, self.model = self.api.database(self.acknowledged), unique("model")
        self.training = ok(self.api.start_training(self.database, self.model, **SECONDS_LONG))
        fitting(service, self.training)

    def upload(self, number):
        id, image = f"upload-{number}", unseen("brick", 32, number)
        response = self.api.form(f"/databases/{self.database}/images", image=image, id=id)
        if response.is_success:
            self.acknowledged[id] = image
        return response

    def upload_archive(self):
        files = {f"dots/{unique('archived')}.png": unseen("dots"), f"denim/{unique('archived')}.png": unseen("denim")}
        self.jobs.append(ok(self.api.form(f"/databases/{self.database}/archives", archive=zipped(files))))
        self.acknowledged.update(files)

    def wait(self):
        for job in (self.training, *self.jobs):
            response = self.api.get(f"/jobs/{job['id']}", params={"wait": RECOVERY_SECONDS})
            assert ok(response)["state"] == "succeeded", response.text

    def check(self):
        """The training gave one version, the same as with no fault, and every upload is whole and can be found."""
        versions = ok(self.api.get("/models", params={"name": self.model}))["items"]
        assert [(version["version"], version["sha256"]) for version in versions] == [(1, self._sha256)]
        for id, image in self.acknowledged.items():
            assert self.api.get(f"/databases/{self.database}/files/{id}").content == image
        tiles = [json.loads(line) for line in self.api.get(f"/models/{self.model}/vectors").text.splitlines()]
        assert {tile["id"] for tile in tiles} >= self.acknowledged.keys()
        assert len({(tile["id"], *tile["bbox"]) for tile in tiles}) == len(tiles)


@contextmanager
def surviving(service):
    """Run a fault amid a training and a stream of uploads, then check that nothing was lost or done twice."""
    scene = Scene(service)
    with repeating(scene.upload) as scene.statuses:
        yield scene
        scene.wait()
        before = scene.statuses[201]
        eventually(lambda: scene.statuses[201] > before, RECOVERY_SECONDS, "uploads never worked again")
    assert scene.statuses.keys() <= {201, 503, None}
    scene.check()
