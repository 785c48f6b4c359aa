"""The commands that run the service: `serve`, `worker` and `key`."""

import argparse
import importlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from texcore_service.settings import Settings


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
    for command in (serve, key):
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
    from texcore_service.store import Store

    print(write_key(Store(_settings(arguments.data_dir))))
