"""The commands that run the service: `serve`, `worker`, `key` and `check`."""

import argparse
import importlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from texcore_service.cli.terminal import counted, say

if TYPE_CHECKING:
    from texcore_service.settings import Settings
    from texcore_service.store import Store


def add_commands(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    serve = commands.add_parser("serve", help="run the service")
    serve.add_argument("--host", default="127.0.0.1", help="anything but loopback needs a key (default: %(default)s)")
    serve.add_argument("--port", type=int, default=8000, help="default: %(default)s")
    serve.add_argument("--demo", action="store_true", help="add a database and a model named demo")
    serve.set_defaults(run=_serve)

    worker = commands.add_parser("worker", help="run a Celery worker")
    worker.add_argument("--concurrency", type=int, default=1, help="tasks at once, each on TEXCORE_THREADS threads")
    worker.set_defaults(run=_work)

    key = commands.add_parser("key", help="print the service's read-write key")
    key.set_defaults(run=_print_key)

    check = commands.add_parser("check", help="read the whole store, and name what is damaged")
    check.set_defaults(run=_check)
    for command in (serve, key, check):
        command.add_argument("--data-dir", type=Path, help="default: TEXCORE_DATA_DIR, or ./texcore-data")


def _settings(data_dir: Path | None = None) -> Settings:
    from pydantic import ValidationError

    from texcore_service.settings import Settings

    try:
        return Settings(data_dir=data_dir) if data_dir else Settings()
    except ValidationError as error:
        sys.exit("\n".join(f"TEXCORE_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors()))


def _serve(arguments: argparse.Namespace) -> None:
    from texcore_service.server import serve

    serve(_settings(arguments.data_dir), arguments.host, arguments.port, with_demo=arguments.demo)


def _work(arguments: argparse.Namespace) -> None:
    if not _settings().broker_url:
        sys.exit("A worker needs TEXCORE_BROKER_URL. Without a broker, `texcore serve` runs jobs itself.")
    importlib.import_module("texcore_worker.celery_app").main(arguments.concurrency)


def _print_key(arguments: argparse.Namespace) -> None:
    from texcore_service.api.access import write_key

    print(write_key(_store(arguments.data_dir)))


def _check(arguments: argparse.Namespace) -> None:
    from texcore_service.store.checking import check

    settings = _settings(arguments.data_dir)
    if not settings.database_url and not settings.data_dir.is_dir():
        sys.exit(f"There is no store in {settings.data_dir}. Give --data-dir, or the service's settings.")
    checked = damaged = 0
    for fault in check(_store(arguments.data_dir)):
        checked += 1
        if fault:
            damaged += 1
            say(fault)
    say(f"Checked {counted(checked, 'item')}: {damaged:,} damaged.")
    sys.exit(1 if damaged else 0)


def _store(data_dir: Path | None) -> Store:
    from texcore_service.store import Store

    return Store(_settings(data_dir))
