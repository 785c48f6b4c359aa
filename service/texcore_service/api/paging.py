"""Cursor paging. A cursor is the key of a page's last row, so rows that come or go do not shift later pages."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from pydantic import Field

from texcore_service.api.fields import Body
from texcore_service.store.sql import Row, Select


class Paging(Body):
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,18}$")
    """The `next_cursor` of the page before."""
    limit: int = Field(100, ge=1, le=1000)

    def fetch(
        self, connection: sa.Connection, statement: Select, key: sa.Column[Any], *, newest_first: bool = False
    ) -> tuple[Sequence[Row], str | None]:
        """A page's rows, and the next cursor."""
        if self.cursor:
            statement = statement.where(key < int(self.cursor) if newest_first else key > int(self.cursor))
        rows = connection.execute(statement.order_by(key.desc() if newest_first else key).limit(self.limit + 1)).all()
        return rows[: self.limit], str(rows[self.limit - 1].key) if len(rows) > self.limit else None
