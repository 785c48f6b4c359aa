import socket
import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from tests.support.api import QUICK_FTCM, unique, unseen
from tests.support.processes import eventually, free_port
from texcore_service.client import Client, ServiceError, UnreachableError


class Relay(socketserver.BaseRequestHandler):
    """Passes bytes to the service and back, but hangs up in place of the next `server.losses` replies."""

    def handle(self):
        with socket.create_connection(self.server.target) as service:
            threading.Thread(target=self.forward, args=(service,), daemon=True).start()
            while reply := service.recv(65536):
                if self.server.losses:
                    self.server.losses -= 1
                    self.request.shutdown(socket.SHUT_RDWR)
                    return
                self.request.sendall(reply)

    def forward(self, service):
        while data := self.request.recv(65536):
            service.sendall(data)


@pytest.fixture
def losing_a_reply(embedded):
    @contextmanager
    def connect():
        with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
            relay.target, relay.losses, relay.daemon_threads = ("127.0.0.1", httpx.URL(embedded.url).port), 0, True
            threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
            with Client(f"http://127.0.0.1:{relay.server_address[1]}", "") as client:
                next(client.databases(), None)
                relay.losses = 1
                try:
                    yield client
                finally:
                    relay.shutdown()
            assert not relay.losses

    return connect


def test_a_lost_reply_adds_one_image(client, losing_a_reply):
    database = client.create_database(unique("db")).name
    with losing_a_reply() as lossy:
        added = lossy.add_image(database, unseen("dots"))
    assert [image.id for image in client.images(database)] == [added.id]


def test_a_lost_reply_starts_one_job(client, trained, losing_a_reply):
    name = unique("model")
    with losing_a_reply() as lossy:
        job = lossy.start_training(trained["database"], name, **QUICK_FTCM)
    client.cancel(job.id)
    assert [entry.id for entry in client.jobs() if entry.subject == name] == [job.id]


def test_a_delete_whose_reply_is_lost_is_not_sent_again(client, losing_a_reply):
    database = client.create_database(unique("db")).name
    with losing_a_reply() as lossy, pytest.raises(UnreachableError, match="may have been carried out"):
        lossy.delete_database(database)


def test_an_overloaded_service_is_asked_again(guarded):
    def refusals():
        return 'status="503"' in "".join(
            line for line in guarded.api.get("/metrics").text.splitlines() if "/images" in line
        )

    image, sent = unseen("dots", 256), 0
    with Client(guarded.url, "sesame") as client, ThreadPoolExecutor(3) as pool:
        database = client.create_database(unique("db")).name

        def flood():
            nonlocal sent
            sent += len(list(pool.map(lambda _: client.add_image(database, image), range(3))))
            return refusals()

        eventually(flood)
        assert client.database(database).image_count == sent


@pytest.mark.slow
def test_a_call_outlasts_a_restart(guarded):
    with Client(guarded.url, "sesame", retry_seconds=600) as client, ThreadPoolExecutor(1) as pool:
        database = client.create_database(unique("db")).name
        guarded.stop()
        adding = pool.submit(client.add_image, database, unseen("dots"))
        guarded.start()
        assert [adding.result().id] == [image.id for image in client.images(database)]


def test_a_service_that_never_answered_is_reported_without_waiting():
    nowhere = f"http://127.0.0.1:{free_port()}"
    with Client(nowhere, retry_seconds=1e9) as client, pytest.raises(UnreachableError, match="texcore serve"):
        client.database("any")


def test_the_address_and_key_come_from_the_environment(guarded, monkeypatch):
    monkeypatch.setenv("TEXCORE_URL", guarded.url + "/")
    monkeypatch.setenv("TEXCORE_API_KEY", "sesame\n")
    with Client() as client:
        assert client.create_database(unique("db")).image_count == 0
    with Client(key="wrong") as client, pytest.raises(ServiceError, match="key_required"):
        client.database("any")
    with pytest.raises(ServiceError, match="invalid_url"):
        Client("localhost:8000")
