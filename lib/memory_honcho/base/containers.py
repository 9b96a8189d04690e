"""What lists and dicts lack."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


def batches(values: Sequence[T], size: int) -> Iterator[list[T]]:
    """As `itertools.batched` of Python 3.12."""
    for start in range(0, len(values), size):
        yield list(values[start : start + size])


def keep_last(entries: dict[Any, Any], count: int) -> None:
    """Take out the oldest entries. Another thread may be at it too."""
    if len(entries) > count:
        for key in list(entries)[:-count]:
            entries.pop(key, None)
