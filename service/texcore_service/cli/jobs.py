"""`jobs`."""

import itertools
from argparse import Namespace
from typing import TYPE_CHECKING

from texcore_service.cli import options, studies
from texcore_service.cli.options import Commands, command
from texcore_service.cli.outputs import show
from texcore_service.cli.terminal import (
    print_json,
)
from texcore_service.cli.waiting import following

if TYPE_CHECKING:
    from texcore_service.client import Client


def add_commands(commands: Commands) -> None:
    parser = command(commands, jobs, "list, follow or cancel jobs")
    parser.add_argument("id", metavar="ID", nargs="?", help="show this job")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--wait", action="store_true", help="follow the job until it ends")
    action.add_argument("--cancel", action="store_true", help="cancel the job")
    studies.add_reports(parser)
    parser.add_argument("--state", help="list only those that are queued, running, succeeded, failed or cancelled")
    parser.add_argument("--limit", type=options.count, default=20, metavar="N", help="list the newest N (default: 20)")


def jobs(client: Client, arguments: Namespace) -> None:
    from texcore_service.cli import results

    if not arguments.id:
        if arguments.wait or arguments.cancel or arguments.report or arguments.csv:
            arguments.usage_error("--wait, --cancel, --report and --csv need a job's ID")
        newest = list(itertools.islice(client.jobs(arguments.state), arguments.limit))
        if arguments.json:
            print_json([job.model_dump(mode="json") for job in newest])
        else:
            results.jobs(newest)
        return
    studies.check_reports(arguments)
    job = client.cancel(arguments.id) if arguments.cancel else client.job(arguments.id)
    if arguments.wait:
        with following(client, cancel=False) as progress:
            job = client.wait(job, progress)
    studies.save_reports(client, arguments, job)
    show(arguments, job, results.job)
