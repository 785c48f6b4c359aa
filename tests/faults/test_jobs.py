"""Jobs that kill their workers, that are cancelled, or whose data is deleted under them."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import psycopg
import pytest

from tests.faults.scene import (
    ENDLESS,
    FITTING,
    crashes,
    fitting,
    job_host,
    logged,
    repeating,
    runner_of,
    store_of,
    tasks_of,
)
from tests.support.api import ok, refused, texture_files, unique, unseen
from tests.support.processes import eventually
from texcore_service.store import OUTAGES, databases, jobs, tasks

pytestmark = pytest.mark.slow


def test_a_job_that_kills_its_worker_fails_after_three_attempts_and_others_go_on(either):
    """The test plays the kernel, which kills a process that takes too much memory."""
    api, killed = either.api, set()
    database = api.database(dict(list(texture_files().items())[:2]))
    poison = ok(api.start_training(database, **ENDLESS))
    fitting(either, poison)
    other = ok(api.start_training(database))

    def kill_each_attempt():
        for task in tasks_of(either, poison, state="running", stage=FITTING):
            if (task.part, task.attempt) not in killed:
                killed.add((task.part, task.attempt))
                runner_of(job_host(either)).kill()
        return not tasks_of(either, poison)

    eventually(kill_each_attempt, 300)
    job = api.ended(poison)
    assert (job["state"], job["error"]["code"]) == ("failed", "worker_lost")
    assert "3 attempts" in job["error"]["detail"]
    assert max(attempt for _, attempt in killed) == 3
    assert api.ended(other)["state"] == "succeeded"


def test_cancelling_frees_the_worker_within_seconds(either):
    api, name = either.api, unique("model")
    database = api.database(texture_files())
    job = ok(api.start_training(database, name, **ENDLESS))
    fitting(either, job)
    assert ok(api.post(f"/jobs/{job['id']}/cancel"))["state"] == "cancelled"
    eventually(lambda: logged(job_host(either), "task dropped", job), 15)
    assert api.train(database, name)["version"] == 1


def test_deleting_a_database_in_use_cancels_its_jobs_and_leaves_its_models_working(either):
    api = either.api
    database = api.database(texture_files())
    model = api.train(database)["model"]
    job = ok(api.start_training(database, **ENDLESS))
    fitting(either, job)
    with (
        repeating(lambda _: api.form("/classify-region", model=model, image=unseen("brick"))) as queries,
        repeating(lambda _: api.form(f"/databases/{database}/images", image=unseen("dots"))) as uploads,
    ):
        eventually(lambda: queries[200] and uploads[201])
        assert api.delete(f"/databases/{database}").status_code == 204
        eventually(lambda: uploads[404])
    assert (queries.keys(), uploads.keys()) == ({200}, {201, 404})
    assert api.ended(job)["state"] == "cancelled"
    assert ok(api.post("/databases", json={"name": database}))["image_count"] == 0
    answer = api.classify(model, unseen("brick"))
    assert (answer["classes"][0]["label"], answer["matches"]) == ("brick", [])
    assert not crashes(either)


def test_deleting_a_model_in_use_leaves_its_database_and_other_models_whole(either):
    api = either.api
    database = api.database(texture_files())
    doomed, kept = api.train(database)["name"], api.train(database)["name"]
    job = ok(api.form("/segment", model=doomed, image=unseen("brick", 1024), background=True))
    with (
        repeating(lambda _: api.form("/classify-region", model=doomed, image=unseen("brick"))) as queries,
        repeating(lambda _: api.form(f"/databases/{database}/images", image=unseen("dots"))) as uploads,
    ):
        eventually(lambda: queries[200] and uploads[201])
        assert api.delete(f"/models/{doomed}").status_code == 204
        eventually(lambda: queries[404])
    assert (queries.keys(), uploads.keys()) == ({200, 404}, {201})
    assert api.ended(job)["state"] in ("cancelled", "succeeded")
    refused(api.get(f"/models/{doomed}"), 404)
    assert len(api.classify(kept, unseen("brick"), top_k=1000)["matches"]) == len(texture_files()) + uploads[201]
    assert not crashes(either)


def test_cancelling_a_job_amid_uploads_fails_no_upload(either):
    """Uploads describe themselves under a job's draft version, which cancelling deletes."""
    api = either.api
    database = api.database(texture_files() | {f"dots/more-{n}.png": unseen("dots", 32, n) for n in range(100)})
    file = api.get(f"/models/{api.train(database)['model']}/export").content

    def upload(number):
        return api.form(f"/databases/{database}/images", image=unseen("dots", 32), id=str(number)).status_code

    with ThreadPoolExecutor(4) as pool:
        for _ in range(5):
            job = ok(api.form("/model-imports", name=unique("model"), file=file, database=database))
            uploads = pool.map(upload, range(24))
            eventually(lambda job=job: not tasks_of(either, job) or tasks_of(either, job, stage="describe"))
            ok(api.post(f"/jobs/{job['id']}/cancel"))
            assert set(uploads) == {201}
    assert not crashes(either)


def test_each_task_is_claimed_once_and_an_old_attempt_cannot_write(store):
    with store.write() as connection:
        job = jobs.submit(connection, jobs.Order("training", "model", None, {}))
        jobs.add_stage(connection, job.key, "parts", 39, 1)
    with ThreadPoolExecutor(8) as pool:
        claims = [claim[0] for claim in pool.map(lambda n: tasks.claim(store, str(n)), range(60)) if claim]
    assert len({task.key for task in claims}) == len(claims) == 40

    old = claims[0]
    tasks.release(store, old.worker, died=True)
    tasks.reclaim(store)
    new, _ = tasks.claim(store, old.worker)
    assert (new.key, new.attempt, new.deaths) == (old.key, 2, 1)
    with store.write() as connection, pytest.raises(tasks.LeaseLostError):
        tasks.update_held(connection, old, state="done")


@pytest.mark.slow
@pytest.mark.parametrize("in_a_batch", [False, True])
def test_a_worker_that_pauses_inside_a_transaction_loses_its_locks(own_cluster, in_a_batch):
    with store_of(own_cluster.settings) as store:
        with store.write() as connection:
            key = databases.create(connection, name := unique("locked")).key
        with pytest.raises((*OUTAGES, psycopg.Error)), store.write() as paused:
            databases.advance(paused, key)
            driver = paused.connection.driver_connection
            with driver.pipeline() if in_a_batch else nullcontext():
                driver.execute("SELECT 1").fetchall()
                own_cluster.api.delete(f"/databases/{name}").raise_for_status()
