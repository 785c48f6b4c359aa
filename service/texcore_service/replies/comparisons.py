"""Comparisons of methods."""

from typing import Any

from texcore_service.replies.base import Reply


class ProtocolInfo(Reply):
    name: str
    params: dict[str, Any]
    """JSON Schema"""
