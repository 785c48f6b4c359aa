"""The child process that runs jobs when there is no broker.

A byte on standard input wakes it. When that pipe closes, the service has gone, and so does the child.
"""

import os
import sys
import threading

from texcore_worker.runner import Runner


def main(worker: str) -> None:
    woken = threading.Event()

    def listen() -> None:
        while os.read(0, 4096):
            woken.set()
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    runner = Runner(worker)
    while True:
        woken.clear()
        runner.drain()
        woken.wait()


if __name__ == "__main__":
    main(sys.argv[1])
