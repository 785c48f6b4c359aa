"""What every call shares: the connection, request bodies, typed replies and pages."""

import uuid
from collections.abc import Iterator, Mapping
from typing import Any, Self
from urllib.parse import quote

import httpx
from pydantic import ValidationError

from texcore_service import replies
from texcore_service.client.connection import Connection, ServiceError
from texcore_service.client.forms import form, to_json
from texcore_service.replies import Reply

Values = Mapping[str, Any]

PAGE_SIZE = 1000
POLL_SECONDS = 20


class Calls:
    def __init__(
        self, url: str | None = None, key: str | None = None, *, timeout: float | None = 600, retry_seconds: float = 60
    ) -> None:
        self._connection = Connection(url, key, timeout, retry_seconds)
        self._poll_seconds = min(POLL_SECONDS, timeout / 2) if timeout else POLL_SECONDS
        self.url = self._connection.url

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _get[R: Reply](self, reply: type[R], path: str, **query: Any) -> R:
        return self._read(reply, self._connection.send("GET", path, params=_given(query)))

    def _download(self, path: str, **query: object) -> bytes:
        return self._connection.send("GET", path, params=_given(query)).content

    def _list[R: Reply](self, pages: type[replies.Page[R]], path: str, **query: object) -> Iterator[R]:
        cursor = None
        while True:
            page = self._get(pages, path, limit=PAGE_SIZE, cursor=cursor, **query)
            yield from page.items
            if (cursor := page.next_cursor) is None:
                return

    def _post(self, path: str, /, **fields: object) -> httpx.Response:
        """Repeatable: each is a query, names the id that it writes, or starts a job under its key."""
        with form(fields) as parts:
            return self._connection.send("POST", path, files=parts, headers={"Idempotency-Key": uuid.uuid4().hex})

    def _post_json(self, path: str, /, *, repeatable: bool = True, **fields: object) -> httpx.Response:
        return self._send_json("POST", path, _given(fields), repeatable=repeatable)

    def _send_json(self, method: str, path: str, body: object, *, repeatable: bool = True) -> httpx.Response:
        headers = {"Content-Type": "application/json", "Idempotency-Key": uuid.uuid4().hex}
        return self._connection.send(method, path, repeatable=repeatable, content=to_json(body), headers=headers)

    def _delete(self, path: str) -> None:
        """A second attempt could delete what someone has since made under that name."""
        self._connection.send("DELETE", path, repeatable=False)

    def _read[R: Reply](self, reply: type[R], response: httpx.Response) -> R:
        try:
            return reply.model_validate_json(response.content)
        except ValidationError as error:
            raise self._connection.unexpected(response) from error


def _given(fields: Values) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def path_id(id: str) -> str:
    """Dots too, or the id `..` would name the database."""
    return quote(id, safe="", errors="surrogateescape").replace(".", "%2E")


def path_name(name: str) -> str:
    if not name or "/" in name:
        raise ServiceError("invalid_request", f"{name!r} is not a name: it is empty or holds a slash.")
    return path_id(name)
