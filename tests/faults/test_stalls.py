"""Clients that pause hold up nobody else."""

import socket
from contextlib import ExitStack

import psutil
import pytest

from tests.support.api import Api, ok, unseen
from tests.support.processes import Service

OPEN_FILES = 256
FORM = b"POST /preview HTTP/1.1\r\nHost: localhost\r\nContent-Type: multipart/form-data; boundary=b\r\n"
FIELD = b'Content-Length: 9000000\r\n\r\n--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cramped(tmp_path_factory):
    service = Service(tmp_path_factory.mktemp("cramped"), upload_idle_seconds=2)
    service.command[:0] = ["sh", "-c", f'ulimit -n {OPEN_FILES} && exec "$@"', "sh"]
    with service:
        yield service


def paused(service, sent):
    connection = socket.create_connection(("127.0.0.1", service.api.base_url.port), 30)
    connection.sendall(sent)
    return connection


@pytest.mark.parametrize("sent", [b"", FORM, FORM + FIELD + b"half"], ids=["silent", "in headers", "in body"])
def test_more_paused_uploads_than_open_files_stop_nothing(cramped, sent):
    with ExitStack() as stack:
        for _ in range(OPEN_FILES + 50):
            stack.enter_context(paused(cramped, sent))
        with Api(cramped.url) as newcomer:
            ok(newcomer.get("/health/live"))
            assert newcomer.form("/preview", image=unseen("dots")).is_success
        assert psutil.Process(cramped.process.pid).num_fds() < OPEN_FILES / 2


def test_an_upload_that_stays_paused_is_ended(cramped):
    with paused(cramped, FORM + FIELD) as connection:
        reply = connection.makefile("rb").read()
    assert reply.startswith(b"HTTP/1.1 408")
    assert b"upload_stalled" in reply
