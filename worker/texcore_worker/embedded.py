"""The child process that runs jobs when there is no broker.

A byte on standard input wakes it. When that pipe closes, the service has gone, and so does the child.
"""

import os
import sys
import threading

import structlog

from texcore.parallel import serialise_blas
from texcore_service.logs import configure_logs
from texcore_service.settings import Settings
from texcore_service.store import OUTAGES, Store
from texcore_worker.resources import Resources
from texcore_worker.runner import run_next


def main(worker: str) -> None:
    woken = threading.Event()

    def listen() -> None:
        while os.read(0, 4096):
            woken.set()
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    configure_logs()
    serialise_blas()
    resources = Resources(Store(Settings()))
    while True:
        woken.clear()
        try:
            while run_next(resources, worker):
                pass
        except OUTAGES as error:
            structlog.get_logger().warning("the store cannot be reached", cause=str(error)[:500])
        resources.forget()
        woken.wait()


if __name__ == "__main__":
    main(sys.argv[1])
