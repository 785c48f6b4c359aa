"""The one family of errors that a user can act on."""


class InputError(ValueError):
    """Input that cannot be used. `code` is stable; `detail` names the cause and the remedy."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class LimitError(InputError):
    """Input past one of the stated `Limits`."""
