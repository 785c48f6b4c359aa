"""`compare`, `evaluate` and `audit`."""

import itertools
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from texcore_service.cli import options
from texcore_service.cli.options import Commands, command
from texcore_service.cli.outputs import check_writable
from texcore_service.cli.waiting import finish

if TYPE_CHECKING:
    from texcore_service.client import Client
    from texcore_service.replies import Job


def add_commands(commands: Commands) -> None:
    parser = command(commands, compare, "compare methods on a database")
    parser.add_argument("database", metavar="DATABASE")
    parser.add_argument(
        "--method",
        "--methods",
        dest="methods",
        action="extend",
        nargs="+",
        type=_candidates,
        metavar="M",
        help="names, or JSON objects with a grid of parameters",
    )
    parser.add_argument(
        "--protocol", default="cross-validation", help="cross-validation (the default), irregular-regions or mosaics"
    )
    options.add_params(parser, "of the protocol, such as folds=3")
    add_reports(parser)
    options.add_seed(parser)
    options.add_no_wait(parser)

    parser = command(commands, evaluate, "score a trained model on another database")
    options.add_model(parser)
    parser.add_argument("database", metavar="DATABASE", help="labelled test images")
    options.add_no_wait(parser)

    parser = command(commands, audit, "find likely wrong labels, and duplicates")
    options.add_model(parser)
    parser.add_argument("database", metavar="DATABASE", nargs="?", help="default: the model's own")
    options.add_no_wait(parser)


def evaluate(client: Client, arguments: Namespace) -> None:
    finish(client, arguments, client.start_evaluation(arguments.model, arguments.database))


def audit(client: Client, arguments: Namespace) -> None:
    finish(client, arguments, client.start_audit(arguments.model, arguments.database))


def compare(client: Client, arguments: Namespace) -> None:
    if arguments.no_wait and (arguments.report or arguments.csv):
        arguments.usage_error("with --no-wait, save the report later: texcore jobs ID --wait --report FILE")
    check_reports(arguments)
    methods = arguments.methods and list(itertools.chain(*arguments.methods))
    job = client.start_comparison(
        arguments.database, methods, arguments.protocol, dict(arguments.param), arguments.seed
    )
    save_reports(client, arguments, finish(client, arguments, job))


def add_reports(parser: ArgumentParser) -> None:
    parser.add_argument("--report", type=Path, metavar="FILE", help="save the comparison as an HTML page")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="save the comparison's rows")


def check_reports(arguments: Namespace) -> None:
    check_writable(arguments.report)
    check_writable(arguments.csv)


def save_reports(client: Client, arguments: Namespace, job: Job) -> None:
    if arguments.report:
        arguments.report.write_bytes(client.report(job.id, "html"))
    if arguments.csv:
        arguments.csv.write_bytes(client.report(job.id, "csv"))


def _candidates(text: str) -> list[Any]:
    return [options.json_value(text)] if text.lstrip().startswith("{") else text.replace(",", " ").split()
