"""Running a command that calls the service, and turning how it ended into a message and an exit code."""

import argparse
import io
import itertools
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from texcore_service.cli.terminal import print_json, warn

if TYPE_CHECKING:
    from texcore_service.client import Client, ServiceError

REFUSED, UNREACHABLE, NOT_ALLOWED, INTERRUPTED, BROKEN_PIPE = 1, 3, 4, 130, 141
MAX_NAMES = 20


def run(arguments: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = _call(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        warn("Interrupted.")
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush fails again
        return BROKEN_PIPE
    return code


def _call(arguments: argparse.Namespace) -> int:
    # httpx imports its own command line if it can, with Click, Rich and Pygments: most of its import time.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    from texcore_service.client import Client, ServiceError, UnreachableError

    try:
        with Client() as client:
            try:
                arguments.action(client, arguments)
            except ServiceError as error:
                error.detail = _reworded(error, client)
                raise
    except ServiceError as error:
        code, detail, status = error.code, error.detail, error.status
        ending = (
            UNREACHABLE if isinstance(error, UnreachableError) else NOT_ALLOWED if status in (401, 403) else REFUSED
        )
    except BrokenPipeError:
        raise
    except OSError as error:
        code, status, ending = "file_error", None, REFUSED
        detail = f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
    else:
        return 0
    warn(detail)
    if arguments.json:
        print_json({"code": code, "detail": detail, "status": status})
    return ending


def _reworded(error: ServiceError, client: Client) -> str:
    """The service's remedies name routes and headers, where these name commands."""
    cause = "".join(error.detail.rpartition("'. ")[:2])
    match error.code:
        case "key_required":
            return "The service wants its key in TEXCORE_API_KEY. `texcore key`, run where it runs, prints the key."
        case "database_not_found" if cause:
            return f"{cause}`texcore add` makes one.{_known(entry.name for entry in client.databases())}"
        case "model_not_found" if cause:
            return f"{cause}`texcore train` makes one.{_known(entry.model for entry in client.models())}"
        case "class_exists":
            return error.detail.replace("send `merge: true`", "add --merge")
        case "job_not_found" if cause:
            return f"{cause}`texcore jobs` lists them."
    return error.detail


def _known(names: Iterator[str]) -> str:
    listed = ", ".join(itertools.islice(names, MAX_NAMES))
    return listed and f" The service has: {listed}{', …' if next(names, None) else '.'}"
