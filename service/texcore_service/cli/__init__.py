"""The `texcore` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import argparse

from texcore_service.cli import databases, jobs, models, operating, queries, segmenting, studies
from texcore_service.cli.options import SETTINGS


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="texcore",
        description="Classifies, finds and segments textures, and finds defects in them.",
        epilog=f"All but serve, worker and key call the service. {SETTINGS}",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for subject in (operating, databases, models, queries, segmenting, studies, jobs):
        subject.add_commands(commands)
    arguments = parser.parse_args()
    arguments.run(arguments)
