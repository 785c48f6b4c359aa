"""Starting and stopping the service."""

import asyncio
import os
import shlex
import signal
import socket
import threading
import time
from contextlib import suppress
from types import FrameType

import structlog
import uvicorn
from obstore.exceptions import GenericError

from texcore import kernels
from texcore.parallel import serialise_blas
from texcore_service import demo
from texcore_service.api.access import Keys
from texcore_service.api.app import create_app
from texcore_service.logs import configure_logs
from texcore_service.runtime import Runtime
from texcore_service.settings import Settings
from texcore_service.store import log_outage, versions
from texcore_service.store.tables import versions as version_table

MODELS_PRELOADED = 3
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
    runtime = Runtime(settings)
    keys = Keys.of(runtime.store, host)
    if keys.generated:
        log.warning(
            "this service needs a key, and TEXCORE_API_KEY is not set; run `texcore key` to see the one it made"
        )
    config = uvicorn.Config(
        create_app(runtime, keys),
        host,
        port,
        log_config=None,
        access_log=False,
        server_header=False,
        lifespan="off",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    server = _Server(config)
    server.runtime = runtime
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    threading.Thread(target=_get_ready, args=(runtime, url, with_demo), daemon=True).start()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises the signal again once it has stopped
    with suppress(KeyboardInterrupt):
        server.run()


def _get_ready(runtime: Runtime, url: str, with_demo: bool) -> None:
    """Compile and load what the first query would otherwise wait for."""
    try:
        log.info("warming up; the first start compiles kernels, which takes a while")
        kernels.warm_up()
        _wait_for_storage(runtime)
        picture = demo.install(runtime) if with_demo else None
    except Exception:
        log.exception("the service cannot start")
        os._exit(1)
    try:
        _preload(runtime)
    except Exception:
        log.exception("recent models could not be loaded ahead of their first query")
    runtime.ready.set()
    log.info("ready", url=url)
    if picture:
        print(
            f"\ntexcore is ready. Open {url} in a browser, or try:\n\n"
            f"  curl {url}/classify-region -F model=demo -F {shlex.quote(f'image=@{picture}')} "
            f"-F 'region={demo.REGION}'\n",
            flush=True,
        )


def _wait_for_storage(runtime: Runtime) -> None:
    """A wrong bucket or key shows now, and not at the first upload. SeaweedFS makes the bucket at this write."""
    blobs = runtime.store.blobs
    while True:
        try:
            return blobs.delete(blobs.put(b"probe"))
        except GenericError as error:
            log_outage(error)
            time.sleep(1)


def _preload(runtime: Runtime) -> None:
    with runtime.store.read() as connection:
        recent = connection.execute(
            versions.listing().order_by(version_table.c.key.desc()).limit(MODELS_PRELOADED)
        ).all()
    for version in reversed(recent):
        loaded = runtime.models.load(version.blob)
        if version.database:
            loaded.index(version)
