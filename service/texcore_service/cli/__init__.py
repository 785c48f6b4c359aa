"""The `texcore` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import argparse

from texcore_service.cli import operating


def main() -> None:
    parser = argparse.ArgumentParser(prog="texcore", description="Finds and labels textures.")
    operating.add_commands(parser.add_subparsers(required=True, metavar="COMMAND"))
    arguments = parser.parse_args()
    arguments.run(arguments)
