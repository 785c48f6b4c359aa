"""Run benchmarks, each in its own process, and print one Markdown table."""

import argparse
import ast
import importlib
import multiprocessing
import os
import platform
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from llvmlite.binding import get_host_cpu_name

from benchmarks.harness import Row, duration, peak_megabytes
from texcore.kernels.threads import thread_count

THREAD_SETTINGS = ("TEXCORE_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def available() -> list[str]:
    """The modules that define `run`, found without importing their peers."""
    return [
        path.stem
        for path in sorted(Path(__file__).parent.glob("*.py"))
        if any(isinstance(node, ast.FunctionDef) and node.name == "run" for node in ast.parse(path.read_bytes()).body)
    ]


def line(name: str, row: Row) -> str:
    ratio = f"{row.peer_seconds / row.seconds:.1f}×" if row.peer_seconds else ""
    peak = f"{peak_megabytes():.0f}"
    cells = (name, row.case, duration(row.seconds), row.peer, duration(row.peer_seconds), ratio, peak)
    return f"| {' | '.join(cells)} | {row.note} |"


def report(name: str, data: Path) -> None:
    for row in importlib.import_module(f"benchmarks.{name}").run(data):
        print(line(name, row), flush=True)


def main() -> int:
    names = available()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("names", nargs="*", metavar="name", help=f"any of {', '.join(names)}; by default all")
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.names) - set(names)):
        parser.error(f"there is no benchmark {', '.join(unknown)}; choose from {', '.join(names)}")

    os.environ.update(dict.fromkeys(THREAD_SETTINGS, str(thread_count())))
    print(f"{platform.machine()} ({get_host_cpu_name()}), {platform.system()}, Python {platform.python_version()}.")
    print(f"Threads for texcore and for peers: {thread_count()}. Peak memory is the benchmark's so far, with peers.\n")
    print("| Benchmark | Case | texcore | Peer | Peer's time | Speed-up | Peak MB | Note |")
    print("|---|---|--:|---|--:|--:|--:|---|", flush=True)
    failed = False
    for name in arguments.names or names:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            # A spawned process does not import a package's `__main__`, so name this module in full.
            job = process.submit(importlib.import_module("benchmarks.__main__").report, name, arguments.data)
            if error := job.exception():
                traceback.print_exception(error)
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
