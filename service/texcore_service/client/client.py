"""The client: a method for each thing that the service does, and those that work through whole folders."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from texcore_service.client.databases import DatabaseCalls
from texcore_service.client.models import ModelCalls
from texcore_service.client.queries import QueryCalls
from texcore_service.client.studies import StudyCalls

if TYPE_CHECKING:
    from texcore_service.client.adding import Added
    from texcore_service.client.runs import RunSummary
    from texcore_service.client.tasks import TaskName

DEFAULT_PARALLEL = 4


class Client(QueryCalls, DatabaseCalls, ModelCalls, StudyCalls):
    """`url` and `key` default to TEXCORE_URL and TEXCORE_API_KEY. Threads may share one client.

    An image or mask is a path, bytes, a binary file or a NumPy array. A region is a JSON value, its text, or a path.
    `**fields` go to the route as they are: `select`, `page`, `bands`, `class_names`, `image_id` or `database`.
    """

    def add(
        self,
        database: str,
        path: str | os.PathLike[str],
        label: str | None = None,
        *,
        progress: Callable[[float], object] = lambda share: None,
    ) -> Added:
        """Send what is missing or changed of a folder, an archive or one image. Creates the database if need be.

        `label` overrides the class folders, and "" leaves the images unlabelled. `progress` is given 0 to 1.
        """
        from texcore_service.client.adding import add

        return add(self, database, path, label, progress)

    def run(
        self,
        task: TaskName,
        model: str | None,
        folder: str | os.PathLike[str] | None = None,
        *,
        output: str | os.PathLike[str],
        database: str | None = None,
        save: str | os.PathLike[str] | None = None,
        parallel: int = DEFAULT_PARALLEL,
        progress: Callable[[float], object] = lambda share: None,
        **fields: object,
    ) -> RunSummary:
        """Do a task on every image of a folder, an archive or a `database`, into a .csv or .jsonl file.

        Rows that `output` already has from the same model, fields and files are kept. An image that fails gets a row
        with its error. `save` is a folder for each image's result in `format`. `progress` is given 0 to 1.
        """
        from texcore_service.client.runs import Run

        given = {name: value for name, value in fields.items() if value is not None}
        run = Run(self, task, model, given, Path(output), Path(save) if save else None, parallel, progress)
        if folder is not None and database is None:
            return run.over_folder(Path(folder))
        if database is not None and folder is None:
            return run.over_database(database)
        raise TypeError("Give either a folder or a database.")
