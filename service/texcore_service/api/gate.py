"""What happens around every request: its id, the access check, safe headers, metrics and one line of log."""

import re
import time
import uuid

import structlog
from prometheus_client import CollectorRegistry, Histogram
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from texcore_service.api.access import Keys
from texcore_service.api.problems import respond
from texcore_service.errors import RefusedError, problem, problem_of

REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
KNOWN_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"})
POLLED_ROUTES = frozenset({"/jobs", "/databases", "/models"})
"""An open workbench lists these every few seconds, which would bury the rest of the log."""
SAFE_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' blob: data:; style-src 'self' 'unsafe-inline'; "
        b"connect-src 'self' blob: data:; frame-src 'self' blob:; frame-ancestors 'self'; base-uri 'none'",
    ),
]

log = structlog.get_logger()


class Gate:
    def __init__(self, app: ASGIApp, keys: Keys, metrics: CollectorRegistry) -> None:
        self._app, self._keys = app, keys
        self._seconds = Histogram(
            "texcore_request_seconds", "Time to answer", ["method", "route", "status"], registry=metrics
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers, started, status = Headers(scope=scope), time.perf_counter(), 0
        given = headers.get("x-request-id", "")
        request_id = given if REQUEST_ID.fullmatch(given) else uuid.uuid4().hex

        async def stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *SAFE_HEADERS, (b"x-request-id", request_id.encode())]
            await send(message)

        with structlog.contextvars.bound_contextvars(request_id=request_id):
            try:
                self._keys.check(scope["method"], scope["path"], headers)
                await self._app(scope, receive, stamped)
            except Exception as error:
                if isinstance(error, RefusedError):
                    fault = problem_of(error)
                else:
                    log.exception("request crashed")
                    fault = problem(500, "internal_error", f"The service failed. Look for {request_id} in its log.")
                if status:
                    raise
                await respond(fault)(scope, receive, stamped)
            return self._record(scope, status, time.perf_counter() - started)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in KNOWN_METHODS else "other"
        route = getattr(scope.get("route"), "path", "other")
        self._seconds.labels(method, route, status).observe(seconds)
        if not route.startswith("/health/") and not (method == "GET" and status == 200 and route in POLLED_ROUTES):
            log.info("request", method=method, path=scope["path"], status=status, ms=round(seconds * 1000, 1))
