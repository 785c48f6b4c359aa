"""The `texcore` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import argparse
import sys

from texcore.errors import InputError
from texcore_service.cli import databases, editing, inspecting, jobs, models, operating, queries, segmenting, studies
from texcore_service.cli.options import SETTINGS
from texcore_service.cli.terminal import plain


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="texcore",
        description="Classifies, finds and segments textures, and finds defects in them.",
        epilog=f"All but serve, worker, key and check call the service. {SETTINGS}",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for subject in (operating, databases, editing, models, queries, segmenting, inspecting, studies, jobs):
        subject.add_commands(commands)
    arguments = parser.parse_args()
    try:
        arguments.run(arguments)
    except InputError as error:
        sys.exit(plain(error.detail))
