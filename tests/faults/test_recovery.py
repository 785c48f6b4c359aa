"""Whatever part dies, acknowledged uploads survive and every job ends exactly once."""

import signal
import time
from contextlib import suppress

import psutil
import pytest
from redis import Redis

from tests.faults.scene import crashes, freeze_mid_task, job_host, logged, runner_of, surviving, tasks_of
from tests.support.api import refused
from tests.support.processes import Worker, eventually

pytestmark = pytest.mark.slow


def test_the_process_that_runs_a_job_is_killed(either):
    with surviving(either) as scene:
        runner, task = freeze_mid_task(either, scene.training)
        runner.kill()
        scene.upload_archive()
    done = logged(job_host(either), "task done", scene.training)
    assert [line["attempt"] for line in done if (line["stage"], line["part"]) == (task.stage, task.part)] == [2]
    assert len(logged(job_host(either), "job succeeded", scene.training)) == 1


def test_a_whole_worker_is_killed(own_cluster):
    with surviving(own_cluster) as scene:
        runner, _ = freeze_mid_task(own_cluster, scene.training)
        own_cluster.worker.kill()
        with suppress(psutil.NoSuchProcess):  # Linux has killed it along with its parent
            runner.kill()
        scene.upload_archive()
        own_cluster.worker.start()


def test_the_api_is_killed(own_cluster):
    with surviving(own_cluster) as scene:
        scene.upload_archive()
        own_cluster.kill()
        eventually(lambda: logged(own_cluster.worker, "job succeeded", scene.training), 90, "jobs need the API")
        own_cluster.start()


def test_the_whole_embedded_service_is_killed(own_embedded):
    with surviving(own_embedded) as scene:
        scene.upload_archive()
        runner, _ = freeze_mid_task(own_embedded, scene.training)
        own_embedded.kill()
        runner.kill()
        own_embedded.start()


def test_the_embedded_runner_does_not_outlive_its_service(own_embedded):
    runner = runner_of(own_embedded)
    own_embedded.kill()
    try:
        eventually(lambda: not runner.is_running() or runner.status() == "zombie")
    finally:
        own_embedded.start()


def test_redis_is_flushed_while_it_holds_the_only_message(own_cluster):
    with surviving(own_cluster) as scene, Redis.from_url(own_cluster.settings["broker_url"]) as redis:
        own_cluster.worker.stop()
        try:
            scene.upload_archive()
            eventually(lambda: redis.llen("texcore"))
            redis.flushall()
        finally:
            own_cluster.worker.start()


def test_redis_is_flushed_and_restarted_under_a_running_worker(own_cluster):
    redis = own_cluster.servers.redis
    with surviving(own_cluster) as scene:
        redis.client.flushall()
        scene.upload_archive()
        scene.wait()
        scene.upload_archive()
        scene.wait()
        redis.kill()
        scene.upload_archive()
        redis.start()
    assert scene.statuses.keys() == {201}


@pytest.mark.parametrize("by", [signal.SIGINT, signal.SIGQUIT], ids=["cleanly", "crashed-for-longer-than-a-lease"])
def test_postgres_is_restarted(own_cluster, by):
    postgres = own_cluster.servers.postgres
    with surviving(own_cluster) as scene:
        scene.upload_archive()
        postgres.stop(by)
        try:
            refused(scene.api.get("/health/ready"), 503, "store_unavailable")
            assert scene.api.get("/health/live").is_success
            if by == signal.SIGQUIT:
                time.sleep(own_cluster.settings["lease_seconds"] + 1)
        finally:
            postgres.start()
    assert not crashes(own_cluster)


def test_the_object_store_is_down_for_a_while(own_cluster):
    seaweed = own_cluster.servers.seaweed
    with surviving(own_cluster) as scene:
        scene.upload_archive()
        seaweed.kill()
        try:
            response = scene.upload(9999)
            refused(response, 503, "store_unavailable")
            assert response.headers["retry-after"]
            # More attempts than a job may lose to dead workers.
            eventually(lambda: any(task.attempt > 3 for task in tasks_of(own_cluster, scene.training)), 90)
        finally:
            seaweed.start()
    assert not crashes(own_cluster)


def test_a_paused_worker_that_wakes_without_its_lease_changes_nothing(own_cluster, tmp_path):
    with surviving(own_cluster) as scene:
        runner, _ = freeze_mid_task(own_cluster, scene.training)
        try:
            with Worker(tmp_path, **own_cluster.settings) as other:
                scene.wait()
        finally:
            runner.resume()
        eventually(lambda: logged(own_cluster.worker, "task dropped", scene.training))
        scene.upload_archive()
    assert logged(other, "job succeeded", scene.training)
    assert not logged(own_cluster.worker, "job succeeded", scene.training)
