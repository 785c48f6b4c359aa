"""The service's refusals, and the problem document that any error becomes."""

from http import HTTPStatus

from texcore.errors import InputError, LimitError
from texcore_service.replies import Problem


class RefusedError(InputError):
    """A refusal with a status of its own."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.status = status


def not_found(kind: str, name: str, remedy: str) -> RefusedError:
    return RefusedError(404, f"{kind}_not_found", f"There is no {kind} {name!r}. {remedy}")


def printable(text: str) -> str:
    """With lone surrogates escaped, which UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace").decode()


def problem(status: int, code: str, detail: str) -> Problem:
    return Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=printable(detail))


def problem_of(error: InputError) -> Problem:
    status = error.status if isinstance(error, RefusedError) else 413 if isinstance(error, LimitError) else 422
    return problem(status, error.code, error.detail)
