"""Knows a message that came in by another way, under another id.

The package that Demiurge ships sent Honcho untagged copies of turns that are in the host's history too.
"""

from ..base.text import fingerprint
from ..model.records import Record
from .compact import CompactMap

WINDOW_SECONDS = 600


class Twins:
    """Knows a message that came in by another way, under another id.

    The package that Demiurge ships sent Honcho untagged copies of turns that are in the host's history too.
    """

    def __init__(self) -> None:
        self._waiting = CompactMap()

    def add(self, record: Record) -> None:
        self._waiting.count(_keys(record)[0])

    def take(self, record: Record) -> bool:
        """Whether the same words were added at about the same time. Each is the twin of one message only."""
        for key in _keys(record):
            waiting = self._waiting[key]
            if waiting:
                self._waiting[key] = waiting - 1
                return True
        return False


def _keys(record: Record) -> list[str]:
    words, window = f"{record.person} {record.role} {fingerprint(record.text)}", int(record.at // WINDOW_SECONDS)
    return [f"{words} {window + step}" for step in (0, -1, 1)]
