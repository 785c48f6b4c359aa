import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from texcore_service.client import Client, ServiceError
from texcore_service.client.proxies import proxy_for

PROXY = "http://127.0.0.1:3128"


class NoDatabases(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"items": [], "next_cursor": null}')


@contextmanager
def listening(host):
    with HTTPServer((host, 0), NoDatabases) as server:
        server.requests, server.url = 0, f"http://{host}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture(autouse=True)
def no_proxy_settings(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("no_proxy", "direct"),
    [("127.0.0.0/8", True), ("fd00::/8,[::1],127.0.0.2", True), ("127.1.0.0/16,::1/128", False), ("", False)],
)
def test_requests_pass_the_proxy_unless_no_proxy_covers_the_service(monkeypatch, no_proxy, direct):
    with listening("127.0.0.1") as proxy, listening("127.0.0.2") as service:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.setenv("NO_PROXY", no_proxy)
        with Client(service.url) as client:
            assert not list(client.databases())
    assert (service.requests, proxy.requests) == (direct, not direct)


@pytest.mark.parametrize(
    ("entry", "covered", "not_covered"),
    [
        ("192.0.2.0/25", "http://192.0.2.100", "http://192.0.2.200"),
        ("192.0.2.1/24", "https://192.0.2.9:8000", "http://192.0.2.example"),
        ("192.0.2.1", "http://192.0.2.1", "http://192.0.2.11"),
        ("2001:db8::/48", "http://[2001:db8::5]:8000", "http://[2001:db8:1::5]"),
        ("2001:DB8:0::1", "http://[2001:db8::1]", "http://192.0.2.1"),
        ("[2001:db8::1]:8000", "http://[2001:db8::1]:8000", "http://[2001:db8::1]"),
        ("Lab.example", "http://a.lab.example", "http://collab.example"),
        (".lab.example", "http://lab.example", "http://example"),
        ("*.lab.example", "http://a.lab.example", "http://lab.example.test"),
        ("lab.example:443", "https://lab.example", "http://lab.example"),
        ("http://lab.example", "http://lab.example", "https://lab.example"),
        ("<local>;[/ 192.0.2.0/99", "https://localhost", "http://192.0.2.0"),
    ],
)
def test_each_form_of_no_proxy_covers_what_it_names(monkeypatch, entry, covered, not_covered):
    monkeypatch.setenv("ALL_PROXY", PROXY.removeprefix("http://"))
    monkeypatch.setenv("no_proxy", f"other.example, {entry},")
    assert (proxy_for(httpx.URL(covered)), proxy_for(httpx.URL(not_covered))) == (None, PROXY)


def test_a_star_covers_everything(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", PROXY)
    monkeypatch.setenv("NO_PROXY", "other.example,*")
    assert proxy_for(httpx.URL("http://lab.example")) is None


def test_a_proxy_that_cannot_be_used_is_named_without_its_password(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "ftp://me:secret@127.0.0.1:3128")
    with pytest.raises(ServiceError, match="NO_PROXY") as caught:
        Client("http://127.0.0.2")
    assert "secret" not in str(caught.value)
