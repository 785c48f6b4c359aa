"""Starting and stopping the service."""

import asyncio
import signal
import socket
import sys
import threading
from contextlib import suppress
from types import FrameType

import structlog
import uvicorn

from texcore.errors import InputError
from texcore.features.runtime import providers
from texcore.kernels.threads import serialise_blas
from texcore_service.api.access import Keys
from texcore_service.api.app import create_app
from texcore_service.connections import BoundedProtocol, allow_connections
from texcore_service.logs import configure_logs
from texcore_service.readiness import get_ready
from texcore_service.runtime import Runtime
from texcore_service.settings import Settings

SHUTDOWN_SECONDS = 20

log = structlog.get_logger()


class _Server(uvicorn.Server):
    runtime: Runtime

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Long polls end at once, so that they do not hold up the shutdown."""
        self.runtime.closing.set()
        super().handle_exit(sig, frame)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await super().shutdown(sockets)
        await asyncio.to_thread(self.runtime.close)
        log.info("stopped")


def serve(settings: Settings, host: str, port: int, *, with_demo: bool = False) -> None:
    configure_logs()
    serialise_blas()
    BoundedProtocol.limit = allow_connections()
    try:
        providers()
        runtime = Runtime(settings)
    except InputError as error:
        sys.exit(error.detail)
    keys = Keys.of(runtime.store, host)
    if keys.generated:
        log.warning(
            "this service needs a key, and TEXCORE_API_KEY is not set; run `texcore key` to see the one it made"
        )
    config = uvicorn.Config(
        create_app(runtime, keys),
        host,
        port,
        http=BoundedProtocol,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        lifespan="off",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    server = _Server(config)
    server.runtime = runtime
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    threading.Thread(target=get_ready, args=(runtime, url, with_demo), daemon=True).start()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises the signal again once it has stopped
    with suppress(KeyboardInterrupt):
        server.run()
