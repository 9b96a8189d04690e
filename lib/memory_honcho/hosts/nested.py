"""Reads a host's nested JSON, in which any level may be missing."""

from typing import Any


def lookup(data: Any, *path: str) -> Any:
    for key in path:
        data = data.get(key) if isinstance(data, dict) else None
    return data
