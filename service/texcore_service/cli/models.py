"""`train`."""

from argparse import Namespace
from typing import TYPE_CHECKING

from texcore_service.cli import options
from texcore_service.cli.options import Commands, command
from texcore_service.cli.waiting import finish

if TYPE_CHECKING:
    from texcore_service.client import Client


def add_commands(commands: Commands) -> None:
    parser = command(commands, train, "train a model on a database")
    parser.add_argument("database", metavar="DATABASE")
    parser.add_argument("--name", metavar="MODEL", help="default: the database's; a name in use gets a new version")
    parser.add_argument("--method", metavar="M", help="such as patchnet or ftcm; GET /methods lists them all")
    options.add_params(parser, "of the method, such as rotation_invariant=true")
    parser.add_argument(
        "--heads",
        type=options.names,
        metavar="A,B",
        help="fit these now instead of at their first use: pixels (to segment), anomalies (to find defects)",
    )
    options.add_seed(parser)
    options.add_no_wait(parser)


def train(client: Client, arguments: Namespace) -> None:
    name, params = arguments.name or arguments.database, dict(arguments.param)
    job = client.start_training(
        arguments.database, name, arguments.method, params, arguments.seed, heads=arguments.heads
    )
    finish(client, arguments, job)
