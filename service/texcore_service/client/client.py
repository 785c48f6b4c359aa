"""The client: a method for each thing that the service does, and those that work through whole folders."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from texcore_service.client.databases import DatabaseCalls
from texcore_service.client.models import ModelCalls
from texcore_service.client.queries import QueryCalls
from texcore_service.client.studies import StudyCalls

if TYPE_CHECKING:
    from texcore_service.client.adding import Added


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
