"""`edit`, `rename` and `delete`: changing a database's images in place."""

import json
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from texcore_service.cli import options
from texcore_service.cli.options import Commands, command
from texcore_service.cli.outputs import show
from texcore_service.cli.terminal import counted, say

if TYPE_CHECKING:
    from texcore_service.client import Client
    from texcore_service.replies.edits import Updated


def add_commands(commands: Commands) -> None:
    parser = command(commands, edit, "change the labels or metadata of stored images")
    parser.add_argument("database", metavar="DATABASE")
    parser.add_argument("ids", metavar="ID", nargs="*")
    parser.add_argument("--label", help="the new class; '' removes it")
    parser.add_argument(
        "--set",
        action="append",
        type=options.setting,
        default=[],
        metavar="KEY=VALUE",
        help="a key of the metadata; KEY=null removes it",
    )
    parser.add_argument(
        "--patches", type=Path, metavar="FILE", help='instead: a JSON list of {"id", "label", "metadata"}'
    )

    parser = command(commands, rename, "rename a class, or merge it into another")
    parser.add_argument("database", metavar="DATABASE")
    parser.add_argument("label", metavar="CLASS")
    parser.add_argument("new_label", metavar="NEW")
    parser.add_argument("--merge", action="store_true", help="join NEW if it exists")

    parser = command(commands, delete, "delete stored images")
    parser.add_argument("database", metavar="DATABASE")
    parser.add_argument("ids", metavar="ID", nargs="+")


def edit(client: Client, arguments: Namespace) -> None:
    patch: dict[str, Any] = {"metadata": dict(arguments.set)} if arguments.set else {}
    if arguments.label is not None:
        patch["label"] = arguments.label or None
    if bool(arguments.ids) != bool(patch) or bool(patch) == bool(arguments.patches):
        arguments.usage_error("give IDs with --label or --set, or else --patches")
    items = [{"id": id, **patch} for id in arguments.ids]
    if arguments.patches:
        try:
            items = list(json.loads(arguments.patches.read_bytes()))
        except (ValueError, TypeError) as error:
            arguments.usage_error(f"{arguments.patches} is not a JSON list ({error})")
    show(arguments, client.update_images(arguments.database, items), _updated)


def rename(client: Client, arguments: Namespace) -> None:
    updated = client.rename_class(arguments.database, arguments.label, arguments.new_label, merge=arguments.merge)
    show(arguments, updated, _updated)


def delete(client: Client, arguments: Namespace) -> None:
    deleted = client.delete_images(arguments.database, arguments.ids)
    show(arguments, deleted, lambda reply: say(f"Deleted {counted(reply.deleted, 'image')}."))


def _updated(reply: Updated) -> None:
    say(f"Changed {counted(reply.updated, 'image')}.")
