"""The `texcore` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import argparse

from texcore_service.cli import operating, options


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="texcore",
        description="Finds and labels textures.",
        epilog=f"All but serve, worker and key call the service. {options.SETTINGS}",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    operating.add_commands(commands)
    options.add_commands(commands)
    arguments = parser.parse_args()
    arguments.run(arguments)
