"""Running a command that calls the service, and turning how it ended into a message and an exit code."""

import argparse
import io
import os
import sys

from texcore_service.cli.terminal import print_json, warn

REFUSED, UNREACHABLE, NOT_ALLOWED, INTERRUPTED, BROKEN_PIPE = 1, 3, 4, 130, 141
REMEDIES = {
    "key_required": "The service wants a key, and TEXCORE_API_KEY is unset or wrong. "
    "`texcore key`, run where the service runs, prints it.",
}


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
    from texcore_service.cli.commands import COMMANDS
    from texcore_service.client import Client, ServiceError, UnreachableError

    try:
        with Client() as client:
            COMMANDS[arguments.command](client, arguments)
    except ServiceError as error:
        code, detail, status = error.code, REMEDIES.get(error.code, error.detail), error.status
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
