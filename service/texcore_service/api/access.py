"""Who may call: keys, or with no keys, only programs and pages on this machine."""

import ipaddress
import secrets
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Self

from starlette.datastructures import Headers

from texcore_service.errors import RefusedError
from texcore_service.store import Store

OPEN_PATHS = frozenset({"/", "/docs", "/openapi.json", "/health/live", "/health/ready"})
OPEN_PREFIX = "/static/"
QUERY_PATHS = frozenset(
    {
        "/classify-region",
        "/classify-regions",
        "/describe",
        "/features",
        "/search",
        "/segment",
        "/anomalies",
        "/preview",
        "/image-info",
    }
)
"""Posted to, but open to a read-only key."""
QUERY_PREFIX = "/batches/"
PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")


_read_only: ContextVar[bool] = ContextVar("read_only", default=False)


def require_write(reason: str) -> None:
    """For a query that would store something. `reason` says what, and how to do without."""
    if _read_only.get():
        raise RefusedError(403, "read_only_key", f"This key can only read and query. {reason}")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def write_key(store: Store) -> str:
    """The configured key, or the one that the service made and keeps in its database."""
    key = store.settings.api_key
    return key.get_secret_value() if key else store.fact("api_key", secrets.token_urlsafe(32))


@dataclass(frozen=True)
class Keys:
    write: str | None = None
    read: str | None = None
    generated: bool = False

    @classmethod
    def of(cls, store: Store, host: str) -> Self:
        write, read = store.settings.api_key, store.settings.read_key
        if is_loopback(host) and not write and not read:
            return cls()
        return cls(write_key(store), read.get_secret_value() if read else None, generated=not write)

    def check(self, method: str, path: str, headers: Headers) -> None:
        if self.write is None:
            _check_local(headers)
        elif path not in OPEN_PATHS and not path.startswith(OPEN_PREFIX):
            self._check_key(
                headers.get("authorization", ""),
                writes=method not in ("GET", "HEAD") and not (path in QUERY_PATHS or path.startswith(QUERY_PREFIX)),
            )

    def _check_key(self, authorization: str, *, writes: bool) -> None:
        scheme, _, token = authorization.partition(" ")
        sent = token.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
        may_write, may_read = (
            bool(key and secrets.compare_digest(sent, key.encode())) for key in (self.write, self.read)
        )
        if not may_write and not may_read:
            raise RefusedError(
                401,
                "key_required",
                "The key is missing or wrong. Send it as `Authorization: Bearer KEY`; "
                "`texcore key`, run where the service runs, prints it.",
            )
        _read_only.set(not may_write)
        if writes:
            require_write("Use the read-write key.")


def _check_local(headers: Headers) -> None:
    """A foreign Host is a rebound DNS name, and a foreign Origin is another site's page."""
    if any(name in headers for name in PROXY_HEADERS):
        raise RefusedError(
            403, "forwarded_request", "With no key, requests through a proxy are refused. Set TEXCORE_API_KEY."
        )
    host = headers.get("host", "localhost")
    name = host if host.endswith("]") else host.rsplit(":", 1)[0]
    if not is_loopback(name):
        raise RefusedError(
            403, "foreign_host", "With no key, the Host must be localhost. Set TEXCORE_API_KEY to serve other names."
        )
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        raise RefusedError(
            403, "foreign_origin", "With no key, only the service's own page may call it from a browser."
        )
