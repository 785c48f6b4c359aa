"""What happens between listening and being ready, so that no query waits for it."""

import gc
import os
import shlex
import threading
import time

import structlog
from obstore.exceptions import GenericError

from texcore.kernels import compiling
from texcore_service import demo
from texcore_service.runtime import Runtime
from texcore_service.store import log_outage, versions
from texcore_service.store.blobs import DamagedBlobError
from texcore_service.store.space import is_full
from texcore_service.store.tables import versions as version_table

MODELS_PRELOADED = 3
KERNEL_LOADING_SECONDS = 2
"""Enough to load them from Numba's cache. The first start compiles them, and goes on with that while it serves."""

log = structlog.get_logger()


def get_ready(runtime: Runtime, url: str, with_demo: bool) -> None:
    """Load what the first query would otherwise wait for."""
    try:
        kernels = threading.Thread(target=_compile_kernels, daemon=True)
        kernels.start()
        deadline = time.monotonic() + KERNEL_LOADING_SECONDS
        _wait_for_storage(runtime)
        picture = demo.install(runtime) if with_demo else None
        kernels.join(deadline - time.monotonic())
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


def _compile_kernels() -> None:
    compiling.warm_up(first=("texcore.regions", "texcore.retrieval", "texcore.features"))
    gc.freeze()  # or a request would now and then wait while every imported object is looked over
    log.info("kernels compiled")


def _wait_for_storage(runtime: Runtime) -> None:
    """A wrong bucket or key shows now, and not at the first upload. SeaweedFS makes the bucket at this write."""
    blobs = runtime.store.blobs
    while True:
        try:
            return blobs.delete(blobs.put(b"probe"))
        except (GenericError, OSError) as error:
            log_outage(error)
            if is_full(error):  # it must start, so that users can delete
                return None
            if isinstance(error, OSError):
                raise
            time.sleep(1)


def _preload(runtime: Runtime) -> None:
    with runtime.store.read() as connection:
        recent = connection.execute(
            versions.listing().order_by(version_table.c.key.desc()).limit(MODELS_PRELOADED)
        ).all()
    for version in reversed(recent):
        loaded = runtime.models.load(version.blob)
        _ = loaded.query_length  # which runs the model once
        if version.database:
            try:
                loaded.index(version)
            except DamagedBlobError as error:
                log.error("a blob is damaged", detail=error.problem.detail)
