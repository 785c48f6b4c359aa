"""Sending a request, sending it again when that is safe, and raising what the service refuses."""

import os
import random
import ssl
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import httpx
from pydantic import ValidationError

from texcore_service.client.proxies import proxy_for
from texcore_service.replies import Job, Problem

DEFAULT_URL = "http://127.0.0.1:8000"
CONNECT_SECONDS = 10
FIRST_PAUSE_SECONDS = 0.1
MAX_PAUSE_SECONDS = 5
TRANSIENT_STATUSES = (429, 502, 503, 504)
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout)
CUT_OFF = (httpx.NetworkError, httpx.RemoteProtocolError)


class ServiceError(Exception):
    """`code` is stable, and `detail` names the cause and the remedy. `status` is None if the service gave none."""

    def __init__(self, code: str, detail: str, status: int | None = None) -> None:
        super().__init__(code, detail, status)
        self.code, self.detail, self.status = code, detail, status

    def __str__(self) -> str:
        return f"{self.detail} [{self.code}]"


class UnreachableError(ServiceError):
    """No answer came."""


class JobError(ServiceError):
    """A job failed or was cancelled."""

    job: Job

    @classmethod
    def of(cls, job: Job) -> JobError:
        fault = job.error or Problem(title="", status=409, code="cancelled", detail=f"Job {job.id} was cancelled.")
        error = cls(fault.code, fault.detail, fault.status)
        error.job = job
        return error


class Connection:
    def __init__(self, url: str | None, key: str | None, timeout: float | None, retry_seconds: float) -> None:
        address = _address(url or os.environ.get("TEXCORE_URL") or DEFAULT_URL)
        key = (os.environ.get("TEXCORE_API_KEY", "") if key is None else key).strip()
        if not key.isprintable():
            raise ServiceError("invalid_key", "The key holds a line break or control character. Copy it again.")
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self._retry_seconds, self._has_answered = retry_seconds, False
        self._http = httpx.Client(
            base_url=address,
            headers={b"Authorization": f"Bearer {key}".encode()} if key else None,
            timeout=httpx.Timeout(timeout, connect=CONNECT_SECONDS),
            transport=_transport(address),
        )

    def close(self) -> None:
        self._http.close()

    def send(self, method: str, path: str, *, repeatable: bool = True, **request: Any) -> httpx.Response:
        """A request that is not `repeatable` is sent again only if the service cannot have acted on it."""
        return self._retrying(self._http.build_request(method, path, **request), repeatable, stream=False)

    @contextmanager
    def stream(self, path: str) -> Iterator[httpx.Response]:
        with closing(self._retrying(self._http.build_request("GET", path), True, stream=True)) as response:
            try:
                yield response
            except httpx.TransportError as fault:
                raise self._unreachable(fault) from fault

    def _retrying(self, request: httpx.Request, repeatable: bool, *, stream: bool) -> httpx.Response:
        pause, deadline = FIRST_PAUSE_SECONDS, None
        while True:
            try:
                response = self._http.send(request, stream=stream)
                self._has_answered = True
                if response.is_success:
                    return response
                error, delay = self._refusal(response), _retry_after(response)
                unheard = response.status_code in (408, 429) or error.code == "overloaded"
                again = unheard or (repeatable and response.status_code in TRANSIENT_STATUSES)
            except httpx.TransportError as fault:
                error, delay = self._unreachable(fault), 0.0
                # A service that has never answered is more likely absent than restarting.
                again = self._has_answered and isinstance(fault, NEVER_SENT + CUT_OFF if repeatable else NEVER_SENT)
            deadline = deadline or time.monotonic() + self._retry_seconds
            wait = delay + pause * random.uniform(0.5, 1)
            if not again or time.monotonic() + wait > deadline:
                raise error
            time.sleep(wait)
            pause = min(2 * pause, MAX_PAUSE_SECONDS)

    def _refusal(self, response: httpx.Response) -> ServiceError:
        try:
            problem = Problem.model_validate_json(response.read())
        except ValidationError:
            return self.unexpected(response)
        return ServiceError(problem.code, problem.detail, problem.status)

    def unexpected(self, response: httpx.Response) -> ServiceError:
        """For a reply that is not the service's own."""
        detail = (
            f"{self.url} answered {response.status_code} {response.reason_phrase}, but not as texcore does. "
            "Check TEXCORE_URL, and any proxy in between."
        )
        return ServiceError("unexpected_reply", detail, response.status_code)

    def _unreachable(self, fault: httpx.TransportError) -> UnreachableError:
        remedy = (
            "Start it with `texcore serve`, or set TEXCORE_URL."
            if isinstance(fault, NEVER_SENT)
            else "The request may have been carried out."
        )
        cause = str(fault).rstrip(".") or type(fault).__name__
        return UnreachableError("unreachable", f"No answer from the service at {self.url} ({cause}). {remedy}")


def _address(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url.strip())
        if address.scheme in ("http", "https") and address.host and (address.port or 0) < 65536:
            return address
    except httpx.InvalidURL:
        pass
    raise ServiceError("invalid_url", f"{url!r} is not a URL like {DEFAULT_URL}. Check TEXCORE_URL.")


def _transport(address: httpx.URL) -> httpx.HTTPTransport:
    # Loading the certificates takes longer than a query.
    verify = address.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return httpx.HTTPTransport(verify=verify, proxy=proxy_for(address))
    except (ValueError, ImportError, httpx.InvalidURL) as error:
        detail = (
            f"The proxy in {address.scheme.upper()}_PROXY or ALL_PROXY cannot be used: its URL is not HTTP, and SOCKS "
            f"needs `pip install httpx[socks]`. To go without it, add {address.host} to NO_PROXY."
        )
        raise ServiceError("invalid_proxy", detail) from error


def _retry_after(response: httpx.Response) -> float:
    seconds = response.headers.get("retry-after", "")
    return float(seconds) if seconds.isdecimal() else 0
