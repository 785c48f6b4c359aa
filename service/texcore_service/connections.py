"""Connections, bounded so that stalled ones cannot use up the files that the process may open."""

import asyncio
import sys
import time

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_CONNECTIONS = 4096
FILES_PER_CONNECTION = 3
"""Its socket, and an upload's image and mask."""
OTHER_FILES = 256


def allow_connections() -> int:
    """Raise the limit on open files as far as is needed and allowed. Returns the connections that it has room for."""
    if sys.platform == "win32":
        return MAX_CONNECTIONS
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = OTHER_FILES + FILES_PER_CONNECTION * MAX_CONNECTIONS
    if hard != resource.RLIM_INFINITY:
        files = min(files, hard)
    if 0 <= soft < files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    return max(files - OTHER_FILES, files // 2) // FILES_PER_CONNECTION


class BoundedProtocol(HttpToolsProtocol):
    """A connection past `limit` closes the one that has been silent longest, sparing those that await a reply."""

    limit = MAX_CONNECTIONS

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._heard_at = time.monotonic()
        if len(self.connections) >= self.limit:
            others = (other for other in self.connections if isinstance(other, BoundedProtocol))
            stalest = min(others, key=BoundedProtocol._priority)
            self.connections.discard(stalest)
            stalest.transport.abort()
        super().connection_made(transport)

    def data_received(self, data: bytes | memoryview) -> None:
        self._heard_at = time.monotonic()
        super().data_received(data)

    def _priority(self) -> tuple[bool, float]:
        awaits_reply = self.cycle is not None and not self.cycle.more_body and not self.cycle.response_complete
        return awaits_reply, self._heard_at
