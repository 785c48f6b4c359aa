"""Changes to stored references."""

from texcore_service.replies.base import Reply


class Updated(Reply):
    updated: int
    """How many references."""


class Deleted(Reply):
    deleted: int
    """How many references."""
